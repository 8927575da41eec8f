"""Passes that shorten the rules without changing any outcome."""

from collections.abc import Hashable, Sequence

from treegen.compiler.conditions import Condition, Members, both, either, is_possible
from treegen.compiler.steps import Step, in_order

Outcomes = Sequence[Hashable]  # What each leaf answers, in the terms that the caller asks for.


def merge_tests(root: Step, _: Outcomes) -> None:
    """Fold into each condition all earlier ones on its column, and drop what no row can reach."""
    waiting: list[tuple[Step, dict[int, Condition]]] = [(root, {})]
    while waiting:
        step, path = waiting.pop()
        while step.branches:
            feature = step.branches[0].condition.feature
            step.known = path.get(feature)
            for branch in step.branches:
                branch.condition = both(step.known, branch.condition)
            reachable = [branch for branch in step.branches if is_possible(branch.condition)]
            if len(reachable) > 1:
                step.branches = reachable
                waiting += [(b, {**path, feature: b.condition}) for b in reachable if b.branches]
                break
            step.branches, step.leaves = reachable[0].branches, reachable[0].leaves


def join_siblings(root: Step, outcomes: Outcomes) -> None:
    """Join the last steps of a split that agree. A split whose branches all agree goes."""
    for step in reversed(in_order(root)):
        if not step.branches:
            continue
        groups: dict[Hashable, list[Step]] = {}
        for branch in step.branches:
            key = branch if branch.branches else outcomes[branch.leaves[0]]
            groups.setdefault(key, []).append(branch)
        if len(groups) == 1:
            step.branches, step.leaves = [], _leaves(step.branches)
        elif len(groups) < len(step.branches):
            step.branches = [_joined(group) for group in groups.values()]


def _joined(group: list[Step]) -> Step:
    if len(group) == 1:
        return group[0]
    conditions = [step.condition for step in group if isinstance(step.condition, Members)]
    return Step(either(conditions), leaves=_leaves(group))


def _leaves(steps: list[Step]) -> list[int]:
    return [leaf for step in steps for leaf in step.leaves]


PASSES = (merge_tests, join_siblings)
