"""Finding the best way to part a column's categories. Missing values count as one more."""

from typing import NamedTuple

from treegen.arrays import Array, Floats
from treegen.kernels import helper, inlined
from treegen.learn.trees.node import NO_SPLIT, Node, gain_of
from treegen.learn.trees.purity import (
    Targets,
    add,
    add_rows,
    fill,
    purity,
    term,
    terms_of,
    terms_of_rest,
)
from treegen.learn.trees.sorting import GAP, RANK_SHIFT

_MOST_TO_ENUMERATE = 10
_MOST_ORDERINGS = 8
_BITS_FOR_OWN_BRANCH = 2.0


class Groups(NamedTuple):
    """The categories that a node's rows hold, in order."""

    code: Array
    size: Array
    weight: Floats
    tallies: Floats
    branch: Array  # The answer.
    order: Array
    key: Floats


@helper
def find_groups(targets: Targets, node: Node, entries: Array, groups: Groups) -> int:
    count = start = 0
    while start < len(entries):
        code, stop, leap = entries[start] >> RANK_SHIFT, start + 1, 1
        while leap:  # Gallop to the end of the run.
            if stop + leap <= len(entries) and entries[stop + leap - 1] >> RANK_SHIFT == code:
                stop, leap = stop + leap, leap * 2
            else:
                leap >>= 1
        fill(groups.tallies[count], 0.0)
        weight, _ = add_rows(targets, entries[start:stop], node.mean, groups.tallies[count])
        groups.code[count], groups.size[count], groups.weight[count] = code, stop - start, weight
        count, start = count + 1, stop
    return count


@helper
def _sort_by_share(groups: Groups, count: int, label: int) -> None:
    """A shell sort, as kernels cannot allocate."""
    order, key = groups.order, groups.key
    for group in range(count):
        order[group], key[group] = group, groups.tallies[group, label] / groups.weight[group]
    gap = count
    while gap > 1:
        gap = max(1, gap * 5 // 11)
        for index in range(gap, count):
            at, moving = index, order[index]
            while at >= gap and key[order[at - gap]] > key[moving]:
                order[at] = order[at - gap]
                at -= gap
            order[at] = moving


@inlined
def _two_way_gain(targets: Targets, node: Node, left: Floats, weight: float) -> float:
    rest = purity(targets, terms_of_rest(targets, node.tallies, left), node.weight - weight)
    return gain_of(node, purity(targets, terms_of(targets, left), weight) + rest)


@helper
def best_subset(
    targets: Targets,
    node: Node,
    groups: Groups,
    count: int,
    n_rows: int,
    least: int,
    scratch: Floats,
) -> float:
    """Part the groups in two, and return the gain.

    With two classes or a number, the best parting is a cut in the order of their means. With more
    classes, few groups are tried every way, and many in the order of each common class's share.
    """
    left, untried = scratch[0], scratch[1]
    best, n_present = NO_SPLIT, 0
    for label in range(len(left)):
        untried[label] = node.tallies[label]
        n_present += node.tallies[label] > 0
    if n_present > 2 and count <= _MOST_TO_ENUMERATE:
        fill(left, 0.0)
        weight, rows, chosen = 0.0, 0, 0
        for step in range(1, 1 << (count - 1)):  # In Gray code, each step moves one group.
            group = 0
            while not (step >> group) & 1:
                group += 1
            subset = step ^ (step >> 1)
            sign = 2 * ((subset >> group) & 1) - 1
            add(left, groups.tallies[group], float(sign))
            weight, rows = weight + sign * groups.weight[group], rows + sign * groups.size[group]
            gain = _two_way_gain(targets, node, left, weight)
            if gain > best and least <= rows <= n_rows - least:
                best, chosen = gain, subset
        for group in range(count):
            groups.branch[group] = 1 - ((chosen >> group) & 1)
        return best
    for _ in range(min(n_present, _MOST_ORDERINGS) if n_present > 2 else 1):
        commonest = 0
        for label in range(len(left)):
            commonest = label if untried[label] > untried[commonest] else commonest
        untried[commonest] = 0.0
        _sort_by_share(groups, count, commonest)
        fill(left, 0.0)
        weight, rows, chosen = 0.0, 0, 0
        for index in range(count - 1):
            group = groups.order[index]
            add(left, groups.tallies[group], 1.0)
            weight, rows = weight + groups.weight[group], rows + groups.size[group]
            gain = _two_way_gain(targets, node, left, weight)
            if gain > best and least <= rows <= n_rows - least:
                best, chosen = gain, index + 1
        for index in range(count if chosen else 0):
            groups.branch[groups.order[index]] = index >= chosen
    return best


@inlined
def _purity_of(targets: Targets, groups: Groups, group: int) -> float:
    return purity(targets, terms_of(targets, groups.tallies[group]), groups.weight[group])


@helper
def _join(groups: Groups, group: int, host: int) -> None:
    add(groups.tallies[host], groups.tallies[group], 1.0)
    groups.weight[host] += groups.weight[group]
    groups.order[group] = host


@helper
def branch_per_value(
    targets: Targets,
    node: Node,
    groups: Groups,
    count: int,
    least: int,
    ample: int,
    scratch: Floats,
) -> tuple[float, float]:
    """Give each group a branch, and return the gain and the split's own information.

    A group of under `least` rows joins the largest. Missing values join the branch that suits them
    best, unless they are unlike any. At least two branches must have `ample` rows.
    """
    has_gaps = groups.code[count - 1] == GAP
    known, largest = count - has_gaps, 0
    for group in range(count):
        groups.order[group] = group
        largest = group if group < known and groups.size[group] > groups.size[largest] else largest
    n_hosts = known
    for group in range(known):
        if groups.size[group] < least and group != largest:
            _join(groups, group, largest)
            n_hosts -= 1
    if has_gaps:
        host, loss, both = largest, -NO_SPLIT, scratch[0]
        for group in range(known):
            if groups.order[group] == group:
                fill(both, 0.0)
                add(both, groups.tallies[group], 1.0)
                add(both, groups.tallies[known], 1.0)
                joined = purity(
                    targets, terms_of(targets, both), groups.weight[group] + groups.weight[known]
                )
                apart = _purity_of(targets, groups, group) + _purity_of(targets, groups, known)
                if apart - joined < loss - 1e-9:
                    host, loss = group, apart - joined
        if groups.size[known] < least or (n_hosts > 1 and loss < _BITS_FOR_OWN_BRANCH):
            _join(groups, known, host)
    total, information, n_branches, n_ample = 0.0, term(targets, node.weight), 0, 0
    for group in range(count):
        if groups.order[group] == group:
            total += _purity_of(targets, groups, group)
            information -= term(targets, groups.weight[group])
            groups.branch[group] = n_branches
            n_branches, n_ample = n_branches + 1, n_ample + (groups.size[group] >= ample)
    for group in range(count):
        groups.branch[group] = groups.branch[groups.order[group]]
    is_valid = n_ample >= 2 and groups.size[largest] >= least
    return gain_of(node, total) if is_valid else NO_SPLIT, information
