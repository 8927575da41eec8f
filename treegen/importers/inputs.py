"""How each column that an estimator sees follows from one raw column."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from treegen.arrays import Floats
from treegen.data.columns import Value
from treegen.errors import TreegenError
from treegen.importers.ensemble import plain, refusal
from treegen.importers.monotone import Curve, as_float32, preimages

Span = tuple[float, float]


def is_gap(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


@dataclass(frozen=True)
class Input:
    """A function of a raw column, which holds numbers until an encoder names its categories."""

    column: int
    name: str
    missing: Any = math.nan  # The result for a gap.
    # For numbers: the result is `steps` in turn, none of which decreases, but within `spans`.
    steps: tuple[Curve, ...] = ()
    spans: Mapping[Span, Any] = field(default_factory=dict)
    sparse_from: int | None = None  # After this many steps, zeros were left out of the matrix.
    # For categories: the result is in `table`, or else `unseen`.
    categories: tuple[Value, ...] | None = None
    table: Mapping[Value, Any] = field(default_factory=dict)
    unseen: Any = math.nan
    gap_is_none: bool = False  # Gaps were None in training, which encoders tell from NaN.
    is_narrow: bool = False  # The results are floats shorter than a double.
    dtype: str | None = None  # Of the raw numbers, if the user stated it.

    @property
    def is_float32(self) -> bool:
        return self.dtype == "float32" and self.categories is None

    def curve(self, values: Floats) -> Floats:
        values = as_float32(values) if self.is_float32 else values
        for step in self.steps:
            values = step(values)
        return values

    @property
    def points(self) -> list[Any]:
        """The results for categories: those in `table`, then unseen, then missing."""
        return [*self.table.values(), self.unseen, self.missing]

    def with_points(self, points: Sequence[Any]) -> "Input":
        *listed, unseen, missing = points
        table = {key: v for key, v in zip(self.table, listed, strict=True) if v != unseen}
        return replace(self, table=table, unseen=unseen, missing=missing)

    def _mapped(self, function: Callable[[Any], Any]) -> "Input":
        spans = {span: function(value) for span, value in self.spans.items()}
        return replace(self.with_points([function(v) for v in self.points]), spans=spans)

    def scaled(self, step: Curve, in_float32: bool = False) -> "Input":
        if self.is_float32 != in_float32 or (self.is_float32 and self.is_narrow):
            raise self.refusal(
                "scaled in float32 along with weights, categories or sparse columns",
                "Give its scaler dense numbers alone, or fit it on float64 columns.",
            )
        if self.is_narrow:
            raise self.refusal("scaled in less than float64", "Leave the encoder's dtype alone.")
        mapped = self._mapped(lambda value: step(np.array([value], float))[0])
        return replace(mapped, steps=(*self.steps, step))

    def filled(self, marker: Any, fill: Any) -> "Input":
        """With `fill` in place of `marker`."""
        if is_gap(marker):
            mapped = self._mapped(lambda value: fill if is_gap(value) else value)
            return replace(mapped, gap_is_none=self.gap_is_none or marker is None)
        # Such an imputer rejects NaN, which may as well mean the same as its marker.
        mapped = self._mapped(lambda value: fill if is_gap(value) or value == marker else value)
        return mapped.with_span(self.span_of(marker), fill)

    def flagged(self, marker: Any) -> "Input":
        """1 in place of `marker`, and 0 for all else."""
        flags = self._mapped(lambda value: float(is_gap(value) or value == marker))
        flags = replace(flags, steps=(np.zeros_like,))
        return flags if is_gap(marker) else flags.with_span(self.span_of(marker), 1.0)

    def span_of(self, value: Any, after: Curve = np.positive) -> Span | None:
        """The raw values that the steps, and then `after`, turn into `value`."""
        if self.categories is not None:
            return None
        if isinstance(value, str):
            return value, value  # type: ignore[return-value]
        return preimages(lambda x: after(self.curve(x)), np.array([value], float))[0]

    def with_span(self, span: Span | None, value: Any) -> "Input":
        return self if span is None else replace(self, spans={span: value, **self.spans})

    def without_zeros(self) -> "Input":
        """With missing in place of the zeros that a sparse matrix leaves out."""
        span = replace(self, steps=self.steps[: self.sparse_from]).span_of(0.0)
        return self._mapped(lambda v: math.nan if v == 0 else v).with_span(span, math.nan)

    def as_category(self, known: Iterable[Any]) -> "Input":
        """The same function, as a table of the values that an encoder knows."""
        if self.categories is not None:
            return self
        if self.steps:
            raise self.refusal("scaled and then read as categories", "Encode it unscaled.")
        known = plain(known)
        gaps = [value for value in known if is_gap(value)]
        if len(gaps) + (bool(gaps) and not is_gap(self.missing)) > 1:
            raise self.refusal(
                "in which None and NaN are different categories",
                "Write every gap as NaN, and fit the model again.",
            )
        table = {value: value for value in known if not is_gap(value)}
        for (low, _), value in self.spans.items():
            table[low if isinstance(low, str) else self.curve(np.array(low)).item()] = value
        is_text = {isinstance(value, str) for value in table}
        if len(is_text) > 1 or not all(map(_is_plain, table)):
            raise self.refusal(
                "whose categories are not all text or all numbers below 2^53",
                "Convert them to text, and fit the model again.",
            )
        unseen = "_" + max(table, key=len) if True in is_text else max(table, default=0) + 1.0
        return replace(
            self,
            categories=tuple(table),
            table=table,
            unseen=unseen,
            missing=gaps[0] if gaps else self.missing,
            spans={},
            gap_is_none=self.gap_is_none or any(gap is None for gap in gaps),
        )

    def coded(self, known: Sequence[Any]) -> "Input":
        """With each value's place among `known`. Any other is missing."""
        source = self.as_category(known)
        codes = {value: float(code) for code, value in enumerate(plain(known)) if value == value}
        points = source.points
        if any(isinstance(value, str) for value in codes):  # CatBoost reads an integer as its text.
            points = [f"{v:.0f}" if isinstance(v, int | float) and v == v else v for v in points]
        return source.with_points([codes.get(value, math.nan) for value in points])

    def refusal(self, how: str, remedy: str) -> TreegenError:
        return refusal(f"the column {self.name!r}, {how},", remedy)


def _is_plain(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, int | float) and abs(value) < 2**53)


def raw_inputs(names: Sequence[str], dtype: str | None) -> list[Input]:
    return [Input(index, str(name), dtype=dtype) for index, name in enumerate(names)]
