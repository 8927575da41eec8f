"""SQL: one SELECT of the table's own columns and the model's answers."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from treegen.compiler.conditions import Condition, Members
from treegen.compiler.rules import RuleList
from treegen.compiler.statements import Decision, Leaf
from treegen.data.columns import Value
from treegen.errors import TreegenError, listing
from treegen.model.model import Model
from treegen.model.schema import Feature
from treegen.targets import common
from treegen.targets.dialects import NAME_BREAK, Dialect
from treegen.targets.sql_arithmetic import Arithmetic, Columns

_MOST_NESTING = 10  # SQLite 3.40's parser holds 18 CASEs, less what the query around them takes.
_MOST_NESTING_IN_LOOP = 5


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


class _Query:
    def __init__(self, rules: RuleList, dialect: Dialect) -> None:
        self.rules, self.model, self.dialect = rules, rules.model, dialect
        self.outputs = output_names(self.model)
        self._names = common.Names(self.model.feature_names)
        self.row = self._names.claim("source_row")
        self.arithmetic = Arithmetic(self.model, dialect, self._names)
        self._sums: dict[int, tuple[list[Columns], str]] = {}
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
            column: self._banded(feature, self._reading(feature, column, aliases[index]))
            for index, column in self.columns.items()
            for feature in [self.model.features[index]]
        }

    def _banded(self, feature: Feature, reading: str) -> str:
        number = self.dialect.number
        arms = "".join(
            f"\n  WHEN {reading} BETWEEN {number(low)} AND {number(high)}"
            f" THEN {'NULL' if value is None else number(value)}"
            for low, high, value in feature.bands
        )
        return f"CASE{arms}\n  ELSE {reading} END" if arms else reading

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
        most = _MOST_NESTING_IN_LOOP if self.arithmetic.sums_in_loop else _MOST_NESTING
        lines = _within_nesting(common.lines(program, self._test, result, note), most)
        return common.render("sql/case.j2", lines=lines).rstrip("\n")

    def value(self, program: Decision | Leaf, index: int) -> str:
        return self.case(program, lambda leaf: self.dialect.number(leaf.values[index]))

    def sums(self, scores: list[int]) -> tuple[list[Columns], list[str]]:
        """Stages that add up the trees in order, and an expression for each finished score."""
        for score in scores:
            if score not in self._sums:
                cases = [
                    self.value(program, score - tree.output)
                    for tree, program in zip(
                        self.model.trees, self.rules.score_programs, strict=True
                    )
                    if 0 <= score - tree.output < tree.values.shape[1]
                ]
                self._sums[score] = self.arithmetic.total(score, cases)
        stages, totals = zip(*(self._sums[score] for score in scores), strict=True)
        return _merged(stages), list(totals)

    def prediction(self) -> tuple[str, str, list[Columns]]:
        """An ensemble's prediction, as an output."""
        stages, scores = self.sums(list(range(len(self.model.base))))
        if self.model.rank_by == "probability":
            more, scores = self.arithmetic.rounded_probabilities(scores)
            stages += more
        return self.outputs.prediction, self.arithmetic.decision(scores, self.labels), stages


def _merged(chains: Sequence[list[Columns]]) -> list[Columns]:
    """One chain of stages that does the work of several."""
    shared: list[Columns] = [{} for _ in range(max(map(len, chains)))]
    for stages in chains:
        for merged, stage in zip(shared, stages, strict=False):
            merged |= stage
    return shared


def _within_nesting(lines: list[common.Line], most: int) -> list[common.Line]:
    """Past the limit, a block's test is repeated in each of its arms. The first match wins."""
    flat = []
    opened: list[str] = []
    for line in lines:
        if line.depth >= most and not line.result:
            opened.append(line.test)
        elif opened:
            tests = [*opened, line.test] if line.test else opened
            flat.append(line._replace(depth=most, test=" AND ".join(f"({t})" for t in tests)))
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
        if model.rank_by == "probability":
            outputs.append(query.prediction())
        else:
            outer[names.prediction] = query.arithmetic.decision(scores, query.labels)
        if model.labels:
            shares = query.arithmetic.probabilities(scores)
            outer |= zip(map(quoted, names.probabilities), shares, strict=True)
    else:
        outputs.append(query.prediction())
    return common.render(
        "sql/select.sql.j2",
        header=common.header(model),
        dialect=dialect,
        table=".".join(map(quoted, table.split("."))),
        row=query.row,
        inputs=query.inputs(),
        outputs=outputs,
        shared_stages=_merged([stages for _, _, stages in outputs]),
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
