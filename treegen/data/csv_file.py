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
_COLUMNS_PER_TABLE = 64  # Each query takes time for every column of its table.
_NOT_UTF8 = "is not UTF-8 text. Save it as CSV in UTF-8."


def connect() -> duckdb.DuckDBPyConnection:
    """An in-memory DuckDB that never downloads an extension or spills to disk."""
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    database.execute("SET enable_progress_bar = false")
    return database


def read_csv(
    path: FilePath, only: Collection[str] | None, as_text: Collection[str], skip: Collection[str]
) -> Table:
    file = existing_file(path)
    header, separator, header_lines = _read_header(file)
    # A model learned from a data frame may have a column whose own name is padded.
    names = tuple(name if name in (only or ()) else name.strip() for name in header)
    require_distinct(filter(None, names), str(file))
    wanted = [
        (f"c{index}", name)
        for index, name in enumerate(names)
        if (only is None or name in only) and name not in skip
    ]
    columns = {}
    with connect() as database:
        # In prediction, a row of empty cells keeps its place, so that answers line up with rows.
        n_rows = _load_cells(database, file, len(names), separator, header_lines, only is not None)
        for start in range(0, len(wanted), _COLUMNS_PER_TABLE):
            group = wanted[start : start + _COLUMNS_PER_TABLE]
            selected = ", ".join(column for column, _ in group)
            kind = "TABLE" if len(names) > _COLUMNS_PER_TABLE else "VIEW"
            database.execute(f"CREATE OR REPLACE {kind} part AS SELECT {selected} FROM cells")
            for column, name in group:
                columns[name] = _fetch(database, column, name in as_text)
                if separator == ";" and isinstance(columns[name], Numbers):
                    _require_plain_points(database, column, name)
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
    database: duckdb.DuckDBPyConnection,
    file: Path,
    width: int,
    separator: str,
    skip: int,
    keep_empty: bool,
) -> int:
    """Fill the table `cells` with the file's text."""
    columns = {f"c{index}": "VARCHAR" for index in range(width)}
    filled = "true" if keep_empty else f"trim(concat({', '.join(columns)})) <> ''"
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
            f"Cannot read {file} as CSV. Check that its lines all end alike and its quotes are "
            f"closed. ({str(error).splitlines()[0]})"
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
    query = f"SELECT 1 FROM part WHERE {column} IS NOT NULL AND ({odd}) LIMIT 1"
    if not as_text and not database.execute(query).fetchall():
        query = f"SELECT coalesce({column}::DOUBLE, 'NaN') AS value FROM part"
        return Numbers(np.asarray(database.execute(query).fetchnumpy()["value"]))
    kind = f"{column}_levels"
    database.execute(f"CREATE TYPE {kind} AS ENUM (SELECT DISTINCT {column} FROM part)")
    levels = database.execute(f"SELECT enum_range(NULL::{kind})").fetchall()[0][0]
    query = f"SELECT coalesce(enum_code({column}::{kind})::INTEGER, -1) AS code FROM part"
    codes = np.asarray(database.execute(query).fetchnumpy()["code"])
    return Levels(codes, tuple(levels), from_file=True).renamed(levels)


def _require_plain_points(database: duckdb.DuckDBPyConnection, column: str, name: str) -> None:
    """Where semicolons separate cells, 1.200 is as likely to mean 1200."""
    grouped = f"regexp_full_match(trim({column}), '-?[1-9]\\d?\\d?\\.\\d\\d\\d')"
    query = f"SELECT bool_and({grouped}), first({column}) FROM part WHERE contains({column}, '.')"
    ((is_ambiguous, example),) = database.execute(query).fetchall()
    if is_ambiguous:
        raise TreegenError(
            f"In column {name!r}, the point in {example!r} may mark thousands or decimals. Remove "
            "any thousands separators, or save the file with commas between cells."
        )
