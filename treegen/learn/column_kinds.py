"""Deciding whether a training column holds numbers or categories."""

import re
from dataclasses import replace

import numpy as np

from treegen.data.columns import Column, Levels, Numbers, Value
from treegen.data.spelling import is_marker, read_number, to_numbers, typed
from treegen.errors import listing, notify

_FEW_LEVELS = 20
_STRAY_SHARE = 0.05
_CODE = re.compile(r"[+-]?0\d+")
_FORMATTED = re.compile(r"[-+−(]?[$€£¥]? ?-?\d[\d.,' \u00a0\u202f]*\s?[%$€£¥]?\)?")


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
        if kinds in ({int}, {float}):
            return replace(column.renamed(labels), from_file=False)
    return column.renamed([None if level == "" else level for level in column.levels])


def looks_numeric(column: Column) -> bool:
    if isinstance(column, Numbers):
        return column.values.dtype.kind != "b"
    if column.declared or any(isinstance(level, bool) for level in column.levels):
        return False
    return not any(isinstance(level, str) for level in column.levels) or _holds_numbers(column)


def _holds_numbers(column: Levels) -> bool:
    """Whether text is meant as numbers, even if some of it will prove unreadable."""
    if not any(isinstance(level, str) for level in column.levels):
        return False
    texts = [str(level).strip() for level in column.levels]
    numeric = np.array([read_number(text) is not None for text in texts])
    markers = np.array([is_marker(text) for text in texts])
    formatted = np.array([bool(_FORMATTED.fullmatch(text)) for text in texts]) & ~numeric
    words = ~(numeric | markers | formatted)
    counts = column.counts()
    codes = np.array([bool(_CODE.fullmatch(text)) for text in texts])
    has_fractions = any("." in text for text in texts if not is_marker(text))
    if counts[codes].sum() > has_fractions * _STRAY_SHARE * counts.sum():
        return False
    if not (numeric | formatted).any():
        return False
    if not column.from_file and not any(isinstance(level, float) for level in column.levels):
        # Text in a data frame is typed as text, unless a marker or a stray word forced it to be.
        is_codes = all(text.isdigit() for text in texts)
        if is_codes or len(texts) <= _FEW_LEVELS:
            return False
    is_stray = (
        counts[words].sum() <= max(1, _STRAY_SHARE * counts.sum())
        and (~words).sum() > 3 * words.sum()
    )
    return not words.any() or bool(is_stray)


def _whole_as_int(value: Value) -> Value:
    if isinstance(value, float) and not np.isfinite(value):
        return str(value)
    return (
        int(value)
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53
        else value
    )
