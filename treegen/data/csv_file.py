"""CSV and TSV files, plain or gzipped. DuckDB parses the rows."""

import csv
import glob
import gzip
import zlib
from collections.abc import Collection
from pathlib import Path

import duckdb
import numpy as np

from treegen.data.columns import Column, Levels, Numbers, Table, require_distinct
from treegen.errors import TreegenError, counted
from treegen.files import FilePath, existing_file

_SEPARATORS = ",;\t|"
_NOT_UTF8 = "is not UTF-8 text. Save it as CSV in UTF-8."


def connect() -> duckdb.DuckDBPyConnection:
    """An in-memory DuckDB that never downloads an extension or spills to disk."""
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    database.execute("SET enable_progress_bar = false")
    return database


def read_csv(path: FilePath, only: Collection[str] | None, as_text: Collection[str]) -> Table:
    file = existing_file(path)
    header, separator, header_lines = _read_header(file)
    # A model learned from a data frame may have a column whose own name is padded.
    names = tuple(name if name in (only or ()) else name.strip() for name in header)
    require_distinct(filter(None, names), str(file))
    wanted = {name: f"c{i}" for i, name in enumerate(names) if only is None or name in only}
    with connect() as database:
        n_rows = _load_cells(database, file, len(names), separator, header_lines)
        columns = {
            name: _fetch(database, column, name in as_text) for name, column in wanted.items()
        }
    return Table(names, columns, n_rows, source=str(file))


def _read_header(file: Path) -> tuple[list[str], str, int]:
    """The column names, the separator that finds the most, and the rows up to the header."""
    opener = gzip.open if file.suffix == ".gz" else open
    readings = []
    try:
        for separator in _SEPARATORS:
            with opener(file, "rt", encoding="utf-8-sig", newline="") as text:
                rows = enumerate(csv.reader(text, delimiter=separator, skipinitialspace=True), 1)
                line, names = next((row for row in rows if "".join(row[1]).strip()), (0, []))
            readings.append((names, separator, line))
    except UnicodeDecodeError:
        raise TreegenError(f"{file} {_NOT_UTF8}") from None
    except (OSError, EOFError, csv.Error, zlib.error) as error:
        raise TreegenError(f"Cannot read {file}: {error}. Check that it is a CSV file.") from None
    header = max(readings, key=lambda reading: len(reading[0]))
    if not header[0]:
        raise TreegenError(f"{file} is empty. It needs a line of column names, then rows.")
    if "\0" in "".join(header[0]):
        raise TreegenError(f"{file} {_NOT_UTF8}")
    return header


def _load_cells(
    database: duckdb.DuckDBPyConnection, file: Path, width: int, separator: str, skip: int
) -> int:
    """Fill the table `cells` with the file's text, leaving out empty rows."""
    columns = {f"c{index}": "VARCHAR" for index in range(width)}
    # In a file of one column, an empty line is a missing value.
    filled = "true" if width == 1 else f"trim(concat({', '.join(columns)})) <> ''"
    path = glob.escape(str(file.absolute())).replace("'", "''")
    try:
        # DuckDB's own detection reads a file with one ragged line as a single column.
        database.execute(
            f"""CREATE TABLE cells AS FROM read_csv('{path}', auto_detect=false, header=false,
                columns={columns}, delim='{separator}', quote='"', escape='"', skip={skip},
                store_rejects=true, hive_partitioning=false) WHERE {filled}"""
        )
    except duckdb.Error as error:
        raise TreegenError(
            f"Cannot read {file} as CSV: {str(error).splitlines()[0]} "
            "Check its quotes and line ends, or save it again."
        ) from None
    rejected = database.execute(
        """SELECT line, error_type, trim(csv_line, chr(10) || chr(13)) FROM reject_errors
           WHERE regexp_matches(csv_line, '[^\\s,;|]') ORDER BY line LIMIT 1"""
    ).fetchall()
    for line, kind, text in rejected:
        if kind == "INVALID ENCODING":
            raise TreegenError(f"Line {line:,} of {file} {_NOT_UTF8}")
        problem = f"the {counted(width, 'column')} that line {skip} names"
        raise TreegenError(
            f"Line {line:,} of {file} does not fit {problem} ({kind.lower()}): {text[:60]!r}. "
            "Mend that line, or remove any title above the column names."
        )
    return int(database.execute("SELECT count(*) FROM cells").fetchall()[0][0])


def _fetch(database: duckdb.DuckDBPyConnection, column: str, as_text: bool) -> Column:
    # Codes such as 007 and 1_2 convert to numbers too, so they take the careful path.
    odd = f"TRY_CAST({column} AS DOUBLE) IS NULL OR regexp_matches({column}, '^\\s*0\\d|[_nN]')"
    query = f"SELECT 1 FROM cells WHERE {column} IS NOT NULL AND ({odd}) LIMIT 1"
    if not as_text and not database.execute(query).fetchall():
        query = f"SELECT coalesce({column}::DOUBLE, 'NaN') AS value FROM cells"
        return Numbers(np.asarray(database.execute(query).fetchnumpy()["value"]))
    kind = f"{column}_levels"
    database.execute(f"CREATE TYPE {kind} AS ENUM (SELECT DISTINCT {column} FROM cells)")
    levels = database.execute(f"SELECT enum_range(NULL::{kind})").fetchall()[0][0]
    query = f"SELECT coalesce(enum_code({column}::{kind})::INTEGER, -1) AS code FROM cells"
    codes = np.asarray(database.execute(query).fetchnumpy()["code"])
    return Levels(codes, tuple(levels), from_file=True).renamed(levels)
