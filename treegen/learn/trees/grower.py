"""The one grower behind ID3, C4.5 and CART.

It takes nodes in batches. For each batch, threads search their own columns, one thread splits the
nodes, and threads move the rows of their own columns. No result depends on who did which column.
"""

import math
from typing import NamedTuple

import numpy as np

from treegen.arrays import Array, Floats
from treegen.data.columns import Levels
from treegen.errors import TreegenError
from treegen.kernels import Kernel, Workers
from treegen.learn.dataset import Dataset
from treegen.learn.progress import Report
from treegen.learn.trees import state as s
from treegen.learn.trees.category_search import Groups
from treegen.learn.trees.grown import Grown, best_first, from_nodes
from treegen.learn.trees.purity import ENTROPY, Targets, fill_n_log_n
from treegen.learn.trees.search import choose_column, make_offers, node_at
from treegen.learn.trees.sorting import sorted_entries
from treegen.learn.trees.splitting import finish_node, move_rows, split_node, take_rows

_ROOT, _SEARCH, _SPLIT, _MOVE = 1, 2, 4, 8
_OFFERS_PER_BATCH = 2**16
_CELLS_PER_THREAD = 40_000
_MOST_TALLIES = 2**27


class _Desk(NamedTuple):
    """One thread's working space."""

    groups: Groups
    scratch: Floats
    spare: Array


@Kernel
def _work(
    stages: int,
    targets: Targets,
    rules: s.Rules,
    columns: s.Columns,
    nodes: s.Nodes,
    first: int,
    stop: int,
    wanted: Array,
    offers: Floats,
    desk: _Desk,
) -> int:
    """Do some stages for nodes `first .. stop`. Returns where it stopped for lack of room."""
    groups, room = desk.groups, len(desk.groups.code)
    if stages == _ROOT:
        take_rows(targets, nodes, first, columns.entries[0])
        finish_node(targets, rules, nodes, first)
    for index in range(first, stop):
        facts, own = nodes.facts[index], offers[(index - first) % len(offers)]
        if stages & _SEARCH and facts[s.IS_OPEN]:
            make_offers(targets, rules, columns, nodes, index, wanted, own, groups, desk.scratch)
        if stages & _SPLIT and facts[s.IS_OPEN]:
            if nodes.used[0] + room > len(nodes.facts) or nodes.used[1] + room > len(nodes.members):
                return index
            facts[s.IS_OPEN] = False
            column = choose_column(rules, columns, node_at(nodes, index), own)
            if column >= 0:
                split_node(
                    targets, rules, columns, nodes, index, column, own[column], groups, desk.scratch
                )
        if stages & _MOVE and facts[s.IS_OPEN]:
            for column in wanted:
                move_rows(columns, nodes, index, column, desk.spare, groups.order)
    return stop


def grow(
    dataset: Dataset,
    criterion: int,
    rules: s.Rules,
    team: Workers,
    report: Report,
) -> Grown:
    nodes = _grow_nodes(dataset, criterion, rules, team, report)
    nodes.facts[: nodes.used[0], s.N_BRANCHES] *= best_first(nodes, rules.max_leaves)
    return from_nodes(nodes, dataset)


def _grow_nodes(
    dataset: Dataset, criterion: int, rules: s.Rules, team: Workers, report: Report
) -> s.Nodes:
    n_rows, n_columns, width = len(dataset), len(dataset.columns), len(dataset.labels) or 1
    depth = max(1, min(rules.max_depth, math.log2(n_rows)))
    steps = 10 * n_rows * n_columns * depth
    work = _work.sized(steps)
    columns = _columns(dataset, rules, team, steps)
    targets = _targets(dataset, criterion, steps)
    room = int(columns.n_categories.max()) + 3
    n_threads = max(1, min(team.count, n_columns, n_rows * n_columns // _CELLS_PER_THREAD))
    desks = [_desk(n_rows, room, width) for _ in range(n_threads)]
    every = np.arange(n_columns)
    shares = [every[thread::n_threads].copy() for thread in range(n_threads)]
    batch = min(n_rows, 1 + _OFFERS_PER_BATCH // n_columns)
    offers = np.empty((batch, n_columns, s.N_TERMS))
    nodes = s.Nodes(
        np.zeros((1, s.N_FACTS), np.int32),
        np.zeros((1, s.TALLIES + width)),
        np.zeros((0, 3), np.int32),
        np.array([1, 0]),
    )

    def alone(stages: int, stop: int) -> int:
        return work(
            stages,
            targets,
            rules,
            columns,
            nodes,
            done,
            stop,
            every,
            offers[:1] if stages != _SPLIT else offers,
            desks[0],
        )

    def together(stage: int, stop: int) -> None:
        team.run(
            lambda t: work(
                stage, targets, rules, columns, nodes, done, stop, shares[t], offers, desks[t]
            ),
            n_threads,
        )

    done = cells = 0
    alone(_ROOT, 0)
    while done < nodes.used[0]:
        stop = min(int(nodes.used[0]), done + batch)
        nodes = _with_room(nodes, 2 * (stop - done) + room)
        facts = nodes.facts[done:stop]
        size = int(facts[:, s.SIZE] @ facts[:, s.IS_OPEN]) * n_columns
        if n_threads > 1 and size > n_threads * _CELLS_PER_THREAD:
            together(_SEARCH, stop)
            stop = alone(_SPLIT, stop)
            together(_MOVE, stop)
        else:
            stop = alone(_SEARCH | _SPLIT | _MOVE, stop)
        done, cells = stop, cells + size
        if nodes.used[0] > rules.max_leaves + 1:
            _close_outranked(nodes, done, rules.max_leaves)
        report(min(0.99, cells / (n_rows * n_columns * depth * 1.2)))
    return nodes


def _close_outranked(nodes: s.Nodes, done: int, max_leaves: int) -> None:
    """Do not search under a split that better ones have already crowded out."""
    facts = nodes.facts[: nodes.used[0]]
    is_kept = np.repeat(best_first(nodes, max_leaves), facts[:, s.N_BRANCHES])
    facts[done:, s.IS_OPEN] *= is_kept[done - 1 :]


def _columns(dataset: Dataset, rules: s.Rules, team: Workers, steps: float) -> s.Columns:
    counts = np.array([len(c.levels) if isinstance(c, Levels) else 0 for c in dataset.columns])
    if counts.max() * len(dataset.labels) > _MOST_TALLIES:
        raise TreegenError(
            f"Column {dataset.features[counts.argmax()].name!r} has {counts.max():,} categories, "
            f"too many for {len(dataset.labels):,} classes. Exclude it."
        )
    is_diffuse = counts >= 0.3 * len(dataset)
    return s.Columns(
        entries=sorted_entries(dataset, team, steps),
        n_categories=counts,
        is_diffuse=is_diffuse & ~is_diffuse.all(),
        side=np.empty(len(dataset), np.uint8),
        branch=np.empty(len(dataset) * rules.is_multiway, np.uint32),
    )


def _targets(dataset: Dataset, criterion: int, steps: float) -> Targets:
    empty = np.empty(0)
    table = np.empty((len(dataset) + 1) * (criterion == ENTROPY and dataset.weights is None))
    fill_n_log_n.sized(steps)(table)
    weights = empty if dataset.weights is None else np.array(dataset.weights)
    return Targets(criterion, empty if dataset.labels else np.array(dataset.y), weights, table)


def _desk(n_rows: int, room: int, width: int) -> _Desk:
    code, size, branch, order = np.empty((4, room), np.int64)
    weight, key = np.empty((2, room))
    groups = Groups(code, size, weight, np.empty((room, width)), branch, order, key)
    # Spare rows keep two threads' tallies out of each other's cache lines.
    return _Desk(groups, np.empty((16, width))[7:9], np.empty(n_rows, np.int64))


def _with_room(nodes: s.Nodes, more: int) -> s.Nodes:
    def enlarged(array: Array, used: int) -> Array:
        if used + more <= len(array):
            return array
        larger = np.zeros((2 * (used + more) + 256, array.shape[1]), array.dtype)
        larger[:used] = array[:used]
        return larger

    n_nodes, n_members = nodes.used.tolist()
    facts, sums = enlarged(nodes.facts, n_nodes), enlarged(nodes.sums, n_nodes)
    return s.Nodes(facts, sums, enlarged(nodes.members, n_members), nodes.used)
