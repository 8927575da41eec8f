"""CSV and TSV files, plain or gzipped.

Arrow parses the rows. It cannot say on which line it met trouble, and takes no spaces around
quotes, so from there on Python's slower `csv` module does.
"""

import contextlib
import csv
import functools
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from treegen.data import arrow
from treegen.data.grid import Block, Grid, blocks_of
from treegen.data.layout import MOST_TITLE_ROWS, find_decimal, find_header
from treegen.data.notes import Notes
from treegen.data.request import Request
from treegen.data.table_file import TableFile
from treegen.errors import TreegenError, counted

BLOCK_BYTES = 2**22
_SEPARATORS = ",;\t|"
_SAMPLED_CHARACTERS = 2**16
_FEWEST_SAMPLED_LINES = 8
_LONGEST_CELL = 2**28
_SWALLOWED = (
    "{column} has {rows} with a quoted cell whose lines look like rows, from line {values}. If a "
    "quote there is stray, double it and put quotes around its cell."
)
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: list[str]
    header_lines: int  # Up to the end of the column names.
    has_padded_quotes: bool


def open_csv(file: TableFile, request: Request) -> Grid:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    skipped = (file.header_line or 1) - 1
    with _lines(file, skipped) as text:
        lines = text.readlines(_SAMPLED_CHARACTERS)
        lines += islice(text, max(0, _FEWEST_SAMPLED_LINES - len(lines)))
    for number, line in enumerate(lines, skipped + 1):
        if _UNDECODED.search(line) or ("\0" in line and number == skipped + 1):
            raise _undecodable(file, f"Line {number:,} of {file}")
    if not any(map(str.strip, lines)):
        below = f" from line {skipped + 1:,} on" * bool(skipped)
        raise TreegenError(f"{file} is empty{below}. It needs a line of column names, then rows.")

    blank = next(index for index, line in enumerate(lines) if line.strip())

    def header_by(separator: str) -> tuple[tuple[int, bool, int, int], int, str]:
        rows = list(_reader(lines[: blank + MOST_TITLE_ROWS], separator))
        index, found = find_header(rows[:1] if file.header_line else rows, request.expected)
        width = len(rows[index])
        fitting = sum(len(row) == width for row in rows[index:])
        return (found, width > 1, fitting, width), -index, separator

    _, above, separator = max(map(header_by, file.separator or _SEPARATORS), key=lambda h: h[:2])
    reader = _reader(lines, separator)
    *titles, header = islice(reader, 1 - above)
    header_lines = skipped + reader.line_num
    if any(cell.strip() for row in titles for cell in row):
        request.notes.say(f"Took the column names of {file} from line {header_lines:,}.")
    edge = re.escape(separator)
    sound = f'(?:^|(?<={edge}))"(?:[^"]|"")*+"(?={edge}|\r|$)'
    rest = re.sub(sound, "", "".join(lines), flags=re.MULTILINE)
    padded = re.search(f'(^|{edge}) +"|" +({edge}|\r?$)', rest, re.MULTILINE)
    layout = _Layout(separator, header or [""], header_lines, padded is not None)

    def place(row: int) -> str:
        line, _ = next(islice(_records(file, layout, request.notes), row, None))
        return f"line {line:,}"

    rows = list(reader)
    if len(layout.header) == 1 and any(b and not a for a, b in pairwise(rows)):
        request.notes.say(f'Passed over the blank lines of {file}. For a missing value, write "".')
    decimal = file.decimal or find_decimal(layout.header, rows, separator, request)
    return Grid(str(file), layout.header, decimal, _blocks(file, layout, request.notes), place)


def _reader(lines: Iterable[str], separator: str) -> "csv.Reader":  # type: ignore[name-defined]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


@contextlib.contextmanager
def _lines(file: TableFile, skipped: int) -> Iterator[TextIO]:
    """The file's text. Bytes that are not text become surrogates, so that their line is known."""
    opener = gzip.open if file.format == "gzip" else open
    encoding = "utf-8-sig" if _is_utf8(file) else file.encoding
    try:
        with opener(
            file.local, "rt", encoding=encoding, errors="surrogateescape", newline=""
        ) as text:
            next(islice(text, skipped, skipped), None)
            yield text
    except UnicodeError:
        raise _undecodable(file, str(file)) from None
    except (OSError, EOFError, zlib.error) as error:
        raise TreegenError(f"Cannot read {file}: {error}. Check that the file is whole.") from None


def _is_utf8(file: TableFile) -> bool:
    return re.sub(r"\W|_", "", file.encoding or "utf8").lower() in ("utf8", "utf8sig")


def _undecodable(file: TableFile, where: str) -> TreegenError:
    return TreegenError(
        f"{where} is not {file.encoding or 'UTF-8'} text. Give the file's encoding with "
        "--encoding, such as cp1252, gbk or utf-16, or save it as CSV in UTF-8."
    )


def _blocks(file: TableFile, layout: _Layout, notes: Notes) -> Iterator[Block]:
    done = 0
    # Arrow would decode other encodings by calling Python from a thread, which can hang at exit.
    if _is_utf8(file) and not layout.has_padded_quotes:
        with contextlib.suppress(pa.ArrowException, OSError):
            for block in _arrow_blocks(file, layout):
                if any(_may_hold_rows(texts, layout) for texts in block):
                    break
                done += len(block[0])
                yield block
            else:
                return
    records = islice(_records(file, layout, notes), done, None)
    yield from blocks_of((cells for _, cells in records), len(layout.header))


def _arrow_blocks(file: TableFile, layout: _Layout) -> Iterator[Block]:
    names = list(map(str, range(len(layout.header))))
    reading = pyarrow.csv.ReadOptions(
        use_threads=False,
        block_size=BLOCK_BYTES * (1 + min(len(names) // 1000, 3)),
        skip_rows=layout.header_lines,
        column_names=names,
    )
    parsing = pyarrow.csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True)
    as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    stream = pa.input_stream(
        pa.OSFile(bytes(file.local)), "gzip" if file.format == "gzip" else None
    )
    batches = iter(pyarrow.csv.open_csv(stream, reading, parsing, as_text))
    # Another core parses the next block while the caller works on this one.
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            if len(batch):
                yield batch.columns


def _may_hold_rows(texts: pa.Array, layout: _Layout) -> bool:
    """Whether a cell could be rows that an unclosed quote swallowed, which Arrow allows."""
    if not arrow.holds(texts, "\r\n"):
        return False
    is_broken = arrow.to_numpy(pc.match_substring_regex(texts, "[\r\n]"))
    counts = arrow.to_numpy(pc.count_substring(texts, layout.separator))
    return bool((counts[is_broken] >= len(layout.header) - 1).any())


def _records(file: TableFile, layout: _Layout, notes: Notes) -> Iterator[tuple[int, list[str]]]:
    """Each row below the header, with the line that it starts on."""
    width = len(layout.header)
    named = max((place + 1 for place, name in enumerate(layout.header) if name.strip()), default=1)
    # `csv` passes over spaces before a quote, but not after one.
    padding = re.compile(f'(?<!")((?:"")*+") +(?={re.escape(layout.separator)}|\r|$)')
    with _lines(file, layout.header_lines) as text:
        reader = csv.reader(
            map(functools.partial(padding.sub, r"\1"), text) if layout.has_padded_quotes else text,
            delimiter=layout.separator,
            skipinitialspace=layout.has_padded_quotes,
            strict=True,
        )
        line = layout.header_lines + 1
        try:
            for cells in reader:
                content = "".join(cells)
                if not content.isascii() and _UNDECODED.search(content):
                    raise _undecodable(file, f"Line {line:,} of {file}")
                if layout.header_lines + reader.line_num > line:
                    _note_swallowed(file, layout, line, cells, notes)
                if len(cells) == width:
                    yield line, cells
                elif content.strip():
                    if len(cells) < named or "".join(cells[width:]).strip():
                        raise _ragged(file, layout, line, cells)
                    yield line, (cells + [""] * width)[:width]
                line = layout.header_lines + reader.line_num + 1
        except csv.Error as error:
            raise TreegenError(
                f"The row on line {line:,} of {file} has a stray or unclosed quote ({error}). "
                'Put quotes around the whole cell, and write "" for one inside it.'
            ) from None


def _note_swallowed(
    file: TableFile, layout: _Layout, line: int, cells: list[str], notes: Notes
) -> None:
    """Two stray quotes, such as ditto marks, make sound CSV of the rows between them."""
    for cell in cells:
        counts = [text.count(layout.separator) for text in cell.splitlines()]
        if sum(counts) == (len(counts) - 1) * (len(layout.header) - 1) > 0:
            notes.add(_SWALLOWED, str(file), 1, [line])


def _ragged(file: TableFile, layout: _Layout, line: int, cells: list[str]) -> TreegenError:
    return TreegenError(
        f"Line {line:,} of {file} has {counted(len(cells), 'cell')}, but line "
        f"{layout.header_lines:,} names {counted(len(layout.header), 'column')}: "
        f"{layout.separator.join(cells)[:60]!r}. Mend that line, remove it if it is a note, "
        "or set --header-line or --separator."
    )
