"""How an ensemble's leaves decide its label, in integers.

Rounding settles near-ties between sums, so no fixed-point sum can match the model on every input.
Unless each leaf is one whole vote, the header repeats the model's own IEEE 754 operations.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from treegen.compiler.statements import Leaf
from treegen.errors import TreegenError
from treegen.importers.monotone import last_at_most
from treegen.model.model import Model
from treegen.targets.firmware.inputs import smallest_type

Values = tuple[float, ...]

_MOST_ROWS = 2**24  # Shares of up to this many rows are stored as counts.
_MOST_DIVISOR = 2**31 - 1
_INSTEAD = "Export the usual C, without --integer."


def require_labels(model: Model) -> None:
    """Refuse the models whose answers integers cannot repeat."""
    if not model.labels:
        raise TreegenError(f"Integer C predicts labels, and this is a regression model. {_INSTEAD}")
    if model.rank_by == "probability":
        raise TreegenError(
            "This model picks its label from rounded probabilities, so near-ties hang on the last "
            "bit of exp(), which integer C cannot repeat. To let the highest score win instead, "
            'save the model with treegen import and set "rank_by" to "score" in that file.'
        )
    if model.has_border:
        is_exact = model.scale > 0
    else:
        is_finished = model.divisor != 1 or any(model.shift)  # That is done in double precision.
        is_exact = model.scale == 1 and model.divisor <= _MOST_DIVISOR
        is_exact = is_exact and not (is_finished and model.precision == "float32")
    if not is_exact:
        raise TreegenError(f"Integer C cannot repeat how this model rescales its sums. {_INSTEAD}")


def arithmetic(
    model: Model, leaves: Sequence[Leaf]
) -> tuple[Callable[[Leaf], int], dict[str, Any]]:
    """The number that stands for each leaf, and what the template needs to combine them."""
    if model.is_single_tree:
        return lambda leaf: leaf.winner, {"combine": "tree"}
    # The commonest leaves get the shortest numbers.
    distinct = [values for values, _ in Counter(leaf.values for leaf in leaves).most_common()]
    if _are_votes(model, distinct):
        context = {"combine": "votes", "vote_type": smallest_type(len(model.trees))}
        return lambda leaf: leaf.winner, context
    numbers = {values: number for number, values in enumerate(distinct)}
    facts = np.finfo(model.precision)

    def literals(values: Sequence[float]) -> list[str]:
        magnitudes = np.abs(np.array(values, model.precision)).view(f"u{facts.bits // 8}")
        pairs = zip(values, magnitudes.tolist(), strict=True)
        # The suffix keeps a constant signed whatever its size.
        return [f"{'-' * (value < 0)}0x{bits:X}{'L' * (facts.bits // 32)}" for value, bits in pairs]

    counts = _all_counts(distinct) if model.precision == "float64" else None
    outputs = [tree.output for tree in model.trees]
    return lambda leaf: numbers[leaf.values], {
        "combine": "sums",
        "float_bits": facts.bits,
        "fraction_bits": facts.nmant,
        "leaves": counts or [literals(values) for values in distinct],
        "count_type": counts and smallest_type(*map(max, counts)),
        "outputs": outputs if any(outputs) else [],
        "base": literals(model.base) if any(model.base) else [],
        "border": literals([_border_of_sum(model)])[0] if model.has_border else "",
        "divisor": 1 if model.has_border else model.divisor,
        "shift": literals(model.shift) if any(model.shift) and not model.has_border else [],
    }


def _are_votes(model: Model, leaves: Sequence[Values]) -> bool:
    vote = [0.0] * (len(model.labels) - 1) + [1.0]
    is_plain = not any(model.base) and not any(model.shift)
    return is_plain and not model.has_border and all(sorted(values) == vote for values in leaves)


def _all_counts(leaves: Sequence[Values]) -> list[list[int]] | None:
    """For each leaf, whole numbers whose shares of their total round to its values, if all have."""
    found = []
    for values in leaves:
        shares = [Fraction(value).limit_denominator(_MOST_ROWS) for value in values]
        total = math.lcm(*(share.denominator for share in shares))
        counts = [int(share * total) for share in shares]
        fits = total <= _MOST_ROWS and sum(counts) == total and min(counts) >= 0
        if not fits or tuple(count / total for count in counts) != values:
            return None
        found.append(counts)
    return found


def _border_of_sum(model: Model) -> float:
    """The greatest sum that gets the first label, before any divisor, scale or shift."""
    (border,) = last_at_most(
        lambda total: total / model.divisor * model.scale + sum(model.shift),
        np.array([model.border]),
    )
    if math.isnan(border):
        return -math.inf
    with np.errstate(over="ignore"):
        rounded = np.dtype(model.precision).type(border)
    return float(rounded if float(rounded) <= border else np.nextafter(rounded, -math.inf))
