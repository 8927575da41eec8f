"""The explain command."""


def explain() -> None:
    raise NotImplementedError
