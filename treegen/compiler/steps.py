"""The rule list with its shared beginnings stored once: each path of steps is one rule."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from treegen.compiler.conditions import Condition, Members, Range
from treegen.model.schema import Feature
from treegen.model.tree import LEAF, Tree


@dataclass(slots=True, eq=False)
class Step:
    condition: Condition  # What leads here from the step before. It means nothing at the root.
    branches: list["Step"] = field(default_factory=list)
    leaves: list[int] = field(default_factory=list)  # The model's leaves that a last step joins.
    known: Condition | None = None  # What earlier steps say of the column that is split here.


def steps_of(tree: Tree, features: Sequence[Feature]) -> Step:
    """Copy a tree node for node."""
    steps = [Step(Range(LEAF))]
    listed = tree.listed()
    arrays = (tree.feature, tree.n_branches, tree.threshold, tree.missing, tree.other)
    n_leaves = 0
    for node, row in enumerate(zip(*(array.tolist() for array in arrays), strict=True)):
        feature, n_branches, threshold, missing, other = row
        conditions: list[Condition]
        if feature == LEAF:
            steps[node].leaves.append(n_leaves)
            n_leaves += 1
            continue
        if features[feature].kind == "number":
            conditions = [
                Range(feature, -math.inf, threshold, missing == 0),
                Range(feature, threshold, math.inf, missing == 1),
            ]
        else:
            groups = [frozenset(codes) for codes in listed.get(node, [[]] * n_branches)]
            groups[other] = frozenset().union(*groups) - groups[other]
            conditions = [
                Members(feature, codes, branch == other, branch == missing)
                for branch, codes in enumerate(groups)
            ]
        steps[node].branches = [Step(condition) for condition in conditions]
        steps += steps[node].branches
    return steps[0]


def in_order(root: Step) -> list[Step]:
    """Every step, each before its branches."""
    order, waiting = [], [root]
    while waiting:
        order.append(waiting.pop())
        waiting += reversed(order[-1].branches)
    return order


def ends_of(root: Step) -> Iterator[tuple[Step, tuple[Condition, ...]]]:
    """Each last step of a tree whose tests are merged, and the conditions that lead to it."""
    waiting: list[tuple[Step, dict[int, Condition]]] = [(root, {})]
    while waiting:
        step, path = waiting.pop()
        if not step.branches:
            yield step, tuple(path.values())
        for branch in reversed(step.branches):
            waiting.append((branch, {**path, branch.condition.feature: branch.condition}))
