"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from treegen.errors import TreegenError

ModelFile = Annotated[
    Path,
    Parameter(
        help="A treegen, LightGBM, XGBoost or CatBoost model file, a rule file or a dict tree."
    ),
]
AllowPickle = Annotated[
    bool,
    Parameter(help="Let MODEL be a pickled or joblib estimator. That runs code from the file."),
]
Integer = Annotated[bool, Parameter(help="C with no floating point, for microcontrollers.")]
Scales = Annotated[
    list[str] | None,
    Parameter(
        help="With --integer, an input is its value times this; 1 by default. "
        "Give NUMBER for all columns, or COLUMN=NUMBER for one. It may be repeated."
    ),
]
Bits = Annotated[int | None, Parameter(help="With --integer: 8, 16 or 32 (the default).")]


def by_column(scales: list[str] | None) -> dict[str | None, Any] | None:
    found: dict[str | None, str] = {}
    for name, sign, number in (text.rpartition("=") for text in scales or ()):
        if (column := name if sign else None) in found:
            what = repr(name) if sign else "all columns"
            raise TreegenError(f"--scale is given twice for {what}. Give it once.")
        found[column] = number
    return found or None
