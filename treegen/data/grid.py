"""Rows of text cells, from a CSV file or a sheet, turned into tables."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treegen import limits
from treegen.arrays import Ints
from treegen.data import arrow
from treegen.data.cells import read_levels, read_numbers
from treegen.data.columns import Column, Table, folded
from treegen.data.request import Request, matching
from treegen.data.spelling import is_total

Block = list[pa.Array]  # Some rows, as an array of texts for each column.

_CELLS_PER_BLOCK = 2**18
_FEWEST_SHARED_ROWS = 2**14
_MOST_THREADS = 4
_EMPTY_LEFT_OUT = "Passed over {rows} of empty cells."
_EMPTY_KEPT = "Read {rows} of empty cells as having every value missing."


@dataclass(frozen=True)
class Grid:
    source: str
    header: Sequence[str]
    decimal: str
    blocks: Iterator[Block]
    place: Callable[[int], str]  # Where the user finds a row of the blocks, such as "line 12".
    has_blank_lines: bool = True  # If not, as in a sheet, an empty row stands for one.


def blocks_of(rows: Iterator[Sequence[str]], width: int) -> Iterator[Block]:
    while some := list(islice(rows, max(64, _CELLS_PER_BLOCK // width))):
        yield [arrow.from_texts(column) for column in zip(*some, strict=True)]


def read_grid(grid: Grid, request: Request, size: int | None) -> Iterator[Table]:
    names, wanted = request.choose(grid.header, grid.source)
    as_text = matching(request.as_text, names)
    target = matching([request.target] if request.target else [], names)

    def table(pieces: list[list[pa.Array]], rows: Ints) -> Table:
        """`pieces` holds each wanted column's texts, and is emptied as they are read."""

        def place(row: int) -> str:
            return grid.place(int(rows[row]))

        def read(name: str, own: list[pa.Array]) -> Column:
            texts = arrow.joined(own)
            own.clear()
            if name not in as_text and (name not in target or _is_varied(texts)):
                numbers = read_numbers(texts, name, grid.decimal, request)
                if numbers is not None:
                    return numbers
            return replace(read_levels(texts), decimal=grid.decimal, place=place)

        # Arrow lets go of the interpreter's lock, so long columns are worth a thread each.
        each = pool.map if len(rows) >= _FEWEST_SHARED_ROWS and pa.cpu_count() > 1 else map
        columns: dict[str, Column] = {}
        for name, column in zip(wanted.values(), each(read, wanted.values(), pieces), strict=True):
            if name not in columns or not column.gaps().all():  # Several may have no name.
                columns[name] = column
        return Table(names, columns, len(rows), grid.source, from_file=True, place=place)

    kept: list[list[pa.Array]] = [[] for _ in wanted]
    numbers = [np.zeros(0, int)]
    is_given = False
    with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
        for block, rows in _filled_rows(grid, names, list(wanted), request):
            if size is None:
                numbers.append(rows)
                for own, texts in zip(kept, block, strict=True):
                    own.append(texts)
                continue
            for start in range(0, len(rows), size):
                is_given = True
                yield table([[t.slice(start, size)] for t in block], rows[start : start + size])
        if not is_given:
            whole = table(kept, np.concatenate(numbers))
            pa.default_memory_pool().release_unused()
            yield whole


def _is_varied(texts: pa.Array) -> bool:
    """Whether there are too many values for labels, even if each were written in a few ways."""
    most = 4 * limits.MOST_TRAINING_CLASSES
    return len(texts) > most and len(texts.slice(0, 2**18).unique()) > most


def _filled_rows(
    grid: Grid, names: Sequence[str], places: list[int], request: Request
) -> Iterator[tuple[Block, Ints]]:
    """The wanted columns of each block, less the empty rows that go, and the rows' numbers."""
    # Where a file holds nothing but the model's inputs, any empty row may be a row of gaps.
    inputs = {"", *map(folded, request.inputs)}
    keeps_all = bool(request.inputs) and inputs.issuperset(map(folded, names))
    # Elsewhere one between other rows is kept too, so that answers line up with rows.
    keeps_inner = keeps_all or (grid.has_blank_lines and not request.is_training)
    start = end = n_filled = n_kept = 0  # `end` follows the last row that was given.
    last: list[str] = []
    for block in grid.blocks:
        count = len(block[0])
        rows = filled = np.delete(np.arange(count), _empty_rows(block))
        if len(filled):
            last = [texts[int(filled[-1])].as_py() for texts in block[:3]]
        if keeps_inner:
            rows = np.arange(count if keeps_all else filled.max(initial=-1) + 1)
        if keeps_inner and len(rows) and end < start:
            yield [arrow.from_texts([""] * (start - end))] * len(places), np.arange(end, start)
            n_kept += start - end
        if len(rows):
            wanted = [block[place] for place in places]
            yield (
                [arrow.taken(t, rows) for t in wanted] if len(rows) < count else wanted,
                start + rows,
            )
            end = start + int(rows[-1]) + 1
        start, n_filled, n_kept = start + count, n_filled + len(filled), n_kept + len(rows)
    request.notes.add(_EMPTY_KEPT, "", n_kept - n_filled)
    request.notes.add(_EMPTY_LEFT_OUT, "", start - n_kept)
    label = next(filter(str.strip, last), "")
    if not request.is_training and is_total(label):
        request.notes.say(
            f"The last row of {grid.source} starts with {label!r}. If it holds totals, remove it: "
            "it is read like any other row."
        )


def _empty_rows(block: Block) -> Ints:
    rows = None
    for texts in block:
        some = texts if rows is None else arrow.taken(texts, rows)
        edges, _ = arrow.unpacked(
            pc.ascii_trim_whitespace(some) if arrow.holds(some, " ") else some
        )
        blank = np.flatnonzero(edges[1:] == edges[:-1])
        rows = blank if rows is None else rows[blank]
        if not len(rows):
            break
    return np.zeros(0, int) if rows is None else rows
