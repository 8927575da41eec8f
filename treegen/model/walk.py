"""Walking rows down the trees. This is the oracle, so it shares nothing with the compiler."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from treegen.arrays import Array, Floats, Ints
from treegen.kernels import Kernel, helper, inlined, workers
from treegen.model.schema import Feature
from treegen.model.tree import LEAF, Tree

_BLOCK = 256  # Rows that walk together, so that their loads overlap.
_WALKS_PER_CALL = 4_000_000  # Python regains control this often, and can see Ctrl-C.


class Forest(NamedTuple):
    """All trees' nodes, end to end. Children are indexes into the same arrays."""

    roots: Array
    outputs: Array
    has_categories: Array
    column: Array
    threshold: Floats  # NaN at a split on a category.
    first_child: Array  # At a leaf, its row in `values`.
    missing_child: Array
    other_child: Array
    is_split: Array
    member_start: Array
    member_category: Floats
    member_child: Array
    values: Floats


def flatten(trees: Sequence[Tree], features: Sequence[Feature], columns: Ints) -> Forest:
    """Join the trees. `columns` gives each feature's place in the rows to be walked."""

    def joined(name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in trees])

    def unsigned(array: Array) -> Array:
        return array.astype(np.uint32)

    sizes = [len(tree.feature) for tree in trees]
    roots = np.cumsum(sizes) - sizes
    feature = joined("feature")
    is_split = feature != LEAF
    by_category = np.array([f.kind == "category" for f in features] + [False])[feature]
    first_child = joined("first_child") + np.repeat(roots, sizes)
    members = joined("members")
    owners = members[:, 0] + np.repeat(roots, [len(tree.members) for tree in trees])
    return Forest(
        roots=unsigned(roots),
        outputs=np.array([tree.output for tree in trees], np.uint32),
        has_categories=np.logical_or.reduceat(by_category, roots),
        column=unsigned(np.append(columns, 0)[feature]),
        threshold=np.where(by_category, np.nan, joined("threshold")),
        first_child=unsigned(np.where(is_split, first_child, np.cumsum(~is_split) - 1)),
        missing_child=unsigned(first_child + joined("missing")),
        other_child=unsigned(first_child + joined("other")),
        is_split=is_split.astype(np.uint8),
        member_start=unsigned(np.searchsorted(owners, np.arange(len(feature) + 1))),
        member_category=members[:, 1].astype(float),
        member_child=unsigned(first_child[owners] + members[:, 2]),
        values=joined("values"),
    )


@inlined
def _category_child(forest: Forest, node: int, code: float) -> int:
    low = np.int64(forest.member_start[node])
    count = np.int64(forest.member_start[node + 1]) - low
    if count == 0:
        return forest.other_child[node]  # type: ignore[no-any-return]
    while count > 1:
        half = count >> 1
        low += half * (forest.member_category[np.uint32(low + half)] <= code)
        count -= half
    listed, other = forest.member_child[np.uint32(low)], forest.other_child[node]
    return listed if forest.member_category[np.uint32(low)] == code else other  # type: ignore[no-any-return]


@inlined
def child_of(forest: Forest, node: int, x: float, has_categories: bool) -> Any:
    threshold = forest.threshold[node]
    child = np.uint32(forest.first_child[node] + (x > threshold))
    if has_categories and threshold != threshold:
        child = np.uint32(_category_child(forest, node, x))
    if_missing = forest.missing_child[node]
    return if_missing if x != x else child


@helper
def _descend(forest: Forest, tree: int, rows: Floats, at: Array, walking: Array) -> None:
    """Leave each row's leaf in `at`. Rows that still walk are listed in `walking`."""
    root, has_categories = forest.roots[tree], forest.has_categories[tree]
    for row in range(len(rows)):
        at[row] = root
        walking[row] = row
    count = len(rows) if forest.is_split[root] else 0
    while count:
        kept = np.uint32(0)
        for index in range(count):
            row = walking[index]
            node = at[row]
            child = child_of(forest, node, rows[row, forest.column[node]], has_categories)
            at[row] = child
            walking[kept] = row
            kept = np.uint32(kept + forest.is_split[child])
        count = int(kept)


@Kernel
def _walk(forest: Forest, rows: Floats, scores: Floats, leaves: Array, scratch: Array) -> None:
    """Add to `scores` and fill `leaves`, whichever has columns."""
    at, walking = scratch[0], scratch[1]
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        sums, reached = scores[start : start + _BLOCK], leaves[start : start + _BLOCK]
        for tree in range(len(forest.roots)):
            _descend(forest, tree, block, at, walking)
            for index in range(forest.values.shape[1] if scores.shape[1] else 0):
                output = np.uint32(forest.outputs[tree] + index)
                for row in range(len(block)):
                    sums[row, output] += forest.values[forest.first_child[at[row]], index]
            if leaves.shape[1]:
                for row in range(len(block)):
                    reached[row, tree] = forest.first_child[at[row]]


def walk(
    forest: Forest,
    data: Floats | Sequence[Array],
    scores: Floats,
    leaves: Array,
    threads: int | None,
) -> None:
    """Walk the rows of a matrix, or of a list of columns, through every tree in order."""
    n_rows, n_trees = len(scores), len(forest.roots)
    kernel = _walk.sized(40 * n_rows * n_trees)
    width = data.shape[1] if isinstance(data, np.ndarray) else len(data)
    step = max(_BLOCK, min(_WALKS_PER_CALL // n_trees, 2**17 // max(width, 1)))

    def run(begin: int, end: int) -> None:
        scratch = np.empty((2, _BLOCK), np.uint32)
        buffer = np.empty((width, min(step, end - begin)))
        for start in range(begin, end, step):
            part = slice(start, min(start + step, end))
            if isinstance(data, np.ndarray):
                rows = data[part]
            else:
                rows = buffer.T[: part.stop - start]
                for index, column in enumerate(data):
                    rows[:, index] = column[part]
            kernel(forest, rows, scores[part], leaves[part], scratch)

    with workers(threads) as team:
        stride = step * team.count * max(1, 64 // n_trees)
        for offset in range(0, n_rows, stride):
            shares = team.shares(min(stride, n_rows - offset), max(_BLOCK, 20_000 // n_trees))
            team.run(lambda i: run(offset + shares[i][0], offset + shares[i][1]), len(shares))  # noqa: B023
