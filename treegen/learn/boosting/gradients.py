"""Each row's gradient and hessian, as integers.

Integer sums do not depend on their order, so any number of threads finds the same tree. A row has
two 64-bit words: its gradient, which points downhill, and its *mass*, which is its hessian shifted
above a count of 1. One addition then sums both hessians and rows.
"""

import numpy as np

from treegen.arrays import Array, Floats, Ints
from treegen.kernels import Kernel, inlined
from treegen.learn.boosting.integers import signed, unsigned

_HALVINGS = 8
_LEAST_EXPONENT = -40.0


@inlined
def exp_below_zero(x: float) -> float:
    """`exp(x)` to 6 digits, from arithmetic that vectorises and is the same on every machine."""
    x = max(x, _LEAST_EXPONENT) / (1 << _HALVINGS)
    power = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    for _ in range(_HALVINGS):
        power *= power
    return power


@inlined
def _store(pairs: Ints, row: int, gradient: float, hessian: float, count_bits: int) -> None:
    pairs[unsigned(2 * row)] = signed(gradient)
    # Rounding up keeps every hessian above 0, and never lengthens a step.
    pairs[unsigned(2 * row + 1)] = ((signed(hessian) + 1) << count_bits) + 1


@Kernel
def residual_gradients(
    y: Floats,
    scores: Floats,
    weights: Floats,
    low: float,
    high: float,
    signs_only: bool,
    scales: tuple[float, float, int],
    pairs: Ints,
) -> int:
    """Residuals, clipped to `low` and `high` or pushed out to them. Returns the largest size."""
    gradient_scale, hessian_scale, count_bits = scales
    peak = 0
    for row in range(len(y)):
        weight = weights[row] if len(weights) else 1.0
        residual = y[row] - scores[row]
        if signs_only:
            pull = high if residual > 0 else low if residual < 0 else 0.0
        else:
            pull = min(max(residual, low), high)
        gradient = pull * weight * gradient_scale
        _store(pairs, row, gradient, weight * hessian_scale, count_bits)
        peak = max(peak, signed(abs(gradient)))
    return peak


@Kernel
def class_gradients(
    y: Ints,
    label: int,
    scores: Floats,
    weights: Floats,
    tops: Floats,
    totals: Floats,
    scales: tuple[float, float, int],
    pairs: Ints,
) -> None:
    """Of the softmax loss, given `tops` and `totals`, or of the logistic if those are empty."""
    gradient_scale, hessian_scale, count_bits = scales
    for row in range(len(y)):
        weight = weights[row] if len(weights) else 1.0
        score = scores[row]
        if len(tops):
            chance = exp_below_zero(score - tops[row]) / totals[row]
        else:
            odds = exp_below_zero(-abs(score))
            chance = (1.0 if score > 0 else odds) / (1 + odds)
        pull = (1.0 if y[row] == label else 0.0) - chance
        hessian = chance * (1 - chance) * weight * hessian_scale
        _store(pairs, row, pull * weight * gradient_scale, hessian, count_bits)


@Kernel
def softmax_totals(scores: Array, start: int, tops: Floats, totals: Floats) -> None:
    """For rows from `start`: the top score, and the sum of all classes' odds against it."""
    for row in range(len(tops)):
        tops[row], totals[row] = -np.inf, 0.0
    for label in range(len(scores)):
        for row in range(len(tops)):
            tops[row] = max(tops[row], scores[label, unsigned(start + row)])
    for label in range(len(scores)):
        for row in range(len(tops)):
            totals[row] += exp_below_zero(scores[label, unsigned(start + row)] - tops[row])
