"""The raw columns that a model reads, and how their values become numbers."""

import functools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from treegen.arrays import Array
from treegen.data.columns import Column, Numbers, Value
from treegen.data.spelling import read_number, read_scalar, to_numbers

UNSEEN = -1
_YES_NO = {"yes": True, "y": True, "t": True, "no": False, "n": False, "f": False}


def is_unpadded(categories: Iterable[Value]) -> bool:
    return all(isinstance(text, str) and text == text.strip(" ") for text in categories)


@dataclass(frozen=True)
class Feature:
    """One raw column. Its categories are all text, or all numbers (booleans count as 0 and 1)."""

    name: str
    kind: Literal["number", "category"] = "number"
    categories: tuple[Value, ...] = ()
    trim: bool = False  # Whether spaces around text are ignored.

    @property
    def is_text(self) -> bool:
        return self.kind == "category" and all(isinstance(c, str) for c in self.categories[:1])

    @property
    def is_boolean(self) -> bool:
        return any(isinstance(category, bool) for category in self.categories[:1])

    @functools.cached_property
    def aliases(self) -> dict[int, Value]:
        """The number or boolean that each text category becomes when a library parses it.

        A model that learned `TRUE`, `yes` or `007` from a file then also takes `True` or `7`.
        """
        parsed = [read_scalar(text) for text in self.categories] if self.is_text else []
        if self.is_text and all(str(text).lower() in _YES_NO for text in self.categories):
            parsed = [_YES_NO[str(text).lower()] for text in self.categories]
        uses = Counter(parsed)
        return {
            code: value if isinstance(value, bool) or not value.is_integer() else int(value)
            for code, value in enumerate(parsed)
            if value is not None and uses[value] == 1 and abs(value) < 2**53
        }

    @functools.cached_property
    def _codes(self) -> dict[Value, int]:
        codes = {category: code for code, category in enumerate(self.categories)}
        return codes | {alias: code for code, alias in self.aliases.items()}

    def encode(self, column: Column) -> Array:
        """Numbers as they are; categories as their index, or UNSEEN. NaN is missing."""
        if self.kind == "number":
            return column.values if isinstance(column, Numbers) else to_numbers(column, self.name)
        column = column.as_levels()
        return column.spread([self._code(v) for v in column.levels], math.nan)

    def _code(self, value: Value) -> float:
        if value in self._codes:
            return self._codes[value]
        if not self.is_text:
            number = read_scalar(value) if self.is_boolean else read_number(value)
            return math.nan if number is None else self._codes.get(number, UNSEEN)
        if self.trim and isinstance(value, str):
            value = value.strip(" ")
        return self._codes.get(value, math.nan if value == "" else UNSEEN)


def category_feature(name: str, categories: tuple[Value, ...]) -> Feature:
    """A category column that ignores padding, unless its own categories are padded."""
    return Feature(name, "category", categories, trim=is_unpadded(categories))
