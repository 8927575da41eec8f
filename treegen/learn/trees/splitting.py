"""Splitting a node: making its children, and moving their rows together in every column."""

import numpy as np

from treegen.arrays import Array, Floats
from treegen.kernels import Kernel, inlined
from treegen.learn.trees import state as s
from treegen.learn.trees.category_search import Groups
from treegen.learn.trees.number_search import count_present
from treegen.learn.trees.purity import Targets, add_rows, purity, terms_of
from treegen.learn.trees.search import is_constant, node_at, part_categories, stretch
from treegen.learn.trees.sorting import GAP, ROW_MASK


@inlined
def _take_rows(targets: Targets, nodes: s.Nodes, child: int, entries: Array) -> None:
    """Add rows to a new node. Its first row's target stands in for the mean, to keep sums small."""
    sums = nodes.sums[child]
    if len(targets.y) and len(entries) and not nodes.facts[child, s.SIZE]:
        sums[s.MEAN] = targets.y[entries[0] & ROW_MASK]
    weight, ceiling = add_rows(targets, entries, sums[s.MEAN], sums[s.TALLIES :])
    sums[s.WEIGHT] += weight
    sums[s.IMPURITY] += ceiling
    nodes.facts[child, s.SIZE] += len(entries)


@inlined
def _finish_node(targets: Targets, rules: s.Rules, nodes: s.Nodes, index: int) -> None:
    """Sum a node up once it has all its rows, and decide whether it may be split."""
    facts, sums = nodes.facts[index], nodes.sums[index]
    tallies, n_present = sums[s.TALLIES :], 0
    sums[s.PURITY] = purity(targets, terms_of(targets, tallies), sums[s.WEIGHT])
    sums[s.IMPURITY] -= sums[s.PURITY]
    for tally in tallies:
        n_present += tally > 0
    if len(targets.y):
        sums[s.MEAN] += tallies[0] / sums[s.WEIGHT]
        tallies[0] = sums[s.PURITY] = 0.0
    elif n_present < 2:
        sums[s.IMPURITY] = 0.0
    facts[s.IS_OPEN] = (
        facts[s.DEPTH] < rules.max_depth
        and facts[s.SIZE] >= rules.min_split
        and sums[s.IMPURITY] > max(1e-280, rules.min_impurity * sums[s.WEIGHT])
    )


@Kernel
def plant_root(targets: Targets, rules: s.Rules, nodes: s.Nodes, entries: Array) -> None:
    root = nodes.used[0] - 1
    _take_rows(targets, nodes, root, entries)
    _finish_node(targets, rules, nodes, root)


@inlined
def _runs_at_cut(entries: Array, offer: Floats, facts: Array, groups: Groups) -> int:
    """Describe a threshold as groups too: low values, high values, and any gaps."""
    position, present = int(offer[s.POSITION]), count_present(entries)
    groups.size[0], groups.size[1], groups.size[2] = (
        position,
        present - position,
        len(entries) - present,
    )
    groups.branch[0], groups.branch[1], groups.branch[2] = 0, 1, offer[s.GAPS_LEFT] == 0
    groups.code[0], groups.code[1], groups.code[2] = 0, 0, GAP
    facts[s.LOW_ROW] = entries[position - 1] & ROW_MASK
    facts[s.HIGH_ROW] = entries[position] & ROW_MASK
    return 3 if present < len(entries) else 2


@inlined
def _finish_children(targets: Targets, rules: s.Rules, nodes: s.Nodes, facts: Array) -> None:
    """Unlisted categories go to the child without rows, if there is one, and else the largest."""
    first, start, largest, any_open = facts[s.FIRST_CHILD], facts[s.START], 0, False
    for branch in range(facts[s.N_BRANCHES]):
        child = nodes.facts[first + branch]
        child[s.START], child[s.DEPTH] = start, facts[s.DEPTH] + 1
        start += child[s.SIZE]
        _finish_node(targets, rules, nodes, first + branch)
        any_open |= child[s.IS_OPEN] != 0
        is_larger = nodes.sums[first + branch, s.WEIGHT] >= nodes.sums[first + largest, s.WEIGHT]
        largest = branch if is_larger or not child[s.SIZE] else largest
    facts[s.OTHER] = facts[s.MISSING] = largest
    facts[s.IS_OPEN] = any_open  # From here on it says whether the rows need moving.


@Kernel
def split_nodes(
    targets: Targets,
    rules: s.Rules,
    columns: s.Columns,
    nodes: s.Nodes,
    first: int,
    offers: Floats,
    groups: Groups,
    scratch: Floats,
) -> None:
    """Cut the chosen column's entries into runs, and send each run to its branch."""
    for index in range(first, first + len(offers)):
        facts = nodes.facts[index]
        if not facts[s.IS_OPEN]:
            continue
        column, start = facts[s.FEATURE], 0
        entries = columns.entries[column][stretch(columns.entries[column], nodes, index)]
        if columns.n_categories[column]:
            count = part_categories(
                targets, rules, node_at(nodes, index), entries, groups, scratch
            )[2]
        else:
            count = _runs_at_cut(entries, offers[index - first, column], facts, groups)
        for group in range(count):
            run, branch = entries[start : start + groups.size[group]], groups.branch[group]
            start += len(run)
            _take_rows(targets, nodes, facts[s.FIRST_CHILD] + branch, run)
            if facts[s.N_BRANCHES] == 2:
                for at in range(len(run)):
                    columns.side[run[at] & ROW_MASK] = branch
            else:
                for at in range(len(run)):
                    columns.branch[run[at] & ROW_MASK] = branch
            if columns.n_categories[column] and groups.code[group] != GAP:
                member = nodes.members[facts[s.FIRST_MEMBER] + group]
                member[0], member[1], member[2] = index, groups.code[group], branch
        _finish_children(targets, rules, nodes, facts)
        if groups.code[count - 1] == GAP:
            facts[s.MISSING] = groups.branch[count - 1]


@Kernel
def move_rows(
    columns: s.Columns,
    nodes: s.Nodes,
    first: int,
    stop: int,
    wanted: Array,
    spare: Array,
    cursors: Array,
) -> None:
    """Bring each child's entries together, in the order that they had."""
    for index in range(first, stop):
        facts = nodes.facts[index]
        # A threshold's own column is already parted, unless its gaps go left.
        is_parted = not columns.n_categories[facts[s.FEATURE]] and facts[s.MISSING] == 1
        in_order = facts[s.FEATURE] if is_parted else -1
        for place in range(len(wanted) * facts[s.IS_OPEN]):
            if wanted[place] == in_order:
                continue
            column = columns.entries[wanted[place]]
            entries = column[stretch(column, nodes, index)]
            if is_constant(entries):
                continue  # It stays constant below, where nothing will read its rows.
            kept = 0
            if facts[s.N_BRANCHES] == 2:
                for at in range(len(entries)):
                    entry = entries[at]
                    entries[np.uint64(kept)] = spare[np.uint64(at - kept)] = entry
                    kept += 1 - int(columns.side[entry & ROW_MASK])
            else:
                for branch in range(facts[s.N_BRANCHES]):
                    start = nodes.facts[facts[s.FIRST_CHILD] + branch, s.START]
                    cursors[branch] = start - facts[s.START]
                for entry in entries:
                    branch = columns.branch[entry & ROW_MASK]
                    spare[np.uint64(cursors[branch])] = entry
                    cursors[branch] += 1
            moved = entries[kept:]
            for at in range(len(moved)):
                moved[at] = spare[at]
