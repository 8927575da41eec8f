"""Sets of a column's values as bit masks, so that numbers and categories share one algebra.

A column is stood for by samples: one value from each stretch that the conditions at hand treat
alike. Bit `i` of a mask says whether sample `i` is in the set. Sample 0 is the missing value.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from treegen.arrays import Array, Flags, Floats, Ints
from treegen.compiler.conditions import Condition, Members, Range
from treegen.errors import TreegenError
from treegen.model.schema import UNSEEN, Feature

MISSING, STRANGER = 1, 2  # The masks of a gap, and of a category that is not listed.
MOST_RULES = 100_000  # In one tree. Masks take memory with the square of a column's thresholds.
_FEW = 64  # Up to so many masks, joining each with another is the quickest test.
_MOST_RUNS, _NO_END = 2, 2**31 - 1


def require_few(n_rules: int, work: str) -> None:
    if n_rules > MOST_RULES:
        raise TreegenError(
            f"A tree has {n_rules:,} rules, and {work} takes up to {MOST_RULES:,}. "
            "Prune the tree, or set max_leaves."
        )


def thresholds_of(conditions: Iterable[Condition]) -> set[float]:
    bounds = {x for c in conditions if isinstance(c, Range) for x in (c.low, c.high)}
    return bounds - {math.inf, -math.inf}


def samples_of(feature: Feature, conditions: Iterable[Condition]) -> Floats:
    """For a number, the top of each stretch. For a category, UNSEEN and then each code."""
    if feature.kind == "category":
        return np.array([math.nan, UNSEEN, *range(len(feature.categories))])
    return np.array([math.nan, *sorted(thresholds_of(conditions)), math.inf])


def holds(condition: Condition, values: Floats) -> Flags:
    """`Condition.holds`, for a whole column."""
    if isinstance(condition, Members):
        inside = np.isin(values, list(condition.codes)) != condition.negated
        return np.where(np.isnan(values), condition.missing, inside)
    found = values <= condition.high
    if condition.low > -math.inf:
        found &= values > condition.low
    return found | np.isnan(values) if condition.missing else found


def bits(flags: Flags) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def mask_of(condition: Condition, samples: Floats) -> int:
    return bits(holds(condition, samples))


def lowest(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


def codes_in(mask: int) -> Iterator[int]:
    """The categories in a mask."""
    return members(mask >> 2)


def members(mask: int) -> Iterator[int]:
    while mask:
        yield lowest(mask)
        mask &= mask - 1


class Boxes:
    """Many rules' conditions, to be tested against one set of values at a time."""

    def __init__(self, paths: Sequence[Sequence[Condition]], samples: dict[int, Floats]) -> None:
        self._numbers: dict[int, dict[Condition | None, int]] = {i: {None: 0} for i in samples}
        self._which = {index: np.zeros(len(paths), np.int32) for index in samples}
        for rule, path in enumerate(paths):
            for condition in path:
                numbers = self._numbers[condition.feature]
                self._which[condition.feature][rule] = numbers.setdefault(condition, len(numbers))
        self._masks = {
            index: np.array(
                [mask_of(c, values) if c else (1 << len(values)) - 1 for c in self._numbers[index]],
                object,
            )
            for index, values in samples.items()
        }

        self._spans = {index: _spans(masks) for index, masks in self._masks.items()}
        self._spans = {i: s[:, self._which[i]].copy() for i, s in self._spans.items() if s.size}

    def mask(self, index: int, rule: int) -> int:
        return int(self._masks[index][self._which[index][rule]])

    def meeting(self, index: int, mask: int, rules: Ints | slice) -> Flags:
        """Which of `rules` allow some value of `mask` in a column."""
        masks, which = self._masks[index], self._which[index][rules]
        if index in self._spans and len(which) > _FEW and len(runs := _runs(mask)) <= _MOST_RUNS:
            starts, ends, gaps = self._spans[index][:, rules]
            found: Flags = gaps & (mask & MISSING) > 0
            for start, end in runs:
                found |= (starts < end) & (ends > start)
            return found
        if len(which) > len(masks):
            return np.asarray((masks & mask).astype(bool)[which])
        return np.asarray((masks[which] & mask).astype(bool))


def _runs(mask: int) -> list[tuple[int, int]]:
    """Where each run of values starts and ends, up to one more than `_MOST_RUNS`."""
    values = mask & ~MISSING
    edges = [*itertools.islice(members(values ^ values << 1), 2 * _MOST_RUNS + 2), _NO_END]
    return list(zip(edges[::2], edges[1::2], strict=False))


def _spans(masks: Array) -> Ints:
    """Each mask's start, end and gap, if there are many and all are runs, as ranges are.

    Comparing these takes no longer as a column's thresholds grow in number, but joining masks does.
    """
    runs = [_runs(mask) or [(0, 0)] for mask in masks] if len(masks) > _FEW else []
    if any(len(own) > 1 for own in runs):
        runs = []
    return np.array(
        [(*own[0], m & MISSING) for own, m in zip(runs, masks, strict=False)], "i4"
    ).T.reshape(3, -1)


def conditions_by_column(paths: Iterable[Sequence[Condition]]) -> dict[int, set[Condition]]:
    found: dict[int, set[Condition]] = {}
    for path in paths:
        for condition in path:
            found.setdefault(condition.feature, set()).add(condition)
    return found
