"""The report command."""


def report() -> None:
    raise NotImplementedError
