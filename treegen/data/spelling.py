"""What text means in a column of numbers."""

import math
import re

from treegen.arrays import Floats
from treegen.data.columns import Column, Numbers, Value
from treegen.errors import TreegenError

# These mean "missing" among numbers only. Among categories, NA may be Namibia.
MISSING_MARKERS = frozenset(
    {"", "-", "--", ".", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "none", "null", "\\n"}
)
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.ASCII)
TRUTH = {"true": True, "false": False}


def is_marker(value: Value) -> bool:
    return isinstance(value, str) and value.strip().lower() in MISSING_MARKERS


def read_number(value: Value) -> float | None:
    """The number that a value is or spells, if any."""
    if not isinstance(value, str):
        return float(value)
    return float(value) if _NUMBER.fullmatch(value.strip().lower()) else None


def read_scalar(value: Value) -> float | None:
    """Like `read_number`, and also reads true and false in any letter case."""
    return TRUTH.get(str(value).strip().lower(), read_number(value))


def typed(text: str) -> Value:
    """The integer or float that is written exactly so, or else the text."""
    number = read_number(text)
    if number is None or not math.isfinite(number):
        return text
    if re.fullmatch(r"0|-?[1-9]\d{0,17}", text):
        return int(text)
    return number if repr(number) == text else text


def to_numbers(column: Column, name: str, remedy: str = "") -> Floats:
    """A column as floats, with NaN for gaps. Text that is no number is an error."""
    if isinstance(column, Numbers):
        return column.values.astype(float, copy=False)
    numbers = []
    for index, level in enumerate(column.levels):
        number = math.nan if is_marker(level) else read_number(level)
        if number is None:
            raise TreegenError(
                f"Column {name!r} holds numbers, but row {column.first_row(index):,} has "
                f"{level!r}. Write a plain number such as 1234.5, or leave the cell empty{remedy}."
            )
        numbers.append(number)
    return column.spread(numbers, math.nan)
