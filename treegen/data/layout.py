"""What a file's first rows say of it: which row names the columns, and the decimal mark."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from statistics import median_low

from treegen.data.columns import folded
from treegen.data.request import Request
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


def find_decimal(header: Sequence[str], rows: Rows, separator: str, request: Request) -> str:
    """The decimal mark, if the columns that are read as numbers show one and not the other.

    Other columns may hold lists such as 1,2 or versions such as 1.2, so they only raise doubts.
    """
    wanted = None if request.only is None else set(map(folded, request.only))
    passed_over = set(map(folded, [*request.skip, *request.as_text]))
    whole = set(map(folded, request.whole)) if separator != "," else set()
    votes, hints = {".": 0, ",": 0}, {".": 0, ",": 0}
    doubtful: set[str] = set()
    has_thousands = False
    for name, column in zip(map(folded, header), zip_longest(*rows, fillvalue=""), strict=False):
        cells = {cell.strip() for cell in set(column)}
        is_read = name not in passed_over and (wanted is None or name in wanted)
        for mark in votes:
            (votes if is_read else hints)[mark] += _clear_fractions(cells, mark)
        if is_read and (either := {cell for cell in cells if _EITHER.fullmatch(cell)}):
            doubtful |= either
            has_thousands |= _has_thousands_points(cells, either, name in whole)
    # Between commas, the point is seldom anything but a decimal mark.
    has_rival = separator == "," and any("." in cell for cell in doubtful)
    if votes[","] and not votes["."] and (votes[","] >= _ENOUGH or not doubtful):
        return DOUBTFUL if has_rival else ","
    if has_thousands:
        return DOUBTFUL
    if (votes["."] or (hints["."] and separator != ";")) and not votes[","]:
        return "."
    # Where semicolons separate cells, 1.200 is as likely to mean 1200.
    return DOUBTFUL if separator == ";" or (hints[","] and separator != ",") else ""


def _clear_fractions(cells: set[str], mark: str) -> int:
    """How many cells of a column of numbers can have this decimal mark only."""
    marked = {cell for cell in cells if mark in cell and _FRACTION[mark].fullmatch(cell)}
    clear = sum(not _EITHER.fullmatch(cell) for cell in marked)
    others = cells - marked if clear else ()
    words = [cell for cell in others if not is_marker(cell) and read_number(cell, mark) is None]
    return clear * (len(words) <= len(cells) / 10)


def _has_thousands_points(cells: set[str], either: set[str], is_whole: bool) -> bool:
    """Whatever writes 800 with no decimals would not write 1.250 for 1.25."""
    points = {cell for cell in cells if "." in cell and not is_marker(cell)}
    if not points or not points <= either:
        return False
    has_hundreds = any(len(cell) == 3 and cell.isdigit() for cell in cells)
    return is_whole or (has_hundreds and any(cell.endswith("0") for cell in points))
