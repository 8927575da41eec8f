"""The arrays that the growth kernels work in."""

from typing import NamedTuple

import numpy as np

from treegen.arrays import Array, Flags, Ints
from treegen.learn.boosting.barrier import new_barrier
from treegen.learn.boosting.binning import BINS, Binned, CategoryLane
from treegen.learn.boosting.instructions import STRIDE
from treegen.learn.boosting.splitting import Scratch

_HISTOGRAM_BYTES = 2**24  # Small tables may spend this much, and others 4 bytes for each cell.

# Only sampled rows shape a tree, but rows of every role follow it down to get their scores.
N_ROLES = 3
SAMPLED, SKIPPED, VALIDATING = range(N_ROLES)

NODE = np.dtype(
    [
        ("gradient", np.int64),
        ("mass", np.int64),
        ("squares_high", np.int64),
        ("squares_low", np.int64),
        ("depth", np.int64),
        ("slot", np.int64),  # Which histogram holds its sums.
        ("child", np.int64),  # The first of two, or 0 at a leaf.
        ("finder", np.int64),  # The thread that offered its best split.
        ("gain", np.float64),  # Of that split, or 0 if there is none.
    ]
)
OFFER = np.dtype(
    [
        ("gradient", np.int64),
        ("mass", np.int64),
        ("gain", np.float64),
        ("lane", np.int64),
        ("last_bin", np.int64),
        ("left_gradient", np.int64),
        ("left_mass", np.int64),
    ]
)


class Table(NamedTuple):
    by_lane: Array
    by_row: Array  # Flat.
    n_bins: Ints
    is_category: Flags
    has_categories: bool
    pairs: Ints  # Each training row's gradient and mass.


class Shared(NamedTuple):
    """What the threads show each other. Each thread has a shard of the rows."""

    barrier: Array
    histograms: Ints  # By slot. Leaves beyond the last slot take turns in it.
    rows: Array  # A shard's rows of one node and role are adjacent and ascending,
    spans: Ints  # and `spans[thread, node, role]` gives their start and stop.
    partials: Ints  # The histogram of each shard's rows in the node at hand,
    squares: Ints  # and the sum of their squared gradients.
    offers: Array  # The best split that each thread found for each node,
    sides: Array  # and the branch that it gives each bin.


class Private(NamedTuple):
    """What one thread keeps to itself."""

    thread: int
    training: tuple[int, int]  # The two ranges of rows in its shard.
    validation: tuple[int, int]
    spare: Array
    nodes: Array
    scratch: Scratch


def new_table(binned: Binned) -> Table:
    is_category = np.array([isinstance(lane, CategoryLane) for lane in binned.lanes])
    return Table(
        by_lane=binned.by_lane,
        by_row=binned.by_row.ravel(),
        n_bins=np.array([lane.n_bins for lane in binned.lanes], np.int64),
        is_category=is_category,
        has_categories=bool(is_category.any()),
        pairs=np.empty(2 * binned.n_training, np.int64),
    )


def new_shared(binned: Binned, n_threads: int, max_leaves: int) -> Shared:
    n_rows, n_lanes = binned.by_row.shape
    n_nodes, size = 2 * max_leaves - 1, n_lanes * STRIDE
    affordable = max(_HISTOGRAM_BYTES, 4 * n_rows * n_lanes) // (8 * size)
    return Shared(
        barrier=new_barrier(n_threads),
        histograms=np.zeros((max(1, min(affordable, max_leaves)), size), np.int64),
        rows=np.empty(n_rows, np.uint32),
        spans=np.zeros((n_threads, n_nodes, N_ROLES, 2), np.int64),
        partials=np.zeros((n_threads, size), np.int64),
        squares=np.zeros((n_threads, 2), np.int64),
        offers=np.zeros((n_threads, n_nodes), OFFER),
        sides=np.zeros((n_threads, n_nodes, BINS), np.uint8),
    )


def new_private(binned: Binned, shared: Shared, thread: int) -> Private:
    n_threads, n_nodes = shared.offers.shape

    def shard_of(start: int, stop: int) -> tuple[int, int]:
        first, last = ((stop - start) * cut // n_threads for cut in (thread, thread + 1))
        return start + first, start + last

    ranges = shard_of(0, binned.n_training), shard_of(binned.n_training, len(binned.by_row))
    bins, gradients, masses = np.zeros((3, BINS), np.int64)
    return Private(
        thread,
        *ranges,
        spare=np.empty(max(stop - start for start, stop in ranges), np.uint32),
        nodes=np.zeros(n_nodes, NODE),
        scratch=(np.zeros(BINS), bins, gradients, masses),
    )
