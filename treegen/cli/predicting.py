"""The command that scores a table."""

import csv
import io
import re
from pathlib import Path

import treegen
from treegen.arrays import Array
from treegen.cli.arguments import AllowPickle, ModelFile
from treegen.cli.output import Output, emit, protect
from treegen.data.columns import Table
from treegen.errors import counted, listing, notify
from treegen.model.schema import UNSEEN

_FORMULA = re.compile(r"\s*([=@].|[+-].*[(|!])", re.DOTALL)


def predict(
    model: ModelFile,
    data: Path,
    /,
    *,
    output: Output = None,
    probabilities: bool = False,
    allow_pickle: AllowPickle = False,
) -> None:
    """Predict each row of a table, as CSV.

    Parameters
    ----------
    data
        A CSV file with the columns that the model uses.
    output
        The file to write, in place of standard output.
    probabilities
        Add a column for each class.
    """
    protect([model, data], [output])
    loaded = treegen.load(model, allow_pickle=allow_pickle)
    table = loaded.read(data)
    columns: dict[str, Array] = {"prediction": loaded.predict(table)}
    _report_unseen(loaded, table)
    if probabilities:
        shares = loaded.predict_proba(table).T
        columns |= {
            f"probability_{label}": s for label, s in zip(loaded.labels, shares, strict=True)
        }
    cells = [column.tolist() for column in columns.values()]
    if inert := {label: _inert(label) for label in loaded.labels if _inert(label) != label}:
        notify(f"A spreadsheet would run {listing(list(inert))}, so an apostrophe goes in front.")
        cells[0] = [inert.get(label, label) for label in cells[0]]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([list(columns), *zip(*cells, strict=True)])
    emit(text.getvalue(), output)


def _report_unseen(model: treegen.Model, table: Table) -> None:
    for index, column in zip(model.used_features, model.used_columns(table), strict=True):
        feature = model.features[index]
        if feature.kind == "category" and (unseen := feature.encode(column) == UNSEEN).any():
            found = column.take(unseen).as_levels()
            values = found.renamed(found.levels).levels
            notify(
                f"Column {feature.name!r} has {counted(len(found), 'row')} with values that the "
                f"model has not seen: {listing(values, 4)}."
            )


def _inert(label: object) -> object:
    """Put an apostrophe before a label that a spreadsheet would run as a formula."""
    return f"'{label}" if isinstance(label, str) and _FORMULA.match(label) else label
