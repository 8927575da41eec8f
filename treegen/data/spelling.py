"""What a cell's text means."""

import math
import re
import unicodedata

from treegen.arrays import Floats
from treegen.data.columns import CellError, Column, Numbers, Value, folded

# These mean "missing" among numbers only. Among categories, NA may be Namibia.
MISSING_MARKERS = frozenset(
    {"", "-", "--", ".", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "none", "null", "\\n"}
)
_NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.ASCII)
TRUTH = {"true": True, "false": False}

# By decimal mark: what may part the thousands, and the numbers that are not written plainly.
GROUP_MARKS = {".": ",' \u00a0\u202f", ",": ".' \u00a0\u202f"}
_THOUSANDS = "[+-]?[1-9][0-9]{{0,2}}(?:[{}][0-9]{{3}})+"
FORMATS = {
    ".": _THOUSANDS.format(GROUP_MARKS["."]) + r"(?:\.[0-9]+)?",
    ",": _THOUSANDS.format(GROUP_MARKS[","])
    + "(?:,[0-9]+)?|[+-]?[0-9]*,[0-9]+(?:[eE][+-]?[0-9]+)?",
}
DOUBTFUL = "?"  # The decimal mark is not known, and may well be a comma.

_TOTAL = re.compile(
    r"((grand|sub) ?)?totals?|sum|summe|gesamt(summe)?|totale|totaal|итого|合计|总计|合計|합계"
)
_FORMULA = re.compile(r"\s*([=@].|[+-](?![+-]*$)(?![^\W\d_]+$))", re.DOTALL)


def is_marker(value: Value) -> bool:
    return isinstance(value, str) and value.strip().lower() in MISSING_MARKERS


def is_total(value: Value) -> bool:
    return isinstance(value, str) and bool(_TOTAL.fullmatch(folded(value).rstrip(":：")))


def loosely(value: Value) -> str:
    """What is left of a category without its letter case, spacing, Unicode form and full stop."""
    text = unicodedata.normalize("NFKC", str(value)).casefold().replace("\0", "")
    return " ".join(text.split()).removesuffix(".")


def inert(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and read_number(text) is None else text


def read_number(value: Value, decimal: str = "") -> float | None:
    """The number that a value is or spells, if any. With no `decimal` mark, it must be plain."""
    if not isinstance(value, str):
        return float(value)
    text = value.strip().lower()
    if decimal and re.fullmatch(FORMATS["." if decimal == "." else ","], text):
        if decimal == DOUBTFUL:
            return None
        return float(re.sub(f"[{GROUP_MARKS[decimal]}]", "", text).replace(",", "."))
    return float(text) if _NUMBER.fullmatch(text) and not (decimal == "," and "." in text) else None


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


def whole_as_int(value: Value) -> Value:
    """A float as a category: an integer if it is exactly one, and text if it is not finite."""
    if not isinstance(value, float):
        return value
    if not math.isfinite(value):
        return str(value)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def to_numbers(column: Column, name: str, remedy: str = "") -> Floats:
    """A column as floats, with NaN for gaps. Text that is no number is an error."""
    if isinstance(column, Numbers):
        return column.values.astype(float, copy=False)
    numbers = [
        math.nan if is_marker(level) else read_number(level, column.decimal)
        for level in column.levels
    ]
    if None in numbers and (first := column.first_of([number is None for number in numbers])):
        row, text = first
        advice = f"Write a plain number such as 1234.5, or leave the cell empty{remedy}."
        if column.from_file and any(read_number(text, mark) is not None for mark in FORMATS):
            advice = "Its mark may part thousands or decimals. Set --decimal to '.' or ','."
        error = CellError(
            f"Column {name!r} holds numbers, but {column.place(row)} has {str(text)[:60]!r}. "
            + advice
        )
        error.row = row
        raise error
    return column.spread([math.nan if number is None else number for number in numbers], math.nan)
