"""SQL: one SELECT of the table's own columns and the model's answers."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from treegen.compiler.conditions import Condition, Members
from treegen.compiler.rules import RuleList
from treegen.compiler.statements import Decision, Leaf
from treegen.data.columns import Value
from treegen.errors import TreegenError, listing
from treegen.model.model import Model
from treegen.model.schema import Feature
from treegen.targets import common
from treegen.targets.dialects import NAME_BREAK, Dialect, batches

_MOST_NESTING = 10  # SQLite 3.40's parser holds 18 CASEs, less what the query around them takes.
_TREES_PER_STAGE = 200  # SQLite and DuckDB stop at expressions 1,000 deep.
_MOST_ARGUMENTS = 50


class Outputs(NamedTuple):
    """The names of the columns that a query adds. None is the name of a feature."""

    prediction: str
    probabilities: list[str]
    scores: list[str]


def output_names(model: Model) -> Outputs:
    names = common.Names(model.feature_names)
    stems = [common.words(label) or str(index) for index, label in enumerate(model.labels)]
    scores = [f"score_{stem}" for stem in stems] if len(model.base) > 1 else ["score"]
    return Outputs(
        names.claim("prediction"),
        [names.claim(f"probability_{stem}") for stem in stems],
        [names.claim(name) for name in scores],
    )


Columns = dict[str, str]  # Quoted names and their expressions.


class _Query:
    def __init__(self, rules: RuleList, dialect: Dialect) -> None:
        self.rules, self.model, self.dialect = rules, rules.model, dialect
        self.outputs = output_names(self.model)
        self._names = common.Names(self.model.feature_names)
        self.row = self._names.claim("source_row")
        self.columns = {
            index: dialect.identifier(self.model.features[index].name)
            for index in self.model.used_features
        }
        self._syntax = common.Syntax(
            number=dialect.number,
            number_is_missing="{} IS NULL",
            number_is_present="{} IS NOT NULL",
            text_is_missing="{} IS NULL",
            text_is_present="{} IS NOT NULL",
            either="{} OR {}",
            both="{} AND {}",
            not_in_passes_missing=False,
        )
        is_mixed = len({isinstance(label, str) for label in self.model.labels}) > 1
        self.labels = [self._literal(str(v) if is_mixed else v) for v in self.model.labels]

    def _literal(self, value: Value) -> str:
        if isinstance(value, str):
            return self.dialect.string(value)
        return self.dialect.number(value) if isinstance(value, float) else str(value).upper()

    def inputs(self) -> Columns:
        """Each column read once, with NULL for every kind of gap."""
        aliases = common.listed_aliases(self.model)
        return {
            column: self._reading(self.model.features[index], column, aliases[index])
            for index, column in self.columns.items()
        }

    def _reading(self, feature: Feature, x: str, aliases: dict[Value, Value]) -> str:
        dialect = self.dialect
        if feature.kind == "number":
            return dialect.read_number.format(x=x)
        if not feature.is_text:
            code = dialect.read_code.format(x=x)
            words = (
                f"LOWER({dialect.read_trimmed.format(x=x)}) WHEN 'true' THEN 1 WHEN 'false' THEN 0"
            )
            return f"CASE {words}\n     ELSE {code} END" if feature.is_boolean else code
        text = (dialect.read_trimmed if feature.trim else dialect.read_text).format(x=x)
        text = text if "" in feature.categories else f"NULLIF({text}, '')"
        arms = "".join(
            f"\n     WHEN {dialect.number(float(alias))} THEN {self._literal(category)}"
            for alias, category in aliases.items()
        )
        return (
            f"CASE {dialect.read_parsed.format(x=x)}{arms}\n     ELSE {text} END" if arms else text
        )

    def _membership(self, test: Members) -> str:
        feature = self.model.features[test.feature]
        values = [feature.categories[code] for code in sorted(test.codes)]
        items = ", ".join(self._literal(v if feature.is_text else float(v)) for v in values)
        if len(values) == 1:
            return f"{self.columns[test.feature]} {'<>' if test.negated else '='} {items}"
        return f"{self.columns[test.feature]} {'NOT IN' if test.negated else 'IN'} ({items})"

    def _test(self, test: Condition) -> str:
        return self._syntax.spell(test, self.columns[test.feature], False, self._membership)

    def case(
        self,
        program: Decision | Leaf,
        result: Callable[[Leaf], str],
        note: Callable[[Leaf], str] = lambda _: "",
    ) -> str:
        if isinstance(program, Leaf):
            return result(program)
        lines = _within_nesting(common.lines(program, self._test, result, note))
        return common.render("sql/case.j2", lines=lines).rstrip("\n")

    def value(self, program: Decision | Leaf, index: int) -> str:
        return self.case(program, lambda leaf: self.dialect.number(leaf.values[index]))

    def sums(self, scores: list[int]) -> tuple[list[Columns], list[str]]:
        """Stages that add up the trees in order, and an expression for each finished score."""
        model, totals = self.model, []
        stages: list[Columns] = []
        for score in scores:
            cases = [
                self.value(program, score - tree.output)
                for tree, program in zip(model.trees, self.rules.score_programs, strict=True)
                if 0 <= score - tree.output < tree.values.shape[1]
            ]
            total = self.dialect.number(model.base[score])
            for stage, terms in enumerate(batches(cases, _TREES_PER_STAGE)):
                if stage == len(stages):
                    stages.append({})
                name = self._names.claim(f"sum_{score + 1}")
                stages[stage][name] = "\n+ ".join([total, *terms])
                total = name
            divisor = self.dialect.number(float(model.divisor))
            totals.append(total if model.divisor == 1 else f"{total} / {divisor}")
        return stages, totals

    def decision(self, scores: list[str]) -> str:
        if not self.labels:
            return scores[0]
        if self.model.link == "sigmoid":
            return f"CASE WHEN {scores[0]} > 0 THEN {self.labels[1]} ELSE {self.labels[0]} END"
        top = scores
        while len(top) > 1:
            top = [
                f"{self.dialect.greatest}({', '.join(group)})" if len(group) > 1 else group[0]
                for group in batches(top, _MOST_ARGUMENTS)
            ]
        arms = (f"  WHEN {s} THEN {label}\n" for s, label in zip(scores, self.labels, strict=True))
        return f"CASE {top[0]}\n{''.join(arms)}END"

    def probabilities(self, scores: list[str]) -> list[str]:
        if self.model.link == "identity":
            return scores
        scores = ["0", *scores] if self.model.link == "sigmoid" else scores
        return [
            "1 / (" + " + ".join(f"EXP({other} - {score})" for other in scores) + ")"
            for score in scores
        ]


def _within_nesting(lines: list[common.Line]) -> list[common.Line]:
    """Past the limit, a block's test is repeated in each of its arms. The first match wins."""
    flat = []
    opened: list[str] = []
    for line in lines:
        if line.depth >= _MOST_NESTING and not line.result:
            opened.append(line.test)
        elif opened:
            tests = [*opened, line.test] if line.test else opened
            flat.append(
                line._replace(depth=_MOST_NESTING, test=" AND ".join(f"({t})" for t in tests))
            )
            if not line.test:
                opened.pop()
        else:
            flat.append(line)
    return flat


def export_sql(rules: RuleList, dialect: Dialect, table: str, details: bool) -> str:
    model = rules.model
    _require_distinct_columns(model, dialect)
    query = _Query(rules, dialect)
    names, quoted = query.outputs, dialect.identifier
    outer: Columns = {}
    # Each output is its name, its expression, and the stages that the expression reads.
    outputs: list[tuple[str, str, list[Columns]]] = []
    if model.is_single_tree:

        def answer(leaf: Leaf) -> str:
            return query.labels[leaf.winner] if model.labels else dialect.number(leaf.values[0])

        case = query.case(rules.prediction_program, answer, common.evidence(rules))
        outputs.append((names.prediction, case, []))
        for index, name in enumerate(names.probabilities if details else ()):
            outputs.append((quoted(name), query.value(rules.score_programs[0], index), []))
    elif details:
        scores = [quoted(name) for name in names.scores]
        for index, name in enumerate(scores):
            stages, (total,) = query.sums([index])
            outputs.append((name, total, stages))
        outer[names.prediction] = query.decision(scores)
        if model.labels:
            outer |= zip(map(quoted, names.probabilities), query.probabilities(scores), strict=True)
    else:
        stages, totals = query.sums(list(range(len(model.base))))
        outputs.append((names.prediction, query.decision(totals), stages))
    shared: list[Columns] = [{} for _ in range(max(len(stages) for _, _, stages in outputs))]
    for _, _, stages in outputs:
        for merged, stage in zip(shared, stages, strict=False):
            merged |= stage
    return common.render(
        "sql/select.sql.j2",
        header=common.header(model),
        dialect=dialect,
        table=".".join(map(quoted, table.split("."))),
        row=query.row,
        inputs=query.inputs(),
        outputs=outputs,
        shared_stages=shared,
        outer=outer,
    ).replace(NAME_BREAK, "\n")


def _require_distinct_columns(model: Model, dialect: Dialect) -> None:
    used = [model.features[index].name for index in model.used_features]
    uses = Counter(name.encode().lower() for name in used)
    if alike := [name for name in used if uses[name.encode().lower()] > 1]:
        raise TreegenError(
            f"{dialect.name} cannot tell the columns {listing(alike)} apart, as it ignores letter "
            "case. Rename one."
        )
