"""All the nodes of an imported ensemble, end to end, while their splits are rewritten."""

import math
import sys
from collections.abc import Sequence

import numpy as np

from treegen import limits
from treegen.arrays import Array, Flags, Floats, Ints, spans
from treegen.importers.ensemble import NO_CHILD, SourceTree, refusal
from treegen.importers.inputs import Span
from treegen.model.tree import Tree, arrange_tree

_MOST_COPIES = 2_000_000  # Nodes that detours may add.


class Nodes:
    """The source's fields stay as they are. The results go to arrays with names of their own."""

    def __init__(self, trees: Sequence[SourceTree]) -> None:
        def joined(name: str) -> Array:
            return np.concatenate([getattr(tree, name) for tree in trees])

        self._trees = trees
        sizes = [len(tree.left) for tree in trees]
        limits.TREES.check(len(trees))
        limits.NODES.check(sum(sizes))
        self._roots = np.cumsum(sizes) - sizes
        self.threshold, self.missing_left = joined("threshold"), joined("missing_left")
        self.heeds_marker = np.concatenate(
            [
                np.ones(len(t.left), bool) if t.heeds_marker is None else t.heeds_marker
                for t in trees
            ]
        )
        members = joined("members")
        members[:, 0] += np.repeat(self._roots, [len(tree.members) for tree in trees])
        self._members = members[np.argsort(members[:, 0], kind="stable")]

        self._owner = np.repeat(np.arange(len(trees)), sizes)
        self._is_split = joined("left") != NO_CHILD
        self._column = joined("column")
        self._children = np.column_stack([joined("left"), joined("right")]).astype(np.intp)
        self._children += self._roots[self._owner, None]
        self._cut = np.zeros(len(self._owner))
        self._missing: Ints = np.zeros(len(self._owner), np.int32)
        self._other: Ints = np.zeros(len(self._owner), np.int32)
        self._listed: list[Ints] = [np.zeros((0, 3), int)]

    def splits_by_column(self, n_columns: int) -> dict[int, Ints]:
        splits = np.flatnonzero(self._is_split)
        splits = splits[np.argsort(self._column[splits], kind="stable")]
        columns, starts = np.unique(self._column[splits], return_index=True)
        if ((columns < 0) | (columns >= n_columns)).any():
            raise ValueError("a split reads an unknown column")
        return dict(zip(columns.tolist(), np.split(splits, starts[1:]), strict=False))

    def members_of(self, splits: Ints) -> Ints:
        """Rows of (place in `splits`, code)."""
        starts, ends = (np.searchsorted(self._members[:, 0], splits + step) for step in (0, 1))
        places = np.repeat(np.arange(len(splits)), ends - starts)
        return np.column_stack([places, self._members[spans(starts, ends - starts), 1]])

    def set_categories(
        self, splits: Ints, owners: Ints, codes: Ints, unseen_left: Flags, missing_left: Flags
    ) -> None:
        """Each of `owners` sends its code the way that unseen categories do not go."""
        self._other[splits], self._missing[splits] = ~unseen_left, ~missing_left
        self._listed.append(np.column_stack([owners, codes, 1 - self._other[owners]]))

    def set_numbers(
        self, splits: Ints, cuts: Floats, missing_left: Flags, detours: list[tuple[Span, Flags]]
    ) -> None:
        """A cut of NaN sends no number left. Each detour says where a span goes, cut or no cut."""
        is_empty = np.isnan(cuts)
        self._children[splits[is_empty]] = self._children[splits[is_empty], ::-1]
        self._cut[splits] = cuts = np.where(is_empty, math.inf, cuts)
        self._missing[splits] = missing_left == is_empty
        for span, goes_left in detours:
            branch = (goes_left == is_empty).astype(int)
            astray = np.where(branch, span[0] <= cuts, span[1] > cuts)
            self._add_detours(splits[astray], span, branch[astray])

    def _add_detours(self, splits: Ints, span: Span, branch: Ints) -> None:
        """On the side of each cut that `span` should not take, add two splits that lead it back."""
        wanted, usual = self._children[splits, branch], self._children[splits, 1 - branch]
        at_low = len(self._owner) + np.arange(len(splits))
        at_high = at_low + len(splits)
        self._children[splits, 1 - branch] = at_low if span[0] > -sys.float_info.max else at_high
        pairs = [np.column_stack([usual, at_high]), np.column_stack([wanted, usual])]
        self._children = np.concatenate([self._children, *pairs])
        cuts = [math.nextafter(span[0], -math.inf), span[1]]
        self._cut = np.append(self._cut, np.repeat(cuts, len(splits)))
        self._missing = np.append(self._missing, np.repeat([0, 1], len(splits)))  # As usual.
        twice = np.tile(splits, 2)
        self._owner, self._is_split, self._column, self._other = (
            np.append(array, array[twice])
            for array in (self._owner, self._is_split, self._column, self._other)
        )

    def _require_few_copies(self) -> None:
        level, room = self._roots, len(self._owner) + _MOST_COPIES
        while len(level):
            if (room := room - len(level)) < 0:
                raise refusal(
                    "trees this deep when two values of a column stand for gaps in different ways",
                    "Write every gap as NaN, give any ColumnTransformer sparse_threshold=0, and "
                    "fit the model again.",
                )
            level = self._children[level[self._is_split[level]]].ravel()

    def arranged(self, raw_columns: Ints) -> tuple[Tree, ...]:
        has_copies = len(self._owner) > len(self.threshold)
        if has_copies:
            self._require_few_copies()
        # How the rows of a leaf divide among its copies is not known.
        has_rows = not has_copies and all(tree.rows is not None for tree in self._trees)
        order = np.argsort(self._owner, kind="stable")
        starts = np.searchsorted(self._owner[order], np.arange(len(self._trees) + 1))
        place = np.empty_like(order)  # Within its own tree.
        place[order] = np.arange(len(order)) - starts[self._owner[order]]
        children = place[np.where(self._is_split[:, None], self._children, 0)]
        feature = np.append(raw_columns, 0)[np.where(self._is_split, self._column, -1)]
        listed = np.concatenate(self._listed)
        listed = listed[np.argsort(self._owner[listed[:, 0]], kind="stable")]
        bounds = np.searchsorted(self._owner[listed[:, 0]], np.arange(len(self._trees) + 1))
        listed[:, 0] = place[listed[:, 0]]

        def arrange(index: int, source: SourceTree) -> Tree:
            own = order[starts[index] : starts[index + 1]]
            return arrange_tree(
                children=children[own].ravel(),
                child_start=2 * np.arange(len(own)),
                n_branches=2 * self._is_split[own],
                feature=feature[own],
                threshold=self._cut[own],
                missing=self._missing[own],
                other=self._other[own],
                members=listed[bounds[index] : bounds[index + 1]],
                values=source.values,
                rows=source.rows if has_rows else None,
                output=source.output,
            )

        return tuple(arrange(*pair) for pair in enumerate(self._trees))
