"""A training table: typed columns, a target and weights."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from treegen import limits
from treegen.arrays import Array, Floats, Ints
from treegen.data import TableFile, as_source
from treegen.data.columns import Column, Levels, Numbers, Table, Value
from treegen.data.notes import Notes
from treegen.data.request import matching
from treegen.data.spelling import read_number, to_numbers
from treegen.errors import TreegenError, counted, listing, notify, suggestion
from treegen.learn.column_kinds import looks_numeric, remark_on_numbers, settle_target, unify
from treegen.learn.options import FILE_OPTIONS, Options, Task
from treegen.learn.spellings import Spellings
from treegen.learn.training_table import copies_of, read_columns, read_training_table, spelled_as_in
from treegen.model.reading import respelled
from treegen.model.schema import UNSEEN, Feature, category_feature

_MOST_INFERRED_CLASSES = 20
_LARGEST_TARGET = 1e100  # Sums of squares must not overflow.


@dataclass(frozen=True)
class Dataset:
    features: tuple[Feature, ...]
    columns: tuple[Column, ...]  # Numbers for a number, and Levels for a category.
    target: str
    labels: tuple[Value, ...]  # Empty for regression.
    y: Array  # Indexes into `labels`, or floats for regression.
    weights: Floats | None  # Above 0, with a mean of 1.
    spellings: Mapping[str, Spellings] = field(default_factory=dict)  # What reading cleaned away.

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Array | slice) -> "Dataset":
        return replace(
            self,
            columns=tuple(column.take(rows) for column in self.columns),
            y=self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
        )

    def as_table(self) -> Table:
        names = tuple(feature.name for feature in self.features)
        return Table(names, dict(zip(names, self.columns, strict=True)), len(self))

    def shuffled(self, seed: int) -> Ints:
        """The rows in random order within each class, so that every nth row is a fair sample."""
        order = np.random.default_rng(seed).permutation(len(self))
        return order[np.argsort(self.y[order], kind="stable")] if self.labels else order

    def folds(self, count: int, seed: int) -> Iterator[Array]:
        """Flag each of `count` fair samples in turn. Together they hold every row once."""
        order = self.shuffled(seed)
        for fold in range(min(count, len(self))):
            flags = np.zeros(len(self), bool)
            flags[order[fold::count]] = True
            yield flags

    def held_out(self, fraction: float, seed: int) -> Array:
        """Flag a fair sample of the rows, leaving at least one row on each side."""
        if len(self) < 2:
            raise TreegenError("One row is too few to set some aside for validation. Add rows.")
        count = min(max(1, round(len(self) * fraction)), len(self) - 1)
        flags = np.zeros(len(self), bool)
        flags[self.shuffled(seed)[((np.arange(count) + 0.5) * len(self) / count).astype(int)]] = 1
        return flags


def read_dataset(data: object, target: object, options: Options) -> Dataset:
    target = str(target) if isinstance(target, int) else target
    named = target if isinstance(target, str) else None
    table, request = read_training_table(data, options, options.categorical, named)
    notes = request.notes
    if named is not None:
        is_place = table.positional and named.isdigit()
        target = named = table.spelled(f"x{named}" if is_place else named, "target column")
    if not table.n_rows:
        raise TreegenError(f"There are no rows in {table.source}. Add some below the column names.")
    if table.n_rows > (most := limits.MOST_TRAINING_ROWS):
        raise TreegenError(f"treegen trains on at most {most:,} rows. Take a sample.")
    options = spelled_as_in(table, options, named)
    for name in request.markers.unknown_columns(table.names):
        raise TreegenError(
            f"missing names the column {name!r}, which is not in {table.source}. "
            f"{suggestion(name, table.names)}"
        )
    target_name = _name_of(target) if named is None else named
    outcome = settle_target(side_column(table, target, "target column"), target_name)
    if getattr(target, "name", None) in set(table.names) - set(options.exclude):
        raise TreegenError(
            f"The data still holds the target column {target_name!r}, so the tree would just read "
            "the answer. Pass its name as the target, or drop it."
        )
    labels, y = _read_target(outcome, target_name, options, notes)
    weights = _read_weights(table, labels, y, options.sample_weight, options.class_weight)

    keep = y >= 0 if labels else ~np.isnan(y)
    if not keep.all():
        count, first = counted(int((~keep).sum()), "row"), table.place(int(keep.argmin()))
        notes.say(f"Left out {count} with no {target_name!r}, first in {first}.")
    if weights is not None:
        keep &= weights > 0
    if not keep.any():
        raise TreegenError("Every row has a weight of zero. Give some rows a weight above zero.")
    rows = slice(None) if keep.all() else keep

    spent = [named, *matching(list(filter(None, [_weight_name(options)])), table.names)]
    spent += copies_of(outcome, table, options, notes) if named is None else []
    columns = read_columns(table if keep.all() else table.take(rows), set(spent), options, notes)
    if not columns:
        raise TreegenError(f"There is no column to learn from in {table.source}. Add one.")
    spellings = {}
    for name, column in columns.items():
        found = [
            text.strip(" ") for text in request.markers.found.get(name, ()) if isinstance(text, str)
        ]
        others: dict[str, str | None] = dict.fromkeys([*request.markers.of(name), *found])
        if isinstance(column, Levels):
            limits.CATEGORIES.check(len(column.levels), f"Column {name!r}")
            columns[name], joined = unify(column, name, notes)
            others |= joined
        if others:
            spellings[name] = others
    notes.report()
    return Dataset(
        features=tuple(_feature(name, column) for name, column in columns.items()),
        columns=tuple(columns.values()),
        target=target_name,
        labels=labels,
        y=y[rows],
        weights=None if weights is None else weights[rows] / weights[rows].mean(),
        spellings=spellings,
    )


def _weight_name(options: Options) -> str | None:
    name = getattr(options.sample_weight, "name", options.sample_weight)
    return name if isinstance(name, str) else None


def read_validation(dataset: Dataset, options: Options) -> Dataset:
    """The user's validation table, in the terms of the training table."""
    given = options.validation
    is_pair = (
        isinstance(given, tuple | list) and len(given) == 2 and not isinstance(given[1], Mapping)
    )
    data, target = given if is_pair else (given, dataset.target)
    as_text = [feature.name for feature in dataset.features if feature.is_text]
    # The training file's sheet and header line are its own.
    own = ("sheet", "header_line") if isinstance(as_source(data), TableFile) else FILE_OPTIONS
    markers = [
        f"{name}={text}"
        for name, others in dataset.spellings.items()
        for text, meant in others.items()
        if meant is None
    ]
    reading = msgspec.structs.replace(
        options, missing=(*options.missing, *markers), **dict.fromkeys(own)
    )
    table, request = read_training_table(data, reading, as_text, dataset.target)
    outcome = settle_target(side_column(table, target, "target column"), dataset.target)
    if dataset.labels:
        y = category_feature(dataset.target, dataset.labels).encode(outcome)
        keep = y >= 0
        if (y == UNSEEN).any():
            _report_new_labels(outcome.take(y == UNSEEN).as_levels(), dataset.labels)
    else:
        y = to_numbers(outcome, dataset.target)
        keep = np.isfinite(y)
    if not keep.any():
        raise TreegenError("No validation row has a target that training saw. Check its labels.")
    columns: list[Column] = []
    for feature in dataset.features:
        column = respelled(feature, table.column(feature.name), request.notes)
        if isinstance(column, Levels) and (others := dataset.spellings.get(feature.name)):
            column = column.renamed([others.get(str(v).strip(" "), v) for v in column.levels])
        values = feature.encode(column)
        if feature.kind == "number":
            columns.append(Numbers(values))
        else:  # An unseen category becomes one more level, which no split lists.
            codes = np.where(values < 0, len(feature.categories), np.nan_to_num(values, nan=-1))
            unseen = "\0unseen" if feature.is_text else math.inf
            columns.append(Levels(codes.astype(np.int32), (*feature.categories, unseen)))
    y = np.where(keep, y, 0).astype(dataset.y.dtype)
    weight_name = _weight_name(options)
    by_row = weight_name if weight_name and matching([weight_name], list(table.columns)) else None
    weights = _read_weights(table, dataset.labels, y, by_row, options.class_weight)
    return replace(dataset, columns=tuple(columns), y=y, weights=weights).take(keep)


def _report_new_labels(rows: Levels, labels: tuple[Value, ...]) -> None:
    new = rows.renamed(rows.levels).levels
    known = {str(label).casefold(): label for label in labels}
    for label in new:
        if (alike := known.get(str(label).casefold())) is not None:
            raise TreegenError(
                f"Validation has the label {label!r}, but training {alike!r}. Spell them alike."
            )
    notify(f"Left out {counted(len(rows), 'validation row')} with new labels: {listing(new)}.")


def _name_of(values: object) -> str:
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name else "label"


def side_column(table: Table, given: object, role: str) -> Column:
    """A column of the table by name, or one given as values."""
    if isinstance(given, str):
        return table.column(given, role)
    from treegen.data.frames import read_column

    column = read_column(given, role.removesuffix(" column"))
    if len(column) != table.n_rows:
        raise TreegenError(
            f"The {role} has {counted(len(column), 'value')}, but the data has "
            f"{counted(table.n_rows, 'row')}. Give one for each row."
        )
    return column


def _read_target(
    column: Column, name: str, options: Options, notes: Notes
) -> tuple[tuple[Value, ...], Array]:
    if column.gaps().all():
        raise TreegenError(f"The target {name!r} is empty in every row. Choose another column.")
    if (options.task or _infer_task(column, name, options)) == "regression":
        if options.algorithm in ("id3", "c45"):
            raise TreegenError(
                f"{options.algorithm} learns classes, but {name!r} is read as a quantity. Use cart "
                "or gbdt, or set task to classification."
            )
        y = to_numbers(column, name, ", or set task to classification")
        if not np.nanmax(np.abs(y), initial=0) <= _LARGEST_TARGET or np.isnan(y).all():
            raise TreegenError(f"The target {name!r} must be numbers within ±1e100. Rescale it.")
        return (), y
    levels, _ = unify(column.as_levels(), name, notes)
    if options.task is None and (remark := remark_on_numbers(levels)):
        notes.say(f"The target {name!r} is read as text labels, {remark}.")
    if len(levels.levels) > (most := limits.MOST_TRAINING_CLASSES):
        raise TreegenError(
            f"The target {name!r} has {len(levels.levels):,} distinct values, and treegen learns "
            f"at most {most:,} classes. Choose another column, or set task to regression."
        )
    if any(isinstance(label, float) and math.isinf(label) for label in levels.levels):
        raise TreegenError(f"The target {name!r} holds infinity. Give those rows a finite label.")
    return levels.levels, levels.codes


def _infer_task(column: Column, name: str, options: Options) -> Task:
    """Numbers are classes when they are whole, few, and repeated."""
    if options.class_weight is not None or options.criterion in ("entropy", "gini"):
        return "classification"
    if options.loss or options.criterion:
        return "classification" if options.loss in ("logistic", "softmax") else "regression"
    if not looks_numeric(column):
        return "classification"
    numbers = to_numbers(column, name, ", or set task to classification")
    if (numbers % 1 > 0).any():
        return "regression"
    count = len(np.unique(numbers[~np.isnan(numbers)]))
    is_few = count <= max(2, min(_MOST_INFERRED_CLASSES, len(numbers) / 2))
    only_classifies = options.algorithm in ("id3", "c45") and count <= _MOST_INFERRED_CLASSES
    return "classification" if is_few or only_classifies else "regression"


def _read_weights(
    table: Table, labels: tuple[Value, ...], y: Array, by_row: object, by_class: object
) -> Floats | None:
    weights = _class_weights(labels, y, by_class)
    if by_row is not None:
        column = side_column(table, by_row, "sample_weight column")
        given = to_numbers(column, "sample_weight")
        with np.errstate(over="ignore", invalid="ignore"):
            weights = given if weights is None else given * weights
    if weights is not None and not (valid := (weights >= 0) & (weights < 1e300)).all():
        row = int(np.argmin(valid))
        raise TreegenError(
            f"{table.place(row).capitalize()} has the weight {weights[row]}. "
            "Use finite weights of 0 or more."
        )
    return weights


def _class_weights(labels: tuple[Value, ...], y: Array, given: object) -> Floats | None:
    if given is None:
        return None
    if not labels:
        raise TreegenError("class_weight does not apply to regression. Use sample_weight.")
    if isinstance(given, str) and given == "balanced":
        return 1 / np.maximum(np.bincount(y[y >= 0], minlength=len(labels)), 1)[y]
    if not isinstance(given, Mapping):
        raise TreegenError("class_weight must be 'balanced', or map labels to weights.")
    by_spelling = {str(label): index for index, label in enumerate(labels)}
    per_class = np.ones(len(labels))
    for label, weight in given.items():
        index = labels.index(label) if label in labels else by_spelling.get(str(label))
        if index is None:
            raise TreegenError(f"There is no class {label!r}. {suggestion(label, by_spelling)}")
        if (number := read_number(str(weight))) is None:
            raise TreegenError(f"Class {label!r} has the weight {listing([weight])}. Use a number.")
        per_class[index] = number
    return per_class[y]


def _feature(name: str, column: Column) -> Feature:
    return category_feature(name, column.levels) if isinstance(column, Levels) else Feature(name)
