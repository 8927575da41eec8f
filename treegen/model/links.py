"""From scores to labels, numbers and probabilities. Like the walk, this is part of the oracle."""

import math
from collections.abc import Callable

import numpy as np

from treegen.arrays import Floats, Ints
from treegen.model.record import Record

_CURVES: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda x: x,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "one_vs_all": lambda x: 1 / (1 + np.exp(-x)),
    "step": lambda x: (x > 0).astype(float),
    "exp": np.exp,
    "softplus": lambda x: np.log1p(np.exp(x)),
    "signed_square": lambda x: x * np.abs(x),
}
_NEAR_TIE = 1e-5  # Far more than rounding can move a probability.


def linked(model: Record, scores: Floats) -> Floats:
    """The link of each score on its own."""
    with np.errstate(over="ignore"):
        return _CURVES[model.link](scores if model.slope == 1 else model.slope * scores)


def probabilities(model: Record, scores: Floats) -> Floats:
    if model.link == "step":
        return np.column_stack([1 - linked(model, scores), linked(model, scores)])
    if model.link == "sigmoid":
        scores = np.column_stack([np.zeros(len(scores)), model.slope * scores])
    elif model.link != "softmax":
        return linked(model, scores)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def winners(model: Record, scores: Floats) -> Ints:
    """Each row's index into the labels."""
    if model.has_border:
        return (scores[:, 0] > model.border).astype(np.intp)
    chosen: Ints = scores.argmax(axis=1)
    if model.rank_by == "probability":
        shares = probabilities(model, scores)
        rivals = shares >= shares.max(axis=1, keepdims=True) - _NEAR_TIE
        for row in np.flatnonzero(rivals.sum(axis=1) > 1):
            chosen[row] = np.argmax(_rounded_probabilities(model, scores[row].tolist()))
    return chosen


def _rounded_probabilities(model: Record, scores: list[float]) -> list[float]:
    """The last bit decides here, so this uses the C library's exp, as generated code does."""
    if model.link == "one_vs_all":
        return [1 / (1 + _exp(-model.slope * score)) for score in scores]

    def rounded(value: float) -> float:
        return float(np.dtype(model.precision).type(value))

    top = max(scores)
    odds = [rounded(_exp(rounded(score - top))) for score in scores]
    whole = rounded(np.cumsum(odds)[-1])
    return [rounded(part / whole) for part in odds]


def _exp(x: float) -> float:
    try:
        return math.exp(x)
    except OverflowError:
        return math.inf
