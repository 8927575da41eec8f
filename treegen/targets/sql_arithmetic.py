"""SQL for all that follows the trees: sums, links and the choice of a label."""

from treegen.model.model import Model
from treegen.targets import common
from treegen.targets.dialects import Dialect, batches

Columns = dict[str, str]  # Quoted names and their expressions.

_TREES_PER_STAGE = 200  # SQLite and DuckDB stop at expressions 1,000 deep.
_TREES_PER_LOOP = 50  # Each turn of a loop searches for its tree from the first.
_MOST_ARGUMENTS = 50
_CURVES = {
    "identity": "{x}",
    "sigmoid": "1 / (1 + EXP(-({x})))",
    "one_vs_all": "1 / (1 + EXP(-({x})))",
    "step": "CASE WHEN {x} > 0 THEN 1e0 ELSE 0e0 END",
    "exp": "EXP({x})",
    "softplus": "LN(1 + EXP({x}))",
    "signed_square": "({x}) * ABS({x})",
}


class Arithmetic:
    def __init__(self, model: Model, dialect: Dialect, names: common.Names) -> None:
        self._model, self._dialect, self._names = model, dialect, names
        # Rounding by arithmetic names its operand three times, so it cannot nest for each tree.
        self.sums_in_loop = model.precision == "float32" and not dialect.float32
        self._loop_names = {name: names.claim(name) for name in ("turn", "unrounded")}

    def total(self, score: int, terms: list[str]) -> tuple[list[Columns], str]:
        """Stages that add the terms to a score's base in order, and the finished score."""
        model, number, stages = self._model, self._dialect.number, []
        total = number(model.base[score])
        for batch in batches(terms, _TREES_PER_LOOP if self.sums_in_loop else _TREES_PER_STAGE):
            name = self._names.claim(f"sum_{score + 1}")
            stages.append({name: self._sum(total, batch)})
            total = name
        if model.divisor != 1:
            total += f" / {number(float(model.divisor))}"
        if model.scale != 1:
            total += f" * {number(model.scale)}"
        return stages, f"({total} + {number(model.shift[score])})" if model.shift else total

    def _sum(self, start: str, terms: list[str]) -> str:
        if self._model.precision == "float64":
            return "\n+ ".join([start, *terms])
        if self.sums_in_loop:
            rounded = self._rounded(self._loop_names["unrounded"])
            return common.render(
                "sql/float32_sum.j2", start=start, terms=terms, rounded=rounded, **self._loop_names
            ).rstrip("\n")
        narrowed = (f"CAST({term} AS {self._dialect.float32})" for term in (start, *terms))
        return self._rounded("\n+ ".join(narrowed))

    def _rounded(self, x: str) -> str:
        return x if self._model.precision == "float64" else self._dialect.to_float32.format(x=x)

    def _linked(self, score: str) -> str:
        sloped = common.sloped(self._model, score, self._dialect.number)
        return _CURVES[self._model.link].format(x=sloped)

    def _greatest(self, values: list[str]) -> str:
        while len(values) > 1:
            values = [
                f"{self._dialect.greatest}({', '.join(group)})" if len(group) > 1 else group[0]
                for group in batches(values, _MOST_ARGUMENTS)
            ]
        return values[0]

    def decision(self, scores: list[str], labels: list[str]) -> str:
        if not labels:
            return self._linked(scores[0])
        if self._model.has_border:
            test = common.above_border(self._model, scores[0], self._dialect.number)
            return f"CASE WHEN {test} THEN {labels[1]} ELSE {labels[0]} END"
        arms = (f"  WHEN {s} THEN {label}\n" for s, label in zip(scores, labels, strict=True))
        return f"CASE {self._greatest(scores)}\n{''.join(arms)}END"

    def probabilities(self, scores: list[str]) -> list[str]:
        model = self._model
        if model.link == "step":
            return [f"1 - {self._linked(scores[0])}", self._linked(scores[0])]
        if model.link == "sigmoid":
            scores = ["0", common.sloped(model, scores[0], self._dialect.number)]
        elif model.link != "softmax":
            return [self._linked(score) for score in scores]
        return [
            "1 / (" + " + ".join(f"EXP({other} - {score})" for other in scores) + ")"
            for score in scores
        ]

    def rounded_probabilities(self, scores: list[str]) -> tuple[list[Columns], list[str]]:
        """Stages that give the probabilities to the last bit, and their names."""
        stages: list[Columns] = []

        def staged(stem: str, expressions: list[str]) -> list[str]:
            stages.append({self._names.claim(stem): expression for expression in expressions})
            return list(stages[-1])

        def staged_and_rounded(stem: str, expressions: list[str]) -> list[str]:
            return [self._rounded(name) for name in staged(stem, expressions)]

        if self._model.link == "one_vs_all":
            return stages, staged("share", self.probabilities(scores))
        (top,) = staged("top_score", [self._greatest(scores)])
        gaps = (self._rounded(f"({score} - {top})") for score in scores)
        odds = staged_and_rounded("odds", [f"EXP({gap})" for gap in gaps])
        (whole,) = staged_and_rounded("all_odds", [" + ".join(odds)])
        return stages, staged_and_rounded("share", [f"{part} / {whole}" for part in odds])
