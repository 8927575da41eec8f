"""C4.5's pruning: by a pessimistic estimate of errors, with subtree raising."""

import math
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from treegen.arrays import Array, Floats
from treegen.kernels import Kernel, helper
from treegen.learn.dataset import Dataset
from treegen.learn.trees.grown import Grown
from treegen.learn.trees.purity import add, fill
from treegen.model.walk import Forest, child_of, flatten

_NONE = -1
_ROWS_PER_CALL = 200_000  # Python regains control this often, and can see Ctrl-C.


class _Doubt(NamedTuple):
    confidence: float
    z: float


class _Shape(NamedTuple):
    """The tree as it changes. Each leaf keeps its rows in a linked list."""

    source: Array  # The node whose split this one now makes.
    n_branches: Array
    first_child: Array
    tallies: Floats
    trial: Floats
    errors: Floats
    head: Array
    sizes: Array
    following: Array
    destination: Array


class _Rows(NamedTuple):
    values: Floats
    y: Array
    weights: Floats


@helper
def _estimated_errors(tallies: Floats, doubt: _Doubt) -> float:
    """The upper confidence limit of a leaf's errors, as Quinlan approximates it."""
    n = right = 0.0
    for tally in tallies:
        n, right = n + tally, max(right, tally)
    if n <= 0:
        return 0.0
    wrong, z = n - right, doubt.z
    counted = max(wrong, 1.0)
    limit = max(n, counted)
    if counted + 0.5 < n:
        rate = (counted + 0.5) / n
        spread = z * math.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
        limit = n * (rate + z * z / (2 * n) + spread) / (1 + z * z / n)
    if wrong < 1:
        flawless = n * (1 - math.pow(doubt.confidence, 1 / n))
        limit = flawless + wrong * (limit - flawless)
    return limit


@helper
def _list_leaves(shape: _Shape, top: int, but: int, found: Array) -> int:
    """List the leaves under `top`, except those under `but`."""
    found[0], read, count, n_leaves = top, 0, 1, 0
    while read < count:
        node, read = found[read], read + 1
        if node != but:
            for branch in range(shape.n_branches[node]):
                found[count], count = shape.first_child[node] + branch, count + 1
            if shape.n_branches[node] == 0:
                found[n_leaves], n_leaves = node, n_leaves + 1
    return n_leaves


@helper
def _leaf_of(forest: Forest, shape: _Shape, node: int, row: Floats) -> int:
    while shape.n_branches[node]:
        split = shape.source[node]
        node = child_of(forest, split, row[forest.column[split]], True)
    return node


@helper
def _move_rows(shape: _Shape, leaves: Array, to: int) -> None:
    """Move the rows of some leaves to one node, or each to its own destination."""
    for leaf in leaves:
        row, shape.head[leaf], shape.sizes[leaf] = shape.head[leaf], _NONE, 0
        while row != _NONE:
            target = shape.destination[row] if to == _NONE else to
            after, shape.following[row] = shape.following[row], shape.head[target]
            shape.head[target], row = row, after
            shape.sizes[target] += 1


@Kernel
def _place_rows(forest: Forest, shape: _Shape, rows: _Rows, root: int, start: int) -> None:
    for row in range(start, min(start + _ROWS_PER_CALL, len(rows.y))):
        leaf = _leaf_of(forest, shape, root, rows.values[row])
        shape.following[row], shape.head[leaf] = shape.head[leaf], row


@Kernel
def _prune(
    forest: Forest, shape: _Shape, rows: _Rows, doubt: _Doubt, lists: Array, height: int
) -> int:
    """Work off a stack of nodes for a while, and return its height."""
    stack, kept, others, work = lists[0], lists[1], lists[2], 0
    while height and work < _ROWS_PER_CALL:
        height -= 1
        node = stack[height]
        if node >= 0 and shape.n_branches[node]:  # Come back to it after its children.
            stack[height] = ~node
            for branch in range(shape.n_branches[node]):
                stack[height + 1 + branch] = shape.first_child[node] + branch
            height += 1 + shape.n_branches[node]
            continue
        if node >= 0:
            shape.errors[node] = _estimated_errors(shape.tallies[node], doubt)
            continue
        node = ~node
        as_split, largest, most = 0.0, node, -1.0
        fill(shape.tallies[node], 0.0)
        for child in range(
            shape.first_child[node], shape.first_child[node] + shape.n_branches[node]
        ):
            add(shape.tallies[node], shape.tallies[child], 1.0)
            as_split, weight = as_split + shape.errors[child], 0.0
            for tally in shape.tallies[child]:
                weight += tally
            if weight >= most:
                largest, most = child, weight
        as_leaf = as_raised = _estimated_errors(shape.tallies[node], doubt)
        staying = kept[: _list_leaves(shape, largest, node, kept)]
        moving = others[: _list_leaves(shape, node, largest, others)]
        work += len(staying) + len(moving)
        if len(staying) > 1:
            for leaf in staying:
                fill(shape.trial[leaf], 0.0)
                add(shape.trial[leaf], shape.tallies[leaf], 1.0)
            for leaf in moving:
                row, work = shape.head[leaf], work + shape.sizes[leaf]
                while row != _NONE:
                    target = _leaf_of(forest, shape, largest, rows.values[row])
                    shape.trial[target, rows.y[row]] += rows.weights[row]
                    shape.destination[row], row = target, shape.following[row]
            as_raised = 0.0
            for leaf in staying:
                as_raised += _estimated_errors(shape.trial[leaf], doubt)
        shape.errors[node] = as_split
        if as_leaf <= min(as_split, as_raised) + 0.1:
            _move_rows(shape, staying, node)
            _move_rows(shape, moving, node)
            shape.n_branches[node], shape.errors[node] = 0, as_leaf
        elif as_raised <= as_split + 0.1:
            _move_rows(shape, moving, _NONE)
            for leaf in staying:
                fill(shape.tallies[leaf], 0.0)
                add(shape.tallies[leaf], shape.trial[leaf], 1.0)
            shape.source[node], shape.first_child[node] = (
                shape.source[largest],
                shape.first_child[largest],
            )
            shape.n_branches[node] = shape.n_branches[largest]
            stack[height], height = node, height + 1
    return height


def prune_by_confidence(
    grown: Grown, dataset: Dataset, confidence: float, is_entropy: bool
) -> Grown:
    tree, order = grown.tree(is_classes=True), grown.reachable
    used = np.unique(tree.feature[tree.n_branches > 0])
    values = np.empty((len(dataset), len(used)))
    for place, index in enumerate(used.tolist()):
        values[:, place] = dataset.features[index].encode(dataset.columns[index])
    forest = flatten(
        [tree], dataset.features, np.searchsorted(used, np.arange(len(dataset.features)))
    )
    count = len(order)
    shape = _Shape(
        source=np.arange(count),
        n_branches=tree.n_branches.astype(np.int64),
        first_child=tree.first_child.astype(np.int64),
        tallies=grown.tallies[order],
        trial=np.empty((count, len(dataset.labels))),
        errors=np.empty(count),
        head=np.full(count, _NONE),
        sizes=grown.rows[order].astype(np.int64) * (tree.n_branches == 0),
        following=np.empty(len(dataset), np.int64),
        destination=np.empty(len(dataset), np.int64),
    )
    weights = np.ones(len(dataset)) if dataset.weights is None else np.array(dataset.weights)
    doubt = _Doubt(confidence, NormalDist().inv_cdf(1 - confidence))
    steps = 20 * len(dataset) * len(grown.levels)
    place_rows, prune = _place_rows.sized(steps), _prune.sized(steps)
    rows = _Rows(values, dataset.y.astype(np.int32), weights)
    for start in range(0, len(dataset), _ROWS_PER_CALL):
        place_rows(forest, shape, rows, 0, start)
    lists, height = np.zeros((3, count + 1), np.int64), 1
    while height:
        height = prune(forest, shape, rows, doubt, lists, height)

    # A raised split is made by the highest node that took it over.
    heir = np.full(count, count)
    np.minimum.at(heir, shape.source, np.arange(count))
    members = tree.members[heir[tree.members[:, 0]] < count]
    members[:, 0] = heir[members[:, 0]]
    weight = shape.tallies.sum(axis=1)
    shares = shape.tallies / np.maximum(weight, 1e-300)[:, None]
    surprise = -np.log2(np.maximum(shares, 1e-300)) if is_entropy else 1 - shares
    pruned = Grown(
        feature=tree.feature[shape.source],
        first_child=shape.first_child,
        n_branches=shape.n_branches,
        threshold=tree.threshold[shape.source],
        missing=tree.missing[shape.source],
        other=tree.other[shape.source],
        members=members,
        rows=shape.sizes,
        weight=weight,
        tallies=shape.tallies,
        impurity=(shape.tallies * surprise).sum(axis=1),
    )
    return replace(pruned, rows=pruned.summed_up(shape.sizes))
