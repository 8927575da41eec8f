"""Summing gradients and masses by bin.

A histogram is a flat array with a stretch of `STRIDE` words for each lane. Bin `b` has its
gradient at `2 * b` in the stretch, and its mass next to that.
"""

from treegen.arrays import Array, Ints
from treegen.intrinsics import prefetch
from treegen.kernels import helper, inlined
from treegen.learn.boosting.instructions import PANEL_LANES, STRIDE, add_to_bins
from treegen.learn.boosting.integers import signed, unsigned

_BLOCK_ROWS = 4096  # To fit the cache, sums go by blocks of rows and panels of lanes.
_LOOKAHEAD = 32


@helper
def sum_rows(
    rows: Array, pairs: Ints, by_row: Array, width: int, lanes: Ints, histogram: Ints
) -> None:
    """Add rows to some lanes of a histogram. `by_row` is flat, with `width` bins for each row."""
    for block in range(0, len(rows), _BLOCK_ROWS):
        place = 0
        while place < len(lanes):
            first = last = lanes[place]
            mask = 0
            while place < len(lanes) and lanes[place] < first + PANEL_LANES:
                last = lanes[place]
                mask |= 1 << (last - first)
                place += 1
            for index in range(block, min(block + _BLOCK_ROWS, len(rows))):
                ahead = signed(rows[unsigned(min(index + _LOOKAHEAD, len(rows) - 1))])
                prefetch(pairs, 2 * ahead)
                prefetch(by_row, ahead * width + first)
                prefetch(by_row, ahead * width + last)
                row = signed(rows[unsigned(index)])
                gradient, mass = pairs[unsigned(2 * row)], pairs[unsigned(2 * row + 1)]
                start = row * width + first
                add_to_bins(histogram, first * STRIDE, by_row, start, mask, gradient, mass)


@inlined
def stretch(lane: int, n_bins: Ints) -> slice:
    """Where one lane's sums lie."""
    return slice(lane * STRIDE, lane * STRIDE + 2 * n_bins[lane])


@helper
def clear(histogram: Ints, lanes: Ints, n_bins: Ints) -> None:
    for lane in lanes:
        histogram[stretch(lane, n_bins)] = 0


@helper
def add(histogram: Ints, other: Ints, sign: int, lanes: Ints, n_bins: Ints) -> None:
    """Add another histogram, or subtract it if `sign` is negative."""
    for lane in lanes:
        sums, more = histogram[stretch(lane, n_bins)], other[stretch(lane, n_bins)]
        for index in range(len(sums)):
            sums[index] += more[index] if sign > 0 else -more[index]


@helper
def sum_squares(rows: Array, pairs: Ints, count_bits: int) -> tuple[int, int]:
    """The sum of squared gradients, as the two digits that `join_squares` reads."""
    radix = float(1 << (62 - count_bits))
    shrink = 0.25 / radix
    high = low = 0
    for index in range(len(rows)):
        gradient = float(pairs[unsigned(2 * signed(rows[index]))])
        square = gradient * gradient * shrink
        whole = signed(square)
        high += whole
        low += signed((square - whole) * radix)
    return high, low


@inlined
def join_squares(high: int, low: int, count_bits: int) -> float:
    return 4 * (float(high) * float(1 << (62 - count_bits)) + float(low))
