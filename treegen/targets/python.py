"""Python: plain if statements, with nothing to install."""

import keyword
import unicodedata
from collections.abc import Iterable

from treegen.compiler.conditions import Condition, Members
from treegen.compiler.rules import RuleList
from treegen.compiler.statements import Decision, Leaf, arms
from treegen.data.columns import Value
from treegen.model.branch_keys import spell_number
from treegen.targets import common

_RESERVED = (
    *keyword.kwlist,
    "row",
    "isnan",
    "total",
    "index",
    "value",
    "enumerate",
    "array",
    "zip",
)
_SYNTAX = common.Syntax(
    number=spell_number,
    number_is_missing="isnan({})",
    number_is_present="not isnan({})",
    text_is_missing="{} is None",
    text_is_present="{} is not None",
    either="{} or {}",
    both="{} and {}",
    not_in_passes_missing=True,
)


def literal(value: Value) -> str:
    if not isinstance(value, str):
        return repr(value)
    return '"' + common.one_line(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def _items(values: Iterable[Value]) -> str:
    return ", ".join(map(literal, values))


def _identifier(name: str) -> str:
    cleaned = unicodedata.normalize("NFKC", common.words(name).lower())
    if cleaned.isidentifier():
        return cleaned
    return f"column_{common.words(name, ascii_only=True).lower()}".rstrip("_")


def export_python(rules: RuleList) -> str:
    model = rules.model
    names = common.Names(_RESERVED)
    variables = {i: names.claim(_identifier(model.features[i].name)) for i in model.used_features}
    aliases = common.listed_aliases(model)

    def membership(test: Members) -> str:
        values = [model.features[test.feature].categories[code] for code in sorted(test.codes)]
        values = [int(value) if isinstance(value, bool) else value for value in values]
        if len(values) == 1:
            return f"{variables[test.feature]} {'!=' if test.negated else '=='} {_items(values)}"
        return (
            f"{variables[test.feature]} {'not in' if test.negated else 'in'} {{{_items(values)}}}"
        )

    def test(condition: Condition) -> str:
        is_text = model.features[condition.feature].is_text
        return _SYNTAX.spell(condition, variables[condition.feature], is_text, membership)

    def reader(index: int) -> str:
        feature = model.features[index]
        if feature.is_text:
            return "_text"
        return "_flag" if feature.is_boolean else "_code" if feature.categories else "_number"

    def reading(index: int) -> str:
        feature = model.features[index]
        arguments = [f"row[{literal(feature.name)}]"]
        if aliases[index]:
            pairs = (f"{literal(alias)}: {literal(text)}" for alias, text in aliases[index].items())
            arguments.append("{" + ", ".join(pairs) + "}")
        if feature.is_text and not feature.trim:
            arguments.append('padding=""')
        if "" in feature.categories:
            arguments.append('empty=""')
        call = f"{reader(index)}({', '.join(arguments)})"
        if not feature.bands:
            return call
        bands = "".join(f"\n        {tuple(band)}," for band in feature.bands)
        return f"_banded({call}, ({bands}\n    ))"

    def inputs(*programs: Decision | Leaf) -> list[tuple[str, str]]:
        """Every column that the model uses is read, so that an absent one is always an error."""
        needed = {index for program in programs for index in _tested(program)}
        return [(variables[i] if i in needed else "_", reading(i)) for i in variables]

    def values(leaf: Leaf) -> str:
        is_vector = len(leaf.values) > 1 or (model.is_single_tree and model.labels)
        return f"[{_items(leaf.values)}]" if is_vector else repr(leaf.values[0])

    def answer(leaf: Leaf) -> str:
        return literal(model.labels[leaf.winner]) if model.labels else values(leaf)

    trees = [
        {
            "arguments": ", ".join(variables[index] for index in _tested(program)),
            "output": tree.output,
            "lines": common.lines(program, test, values),
        }
        for tree, program in zip(model.trees, rules.score_programs, strict=True)
    ]
    answers = []
    if model.is_single_tree:
        answers = common.lines(rules.prediction_program, test, answer, common.evidence(rules))
    spelled = (line.test for tree in trees for line in tree["lines"])  # type: ignore[attr-defined]
    readers = {reader(index) for index in variables}
    is_per_score = model.link == "one_vs_all" or not model.labels
    can_overflow = is_per_score and model.link not in ("identity", "signed_square")
    imports = {
        "exp": model.link not in ("identity", "step", "signed_square"),
        "fabs": model.link == "signed_square",
        "inf": can_overflow or model.has_bands,
        "isnan": any("isnan(" in text for text in (*spelled, *(line.test for line in answers))),
        "log1p": model.link == "softplus",
        "nan": bool(readers - {"_text"}),
    }
    return common.render(
        "python.py.j2",
        header=common.header(model),
        imports=[name for name, needed in imports.items() if needed],
        model=model,
        classes=_items(model.labels),
        base=_items(model.base),
        can_overflow=can_overflow,
        is_vector=model.trees[0].values.shape[1] > 1,
        readers=readers,
        answer_inputs=inputs(rules.prediction_program) if answers else [],
        answers=answers,
        score_inputs=inputs(*rules.score_programs),
        trees=trees,
    )


def _tested(program: Decision | Leaf) -> list[int]:
    return sorted({arm.test.feature for arm in arms(program) if arm.test})
