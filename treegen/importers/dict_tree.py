"""Reading the classic nested dict, `{column: {branch: subtree or label}}`."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treegen import limits
from treegen.data.columns import Value
from treegen.data.spelling import read_number
from treegen.errors import TreegenError, listing, notify
from treegen.model.branch_keys import (
    MISSING,
    PRESENT,
    Choice,
    Cut,
    are_comparisons,
    read_choice,
    read_cut,
    scalar,
    sides_among,
)
from treegen.model.model import Model
from treegen.model.schema import Feature, category_feature
from treegen.model.tree import Split, unfold_tree

# Pickle and YAML can name one subtree many times, so a small file could unfold without end.
_FREE_NODES = 100_000
_GAP = Choice(missing=True)


@dataclass(frozen=True)
class _Node:
    column: str
    keys: Cut | list[Choice]
    names: list[Any]
    children: list[Any]

    @functools.cached_property
    def size(self) -> int:
        """Its branches, or the values that they list."""
        listed = 0 if isinstance(self.keys, Cut) else sum(len(key.values) for key in self.keys)
        return max(len(self.children), listed)


def from_dict(root: Any, task: str | None, feature_names: Sequence[str] | None) -> Model:
    nodes, outcomes = _survey(root)
    features = _features(list(nodes.values()), feature_names)
    place = {feature.name: index for index, feature in enumerate(features)}
    codes = [{category: code for code, category in enumerate(f.categories)} for f in features]
    labels = labels_of(outcomes, task)
    label_numbers = {label: number for number, label in enumerate(labels)}
    allowance = limits.most_repeats(sum(node.size for node in nodes.values()), _FREE_NODES)

    def expand(item: Any) -> Split[Any] | Sequence[float]:
        nonlocal allowance
        while isinstance(item, Mapping):
            node = nodes[id(item)]
            allowance -= node.size
            if allowance < 0:
                raise TreegenError(
                    "The dict tree contains itself, or repeats its subtrees without bound. "
                    "Write each branch out in full."
                )
            if len(node.children) > 1:
                return split(node)
            item = node.children[0]  # A lone branch takes every row.
        return [label_numbers[item] if labels else read_number(item) or 0.0]

    def split(node: _Node) -> Split[Any]:
        index = place[node.column]
        if isinstance(node.keys, Cut):
            children = node.children[::-1] if node.keys.low else node.children
            return Split(index, children, node.keys.missing, threshold=node.keys.threshold)
        return _category_split(node, node.keys, index, features[index], codes[index])

    tree = unfold_tree(root, expand)
    if labels:
        subject = f"The dict tree, with {len(labels):,} labels,"
        limits.LABEL_SHARES.check(len(labels) * tree.n_leaves, subject)
        tree = replace(tree, values=(tree.values == np.arange(len(labels))).astype(float))
    return Model(features, (tree,), (0.0,) * max(len(labels), 1), labels, algorithm="dict")


def _survey(root: Any) -> tuple[dict[int, _Node], list[Value]]:
    """Every distinct split, and every leaf's outcome."""
    nodes: dict[int, _Node] = {}
    outcomes = []
    waiting = [(root, "The root")]
    for item, place in waiting:
        if not isinstance(item, Mapping):
            outcomes.append(_value(item, place))
        elif id(item) not in nodes:
            name, branches = next(iter(item.items()), ("", None))
            if len(item) != 1 or not isinstance(branches, Mapping) or not branches:
                raise TreegenError(
                    f"{place} of the dict tree is not of the form {{column: {{branch: subtree}}}}; "
                    f"its keys are [{listing(list(item))}]. Give each node one column."
                )
            column = str(_value(name, f"The column at {place.lower()}"))
            keys = [
                k if k is None or k != k else _value(k, f"A key of {column!r}") for k in branches
            ]
            nodes[id(item)] = _read_node(column, dict(zip(keys, branches.values(), strict=True)))
            for key, child in zip(nodes[id(item)].names, nodes[id(item)].children, strict=True):
                waiting.append((child, f"Branch {key!r} of {column!r}"))
    return nodes, outcomes


def _read_node(column: str, branches: dict[Any, Any]) -> _Node:
    present = {key: child for key, child in branches.items() if read_choice(key) != _GAP}
    if len(branches) == 3 and read_cut(list(present)):  # Gaps have a branch beside a threshold's.
        (gap,) = (child for key, child in branches.items() if key not in present)
        branches = {PRESENT: {column: present}, MISSING: gap}
    names = list(branches)
    node = _Node(
        column, read_cut(names) or list(map(read_choice, names)), names, list(branches.values())
    )
    if isinstance(node.keys, list) and are_comparisons(list(present)):
        raise TreegenError(
            f"The keys {listing(names)} of {column!r} are not the two sides of one threshold. "
            "Write '<= 2.5' and '> 2.5', or for a category, 'in {<2}'."
        )
    if isinstance(node.keys, list) and (sides := sides_among(names)):
        notify(
            f"The keys {listing(sides)} of {column!r} are read as categories, as the node has "
            "other keys. For a threshold, keep just those two, and any for missing values."
        )
    return node


def _value(item: Any, place: str) -> Value:
    item = item.item() if isinstance(item, np.generic) else item
    if isinstance(item, int | float) and abs(item) < (2**63 if isinstance(item, int) else math.inf):
        return item
    if isinstance(item, str):
        return item
    shown = repr(item) if item is None or isinstance(item, float) else f"a {type(item).__name__}"
    raise TreegenError(f"{place} in the dict tree is {shown}. Use text, a number or a boolean.")


def labels_of(outcomes: list[Value], task: str | None) -> tuple[Value, ...]:
    numbers = [None if isinstance(outcome, bool) else read_number(outcome) for outcome in outcomes]
    words = [o for o, n in zip(outcomes, numbers, strict=True) if n is None or math.isinf(n)]
    if task == "regression" and words:
        raise TreegenError(f"The leaf {words[0]!r} is no number. Mend it, or drop the task option.")
    has_fraction = any(isinstance(outcome, float) for outcome in outcomes)
    if task == "regression" or (task is None and has_fraction and not words):
        return ()
    return tuple(sorted(set(outcomes), key=lambda label: (isinstance(label, str), label)))


def _features(nodes: list[_Node], names: Sequence[str] | None) -> tuple[Feature, ...]:
    by_column: dict[str, list[_Node]] = {name: [] for name in names or ()}
    for node in nodes:
        if names is not None and node.column not in by_column:
            raise TreegenError(f"The tree reads {node.column!r}. Add it to feature_names.")
        by_column.setdefault(node.column, []).append(node)
    return tuple(_feature(name, splits) for name, splits in by_column.items())


def _feature(name: str, nodes: list[_Node]) -> Feature:
    choices = [choice for node in nodes if isinstance(node.keys, list) for choice in node.keys]
    if not choices:
        return Feature(name)
    if any(isinstance(node.keys, Cut) for node in nodes):
        raise TreegenError(
            f"The dict tree splits {name!r} both at a threshold and by value. Write every split "
            "of it as a pair of keys such as '<= 2.5' and '> 2.5'."
        )
    values = [value for choice in choices for value in choice.values]
    parsed = [scalar(value) if isinstance(value, str) else value for value in values]
    is_text = any(c.quoted for c in choices) or any(isinstance(value, str) for value in parsed)
    categories = {category_of(value, is_text) for value in values}
    return category_feature(name, tuple(sorted(categories)))


def category_of(value: Value, is_text: bool) -> Value:
    """A key as JSON would write it, or as it was before JSON wrote it."""
    if is_text:
        return str(value).lower() if isinstance(value, bool) else str(value)
    return scalar(value) if isinstance(value, str) else value


def _category_split(
    node: _Node, choices: list[Choice], index: int, feature: Feature, codes: dict[Value, int]
) -> Split[Any]:
    members: dict[int, int] = {}
    excluded: list[set[int]] = []
    for branch, choice in enumerate(choices):
        listed = [codes[category_of(value, feature.is_text)] for value in choice.values]
        if choice.negated:
            excluded.append(set(listed))
        elif any(members.setdefault(code, branch) != branch for code in listed):
            raise _unclear(node, "two branches take the same value")
    gaps = [branch for branch, choice in enumerate(choices) if choice.missing]
    if len(gaps) > 1:
        raise _unclear(node, "two branches take missing values")
    if excluded and excluded != [set(members)]:
        raise _unclear(node, "its 'not in' key does not list just the other branches' values")
    other = max(range(len(choices)), key=lambda b: (choices[b].negated, bool(choices[b].values), b))
    return Split(index, node.children, gaps[0] if gaps else other, other=other, members=members)


def _unclear(node: _Node, problem: str) -> TreegenError:
    return TreegenError(f"At a split on {node.column!r}, {problem}. Mend the dict tree's keys.")
