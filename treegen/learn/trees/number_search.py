"""Finding the best threshold in a sorted column."""

import math

from treegen.arrays import Array, Floats
from treegen.kernels import inlined
from treegen.learn.trees.node import NO_SPLIT, Node, gain_of, grain
from treegen.learn.trees.purity import (
    ENTROPY,
    Targets,
    add,
    add_rows,
    fill,
    purity,
    read_entry,
    term,
    terms_of,
    terms_of_rest,
)
from treegen.learn.trees.sorting import GAP, RANK_SHIFT

_FEWEST_ROWS_TO_SKIP = 128


@inlined
def count_present(entries: Array) -> int:
    low, high = 0, len(entries)
    if entries[high - 1] >> RANK_SHIFT != GAP:
        return high
    while low < high:
        middle = (low + high) >> 1
        if entries[middle] >> RANK_SHIFT == GAP:
            high = middle
        else:
            low = middle + 1
    return low


@inlined
def count_cuts(entries: Array) -> int:
    cuts, after = 0, entries[1:]
    for index in range(len(after)):
        cuts += (entries[index] ^ after[index]) >> RANK_SHIFT != 0
    return cuts


@inlined
def _try_cuts(
    targets: Targets, node: Node, entries: Array, left: Floats, weight: float, floor: float
) -> tuple[float, int, float]:
    """Move rows to the left one by one. Returns the best gain over `floor`, its rows and weight."""
    best, moved, best_weight = floor, 0, 0.0
    bar = node.purity + floor + grain(node) / 4
    on_left, on_right = terms_of(targets, left), terms_of_rest(targets, node.tallies, left)
    after = entries[1:]
    for index in range(len(after)):
        label, amount, own = read_entry(targets, entries[index], node.mean)
        had = left[label]
        has_right = node.tallies[label] - had
        left[label] = had + amount
        weight += own
        rest = node.weight - weight
        if targets.criterion == ENTROPY:
            on_left += term(targets, had + amount) - term(targets, had)
            on_right += term(targets, has_right - amount) - term(targets, has_right)
            margin = purity(targets, on_left, weight) + purity(targets, on_right, rest) - bar
        else:
            on_left += amount * (2 * had + amount)
            on_right += amount * (amount - 2 * has_right)
            margin = on_left * rest + on_right * weight - bar * weight * rest
        # One test on both facts, since it is rarely true and the processor foresees that.
        if margin * ((entries[index] ^ after[index]) >> RANK_SHIFT) > 0:
            gain = gain_of(node, purity(targets, on_left, weight) + purity(targets, on_right, rest))
            if gain > best:
                best, moved, best_weight = gain, index + 1, weight
                bar = node.purity + gain + grain(node) / 4
    return best, moved, best_weight


@inlined
def _try_cuts_by_sum(
    targets: Targets, node: Node, entries: Array, total: float, weight: float, floor: float
) -> tuple[float, int, float]:
    """`_try_cuts` for regression, where one side's sum is minus the other's."""
    best, moved, best_weight = floor, 0, 0.0
    bar = (floor + grain(node) / 4) / node.weight
    after = entries[1:]
    for index in range(len(after)):
        _, amount, own = read_entry(targets, entries[index], node.mean)
        total, weight = total + amount, weight + own
        balance = weight * (node.weight - weight)
        if (total * total - bar * balance) * ((entries[index] ^ after[index]) >> RANK_SHIFT) > 0:
            gain = gain_of(node, total * total * node.weight / balance) if balance > 0 else 0.0
            if gain > best:
                best, moved, best_weight = gain, index + 1, weight
                bar = (gain + grain(node) / 4) / node.weight
    return best, moved, best_weight


@inlined
def best_cut(
    targets: Targets, node: Node, entries: Array, least: int, floor: float, scratch: Floats
) -> tuple[float, int, bool, float]:
    """The best gain over `floor`, how many values go left, whether gaps do, and the left's weight.

    Each side gets at least `least` rows. Missing values are tried on the right, then on the left.
    """
    left, trial = scratch[0], scratch[1]
    present = count_present(entries)
    n_gaps = len(entries) - present
    best, position, gaps_left, left_weight = max(floor, -grain(node)), 0, False, 0.0
    stride = 16 + 2 * len(left) + int(math.sqrt(present) / 2)
    if present < _FEWEST_ROWS_TO_SKIP:
        stride = len(entries)
    for turn in range(2 if n_gaps else 1):
        first = max(1, least - turn * n_gaps)
        last = min(present - 1, present - least) if turn else min(present, len(entries) - least)
        fill(left, 0.0)
        weight = add_rows(targets, entries[: first - 1], node.mean, left)[0] if first > 1 else 0.0
        if turn:
            weight += add_rows(targets, entries[present:], node.mean, left)[0]
        for start in range(first - 1, last, stride):
            stop, before = min(start + stride, last), weight
            is_varied = (entries[start] ^ entries[stop]) >> RANK_SHIFT != 0
            if is_varied:
                fill(trial, 0.0)
                add(trial, left, 1.0)
            if last - first >= stride:
                added, ceiling = add_rows(targets, entries[start:stop], node.mean, left)
                weight += added
                if not is_varied:
                    continue
                # No cut in a stretch beats its two sides plus a perfectly pure middle.
                ceiling += purity(targets, terms_of(targets, trial), before)
                rest = terms_of_rest(targets, node.tallies, left)
                if ceiling + purity(targets, rest, node.weight - weight) < node.purity + best:
                    continue
            if is_varied:
                part = entries[start : stop + 1]
                if len(targets.y):
                    found = _try_cuts_by_sum(targets, node, part, trial[0], before, best)
                else:
                    found = _try_cuts(targets, node, part, trial, before, best)
                if found[1]:
                    best, position, gaps_left = found[0], start + found[1], turn == 1
                    left_weight = found[2]
    return best if position else NO_SPLIT, position, gaps_left, left_weight
