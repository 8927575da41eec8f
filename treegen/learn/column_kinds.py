"""Deciding whether a training column holds numbers or categories."""

import re
from dataclasses import replace

import numpy as np

from treegen.data.columns import Column, Levels, Numbers, Value
from treegen.data.spelling import is_marker, read_number, to_numbers, typed
from treegen.errors import listing, notify

_FEW_LEVELS = 20
_STRAY_SHARE = 0.05
_MOST_STRAY_WORDS = 3
_FEWEST_IDENTIFIERS = 100
_CODE = re.compile(r"[+-]?0\d+")
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:.*)?")
_FORMATTED = re.compile(
    r"[-+−(]?[$€£¥]? ?-?(\d{1,3}([.,' \u00a0\u202f]\d{2,3})+|\d+)([.,]\d+)?\s?[%$€£¥]?\)?"
)


def why_unfit(column: Column) -> str | None:
    """Why a settled column's values would not recur in new rows, if that is so."""
    if isinstance(column, Numbers) or column.declared or not column.levels:
        return None
    if all(_DATE.fullmatch(str(level)) for level in column.levels):
        return "holds dates; derive numbers from them, such as the month"
    if len(column.levels) >= max(_FEWEST_IDENTIFIERS, 0.9 * column.counts().sum()):
        return "holds a different text in nearly every row"
    return None


def settle(column: Column, name: str, as_category: bool = False) -> Column:
    """Numbers, or categories that are all of one type, in order and without padding."""
    if isinstance(column, Numbers):
        if not as_category and column.values.dtype.kind != "b":
            return column
        column = column.as_levels()
        return column.renamed([_whole_as_int(level) for level in column.levels])
    if column.from_file:
        column = column.renamed([str(level).strip(" ") for level in column.levels])
    column = column.renamed([None if level == "" else level for level in column.levels])
    if not (as_category or column.declared) and _holds_numbers(column):
        if markers := [level for level in column.levels if is_marker(level)]:
            notify(f"Column {name!r} holds numbers, so {listing(markers)} counts as missing.")
        return Numbers(to_numbers(column, name, ", or list the column under categorical"))
    if any(isinstance(level, str) for level in column.levels):
        numeric = sum(read_number(level) is not None for level in column.levels)
        if not (as_category or column.declared) and numeric > max(
            _FEW_LEVELS, 0.9 * len(column.levels)
        ):
            notify(f"Column {name!r} is read as categories, such as {column.levels[0]!r}.")
        return column.renamed([str(level) for level in column.levels])
    return column


def settle_target(column: Column, name: str) -> Column:
    """Like `settle`, but a file's labels keep their spelling unless they are plain numbers."""
    if isinstance(column, Numbers):
        return column
    if column.from_file:
        column = column.renamed([str(level).strip() for level in column.levels])
        labels = [None if is_marker(level) else typed(str(level)) for level in column.levels]
        kinds = {type(label) for label in labels if label is not None}
        # Where 1 and 1.0 both appear, they are one label.
        if kinds == {int, float} and len(set(labels) - {None}) < len(labels) - labels.count(None):
            labels, kinds = [None if v is None else _whole_as_int(v) for v in labels], {int}
        if kinds in ({int}, {float}):
            return replace(column.renamed(labels), from_file=False)
    return column.renamed([None if level == "" else level for level in column.levels])


def looks_numeric(column: Column) -> bool:
    if isinstance(column, Numbers):
        return column.values.dtype.kind != "b"
    return not column.declared and _holds_numbers(column)


def _holds_numbers(column: Levels) -> bool:
    """Whether a column is meant as numbers, even if some of it will prove unreadable."""
    if not any(isinstance(level, str) for level in column.levels):
        return not any(isinstance(level, bool) for level in column.levels)
    texts, counts = [str(level).strip() for level in column.levels], column.counts()
    numbers = [
        text for text in texts if read_number(text) is not None or _FORMATTED.fullmatch(text)
    ]
    known = set(numbers)
    words = np.array([text not in known and not is_marker(text) for text in texts])
    codes = np.array([bool(_CODE.fullmatch(text)) for text in texts])
    is_one_width = len(set(map(len, numbers))) == 1 and all(map(str.isdigit, numbers))
    if not numbers or counts[codes].sum() > _STRAY_SHARE * counts.sum() * (not is_one_width):
        return False
    if not column.from_file and not any(isinstance(level, float) for level in column.levels):
        # Text in a data frame is typed as text, unless a marker or a stray word forced it to be.
        is_codes = is_one_width and len(numbers) == len(texts) and len(numbers[0]) > 3
        if is_codes or len(texts) <= _FEW_LEVELS:
            return False
    if words.sum() <= _MOST_STRAY_WORDS and len(numbers) > _FEW_LEVELS:
        return True
    is_rare = counts[words].sum() <= max(1, _STRAY_SHARE * counts.sum())
    return bool(is_rare and len(numbers) > 3 * words.sum())


def _whole_as_int(value: Value) -> Value:
    if isinstance(value, float) and not np.isfinite(value):
        return str(value)
    return (
        int(value)
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53
        else value
    )
