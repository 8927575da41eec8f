"""The command that checks generated code."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from treegen.cli.arguments import AllowPickle, Bits, Integer, ModelFile, Scales, by_column
from treegen.cli.reading import PLAIN, DataFile, Reading
from treegen.importers import open_source
from treegen.targets import SUFFIXES
from treegen.targets.sql.dialects import BUILT_IN
from treegen.verification import Verifier
from treegen.verification.engines.clients import dialect_of

# Each target that `verify` checks when none is named, as (language, dialect).
EVERY_TARGET = [(to, d) for to in SUFFIXES for d in (BUILT_IN if to == "sql" else [None])]


def verify(
    model: ModelFile,
    /,
    *,
    to: str | None = None,
    dialect: str | None = None,
    data: DataFile | None = None,
    file: Path | None = None,
    table: str | None = None,
    layout: str | None = None,
    integer: Integer = False,
    scale: Scales = None,
    bits: Bits = None,
    connect: str | None = None,
    explain: Annotated[bool, Parameter(negative="--no-explain")] = True,
    allow_pickle: AllowPickle = False,
    reading: Reading = PLAIN,
) -> int:
    """Run generated code, and compare it with the model and any library that made it.

    The exit status is 1 if they differ, and 2 if a target could not be run.

    Parameters
    ----------
    to
        python, c, sql, javascript or java. By default, the file's language, or the first three.
    dialect
        sqlite (the default), duckdb, postgres, mysql, clickhouse or spark.
    data
        A table of rows to check, besides treegen's own.
    file
        Generated code on disk, to check in place of a fresh export.
    table
        The table that the SQL reads. With --connect, a sample of its rows is checked too.
    connect
        A postgresql:// or mysql:// URL of the server to run the SQL on.
    layout
        The layout of C to check: branches, nodes or ranks.
    explain
        Check rule ids or contributions too: in a fresh export, or in a file that has them.
    """
    source = open_source(model, allow_pickle=allow_pickle)
    rows = reading.table(data)
    verifier = Verifier(source, rows, integer=integer, scale=by_column(scale), bits=bits)
    dialect = dialect or (None if connect is None else dialect_of(connect))
    checks = [(to, dialect)] if to or dialect or file or layout or integer else list(EVERY_TARGET)
    results = []
    options: dict[str, Any] = {
        "file": file,
        "layout": layout,
        "connect": connect,
        "explain": explain,
    }
    for language, engine in checks:
        own_table = table if engine or len(checks) == 1 else None
        results.append(verifier.check(language, dialect=engine, table=own_table, **options))
        print(results[-1], flush=True)
    if any(result.status == "failed" for result in results):
        return 1
    return 0 if all(results) else 2
