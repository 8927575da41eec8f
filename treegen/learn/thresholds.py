"""Choosing a short number between two neighbouring values."""

import numpy as np

from treegen.arrays import Floats

_LEEWAY = 0.01  # How far a threshold may stray from the midpoint, as a share of the gap.
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(23)])  # All exact.


def short_thresholds(low: Floats, high: Floats) -> Floats:
    """For each pair, a short `t` near the middle with `low <= t < high`.

    A `high` of NaN means that no value lies above, which gives infinity.
    """
    with np.errstate(all="ignore"):
        # Beside an infinite value there is no middle, so keep close to the finite one.
        left = np.where(low == -np.inf, np.minimum(high - 1 - np.abs(high) / 2**20, 0), low)
        left = np.maximum(np.nan_to_num(left), -np.finfo(float).max)
        right = np.where(np.isinf(high), left, high)
        middle, leeway = left / 2 + right / 2, (right / 2 - left / 2) * 2 * _LEEWAY
        best = np.where((low <= middle) & (middle < high), middle, left)
        digits = np.nan_to_num(np.floor(-np.log10(2 * leeway))).clip(-22, 21).astype(int)
        for places in (digits + 1, digits):
            scale = _POWERS_OF_TEN[np.abs(places)]
            short = np.where(
                places >= 0, np.rint(middle * scale) / scale, np.rint(middle / scale) * scale
            )
            fits = (np.abs(short - middle) <= leeway) & (low <= short) & (short < high)
            best = np.where(fits, short, best)
    return np.where(np.isnan(high), np.inf, best) + 0.0
