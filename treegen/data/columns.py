"""A table as treegen holds it: each column is either numbers, or codes into distinct values."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from treegen.arrays import Array, Flags, Ints
from treegen.errors import TreegenError, suggestion

Value = bool | int | float | str


@dataclass(frozen=True)
class Numbers:
    """Booleans, integers or floats, in the user's own array. NaN is missing."""

    values: Array

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array | slice) -> "Numbers":
        return Numbers(self.values[rows])

    def gaps(self) -> Flags:
        return np.asarray(np.isnan(self.values))

    def is_whole(self) -> bool:
        """Whether no value has a fraction."""
        parts = np.array_split(self.values, len(self) // 2**14 + 1)
        return self.values.dtype.kind != "f" or not any((np.floor(p) < p).any() for p in parts)

    def as_levels(self) -> "Levels":
        present = ~self.gaps()
        distinct = np.unique(self.values[present])
        codes = np.where(present, np.searchsorted(distinct, self.values), -1)
        return Levels(codes.astype(np.int32), tuple(distinct.tolist()))


@dataclass(frozen=True)
class Levels:
    """Each row's index into `levels`, or -1 where it is missing."""

    codes: Ints
    levels: tuple[Value, ...]
    declared: bool = False  # The data frame typed this column as categorical.
    from_file: bool = False  # The text is a file's cells, so it may be padded or spell numbers.

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Array | slice) -> "Levels":
        return replace(self, codes=self.codes[rows])

    def gaps(self) -> Flags:
        return self.codes < 0

    def as_levels(self) -> "Levels":
        return self

    def counts(self) -> Ints:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def first_row(self, level: int) -> int:
        """The first row that holds a level, counted from 1."""
        return int(np.argmax(self.codes == level)) + 1

    def spread(self, per_level: Sequence[float], missing: float, dtype: type = np.float64) -> Array:
        """Give each row the entry of its level."""
        table: Array = np.array([*per_level, missing], dtype=dtype)
        return table[self.codes]

    def renamed(self, names: Sequence[Value | None]) -> "Levels":
        """Rename each level. Equal names merge, `None` is missing, and unused levels go."""
        used = {name for name, count in zip(names, self.counts(), strict=True) if count}
        levels = sorted(
            (name for name in used if name is not None), key=lambda v: (isinstance(v, str), v)
        )
        index: dict[Value | None, int] = {level: code for code, level in enumerate(levels)}
        codes = self.spread([index.get(name, -1) for name in names], -1, np.int32)
        return replace(self, codes=codes, levels=tuple(levels))


Column = Numbers | Levels


@dataclass(frozen=True)
class Table:
    names: tuple[str, ...]  # Every column of the source, loaded or not.
    columns: dict[str, Column]
    n_rows: int
    source: str = "the data"
    positional: bool = False  # The source has no column names.

    def column(self, name: str, role: str = "column") -> Column:
        if name not in self.columns:
            raise TreegenError(
                f"There is no {role} {name!r} in {self.source}. {suggestion(name, self.names)}"
            )
        return self.columns[name]


def positional_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{index}" for index in range(count))


def require_distinct(names: Iterable[str], source: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise TreegenError(f"{count} columns of {source} are named {name!r}. Rename them.")
