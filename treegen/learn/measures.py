"""The textbook measures of impurity, and of what a column says about the labels."""

import math

import numpy as np

from treegen.arrays import Floats, Ints
from treegen.data import read_table
from treegen.errors import TreegenError


def entropy(labels: object) -> float:
    """The Shannon entropy of some labels, in bits."""
    return _entropy(*_codes(labels))


def gini(labels: object) -> float:
    """The chance that two labels drawn at random differ."""
    return float(1 - (_shares(*_codes(labels)) ** 2).sum())


def information_gain(values: object, labels: object) -> float:
    """The bits of entropy that the labels lose when the rows are grouped by value."""
    groups, classes = _codes(values, labels)
    pairs = groups.astype(np.int64) * (classes.max(initial=0) + 1) + classes
    return max(0.0, _entropy(groups) + _entropy(classes) - _entropy(pairs))


def gain_ratio(values: object, labels: object) -> float:
    """The information gain over the entropy of the values themselves; 0 if they are all one."""
    spread = entropy(values)
    return information_gain(values, labels) / spread if spread else 0.0


def _codes(*columns: object) -> list[Ints]:
    """Each column as numbered values. Missing counts as one more value."""
    table = read_table(dict(zip(("labels", "values"), reversed(columns), strict=False)))
    if not table.n_rows:
        raise TreegenError("There are no labels to measure. Pass at least one.")
    return [column.as_levels().codes + 1 for column in reversed(table.columns.values())]


def _shares(codes: Ints) -> Floats:
    return np.unique(codes, return_counts=True)[1] / len(codes)


def _entropy(codes: Ints) -> float:
    return bits(_shares(codes))


def bits(shares: Floats) -> float:
    """The entropy of shares that add up to 1."""
    return 0.0 - math.fsum(share * math.log2(share) for share in shares.tolist() if share > 0)
