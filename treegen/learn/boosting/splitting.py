"""Finding the best split of one lane, from its sums by bin.

A side's score is `gradient² / (hessian + l2)`, and a split's gain is its sides' scores less the
node's. All are in the integer units of the gradients.
"""

import math
from typing import NamedTuple

from treegen.arrays import Array, Floats, Ints
from treegen.kernels import helper, inlined
from treegen.learn.boosting.integers import unsigned

_ROUNDING = 1e-13  # A gain below this share of the node's score is only rounding error.
_PRIOR_ROWS = 10.0  # Levels are ranked as if each had this many more rows of the node's average.
_CHANCE_MARGIN = 1.5

Scratch = tuple[Floats, Ints, Ints, Ints]  # Each with an entry for each bin.


class Rules(NamedTuple):
    count_bits: int
    max_depth: int
    leaf_rows: int
    level_rows: int  # A level with fewer rows in a node stays with the larger side.
    least_hessian: float
    l2: float
    min_gain: float


class Side(NamedTuple):
    gradient: int
    mass: int


@inlined
def count_of(mass: int, rules: Rules) -> int:
    return mass & ((1 << rules.count_bits) - 1)


@inlined
def hessian_of(mass: int, rules: Rules) -> float:
    return float(mass >> rules.count_bits)


@inlined
def _score(side: Side, rules: Rules) -> float:
    gradient = float(side.gradient)
    return gradient * gradient / (max(hessian_of(side.mass, rules), 1.0) + rules.l2)


@inlined
def _is_enough(mass: int, rules: Rules) -> bool:
    has_rows = count_of(mass, rules) >= rules.leaf_rows
    return has_rows & (hessian_of(mass, rules) >= rules.least_hessian)


@inlined
def _gain(left: Side, node: Side, rules: Rules) -> float:
    """A split's gain, or 0 if a side is too small."""
    right = Side(node.gradient - left.gradient, node.mass - left.mass)
    gain = _score(left, rules) + _score(right, rules) - _score(node, rules) * (1 + _ROUNDING)
    return gain if _is_enough(left.mass, rules) & _is_enough(right.mass, rules) else 0.0


@inlined
def _with_bin(side: Side, sums: Ints, index: int) -> Side:
    gradient, mass = sums[unsigned(2 * index)], sums[unsigned(2 * index + 1)]
    return Side(side.gradient + gradient, side.mass + mass)


@inlined
def total_of(sums: Ints) -> Side:
    total = Side(0, 0)
    for index in range(len(sums) // 2):
        total = _with_bin(total, sums, index)
    return total


@helper
def split_numbers(
    sums: Ints, node: Side, rules: Rules, to_beat: float, sides: Array, scratch: Scratch
) -> tuple[float, Side, int]:
    """The best gain, its left side and that side's last bin.

    If the gain is above `to_beat`, `sides` gets the branch of each bin.
    """
    scores, bins, gradients, masses = scratch
    missing_bin = len(sums) // 2 - 1
    left, n_filled = Side(0, 0), 0
    for index in range(missing_bin):
        left, entry = _with_bin(left, sums, index), unsigned(n_filled)
        bins[entry], gradients[entry], masses[entry] = index, left.gradient, left.mass
        n_filled += sums[unsigned(2 * index + 1)] != 0

    missing = _with_bin(Side(0, 0), sums, missing_bin)
    best, cut, missing_side = to_beat, -1, 1
    for side in range(1, -1 if missing.mass else 0, -1):
        extra = Side(0, 0) if side else missing
        # Most lanes beat nothing, which a loop without branches finds out at vector speed.
        n_better = 0
        for index in range(n_filled):
            trial = Side(gradients[index] + extra.gradient, masses[index] + extra.mass)
            scores[index] = gain = _gain(trial, node, rules)
            n_better += gain > best
        for index in range(n_filled if n_better else 0):
            if scores[index] > best:
                best, cut, missing_side = scores[index], index, side
                left = Side(gradients[index] + extra.gradient, masses[index] + extra.mass)
    # Cut in the middle of any empty bins, or above them all if only missing values go right.
    last = (bins[cut] + bins[cut + 1] - 1) // 2 if cut + 1 < n_filled else missing_bin - 1
    if cut >= 0:
        for index in range(missing_bin):
            sides[index] = index > last
        right_is_larger = 2 * count_of(left.mass, rules) < count_of(node.mass, rules)
        sides[missing_bin] = missing_side if missing.mass else int(right_is_larger)
    return best, left, last


@helper
def split_categories(
    sums: Ints,
    node: Side,
    squares: float,
    rules: Rules,
    to_beat: float,
    sides: Array,
    scratch: Scratch,
) -> tuple[float, Side, int]:
    """Like `split_numbers`. The left side is the smaller, and takes levels from one end of their
    ranking. The gain is net of what picking among so many levels would find in pure noise.
    """
    keys, bins, ranked, _ = scratch
    n_rows, hessian = count_of(node.mass, rules), hessian_of(node.mass, rules)
    n_bins, n_levels = len(sums) // 2, 0
    mean, prior = float(node.gradient) / hessian, _PRIOR_ROWS * hessian / n_rows
    for index in range(n_bins):
        level = _with_bin(Side(0, 0), sums, index)
        if index != n_bins - 2 and count_of(level.mass, rules) >= rules.level_rows:
            weight = hessian_of(level.mass, rules)
            keys[n_levels] = (float(level.gradient) - mean * weight) / (weight + prior)
            bins[n_levels] = index
            n_levels += 1
    _rank(keys[:n_levels], bins, ranked)

    noise = max(squares - float(node.gradient) * float(node.gradient) / n_rows, 0.0) / hessian
    best, best_left, first, stop = to_beat, node, 0, 0
    for from_top in range(2):
        left = Side(0, 0)
        for size in range(1, n_levels + 1):
            start = n_levels - size if from_top else 0
            left = _with_bin(left, sums, ranked[start if from_top else size - 1])
            if 2 * count_of(left.mass, rules) > n_rows:
                break
            gain = _gain(left, node, rules)
            if gain > best:
                gain -= noise * _chance_gain(size, n_levels)
                if gain > best:
                    best, best_left, first, stop = gain, left, start, start + size
    if stop:
        for index in range(n_bins):
            sides[index] = 1
        for rank in range(first, stop):
            sides[ranked[rank]] = 0
    return best, best_left, 0


@inlined
def _rank(keys: Floats, items: Ints, ranked: Ints) -> None:
    """Order items by key. Counting has no branches, and beats sorting on lists this short."""
    for index in range(len(keys)):
        key, rank = keys[index], 0
        for other in range(index):
            rank += keys[other] <= key
        for other in range(index + 1, len(keys)):
            rank += keys[unsigned(other)] < key
        ranked[rank] = items[index]


@inlined
def _chance_gain(size: int, n_levels: int) -> float:
    """What the best `size` of the levels gain by chance, in units of the noise's variance.

    That is close to the entropy of the choice. A choice between two levels is free.
    """
    if size == n_levels:
        return 0.0
    rest = n_levels - size
    entropy = size * math.log(n_levels / size) + rest * math.log(n_levels / rest)
    return _CHANCE_MARGIN * (entropy - 2 * math.log(2))
