"""Turning grown trees, which speak of lanes and bins, into trees over the raw columns."""

from collections.abc import Sequence

import numpy as np

from treegen.arrays import Floats
from treegen.learn.boosting.binning import Lane, NumberLane
from treegen.learn.boosting.grower import Grown
from treegen.model.tree import LEAF, Tree


def assemble_tree(grown: Grown, lanes: Sequence[Lane]) -> Tree:
    child = grown.child.tolist()
    order = [0]
    for node in order:  # Breadth first: the list grows as it is read.
        if child[node]:
            order += (child[node], child[node] + 1)
    is_split = grown.child > 0
    feature = np.full(len(order), LEAF, np.int32)
    missing, other = np.zeros((2, len(order)), np.int32)
    threshold = np.zeros(len(order))
    members = [np.zeros((0, 3), np.int32)]
    splits = (np.cumsum(is_split) - 1).tolist()
    cuts = grown.offers[["lane", "last_bin"]].tolist()
    for place, node in enumerate(order):
        if not child[node]:
            continue
        lane_index, last_bin = cuts[splits[node]]
        lane, sides = lanes[lane_index], grown.sides[splits[node]]
        feature[place], missing[place] = lane.feature, sides[lane.n_bins - 1]
        if isinstance(lane, NumberLane):
            threshold[place] = lane.thresholds[last_bin]
        else:
            other[place] = 1
            listed = np.sort(lane.levels[sides[: len(lane.levels)] == 0])
            members.append(np.zeros((len(listed), 3), np.int32))
            members[-1][:, 0], members[-1][:, 1] = place, listed
    leaves = np.cumsum(~is_split)[[node for node in order if not child[node]]] - 1
    return Tree(
        feature=feature,
        n_branches=2 * is_split[order].astype(np.int32),
        threshold=threshold,
        missing=missing,
        other=other,
        members=np.concatenate(members),
        values=grown.values[leaves, None] + 0.0,
        rows=grown.rows[leaves],
        output=grown.output,
    )


def fold_constants(base: Floats, trees: Sequence[Grown]) -> tuple[tuple[float, ...], list[Grown]]:
    """Move trees with no split into the base scores. A model must keep one tree, though."""
    has_splits = any(len(tree.offers) for tree in trees)
    scores = base + 0.0
    kept: list[Grown] = []
    for tree in trees:
        if len(tree.offers) or not (has_splits or kept):
            kept.append(tree)
        else:
            scores[tree.output] += tree.values[0]
    return tuple(scores.tolist()), kept


def gain_shares(trees: Sequence[Grown], lanes: Sequence[Lane]) -> tuple[float, ...]:
    """Each feature's share of the gain of all splits. All are 0 if there is no split."""
    features = np.array([lane.feature for lane in lanes])
    gains = np.zeros(features[-1] + 1)
    coarsest = min(tree.gradient_scale for tree in trees)
    for tree in trees:
        unit = coarsest / tree.gradient_scale
        np.add.at(gains, features[tree.offers["lane"]], tree.offers["gain"] * unit * unit)
    return tuple((gains / (gains.sum() or 1)).tolist())
