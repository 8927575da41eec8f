"""Each column's best offer to split a node, and the choice among them."""

import math

from treegen.arrays import Array, Floats
from treegen.intrinsics import prefetch
from treegen.kernels import Kernel, helper, inlined
from treegen.learn.trees import state as s
from treegen.learn.trees.category_search import Groups, best_subset, branch_per_value, find_groups
from treegen.learn.trees.node import NO_SPLIT, Node, grain
from treegen.learn.trees.number_search import best_cut, count_cuts
from treegen.learn.trees.purity import ENTROPY, Targets, term
from treegen.learn.trees.sorting import GAP, RANK_SHIFT

_C45_MOST_ROWS_ASKED = 25
_C45_SLACK = 1e-3
_FEW_CATEGORIES = 4


@inlined
def node_at(nodes: s.Nodes, index: int) -> Node:
    sums = nodes.sums[index]
    return Node(sums[s.TALLIES :], sums[s.WEIGHT], sums[s.MEAN], sums[s.PURITY], sums[s.IMPURITY])


@inlined
def stretch(entries: Array, nodes: s.Nodes, index: int) -> slice:
    """A node's part of a column. Small nodes hop between columns, so fetch the next one's too."""
    start = nodes.facts[index, s.START]
    stop = start + nodes.facts[index, s.SIZE]
    for ahead in (8, 16, 24):
        prefetch(entries, stop + ahead)
    return slice(start, stop)


@inlined
def is_constant(entries: Array) -> bool:
    return (entries[0] ^ entries[len(entries) - 1]) >> RANK_SHIFT == 0  # type: ignore[no-any-return]


@inlined
def _worth_of_a_bit(targets: Targets, node: Node, n_rows: int) -> float:
    """One bit of evidence in the criterion's units, as both follow chi-squared under chance."""
    if targets.criterion == ENTROPY:
        return 1.0
    n_present = 0
    for tally in node.tallies:
        n_present += tally > 0
    return 2 * math.log(2) * node.impurity / n_rows / max(1, n_present - 1)


@helper
def part_categories(
    targets: Targets, rules: s.Rules, node: Node, entries: Array, groups: Groups, scratch: Floats
) -> tuple[float, float, int]:
    """Fill in the groups' branches. Returns the gain, the split's information and the groups."""
    count = find_groups(targets, node, entries, groups)
    if rules.is_multiway:
        gain, information = branch_per_value(
            targets, node, groups, count, rules.min_leaf, rules.min_ample, scratch
        )
        return gain, information, count
    return (
        best_subset(targets, node, groups, count, len(entries), rules.min_leaf, scratch),
        0.0,
        count,
    )


@Kernel
def make_offers(
    targets: Targets,
    rules: s.Rules,
    columns: s.Columns,
    nodes: s.Nodes,
    first: int,
    wanted: Array,
    offers: Floats,
    groups: Groups,
    scratch: Floats,
) -> None:
    """Fill in the wanted columns' offers for the nodes from `first`.

    An offer's merit is its gain, less a charge for the number of splits that it could try.
    """
    for index in range(first, first + len(offers)):
        if not nodes.facts[index, s.IS_OPEN]:
            continue
        node, n_rows = node_at(nodes, index), int(nodes.facts[index, s.SIZE])
        bit, best, least = _worth_of_a_bit(targets, node, n_rows), NO_SPLIT, rules.min_leaf
        if rules.by_gain_ratio:
            tenth = math.ceil(0.1 * n_rows / len(node.tallies) - 1e-6)
            least = max(rules.min_ample, min(tenth, _C45_MOST_ROWS_ASKED))
        for column in wanted:
            entries = columns.entries[column][stretch(columns.entries[column], nodes, index)]
            offer, charge = offers[index - first, column], 0.0
            offer[s.MERIT], offer[s.BRANCHES], offer[s.LISTED] = NO_SPLIT, 2, 0
            if is_constant(entries) or (best >= node.impurity and not rules.by_gain_ratio):
                continue
            if columns.n_categories[column]:
                gain, information, count = part_categories(
                    targets, rules, node, entries, groups, scratch
                )
                if rules.charges_for_categories:
                    charge = bit * (count - 2)
                    # Pruning cannot see that such a split fits by chance, so it must pay its way.
                    if count > _FEW_CATEGORIES and (gain <= charge or 2 * count > n_rows):
                        continue
                offer[s.LISTED] = count - (groups.code[count - 1] == GAP)
                if rules.is_multiway:
                    for group in range(count):
                        offer[s.BRANCHES] = max(offer[s.BRANCHES], groups.branch[group] + 1.0)
                    # Categories that no row here holds share one more leaf.
                    offer[s.BRANCHES] += offer[s.LISTED] < columns.n_categories[column]
            elif n_rows >= 2 * least:
                if rules.charges_for_cuts:
                    cuts = count_cuts(entries[least - 1 : n_rows - least + 1])
                    charge = bit * math.log2(max(cuts, 1))
                # Only C4.5 needs the gain of a column that cannot win.
                floor = (0.0 if rules.by_gain_ratio else best) + charge - 2 * grain(node)
                gain, position, gaps_left, weight = best_cut(
                    targets, node, entries, least, floor, scratch
                )
                offer[s.POSITION], offer[s.GAPS_LEFT] = position, gaps_left
                information = term(targets, node.weight) - term(targets, weight)
                information -= term(targets, node.weight - weight)
            else:
                continue
            if gain >= rules.min_gain * node.weight - grain(node):
                offer[s.MERIT], offer[s.INFORMATION] = gain - charge, information
                best = max(best, gain - charge)


@Kernel
def accept_offers(
    rules: s.Rules, columns: s.Columns, nodes: s.Nodes, first: int, offers: Floats
) -> None:
    """Choose each node's column, and count the children and members that it will need."""
    for index in range(first, first + len(offers)):
        facts, own = nodes.facts[index], offers[index - first]
        column = (
            _choose_column(rules, columns, node_at(nodes, index), own) if facts[s.IS_OPEN] else -1
        )
        facts[s.IS_OPEN] = column >= 0
        if column >= 0:
            facts[s.FEATURE], facts[s.N_BRANCHES] = column, own[column, s.BRANCHES]
            facts[s.FIRST_CHILD], facts[s.FIRST_MEMBER] = nodes.used[0], nodes.used[1]
            nodes.used[0] += facts[s.N_BRANCHES]
            nodes.used[1] += int(own[column, s.LISTED])


@inlined
def _choose_column(rules: s.Rules, columns: s.Columns, node: Node, offers: Floats) -> int:
    """The first column of highest merit, or -1. C4.5 ranks those above average by gain ratio."""
    least = NO_SPLIT
    if rules.by_gain_ratio:
        total, count = 0.0, 0
        for column in range(len(offers)):
            merit = offers[column, s.MERIT]
            is_valid = merit > 0 or (merit == 0 and columns.n_categories[column] > 0)
            if is_valid and not columns.is_diffuse[column]:
                total, count = total + merit, count + 1
        if count == 0:
            return -1
        least = max(grain(node), total / count - _C45_SLACK * node.weight)
    chosen, best = -1, NO_SPLIT
    for column in range(len(offers)):
        merit = offers[column, s.MERIT]
        if merit >= least:
            merit = merit / offers[column, s.INFORMATION] if rules.by_gain_ratio else merit
            if merit > best + (1e-9 if rules.by_gain_ratio else 0.0):
                chosen, best = column, merit
    return chosen
