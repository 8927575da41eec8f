"""Running the growth kernels: their memory, their threads, and the sampling for each tree."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from treegen.arrays import Array, Floats, Ints
from treegen.kernels import Workers
from treegen.learn.boosting import growth
from treegen.learn.boosting.barrier import cancel, new_barrier
from treegen.learn.boosting.binning import BINS, Binned, CategoryLane
from treegen.learn.boosting.histogram import STRIDE
from treegen.learn.boosting.losses import Loss
from treegen.learn.boosting.settings import Settings
from treegen.learn.boosting.splitting import Rules

_SHARD_ROWS = 8_192  # With fewer, a thread spends more on meeting the others than it saves.
_HISTOGRAM_BYTES = 2**24  # Small tables may spend this much. Others, 4 bytes for each cell.
_LARGEST_L2 = 1e100


@dataclass(frozen=True)
class Grown:
    """A tree in terms of lanes and bins. Its nodes are in the order that they were made."""

    output: int
    child: Ints  # The first of two, or 0 at a leaf.
    rows: Ints  # Training rows at each node.
    values: Floats  # For each leaf.
    offers: Array  # For each split,
    sides: Array  # with the branch of each bin.
    gradient_scale: float  # The gains are in units of its square.


class Grower:
    """Grows trees one after another, and keeps every row's scores up to date."""

    def __init__(
        self,
        binned: Binned,
        loss: Loss,
        settings: Settings,
        rng: np.random.Generator,
        team: Workers,
    ) -> None:
        self._loss, self._settings, self._rng, self._team = loss, settings, rng, team
        self._n_training = n_training = binned.n_training
        n_rows, n_lanes = binned.by_row.shape
        self.scores = np.repeat(loss.base[:, None], n_rows, axis=1)
        self._lane_features = np.array([lane.feature for lane in binned.lanes])
        is_category = np.array([isinstance(lane, CategoryLane) for lane in binned.lanes])
        self._table = growth.Table(
            by_lane=binned.by_lane,
            by_row=binned.by_row.ravel(),
            n_bins=np.array([lane.n_bins for lane in binned.lanes]),
            is_category=is_category,
            has_categories=bool(is_category.any()),
            pairs=np.empty(2 * n_training, np.int64),
        )
        n_threads, n_nodes = len(team.shares(n_training, _SHARD_ROWS)), 2 * settings.max_leaves - 1
        cuts = np.arange(n_threads + 1)
        self._training_cuts = cuts * n_training // n_threads
        self._validation_cuts = cuts * (n_rows - n_training) // n_threads + n_training
        sizes = np.diff(self._training_cuts + self._validation_cuts).tolist()
        self._shards = [_new_shard(thread, size, n_nodes) for thread, size in enumerate(sizes)]
        self._shared = _new_shared(n_threads, n_nodes, n_rows, n_lanes)

        visits = settings.rounds * len(loss.base) * n_rows
        self._deal_rows = growth.deal_rows.sized(visits)
        self._grow = growth.grow.sized(20 * visits * (n_lanes + 2))
        self._add_leaves = growth.add_leaves.sized(visits)

    def add_tree(self, output: int) -> Grown:
        """Grow a tree for one of the scores, and add it to that score."""
        skipped, lanes, rules = self._skip_rows(), self._pick_lanes(), self._rules()
        n_nodes = 0

        def grow(thread: int) -> None:
            nonlocal n_nodes
            shard, pair = self._shards[thread], slice(thread, thread + 2)
            start, stop = self._training_cuts[pair].tolist()
            pairs = self._table.pairs[2 * start : 2 * stop]
            self._loss.write_gradients(self.scores, output, slice(start, stop), pairs)
            self._deal_rows(shard, self._training_cuts[pair], self._validation_cuts[pair], skipped)
            depth = self._settings.max_depth
            n_nodes = self._grow(self._table, lanes, self._shared, shard, rules, depth)

        self._run(grow)
        nodes = self._shards[0].nodes[:n_nodes]
        leaves, splits = np.flatnonzero(nodes["child"] == 0), np.flatnonzero(nodes["child"])
        scales = self._loss.scales
        steps = nodes["gradient"][leaves] / ((nodes["mass"][leaves] >> rules.count_bits) + rules.l2)
        steps = steps * scales.hessian / scales.gradient
        values = self._loss.leaf_values(steps, self._sampled_rows(leaves), self.scores)
        self._run(lambda i: self._add_leaves(self._shards[i], leaves, values, self.scores[output]))

        spans = sum(shard.spans[:n_nodes] for shard in self._shards)
        sizes = np.diff(spans)[:, :, 0]
        found = nodes["finder"][splits], splits
        return Grown(
            output=output,
            child=nodes["child"].copy(),
            rows=sizes[:, growth.SAMPLED] + sizes[:, growth.SKIPPED],
            values=values,
            offers=self._shared.offers[found],
            sides=self._shared.sides[found],
            gradient_scale=scales.gradient,
        )

    def _run(self, task: Callable[[int], object]) -> None:
        """Run a task in each thread. An error or Ctrl-C must not leave the others waiting."""

        def guarded(call: Callable[..., object], *args: object) -> None:
            try:
                call(*args)
            except BaseException:
                cancel(self._shared.barrier)
                raise

        guarded(self._team.run, functools.partial(guarded, task), len(self._shards))

    def _rules(self) -> Rules:
        settings, scales = self._settings, self._loss.scales
        return Rules(
            count_bits=scales.count_bits,
            leaf_rows=settings.leaf_rows,
            level_rows=settings.level_rows,
            least_hessian=self._loss.least_hessian * scales.hessian,
            l2=min(settings.l2 * scales.hessian, _LARGEST_L2),
            min_gain=settings.min_gain * scales.gradient / scales.hessian * scales.gradient,
        )

    def _skip_rows(self) -> Array:
        if self._settings.row_sample == 1:
            return np.zeros(0, np.uint8)
        skipped = self._rng.random(self._n_training, np.float32) >= self._settings.row_sample
        if skipped.all():
            skipped[self._rng.integers(self._n_training)] = False
        return skipped.view(np.uint8)

    def _pick_lanes(self) -> Array:
        if self._settings.column_sample == 1:
            return np.arange(len(self._lane_features), dtype=np.uint32)
        n_features = self._lane_features[-1] + 1
        count = max(1, round(n_features * self._settings.column_sample))
        is_picked = self._rng.permutation(n_features) < count
        return np.flatnonzero(is_picked[self._lane_features]).astype(np.uint32)

    def _sampled_rows(self, leaves: Ints) -> Iterator[Ints]:
        for leaf in leaves:
            parts = [s.rows[slice(*s.spans[leaf, growth.SAMPLED])] for s in self._shards]
            yield np.concatenate(parts, dtype=np.intp)


def _new_shard(thread: int, n_rows: int, n_nodes: int) -> growth.Shard:
    return growth.Shard(
        thread=thread,
        rows=np.empty(n_rows, np.uint32),
        spans=np.zeros((n_nodes, len(growth.ROLES), 2), np.int64),
        spare=np.empty(n_rows, np.uint32),
        nodes=np.zeros(n_nodes, growth.NODE),
        scratch=(np.empty(BINS), np.empty(BINS, np.int64), np.empty(BINS, np.int64)),
    )


def _new_shared(n_threads: int, n_nodes: int, n_rows: int, n_lanes: int) -> growth.Shared:
    size = n_lanes * STRIDE
    affordable = max(_HISTOGRAM_BYTES, 4 * n_rows * n_lanes) // (8 * size)
    return growth.Shared(
        barrier=new_barrier(n_threads),
        partials=np.zeros((n_threads, size), np.int64),
        subtotals=np.zeros((n_threads, 4), np.int64),
        offers=np.zeros((n_threads, n_nodes), growth.OFFER),
        sides=np.zeros((n_threads, n_nodes, BINS), np.uint8),
        histograms=np.zeros((max(1, min(affordable, n_nodes // 2 + 1)), size), np.int64),
    )
