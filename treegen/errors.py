"""How treegen speaks to its user: one error type, and notices."""

import difflib
import logging
from collections.abc import Iterable, Sequence

notify = logging.getLogger("treegen").warning


class TreegenError(ValueError):
    """A problem that the user can mend. The message gives the cause and the remedy."""


def listing(items: Sequence[object], most: int = 8) -> str:
    """Quote the first few items on one line."""
    shown = ", ".join(repr(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def suggestion(name: object, choices: Iterable[str]) -> str:
    """Point from a name that was not found to the nearest one, or else to all of them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {listing(list(by_folded.values()), most=12)}."


def counted(count: int, noun: str, plural: str = "") -> str:
    """`1 row`, `1,200 rows`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
