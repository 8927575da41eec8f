"""What JavaScript and Java share: both score a row of doubles, by if statements or by tables."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from treegen.compiler.conditions import Condition, Members
from treegen.compiler.rules import RuleList
from treegen.compiler.statements import Leaf, arms
from treegen.data.columns import Value
from treegen.data.spelling import MISSING_MARKERS
from treegen.model.model import Model
from treegen.model.schema import Feature
from treegen.targets import common
from treegen.targets.node_tables import encoded, node_tables

_RESERVED = (
    *("CLASSES", "DECIMAL", "FEATURES", "GAPS", "LABELS"),
    *("NAMES", "READERS", "ROW", "SHARES", "UNSEEN"),
)
_MOST_SHARES = 4_000  # Java spends 8 bytes on each, in an initialiser that may have 64 kB.


@dataclass(frozen=True)
class Language:
    number: Callable[[float], str]
    label: Callable[[Value], str]
    is_nan: str
    equal: str
    unequal: str
    most_terms: int  # The comparisons and returns in the largest function that is still optimised.


def reader(feature: Feature) -> str:
    """How a column's raw values are read."""
    if feature.is_text:
        return "trimmed" if feature.trim else "text"
    return "flag" if feature.is_boolean else "code" if feature.categories else "number"


def context(rules: RuleList, language: Language) -> dict[str, Any]:
    """What the templates in braces/ need."""
    model = rules.model
    branches = _branches(rules, language) if _fits_branches(rules, language) else None
    return {
        "model": model,
        "branches": branches,
        "tables": None if branches else node_tables(rules),
        "readers": {reader(model.features[index]) for index in model.used_features},
        "gaps": sorted(MISSING_MARKERS),
        "curve": lambda score: _curve(model, score),
    }


def _curve(model: Model, score: str) -> str:
    spelled = common.linked(model, score).replace("fabs(", "abs(")
    return re.sub(r"\b(?=(exp|log1p|abs)\()", "Math.", spelled)


def _fits_branches(rules: RuleList, language: Language) -> bool:
    model = rules.model
    if not model.is_single_tree or model.has_bands:
        return False
    terms, shares = 0, set()
    for _, test, leaf in arms(rules.score_programs[0]):
        if isinstance(test, Members):
            terms += len(test.codes) + (test.missing != test.negated)
        elif test:
            terms += 1 + test.missing
        if leaf:
            terms += 1
            shares.add(leaf.values)
    return terms <= language.most_terms and len(shares) * (len(model.base) + 1) <= _MOST_SHARES


def _branches(rules: RuleList, language: Language) -> dict[str, Any]:
    """A small tree as if statements, over named columns and categories."""
    model, names = rules.model, common.Names(_RESERVED)
    missing, present = language.is_nan + "({})", "!" + language.is_nan + "({})"
    syntax = common.Syntax(
        language.number, missing, present, missing, present, "{} || {}", "{} && {}", True
    )
    columns: dict[int, str] = {}
    categories: dict[tuple[int, int], str] = {}
    shares: dict[tuple[float, ...], int] = {}

    def column(index: int) -> str:
        if index not in columns:
            stem = common.words(model.features[index].name, True).upper()
            columns[index] = names.claim(stem if stem.isidentifier() else f"COLUMN_{stem or index}")
        return columns[index]

    def category(index: int, code: int) -> str:
        feature = model.features[index]
        if not feature.is_text:
            return language.number(encoded(feature, code))
        if (index, code) not in categories:
            stem = common.words(feature.categories[code], True).upper() or code
            categories[index, code] = names.claim(f"{column(index)}_{stem}")
        return categories[index, code]

    def membership(test: Members) -> str:
        sign, joint = (language.unequal, " && ") if test.negated else (language.equal, " || ")
        return joint.join(
            f"x[{column(test.feature)}] {sign} {category(test.feature, code)}"
            for code in sorted(test.codes)
        )

    def spell(test: Condition) -> str:
        return syntax.spell(test, f"x[{column(test.feature)}]", False, membership)

    def answer(leaf: Leaf) -> str:
        if model.labels:
            return language.label(model.labels[leaf.winner])
        return language.number(leaf.values[0])

    def share(leaf: Leaf) -> str:
        return f"SHARES[{shares.setdefault(leaf.values, len(shares))}]"

    return {
        "answers": common.lines(rules.prediction_program, spell, answer, common.evidence(rules)),
        "leaves": common.lines(rules.score_programs[0], spell, share) if model.labels else [],
        "shares": [", ".join(map(language.number, values)) for values in shares],
        "constants": [
            *((name, index) for index, name in sorted(columns.items())),
            *((name, code) for (_, code), name in sorted(categories.items())),
        ],
    }
