"""Summing gradients and masses by bin.

A histogram is a flat array with a stretch of `STRIDE` words for each lane in use. Bin `b` has its
gradient at `2 * b` in the stretch, and its mass next to that.
"""

import numpy as np

from treegen.arrays import Array, Ints
from treegen.kernels import helper, inlined
from treegen.learn.boosting.binning import BINS
from treegen.learn.boosting.instructions import add_pair, prefetch

STRIDE = 2 * BINS + 8  # A power of two would crowd every lane's first bins into one cache set.
_PANEL_LANES = 32  # A wide table is summed in panels and blocks that fit the cache.
_BLOCK_ROWS = 4096
_LOOKAHEAD = 24


@helper
def sum_rows(
    rows: Array, pairs: Ints, by_row: Array, width: int, lanes: Array, histogram: Ints
) -> None:
    """Add rows to a histogram. `by_row` is flat, with `width` bins for each row."""
    for block in range(0, len(rows), _BLOCK_ROWS):
        for first in range(0, len(lanes), _PANEL_LANES):
            panel, sums = lanes[first : first + _PANEL_LANES], histogram[first * STRIDE :]
            first_lane, last_lane = np.int64(panel[0]), np.int64(panel[-1])
            for index in range(block, min(block + _BLOCK_ROWS, len(rows))):
                ahead = np.int64(rows[np.uint64(min(index + _LOOKAHEAD, len(rows) - 1))])
                prefetch(pairs, 2 * ahead)
                prefetch(by_row, ahead * width + first_lane)
                prefetch(by_row, ahead * width + last_lane)
                row = np.int64(rows[np.uint64(index)])
                gradient, mass = pairs[np.uint64(2 * row)], pairs[np.uint64(2 * row + 1)]
                for place in range(len(panel)):
                    found = np.int64(by_row[np.uint64(row * width + panel[place])])
                    add_pair(sums, place * STRIDE + 2 * found, gradient, mass)


@inlined
def stretch(place: int, n_bins: int) -> slice:
    """Where one lane's sums lie."""
    return slice(place * STRIDE, place * STRIDE + 2 * n_bins)


@inlined
def clear(sums: Ints) -> None:
    for index in range(len(sums)):
        sums[index] = 0


@inlined
def add(sums: Ints, other: Ints) -> None:
    for index in range(len(sums)):
        sums[index] += other[index]


@inlined
def subtract(sums: Ints, other: Ints) -> None:
    for index in range(len(sums)):
        sums[index] -= other[index]


@helper
def sum_squares(rows: Array, pairs: Ints, count_bits: int) -> tuple[int, int]:
    """The sum of squared gradients, as the two digits that `join_squares` reads."""
    radix = float(1 << (62 - count_bits))
    shrink = 0.25 / radix
    high = low = 0
    for row in rows:
        gradient = float(pairs[np.uint64(2 * np.int64(row))])
        square = gradient * gradient * shrink
        whole = np.int64(square)
        high += whole
        low += np.int64((square - whole) * radix)
    return high, low


@inlined
def join_squares(high: int, low: int, count_bits: int) -> float:
    return 4 * (float(high) * float(1 << (62 - count_bits)) + float(low))
