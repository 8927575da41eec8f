"""A column of a file's cells as numbers, if all are plainly so, or else as its distinct texts.

This is the fast way to what `spelling.to_numbers` would make of the texts.
"""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treegen.arrays import Array, Flags, Floats, Ints
from treegen.data import arrow
from treegen.data.columns import Levels, Numbers
from treegen.data.markers import MISSING
from treegen.data.request import Request
from treegen.data.spelling import DOUBTFUL, FORMATS, GROUP_MARKS, is_marker, read_number

_MOST_WORDS = 1000
_FORMATTED = (
    "Column {column} has {rows} with a decimal comma or thousands marks. Generated code needs "
    "plain numbers, such as 1234.5."
)


def read_levels(cells: pa.Array) -> Levels:
    coded = cells.dictionary_encode()
    texts = coded.dictionary.to_pylist()
    codes = arrow.to_numpy(coded.indices, -1)
    if "" in texts:
        empty = texts.index("")
        del texts[empty]
        codes = np.where(codes == empty, -1, codes - (codes > empty))
    return Levels(codes, tuple(texts), from_file=True)


def read_numbers(cells: pa.Array, name: str, decimal: str, request: Request) -> Numbers | None:
    if arrow.holds(cells, " "):
        cells = pc.ascii_trim_whitespace(cells)
    edges, content = arrow.unpacked(cells)
    if edges[0] == edges[-1]:
        return Numbers(np.full(len(cells), math.nan))
    filled = edges[1:] > edges[:-1]
    # Markers and other words seldom end in a digit, and are few enough to read one by one.
    regular = filled & (content.take(edges[1:] - 1) - np.uint8(48) < 10)
    if request.is_training and not regular.any():
        return None
    plain = cells if regular.all() else arrow.packed(edges, content, regular)
    values, n_formatted = _cast(plain) if decimal in ("", ".") else None, 0
    if values is None and decimal:
        plain, n_formatted = _unformatted(plain, decimal)
        values = _cast(plain)
    if request.is_training and (values is None or _has_codes(edges, content)):
        return None
    rows = np.flatnonzero(filled & ~regular)
    markers, n_markers = [], 0
    if len(rows):
        words = read_levels(arrow.taken(cells, rows))
        if len(words.levels) > _MOST_WORDS:
            return None
        flags = list(map(is_marker, words.levels))
        markers = [str(word).strip() for word in words.levels if is_marker(word)]
        n_markers = words.counts()[flags].sum()
        own = request.markers.of(name)
        numbers = [
            math.nan if flag else None if word in own else read_number(word, decimal)
            for word, flag in zip(words.levels, flags, strict=True)
        ]
        if values is not None and None not in numbers:
            values[rows] = words.spread(numbers, math.nan)  # type: ignore[arg-type]
        else:
            values = None
    # In training, a column that is not all numbers may yet prove to be categories.
    if values is not None or not request.is_training:
        request.notes.add(MISSING, name, n_markers, markers)
        request.notes.add(_FORMATTED, name, n_formatted)
    return None if values is None else Numbers(values)


def _has_codes(edges: Ints, content: Array) -> bool:
    """Whether a cell has a leading zero, as 007 does."""
    first = content.take(edges[:-1], mode="clip")
    starts = edges[:-1] + ((first == ord("-")) | (first == ord("+")))
    zeros = starts[(content.take(starts, mode="clip") == ord("0")) & (starts + 1 < edges[1:])]
    return bool((content[zeros + 1] - np.uint8(48) < 10).any())


def _unformatted(cells: pa.Array, decimal: str) -> tuple[pa.Array | None, int]:
    """Plain numbers for ones such as 1.234,5, if none is in doubt, and how many were not plain."""
    if decimal == DOUBTFUL:
        in_doubt = arrow.holds(cells, ".") and _matches(cells, FORMATS[","]).any()
        return None if in_doubt else cells, 0
    # The last two are the first bytes of the no-break spaces.
    groups = arrow.holds(cells, ",.' \xc2\xe2".replace(decimal, ""))
    if not groups and not (decimal == "," and arrow.holds(cells, ",")):
        return cells, 0
    formatted = _matches(cells, FORMATS[decimal])
    odd = f"[{GROUP_MARKS[decimal]}]"
    if groups and (_matches(cells, f".*{odd}.*") & ~formatted).any():
        return None, int(formatted.sum())
    plain = pc.replace_substring_regex(cells, odd, "") if groups else cells
    return pc.replace_substring(plain, ",", "."), int(formatted.sum())


def _matches(cells: pa.Array, pattern: str) -> Flags:
    return arrow.to_numpy(pc.match_substring_regex(cells, f"^(?:{pattern})$"), False)


def _cast(cells: pa.Array | None) -> Floats | None:
    if cells is None:
        return None
    try:
        if len(cells) > _MOST_WORDS:  # Arrow is slow to fail, as it tries every cell.
            cells.slice(0, 16).cast(pa.float64())
        return arrow.to_numpy(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
