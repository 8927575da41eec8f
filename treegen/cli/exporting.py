"""The command that writes code."""

from pathlib import Path

import treegen
from treegen.cli.arguments import AllowPickle, Bits, Integer, ModelFile, Scales, by_column
from treegen.cli.output import Output, emit, protect
from treegen.errors import TreegenError, notify
from treegen.targets import language_of
from treegen.targets.java import class_name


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
        scale=by_column(scale),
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
