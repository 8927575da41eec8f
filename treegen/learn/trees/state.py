"""The arrays that the grower's kernels share."""

from typing import NamedTuple

from treegen.arrays import Array, Floats

# Columns of `Nodes.facts`. A threshold lies between the values of LOW_ROW and HIGH_ROW.
START, SIZE, DEPTH, IS_OPEN, FEATURE, FIRST_CHILD, N_BRANCHES = range(7)
MISSING, OTHER, LOW_ROW, HIGH_ROW, FIRST_MEMBER, N_FACTS = range(7, 13)
# Columns of `Nodes.sums`, which ends with a tally for each class.
WEIGHT, MEAN, PURITY, IMPURITY, TALLIES = range(5)
# Columns of a column's offer to split a node.
MERIT, INFORMATION, POSITION, GAPS_LEFT, BRANCHES, LISTED, N_TERMS = range(7)


class Nodes(NamedTuple):
    """Nodes in breadth-first order. A node's rows are one stretch of each column's entries."""

    facts: Array
    sums: Floats
    members: Array  # Rows of (node, category, branch).
    used: Array  # How many nodes and members there are so far.


class Rules(NamedTuple):
    is_multiway: bool
    by_gain_ratio: bool
    charges_for_cuts: bool
    charges_for_categories: bool
    max_depth: int
    max_leaves: int
    min_split: int
    min_leaf: int
    min_ample: int  # C4.5 asks this many rows of two branches, not of all.
    min_impurity: float
    min_gain: float


class Columns(NamedTuple):
    entries: Array
    n_categories: Array  # 0 for a number.
    is_diffuse: Array  # So many categories that C4.5 leaves the column out of its average gain.
    side: Array  # Each row's branch at a two-way split; bytes stay in the cache.
    branch: Array  # Each row's branch at a wider split.
