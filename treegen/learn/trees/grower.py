"""The one grower behind ID3, C4.5 and CART.

It takes nodes in batches: search them, choose their splits, split them, and move their rows.
Threads share a batch by node, or by column while nodes are few. No result depends on who did what.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treegen.arrays import Array, Floats
from treegen.data.columns import Levels
from treegen.errors import TreegenError
from treegen.kernels import Workers
from treegen.learn.dataset import Dataset
from treegen.learn.progress import Report
from treegen.learn.trees import search, splitting
from treegen.learn.trees import state as s
from treegen.learn.trees.category_search import Groups
from treegen.learn.trees.grown import Grown, best_first, from_nodes
from treegen.learn.trees.purity import ENTROPY, Targets, fill_n_log_n
from treegen.learn.trees.sorting import sorted_entries

_OFFERS_PER_BATCH = 2**13  # A batch of small nodes then stays in the cache.
_ROWS_WORTH_A_NODE = 16
_CELLS_PER_THREAD = 40_000
_MOST_TALLIES = 2**27


class _Desk(NamedTuple):
    """One thread's working space."""

    groups: Groups
    scratch: Floats
    spare: Array


def grow(dataset: Dataset, criterion: int, rules: s.Rules, team: Workers, report: Report) -> Grown:
    nodes = _Grower(dataset, criterion, rules, team).run(report)
    nodes.facts[: nodes.used[0], s.N_BRANCHES] *= best_first(nodes, rules.max_leaves)
    return from_nodes(nodes, dataset, team)


class _Grower:
    def __init__(self, dataset: Dataset, criterion: int, rules: s.Rules, team: Workers) -> None:
        n_rows, n_columns, width = len(dataset), len(dataset.columns), len(dataset.labels) or 1
        self.rules, self.team = rules, team
        self.likely_cells = n_rows * n_columns * max(1, min(rules.max_depth, math.log2(n_rows)))
        steps = 10 * self.likely_cells
        self.make_offers = search.make_offers.sized(steps)
        self.accept_offers = search.accept_offers.sized(steps)
        self.split_nodes = splitting.split_nodes.sized(steps)
        self.move_rows = splitting.move_rows.sized(steps)
        self.columns = _columns(dataset, rules, team, steps)
        self.targets = _targets(dataset, criterion, steps)
        room = int(self.columns.n_categories.max()) + 3
        n_threads = max(1, min(team.count, n_rows * n_columns // _CELLS_PER_THREAD))
        self.desks = [_desk(n_rows, room, width) for _ in range(n_threads)]
        self.every_column = np.arange(n_columns)
        batch = min(
            n_rows, 64 + _OFFERS_PER_BATCH * (1 if n_threads == 1 else 4 * n_threads) // n_columns
        )
        self.offers = np.empty((batch, n_columns, s.N_TERMS))
        self.nodes = s.Nodes(
            facts=np.zeros((256, s.N_FACTS), np.int32),
            sums=np.zeros((256, s.TALLIES + width)),
            members=np.zeros((256, 3), np.int32),
            used=np.array([1, 0]),
        )
        splitting.plant_root.sized(steps)(self.targets, rules, self.nodes, self.columns.entries[0])

    def run(self, report: Report) -> s.Nodes:
        done = cells = 0
        while done < self.nodes.used[0]:
            stop = min(int(self.nodes.used[0]), done + len(self.offers))
            cells += self._grow_batch(done, stop)
            done = stop
            # A wide split that does not fit now may leave room for others, so those all grow on.
            if self.nodes.used[0] > self.rules.max_leaves + 1 and not self.rules.is_multiway:
                _close_outranked(self.nodes, done, self.rules.max_leaves)
            report(min(0.99, cells / (1.2 * self.likely_cells)))
        return self.nodes

    def _grow_batch(self, first: int, stop: int) -> int:
        """Returns the number of cells that it searched."""
        targets, rules, columns, desks = self.targets, self.rules, self.columns, self.desks
        facts, offers = self.nodes.facts[first:stop], self.offers[: stop - first]
        ends = ((facts[:, s.SIZE] + _ROWS_WORTH_A_NODE) * facts[:, s.IS_OPEN]).cumsum()
        n_rows = int(ends[-1])
        n_threads = max(1, min(len(desks), n_rows * len(self.every_column) // _CELLS_PER_THREAD))
        by_node = by_either = [(0, len(offers), self.every_column)]
        if n_threads > 1:
            cuts = [
                0,
                *np.searchsorted(ends, np.arange(1, n_threads) * n_rows / n_threads),
                len(offers),
            ]
            by_node = by_either = [(int(a), int(b), self.every_column) for a, b in pairwise(cuts)]
            if np.diff(ends, prepend=0).max() * 16 * n_threads > n_rows:
                by_either = [
                    (0, len(offers), self.every_column[t::n_threads].copy())
                    for t in range(n_threads)
                ]

        def find(thread: int) -> None:
            (a, b, wanted), (groups, scratch, _) = by_either[thread], desks[thread]
            self.make_offers(
                targets, rules, columns, self.nodes, first + a, wanted, offers[a:b], groups, scratch
            )

        def split(thread: int) -> None:
            (a, b, _), (groups, scratch, _) = by_node[thread], desks[thread]
            self.split_nodes(
                targets, rules, columns, self.nodes, first + a, offers[a:b], groups, scratch
            )
            if by_either is by_node:
                move(thread)

        def move(thread: int) -> None:
            (a, b, wanted), (groups, _, spare) = by_either[thread], desks[thread]
            self.move_rows(columns, self.nodes, first + a, first + b, wanted, spare, groups.order)

        if n_rows:
            self.team.run(find, n_threads)
            self.accept_offers(rules, columns, self.nodes, first, offers)
            self.nodes = _with_room(self.nodes, 2 * columns.entries.shape[1])
            self.team.run(split, n_threads)
            if by_either is not by_node:
                self.team.run(move, n_threads)
        return n_rows * len(self.every_column)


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


def _with_room(nodes: s.Nodes, likely_most: int) -> s.Nodes:
    def enlarged(array: Array, needed: int) -> Array:
        if needed <= len(array):
            return array
        # Unused pages cost nothing, while copying and touching new ones is slow.
        size = min(16 * needed, likely_most) if needed <= likely_most else 2 * needed
        larger = np.zeros((size, array.shape[1]), array.dtype)
        larger[: len(array)] = array
        return larger

    n_nodes, n_members = nodes.used.tolist()
    facts, sums = enlarged(nodes.facts, n_nodes), enlarged(nodes.sums, n_nodes)
    return s.Nodes(facts, sums, enlarged(nodes.members, n_members), nodes.used)
