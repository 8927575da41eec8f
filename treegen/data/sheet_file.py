"""Excel and OpenDocument workbooks, which calamine parses."""

import datetime
from collections.abc import Iterator
from itertools import chain, islice

import python_calamine as calamine

from treegen.data.grid import Grid, blocks_of
from treegen.data.layout import MOST_TITLE_ROWS, find_header
from treegen.data.request import Request
from treegen.data.table_file import TableFile
from treegen.errors import TreegenError, listing, suggestion


def open_sheet(file: TableFile, request: Request) -> Grid:
    """The sheet that was named, or else the first with the most of the expected columns."""
    try:
        with file.local.open("rb") as content:
            book = calamine.CalamineWorkbook.from_filelike(content)
        names = _candidates(book, file)
        best: tuple[int, Grid, str] | None = None
        for name in names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            found, grid, note = _grid(sheet, file, request)
            if best is None or found > best[0]:
                best = found, grid, note
            if found == len(request.expected):
                break
    except (calamine.CalamineError, OSError) as error:
        raise TreegenError(
            f"Cannot read {file} as a workbook: {error}. Unpack it if it is an archive, or save "
            "the table alone as .xlsx with no password."
        ) from None
    if best is None or best[0] < 0:
        where = str(file) if file.sheet is None or best is None else best[1].source
        raise TreegenError(f"{where} is empty. It needs a row of column names, then rows.")
    _, grid, note = best
    if len(names) > 1:
        request.notes.say(f"Read {grid.source}. With --sheet, choose from {listing(names)}.")
    if note:
        request.notes.say(note)
    return grid


def _candidates(book: calamine.CalamineWorkbook, file: TableFile) -> list[str]:
    names, asked = book.sheet_names, str(file.sheet)
    if file.sheet is None:
        return [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == calamine.SheetTypeEnum.WorkSheet
            and sheet.visible == calamine.SheetVisibleEnum.Visible
        ]
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    if asked not in names and asked not in by_number:
        raise TreegenError(f"There is no sheet {asked!r} in {file}. {suggestion(asked, names)}")
    return [asked if asked in names else by_number[asked]]


def _grid(
    sheet: calamine.CalamineSheet, file: TableFile, request: Request
) -> tuple[int, Grid, str]:
    """How many expected names the sheet has, or -1 if it is empty; its grid; and any notice."""
    skipped = (file.header_line or 1) - 1
    rows = islice(_rows(sheet, file.decimal or "."), skipped, None)
    head = list(islice(rows, 1 if file.header_line else MOST_TITLE_ROWS + (sheet.start or [0])[0]))
    index, found = find_header(head, request.expected)
    header = head[index] if head else [""]
    line = skipped + index + 1
    source = f"sheet {sheet.name!r} of {file}"
    blocks = blocks_of(chain(head[index + 1 :], rows), len(header))

    def place(row: int) -> str:
        return f"row {line + 1 + row:,}"

    grid = Grid(source, header, file.decimal or "", blocks, place, has_blank_lines=False)
    note = f"Took the column names of {source} from row {line:,}."
    return found if any(header) else -1, grid, note * any(map(any, head[:index]))


def _rows(sheet: calamine.CalamineSheet, decimal: str) -> Iterator[list[str]]:
    """Each row from the sheet's first, as the text that saving it as CSV would give."""
    for row in sheet.iter_rows(preserve_errors=True) if sheet.start else ():
        yield [cell if type(cell) is str else _text(cell, decimal) for cell in row]


def _text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, calamine.CellError):
        return cell.value
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else str(cell)
