"""What a file's first rows say of it: which row names the columns, and the decimal mark."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from statistics import median_low

from treegen.data.columns import folded
from treegen.data.spelling import DOUBTFUL, FORMATS, is_marker, read_number

MOST_TITLE_ROWS = 60
Rows = Sequence[Sequence[str]]

_ENOUGH = 3  # One stray 12,5 must not decide what every 1,234 means.
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_FRACTION = {".": re.compile(rf"{FORMATS['.']}|[+-]?\d*\.\d+"), ",": re.compile(FORMATS[","])}


def find_header(rows: Rows, expected: set[str]) -> tuple[int, int]:
    """The index of the row that names the columns, and how many of the expected names it has.

    It is no lower than the first row that looks like part of a table. Rows above it are titles.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = median_low([count for count in filled if count] or [0])
    best = (-1, False, 0)
    for index, row in enumerate(rows):
        if not filled[index]:
            continue
        found = len(expected.intersection(map(folded, row))) if expected else 0
        best = max(best, (found, 2 * filled[index] > usual, -index))
        is_followed = any(filled[index + 1 : index + 2])
        if filled[index] >= usual and is_followed and not row[0].startswith(("#", "sep=")):
            break
    return -best[2], max(best[0], 0)


def find_decimal(rows: Rows, separator: str) -> str:
    """The decimal mark, if columns of numbers show one of the two and not the other."""
    votes = {".": 0, ",": 0}
    n_doubtful = 0
    for column in zip_longest(*rows, fillvalue=""):
        cells = {cell.strip() for cell in set(column)}
        for mark, pattern in _FRACTION.items():
            if votes[mark] >= _ENOUGH:
                continue
            marked = [cell for cell in cells if mark in cell and pattern.fullmatch(cell)]
            clear = sum(not _EITHER.fullmatch(cell) for cell in marked)
            n_doubtful += len(marked) - clear
            if clear:
                others = cells.difference(marked)
                words = [c for c in others if not is_marker(c) and read_number(c, mark) is None]
                votes[mark] += clear * (len(words) <= len(cells) / 10)
    if votes[","] and not votes["."] and (votes[","] >= _ENOUGH or not n_doubtful):
        return ","
    if votes["."] and not votes[","]:
        return "."
    # Where semicolons separate cells, 1.200 is as likely to mean 1200.
    return DOUBTFUL if separator == ";" else ""
