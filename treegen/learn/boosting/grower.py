"""Running the growth kernels: their threads, and the sampling for each tree."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from treegen.arrays import Array, Floats, Ints
from treegen.kernels import Workers
from treegen.learn.boosting.barrier import cancel, new_barrier
from treegen.learn.boosting.binning import Binned
from treegen.learn.boosting.growth import grow
from treegen.learn.boosting.losses import Loss
from treegen.learn.boosting.partition import add_leaves, deal_rows
from treegen.learn.boosting.settings import Settings
from treegen.learn.boosting.splitting import Rules
from treegen.learn.boosting.workspace import SAMPLED, VALIDATING, new_private, new_shared, new_table

_SHARD_ROWS = 8_192  # With fewer, a thread spends more on meeting the others than it saves.
_LARGEST_L2 = 1e100


@dataclass(frozen=True)
class Grown:
    """A tree in terms of lanes and bins. Its nodes are in the order that they were made."""

    output: int
    child: Ints  # The first of two, or 0 at a leaf.
    values: Floats  # For each leaf,
    rows: Ints  # with its count of training rows.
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
        self._n_training = binned.n_training
        self._scores = np.repeat(loss.base[:, None], len(binned.by_row), axis=1)
        self._unscored: tuple[Ints, Floats, Floats] | None = None
        self._lane_features = np.array([lane.feature for lane in binned.lanes])
        n_threads = len(team.shares(binned.n_training, _SHARD_ROWS))
        self._table = new_table(binned)
        self._shared = new_shared(binned, n_threads, settings.max_leaves)
        self._privates = [new_private(binned, self._shared, index) for index in range(n_threads)]

        self._deal_rows = deal_rows.sized(settings.steps)
        self._grow = grow.sized(settings.steps)
        self._add_leaves = add_leaves.sized(settings.steps)
        self._compile_here()

    def _compile_here(self) -> None:
        """Start a cancelled job in the main thread, the only one where Ctrl-C stops compilation."""
        idle = self._shared._replace(barrier=new_barrier(1))
        cancel(idle.barrier)
        self._grow(self._table, np.arange(0), idle, self._privates[0], self._rules())

    def scores(self) -> Floats:
        """The scores from all trees so far, with a column for each row."""
        if self._unscored:
            self._run(self._score_shard)
            self._unscored = None
        return self._scores

    def add_tree(self, output: int) -> Grown:
        """Grow a tree for one of the scores."""
        shared, scales = self._shared, self._loss.scales
        skipped, lanes, rules = self._skip_rows(), self._pick_lanes(), self._rules()
        n_nodes = 0

        def grow_shard(thread: int) -> None:
            nonlocal n_nodes
            own = self._privates[thread]
            start, stop = own.training
            self._score_shard(thread)
            pairs = self._table.pairs[2 * start : 2 * stop]
            self._loss.write_gradients(self._scores, output, slice(start, stop), pairs)
            self._deal_rows(shared, own, skipped)
            n_nodes = self._grow(self._table, lanes, shared, own, rules)

        self._run(grow_shard)
        nodes = self._privates[0].nodes[:n_nodes]
        child = nodes["child"].copy()
        (leaves,), (splits,) = (child == 0).nonzero(), child.nonzero()
        steps = nodes["gradient"][leaves] / ((nodes["mass"][leaves] >> rules.count_bits) + rules.l2)
        steps = steps * scales.hessian / scales.gradient
        values = self._loss.leaf_values(steps, self._sampled_rows(leaves), self._scores)
        # Scoring waits for the next tree, which spares waking the threads twice.
        self._unscored = leaves, values, self._scores[output]

        spans = shared.spans[:, leaves, :VALIDATING]
        found = nodes["finder"][splits], splits
        return Grown(
            output=output,
            child=child,
            rows=(spans[..., 1] - spans[..., 0]).sum(axis=(0, 2)),
            values=values,
            offers=shared.offers[found],
            sides=shared.sides[found],
            gradient_scale=scales.gradient,
        )

    def _score_shard(self, thread: int) -> None:
        if self._unscored:
            self._add_leaves(self._shared.rows, self._shared.spans[thread], *self._unscored)

    def _run(self, task: Callable[[int], object]) -> None:
        """Run a task in each thread. An error or Ctrl-C must not leave the others waiting."""

        def guarded(call: Callable[..., object], *args: object) -> None:
            try:
                call(*args)
            except BaseException:
                cancel(self._shared.barrier)
                raise

        guarded(self._team.run, functools.partial(guarded, task), len(self._privates))

    def _rules(self) -> Rules:
        settings, scales = self._settings, self._loss.scales
        return Rules(
            count_bits=scales.count_bits,
            max_depth=settings.max_depth,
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
            return np.arange(len(self._lane_features))
        n_features = self._lane_features[-1] + 1
        count = max(1, round(n_features * self._settings.column_sample))
        is_picked = self._rng.permutation(n_features) < count
        return np.flatnonzero(is_picked[self._lane_features])

    def _sampled_rows(self, leaves: Ints) -> Iterator[Ints]:
        for leaf in leaves:
            spans = self._shared.spans[:, leaf, SAMPLED].tolist()
            yield np.concatenate([self._shared.rows[slice(*span)] for span in spans], dtype=np.intp)
