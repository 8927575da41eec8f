"""Turning columns into lanes: one byte for each row, which names the row's bin.

A number fills one lane, and a category one lane for every 254 levels. The last bin of a lane
holds missing values.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from treegen.arrays import Array, Floats, Ints
from treegen.data.columns import Column, Levels, Numbers
from treegen.kernels import Kernel, Workers
from treegen.learn.boosting.integers import signed, unsigned
from treegen.learn.boosting.settings import Settings
from treegen.learn.thresholds import short_thresholds

BINS = 256
_LANE_LEVELS = BINS - 2
_MOST_LEVELS = 32 * _LANE_LEVELS
_SAMPLE_ROWS = 100_000
_CHUNK_ROWS = 65_536
_STEPS_PER_VALUE = 7


@dataclass(frozen=True)
class NumberLane:
    feature: int
    thresholds: Floats  # The top of each bin but the missing one, so the last is infinite.

    @property
    def n_bins(self) -> int:
        return len(self.thresholds) + 1


@dataclass(frozen=True)
class CategoryLane:
    feature: int
    levels: Ints  # Each has a bin. All other levels share the bin after these.

    @property
    def n_bins(self) -> int:
        return len(self.levels) + 2


Lane = NumberLane | CategoryLane


@dataclass(frozen=True)
class Rows:
    """Some rows of a table, not copied out of it."""

    columns: Sequence[Column]
    indexes: Ints | range

    def __len__(self) -> int:
        return len(self.indexes)

    def read(self, feature: int, which: Ints | slice) -> Column:
        if isinstance(self.indexes, range):
            return self.columns[feature].take(which)
        return self.columns[feature].take(self.indexes[which])


@dataclass(frozen=True)
class Binned:
    """The training rows and then the validation rows, laid out both ways."""

    lanes: Sequence[Lane]
    by_lane: Array  # Parting rows reads one lane of many rows.
    by_row: Array  # A histogram reads many lanes of each row.
    n_training: int


def bin_table(
    training: Rows, validation: Rows, settings: Settings, rng: np.random.Generator, team: Workers
) -> Binned:
    lanes = _plan_lanes(training, settings.level_rows, rng, team)
    n_rows = len(training) + len(validation)
    by_lane = np.empty((len(lanes), n_rows), np.uint8)
    by_row = np.empty((n_rows, len(lanes)), np.uint8)
    find_bins = _find_bins.sized(max(settings.steps, _STEPS_PER_VALUE * by_row.size))
    step = min(_CHUNK_ROWS, -(-n_rows // team.count))
    chunks = [
        (rows, slice(start, start + step), offset + start, offset + min(start + step, len(rows)))
        for rows, offset in ((training, 0), (validation, len(training)))
        for start in range(0, len(rows), step)
    ]

    def bin_chunk(rows: Rows, which: slice, start: int, stop: int) -> None:
        for lane, bins in zip(lanes, by_lane[:, start:stop], strict=True):
            column = rows.read(lane.feature, which)
            if isinstance(lane, NumberLane):
                tops = np.full(BINS, np.inf)
                tops[: len(lane.thresholds)] = lane.thresholds
                find_bins(_doubles(column), tops, lane.n_bins - 1, bins)
            else:
                bins[:] = _level_bins(column.as_levels(), lane)
        by_row[start:stop] = by_lane[:, start:stop].T

    for first in range(0, len(chunks), team.count):  # Ctrl-C is seen between batches.
        batch = chunks[first : first + team.count]
        team.run(lambda index: bin_chunk(*batch[index]), len(batch))  # noqa: B023
    return Binned(lanes, by_lane, by_row, len(training))


def _plan_lanes(rows: Rows, level_rows: int, rng: np.random.Generator, team: Workers) -> list[Lane]:
    sample: Ints | slice = slice(None)
    if len(rows) > _SAMPLE_ROWS:
        sample = np.sort(rng.choice(len(rows), _SAMPLE_ROWS, replace=False, shuffle=False))
    plans: list[list[Lane]] = [[] for _ in rows.columns]
    shares = team.shares(len(plans))

    def plan(share: int) -> None:
        for feature in range(*shares[share]):
            if isinstance(rows.columns[feature], Numbers):
                values = _doubles(rows.read(feature, sample))
                plans[feature].append(NumberLane(feature, choose_thresholds(values)))
            else:
                counts = rows.read(feature, slice(None)).as_levels().counts()
                groups = _group_levels(counts, level_rows)
                plans[feature] += [CategoryLane(feature, levels) for levels in groups]

    team.run(plan, len(shares))
    return [lane for lanes in plans for lane in lanes]


def choose_thresholds(values: Floats) -> Floats:
    """Tops of bins that hold about as many values each, or one distinct value each if they can."""
    ordered = np.sort(values)
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    n_bins = BINS - 1
    if len(starts) >= n_bins:
        counts = np.diff(starts, prepend=0, append=len(ordered))
        filled = np.cumsum(np.minimum(counts, _fair_share(counts, n_bins)))
        marks = np.arange(1, n_bins) * filled[-1] // n_bins
        starts = starts[np.unique(np.searchsorted(filled, marks).clip(max=len(starts) - 1))]
    return np.append(short_thresholds(ordered[starts - 1], ordered[starts]), np.inf)


def _fair_share(counts: Ints, n_bins: int) -> int:
    """The size of a bin, given that a very common value fills only one."""
    total = int(counts.sum())
    share = total // n_bins
    while True:
        common = counts[counts > share]
        smaller = (total - int(common.sum())) // (n_bins - len(common))
        if smaller >= share:
            return share
        share = smaller


def _group_levels(counts: Ints, level_rows: int) -> list[Ints]:
    """The levels of each lane, the most common first."""
    levels = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    levels = levels[counts[levels] >= level_rows]
    return np.split(levels, range(_LANE_LEVELS, len(levels), _LANE_LEVELS))


def _doubles(column: Column) -> Floats:
    """Always the same type of array, so that the kernel compiles once."""
    assert isinstance(column, Numbers)
    values = np.require(column.values, np.float64, ["C", "A"]).view()
    values.flags.writeable = False
    return values


def _level_bins(column: Levels, lane: CategoryLane) -> Array:
    bins = np.full(len(column.levels) + 1, len(lane.levels), np.uint8)
    bins[lane.levels] = np.arange(len(lane.levels))
    bins[-1] = lane.n_bins - 1
    return bins.take(column.codes)


@Kernel
def _find_bins(values: Floats, tops: Floats, missing_bin: int, bins: Array) -> None:
    for row in range(len(values)):
        value, found = values[row], 0
        for power in range(7, -1, -1):
            found += signed(value > tops[unsigned(found + (1 << power) - 1)]) << power
        bins[row] = found if value == value else missing_bin
