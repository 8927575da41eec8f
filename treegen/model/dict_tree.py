"""Writing a tree as the classic nested dict."""

import math
from collections.abc import Sequence
from typing import Any

from treegen.data.columns import Value
from treegen.data.spelling import typed
from treegen.model import branch_keys as keys
from treegen.model.schema import Feature
from treegen.model.tree import LEAF, Tree


def nest(tree: Tree, features: Sequence[Feature], outcomes: Sequence[Value]) -> Any:
    """Nest the nodes from the last to the first, so that children come before their parents."""
    listed = tree.listed()
    built: list[Any] = [None] * len(tree.feature)
    for node in reversed(range(len(built))):
        if tree.feature[node] == LEAF:
            built[node] = outcomes[tree.leaf_number[node]]
            continue
        feature, first = features[tree.feature[node]], tree.first_child[node]
        if feature.kind == "number":
            branches = _threshold_keys(float(tree.threshold[node]), int(tree.missing[node]))
        else:
            groups = listed.get(node) or [[] for _ in range(tree.n_branches[node])]
            branches = _category_keys(tree, node, feature, groups)
        built[node] = {feature.name: {key: built[first + branch] for key, branch in branches}}
    return built[0]


def _threshold_keys(threshold: float, missing: int) -> list[tuple[Value, int]]:
    if threshold == math.inf:
        return [(keys.PRESENT, 0), (keys.MISSING, missing)]
    number = keys.spell_number(threshold)
    return [
        (f"{sign} {number}" + keys.OR_MISSING * (branch == missing), branch)
        for branch, sign in enumerate(("<=", ">"))
    ]


def _category_keys(
    tree: Tree, node: int, feature: Feature, groups: list[list[int]]
) -> list[tuple[Value, int]]:
    """The branch for unseen categories comes last, which is where a reader sends them."""
    missing, other = int(tree.missing[node]), int(tree.other[node])
    named = {
        branch: [feature.categories[code] for code in codes]
        for branch, codes in enumerate(groups)
        if branch != other and (codes or branch == missing)
    }
    taken = [value for values in named.values() for value in values]
    is_empty_leaf = not groups[other] and _has_no_rows(tree, tree.first_child[node] + other)
    rest: list[Value] = []
    if is_empty_leaf or len(feature.categories) - len(taken) == 1:
        excluded = set(taken)
        rest = [category for category in feature.categories if category not in excluded]
    plain = bool(rest) and all(len(v) <= 1 for v in named.values()) and _reads_back(taken + rest)

    branches: list[tuple[Value, int]] = []
    for branch, values in named.items():
        if not values:
            branches.append((keys.MISSING, branch))
        elif plain and branch != missing:
            branches.append((values[0], branch))
        else:
            branches.append(
                (keys.spell_set(values) + keys.OR_MISSING * (branch == missing), branch)
            )
    if plain:
        return branches + [(value, other) for value in rest]
    last = keys.spell_set(taken, negated=True) + keys.OR_MISSING * (other == missing)
    return [*branches, (last, other)]


def _has_no_rows(tree: Tree, node: int) -> bool:
    return bool(
        tree.feature[node] == LEAF and len(tree.rows) and tree.rows[tree.leaf_number[node]] == 0
    )


def _reads_back(values: list[Value]) -> bool:
    """Whether these categories, used as keys, would be read as themselves."""
    spell_numbers = all(isinstance(value, str) and typed(value) != value for value in values)
    literal = all(keys.read_choice(value) == keys.Choice((value,)) for value in values)
    return (
        literal
        and not spell_numbers
        and keys.read_cut(values) is None
        and not keys.are_comparisons(values)
    )
