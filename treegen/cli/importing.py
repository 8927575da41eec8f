"""The command that converts a model."""

import csv
from pathlib import Path
from typing import Literal

import treegen
from treegen.cli.arguments import AllowPickle, ModelFile
from treegen.cli.output import Output, emit, protect
from treegen.data.plain_data import read_yaml_file
from treegen.errors import TreegenError


def import_model(
    model: ModelFile,
    /,
    *,
    output: Output = None,
    feature_names: str | None = None,
    categories: Path | None = None,
    missing: float | None = None,
    dtype: Literal["float32", "float64"] | None = None,
    task: str | None = None,
    allow_pickle: AllowPickle = False,
) -> None:
    """Save any model that treegen reads in treegen's own format.

    Parameters
    ----------
    output
        The file to write, in place of standard output.
    feature_names
        The names of all the columns, in order and separated by commas.
    categories
        A JSON or YAML file that lists each column's categories, if the model does not.
    missing
        For XGBoost: the number that stood for a gap in training. It is 0 for a sparse matrix.
    dtype
        For a pipeline with a scaler: the type of the numbers that it is given.
    task
        For a dict tree: classification or regression.
    """
    protect([model, categories], [output])
    names = None if feature_names is None else next(csv.reader([feature_names]))
    known = None if categories is None else _read_categories(categories)
    loaded = treegen.load(
        model,
        task=task,
        feature_names=names,
        categories=known,
        missing=missing,
        dtype=dtype,
        allow_pickle=allow_pickle,
    )
    emit(loaded.to_json(), output)


def _read_categories(file: Path) -> object:
    found = read_yaml_file(file)
    if not isinstance(found, dict) or not all(isinstance(v, list) for v in found.values()):
        raise TreegenError(f'{file} lists no categories. Write it as {{"Home": ["own", "rent"]}}.')
    for name, values in found.items():
        if any(isinstance(value, list | dict) for value in values):
            raise TreegenError(
                f"In {file}, a category of {name!r} is a list or mapping. Use text or numbers."
            )
    return {str(name): values for name, values in found.items()}
