"""The commands that write code and check it."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import treegen
from treegen.cli.arguments import AllowPickle, ModelFile
from treegen.cli.output import Output, emit, protect
from treegen.cli.reading import PLAIN, DataFile, Reading
from treegen.errors import TreegenError, notify
from treegen.importers import open_source
from treegen.targets import SUFFIXES, language_of
from treegen.targets.dialects import BUILT_IN
from treegen.targets.java import class_name
from treegen.verification import Verifier
from treegen.verification.engines.clients import dialect_of

# Each target that `verify` checks when none is named, as (language, dialect).
EVERY_TARGET = [(to, d) for to in SUFFIXES for d in (BUILT_IN if to == "sql" else [None])]

Integer = Annotated[bool, Parameter(help="C with no floating point, for microcontrollers.")]
Scales = Annotated[
    list[str] | None,
    Parameter(
        help="With --integer, an input is its value times this; 1 by default. "
        "Give NUMBER for all columns, or COLUMN=NUMBER for one. It may be repeated."
    ),
]
Bits = Annotated[int | None, Parameter(help="With --integer: 8, 16 or 32 (the default).")]


def _by_column(scales: list[str] | None) -> dict[str | None, Any] | None:
    found: dict[str | None, str] = {}
    for name, sign, number in (text.rpartition("=") for text in scales or ()):
        if (column := name if sign else None) in found:
            what = repr(name) if sign else "all columns"
            raise TreegenError(f"--scale is given twice for {what}. Give it once.")
        found[column] = number
    return found or None


def export(
    model: ModelFile,
    /,
    *,
    to: str | None = None,
    output: Output = None,
    name: str = "model",
    dialect: str | None = None,
    table: str | None = None,
    layout: str | None = None,
    probabilities: bool = False,
    explain: bool = False,
    integer: Integer = False,
    scale: Scales = None,
    bits: Bits = None,
    self_test: bool = False,
    package: str | None = None,
    declarations: bool = False,
    template: Path | None = None,
    shape: str | None = None,
    view: str | None = None,
    outputs: str | None = None,
    keep: str | None = None,
    tree: int | None = None,
    allow_pickle: AllowPickle = False,
) -> None:
    """Write a model as source code, or as a picture.

    Parameters
    ----------
    to
        python, c, sql, javascript or java; svg or dot for a picture. By default, the output
        file's ending decides.
    output
        The file to write, in place of standard output.
    name
        The prefix of the names in C, the name of the Java class, or a template's name. Other
        languages take their name from the file.
    dialect
        sqlite (the default), duckdb, postgres, mysql, clickhouse or spark.
    table
        The table that the SQL reads; data by default.
    layout
        How C holds the trees: branches, nodes or ranks. By default, the fastest for the model.
    probabilities
        Make the SQL return a column for each class, and an ensemble's scores.
    explain
        Make the code also give a row's rule id, or an ensemble's contributions by column.
    self_test
        With --integer, add a function that checks the model on the board.
    package
        The package of the Java class.
    declarations
        Write the JavaScript module's TypeScript declarations, for a .d.ts file.
    template
        A Jinja template of your own, to render in place of a language.
    shape
        The SQL's form: select (the default), view, dbt, or case for a bare expression.
    view
        The name of the view to create; TABLE_scored by default.
    outputs
        Some of prediction, probabilities, scores, rule, baseline and contributions, as in
        prediction=risk,rule.
    keep
        The table's columns that the SQL returns, separated by commas; all by default.
    tree
        With svg or dot, which tree of an ensemble to draw, from 1.
    """
    protect([model, template], [output])
    if to is None and template is None:
        to = "javascript" if declarations else "c" if integer else language_of(output)
    if (
        to == "javascript"
        and output
        and output.suffix
        and declarations != (output.suffix in (".ts", ".mts"))
    ):
        raise TreegenError("--declarations and a .d.ts or .d.mts file go together. Give both.")
    code = treegen.export(
        treegen.load(model, allow_pickle=allow_pickle),
        to,
        name=name,
        dialect=dialect,
        table=table,
        layout=layout,
        probabilities=probabilities,
        explain=explain,
        integer=integer,
        scale=_by_column(scale),
        bits=bits,
        self_test=self_test,
        package=package,
        declarations=declarations,
        template=template,
        shape=shape,
        view=view,
        outputs=outputs,
        keep=keep,
        tree=tree,
    )
    emit(code, output)
    if to == "java" and output and output.name != (wanted := f"{class_name(name)}.java"):
        notify(f"javac needs this class in a file called {wanted}. Rename it, or set --name.")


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
    verifier = Verifier(source, rows, integer=integer, scale=_by_column(scale), bits=bits)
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
