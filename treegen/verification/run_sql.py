"""Running generated SQL on a table of cases, in a database that lives in memory."""

import contextlib
import math
import re
import sqlite3
from collections.abc import Callable, Sequence
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from treegen.arrays import Floats
from treegen.data.columns import Levels
from treegen.model.model import Model
from treegen.targets.common import Names
from treegen.targets.dialects import NAME_BREAK, Dialect
from treegen.targets.sql import output_names
from treegen.verification.answers import Answers, Broken
from treegen.verification.cases import Cases

_QUOTED = r'`(?:[^`]|``)+`|"(?:[^"]|"")+"'
_SOURCE = re.compile(rf"^ *FROM ((?:(?:{_QUOTED})\.?)+) AS source_row", re.MULTILINE)
_MOST_COLUMNS = 1_000


class _Table(NamedTuple):
    """Quoted names. The first column numbers the rows."""

    parts: list[str]
    columns: list[str]
    features: list[int]


_Result = tuple[str, list[str], list[Any]]  # The engine, the result's column names, and its rows.


def _sqlite(query: str, table: _Table, cases: Cases) -> _Result:
    name = ".".join(table.parts)
    kinds = ["TEXT" if isinstance(cases.columns.get(i), Levels) else "REAL" for i in table.features]
    columns = ", ".join(map(" ".join, zip(table.columns, ["INTEGER", *kinds], strict=True)))
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        try:
            if len(table.parts) > 1 and table.parts[0].strip("`").lower() not in ("main", "temp"):
                database.execute(f"ATTACH ':memory:' AS {table.parts[0]}")
            database.execute(f"CREATE TABLE {name} ({columns})")
            for rows in cases.batches():
                values = [
                    cases.values(i, rows) if i in cases.columns else repeat(None)
                    for i in table.features
                ]
                database.executemany(
                    f"INSERT INTO {name} VALUES ({', '.join('?' * len(table.columns))})",
                    zip(range(rows.start, rows.stop), *values, strict=False),
                )
            result = database.execute(query)
            names = [column[0] for column in result.description or ()]
            return f"SQLite {sqlite3.sqlite_version}", names, result.fetchall()
        except sqlite3.Error as error:
            raise Broken(f"SQLite rejects it: {error}") from None


def _duckdb(query: str, table: _Table, cases: Cases) -> _Result:
    import duckdb

    from treegen.data.csv_file import connect

    arrays = {"id": np.arange(len(cases)), "as_nan": cases.gaps_as_nan}
    selected, texts = ["id"], []
    for index in table.features:
        column = cases.columns.get(index)
        if isinstance(column, Levels):
            arrays[f"c{index}"] = column.codes.astype(np.int64) + 1  # A list's item 0 is NULL.
            texts.append(list(column.levels))
            selected.append(f"(${len(texts)}::VARCHAR[])[c{index}]")
        elif column is not None:  # DuckDB reads NumPy's NaN as NULL.
            arrays[f"c{index}"] = np.ascontiguousarray(column.values)
            selected.append(f"coalesce(c{index}, IF(as_nan, 'NaN'::DOUBLE, NULL))")
        else:
            selected.append("NULL::VARCHAR")
    columns = ", ".join(map(" AS ".join, zip(selected, table.columns, strict=True)))
    with connect() as database:
        try:
            database.register("treegen_cases", arrays)
            if len(table.parts) > 2 and table.parts[0] != '"memory"':
                database.execute(f"ATTACH ':memory:' AS {table.parts[0]}")
            if len(table.parts) > 1:
                database.execute(f"CREATE SCHEMA IF NOT EXISTS {'.'.join(table.parts[:-1])}")
            name = ".".join(table.parts)
            database.execute(f"CREATE TABLE {name} AS SELECT {columns} FROM treegen_cases", texts)
            database.execute("SET enable_external_access = false")
            result = database.execute(query)
            names = [column[0] for column in result.description or ()]
            return f"DuckDB {duckdb.__version__}", names, result.fetchall()
        except duckdb.Error as error:
            raise Broken(f"DuckDB rejects it: {str(error).splitlines()[0]}") from None


_ENGINES: dict[str, Callable[[str, _Table, Cases], _Result]] = {
    "SQLite": _sqlite,
    "DuckDB": _duckdb,
}


def run_sql(code: str, model: Model, cases: Cases, dialect: Dialect, table: str | None) -> Answers:
    def quoted(name: str) -> str:
        return dialect.identifier(name).replace(NAME_BREAK, "\n")

    source = _SOURCE.findall(code) if table is None else []
    parts = (
        re.findall(_QUOTED, source[-1])
        if source
        else list(map(quoted, (table or "data").split(".")))
    )
    # Columns that the model does not use are there too, where the engine can hold them.
    outputs = output_names(model)
    names = Names(model.features[index].name for index in cases.columns)
    spare = [
        index
        for index, name in enumerate(
            model.feature_names[: max(0, _MOST_COLUMNS - len(cases.columns))]
        )
        if index not in cases.columns and name and "\0" not in name and names.claim(name) == name
    ]
    features = [*cases.columns, *spare]
    row_id = names.claim("treegen_row")
    columns = [quoted(name) for name in (row_id, *(model.features[i].name for i in features))]
    engine, returned, rows = _ENGINES[dialect.name](code, _Table(parts, columns, features), cases)

    if row_id not in returned or outputs.prediction not in returned:
        raise Broken(f"it does not return the table's columns and {outputs.prediction}")
    rows.sort(key=itemgetter(returned.index(row_id)))

    def result(name: str) -> list[Any]:
        place = returned.index(name)
        return [row[place] for row in rows]

    def numbers(wanted: Sequence[str]) -> Floats | None:
        if not wanted or not set(wanted) <= set(returned):
            return None
        cells = [[v if isinstance(v, int | float) else math.nan for v in result(n)] for n in wanted]
        return np.array(cells, float).T

    if result(row_id) != list(range(len(cases))):
        raise Broken("it does not return each row of the table once")
    if model.labels:
        is_mixed = len({isinstance(label, str) for label in model.labels}) > 1
        indexes = {str(label) if is_mixed else label: i for i, label in enumerate(model.labels)}
        predictions = np.array([indexes.get(label, -1) for label in result(outputs.prediction)])
    else:
        predictions = np.ravel(numbers([outputs.prediction]))  # type: ignore[arg-type]
    # One tree's probabilities are its scores, so they must be equal to the last bit.
    scores = numbers(outputs.probabilities if model.is_single_tree else outputs.scores)
    return Answers(
        engine, predictions, numbers(outputs.probabilities), [] if scores is None else [scores]
    )
