"""Splitting a node: making its children, and moving their rows together in every column."""

import numpy as np

from treegen.arrays import Array, Floats
from treegen.kernels import helper, inlined
from treegen.learn.trees import state as s
from treegen.learn.trees.category_search import Groups
from treegen.learn.trees.number_search import count_present
from treegen.learn.trees.purity import Targets, add_rows, purity, terms_of
from treegen.learn.trees.search import is_constant, node_at, part_categories, stretch
from treegen.learn.trees.sorting import GAP, ROW_MASK


@helper
def take_rows(targets: Targets, nodes: s.Nodes, child: int, entries: Array) -> None:
    """Add rows to a new node. Its first row's target stands in for the mean, to keep sums small."""
    sums = nodes.sums[child]
    if len(targets.y) and len(entries) and not nodes.facts[child, s.SIZE]:
        sums[s.MEAN] = targets.y[entries[0] & ROW_MASK]
    weight, ceiling = add_rows(targets, entries, sums[s.MEAN], sums[s.TALLIES :])
    sums[s.WEIGHT] += weight
    sums[s.IMPURITY] += ceiling
    nodes.facts[child, s.SIZE] += len(entries)


@helper
def finish_node(targets: Targets, rules: s.Rules, nodes: s.Nodes, index: int) -> None:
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


@helper
def _send(
    targets: Targets, columns: s.Columns, nodes: s.Nodes, index: int, entries: Array, branch: int
) -> None:
    take_rows(targets, nodes, nodes.facts[index, s.FIRST_CHILD] + branch, entries)
    if nodes.facts[index, s.N_BRANCHES] == 2:
        for at in range(len(entries)):
            columns.side[entries[at] & ROW_MASK] = branch
    else:
        for at in range(len(entries)):
            columns.branch[entries[at] & ROW_MASK] = branch


@inlined
def split_node(
    targets: Targets,
    rules: s.Rules,
    columns: s.Columns,
    nodes: s.Nodes,
    index: int,
    column: int,
    offer: Floats,
    groups: Groups,
    scratch: Floats,
) -> None:
    """Both kinds of split cut the column's entries into runs, and send each run to a branch."""
    facts, first = nodes.facts[index], nodes.used[0]
    entries, n_branches, has_spare = columns.entries[column][stretch(nodes, index)], 2, False
    if columns.n_categories[column]:
        count = part_categories(targets, rules, node_at(nodes, index), entries, groups, scratch)[2]
        has_gaps = groups.code[count - 1] == GAP
        for group in range(count):
            n_branches = max(n_branches, groups.branch[group] + 1)
            if groups.code[group] != GAP:
                member = nodes.members[nodes.used[1]]
                member[0], member[1], member[2] = index, groups.code[group], groups.branch[group]
                nodes.used[1] += 1
        # Categories that no row here holds share a leaf, which will answer as this node does.
        has_spare = rules.is_multiway and count - has_gaps < columns.n_categories[column]
    else:
        position, present = int(offer[s.POSITION]), count_present(entries)
        count, has_gaps = 3, present < len(entries)
        groups.size[0], groups.size[1] = position, present - position
        groups.size[2] = len(entries) - present
        groups.branch[0], groups.branch[1], groups.branch[2] = 0, 1, offer[s.GAPS_LEFT] == 0
        facts[s.LOW_ROW] = entries[position - 1] & ROW_MASK
        facts[s.HIGH_ROW] = entries[position] & ROW_MASK
    facts[s.FEATURE], facts[s.FIRST_CHILD] = column, first
    facts[s.N_BRANCHES] = n_branches + has_spare
    nodes.used[0] += n_branches + has_spare

    start = 0
    for group in range(count):
        run = entries[start : start + groups.size[group]]
        _send(targets, columns, nodes, index, run, groups.branch[group])
        start += len(run)
    start, largest, any_open = facts[s.START], first, False
    for child in range(first, nodes.used[0]):
        nodes.facts[child, s.START], nodes.facts[child, s.DEPTH] = start, facts[s.DEPTH] + 1
        start += nodes.facts[child, s.SIZE]
        finish_node(targets, rules, nodes, child)
        any_open |= nodes.facts[child, s.IS_OPEN] != 0
        largest = child if nodes.sums[child, s.WEIGHT] >= nodes.sums[largest, s.WEIGHT] else largest
    facts[s.OTHER] = n_branches if has_spare else largest - first
    facts[s.MISSING] = groups.branch[count - 1] if has_gaps else facts[s.OTHER]
    facts[s.IS_OPEN] = any_open  # From here on it says whether the rows need moving.


@inlined
def move_rows(
    columns: s.Columns, nodes: s.Nodes, index: int, column: int, spare: Array, cursors: Array
) -> None:
    """Bring each child's entries together, in the order that they had."""
    entries, facts = columns.entries[column][stretch(nodes, index)], nodes.facts[index]
    if is_constant(entries):
        return  # It stays constant below, where nothing will read its rows.
    if facts[s.N_BRANCHES] == 2:
        kept = 0
        for at in range(len(entries)):
            entry = entries[at]
            entries[np.uint64(kept)] = spare[np.uint64(at - kept)] = entry
            kept += 1 - int(columns.side[entry & ROW_MASK])
        moved = entries[kept:]
    else:
        for branch in range(facts[s.N_BRANCHES]):
            cursors[branch] = nodes.facts[facts[s.FIRST_CHILD] + branch, s.START] - facts[s.START]
        for entry in entries:
            branch = columns.branch[entry & ROW_MASK]
            spare[np.uint64(cursors[branch])] = entry
            cursors[branch] += 1
        moved = entries
    for at in range(len(moved)):
        moved[at] = spare[at]
