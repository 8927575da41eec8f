"""Rules in the user's own terms."""

import math
from dataclasses import dataclass

from treegen.compiler.conditions import Condition, Members
from treegen.compiler.rules import Outcome, RuleList
from treegen.data.columns import Value
from treegen.errors import counted
from treegen.importers import load
from treegen.model import branch_keys as keys
from treegen.model.model import Model
from treegen.model.schema import UNSEEN, Feature
from treegen.targets.common import one_line, percent


@dataclass(frozen=True)
class Rule(Outcome):
    """Every row matches exactly one rule of each tree."""

    tree: int  # From 1.
    conditions: tuple[str, ...]  # One for each column that the rule reads.
    conclusion: str

    def __str__(self) -> str:
        return f"if {' and '.join(self.conditions) or 'always'} then {self.conclusion}"


def extract_rules(model: object) -> list[Rule]:
    """The rules of anything that `load` takes, in tree order."""
    rules = model if isinstance(model, RuleList) else RuleList(load(model))
    features = rules.model.features
    found = []
    for number, (tree, path) in zip(rules.ids, rules.paths(), strict=True):
        outcome = rules.outcome(number)
        conditions = tuple(describe(c, features[c.feature]) for c in path)
        conclusion = _conclusion(rules.model, tree, outcome)
        found.append(
            Rule(**vars(outcome), tree=tree + 1, conditions=conditions, conclusion=conclusion)
        )
    return found


def _value(value: Value) -> str:
    return one_line(keys.spell_value(value))


def _markers(feature: Feature) -> list[float]:
    """The shortest number in each band that counts as missing."""
    return [
        next(
            x for x in (float(f"{low / 2 + high / 2:.{n}e}") for n in range(17)) if low <= x <= high
        )
        for low, high, value in feature.bands
        if value is None
    ]


def describe(condition: Condition, feature: Feature) -> str:
    markers = _markers(feature)
    gaps = "".join(f" or {keys.spell_number(marker)}" for marker in markers)
    if not condition.has_values:
        return f"{one_line(feature.name)} {keys.MISSING}{gaps}"
    text = _describe_values(condition, feature, f" (or missing{gaps})" * condition.missing)
    if condition.missing:
        return text
    inside = [keys.spell_number(x) for x in markers if condition.holds(_encoded(x, feature))]
    return f"{text} (except {', '.join(inside)})" if inside else text


def _encoded(number: float, feature: Feature) -> float:
    return number if feature.kind == "number" else UNSEEN


def _describe_values(condition: Condition, feature: Feature, or_missing: str) -> str:
    name = one_line(feature.name)
    if isinstance(condition, Members):
        values = [feature.categories[code] for code in sorted(condition.codes)]
        if len(values) == 1:
            text = f"{name} is {'not ' * condition.negated}{_value(values[0])}"
        else:
            text = f"{name} {one_line(keys.spell_set(values, condition.negated))}" if values else ""
    else:
        low, high = keys.spell_number(condition.low), keys.spell_number(condition.high)
        has_low, has_high = condition.low > -math.inf, condition.high < math.inf
        if has_high:
            text = f"{low} < " * has_low + f"{name} <= {high}"
        else:
            text = f"{name} > {low}" * has_low
    if not text:
        return f"{name} {keys.PRESENT}"
    return text + or_missing


def _conclusion(model: Model, tree: int, outcome: Outcome) -> str:
    if model.is_single_tree:
        answer = one_line(outcome.prediction) if model.labels else f"{outcome.prediction:.6g}"
        return f"{one_line(model.target)} = {answer}"
    first = model.trees[tree].output
    names = [f"score of {one_line(label)}" for label in model.labels]
    names = names[first:] if len(model.base) > 1 else ["score"]
    return ", ".join(f"{name} {v:+.6g}" for name, v in zip(names, outcome.values, strict=False))


def rules_text(rules: RuleList) -> str:
    blocks = []
    for rule in extract_rules(rules):
        head = f"Rule {rule.id}" + f" (tree {rule.tree})" * (not rules.model.is_single_tree)
        evidence = [] if rule.support is None else [counted(rule.support, "row")]
        if rule.confidence is not None:
            evidence.append(f"{percent(rule.confidence)} right")
        lines = [f"{head}: {rule.conclusion}" + f"  [{', '.join(evidence)}]" * bool(evidence)]
        lines += [f"  {'and' if i else ' if'} {text}" for i, text in enumerate(rule.conditions)]
        blocks.append("\n".join(lines if rule.conditions else [*lines, "  for every row"]))
    if any(rules.model.features[index].kind == "category" for index in rules.model.used_features):
        blocks.append('A category that the model has not seen matches "is not" and "not in".')
    return "\n\n".join(blocks) + "\n"
