"""Running generated code for real, and comparing it with the model."""

import functools
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from treegen.arrays import Array
from treegen.compiler.rules import RuleList
from treegen.data.plain_data import decode_text
from treegen.errors import counted
from treegen.files import FilePath, read_bytes
from treegen.importers import load
from treegen.targets import check_target, export, language_of
from treegen.targets.common import FINGERPRINT
from treegen.targets.dialects import DIALECTS, find_dialect
from treegen.verification.answers import Answers, Broken, Unavailable
from treegen.verification.cases import Cases, make_cases
from treegen.verification.run_c import run_c
from treegen.verification.run_python import run_python
from treegen.verification.run_sql import run_sql

PROBABILITY_TOLERANCE = 1e-12
_MOST_EXAMPLES = 5


@dataclass(frozen=True)
class Mismatch:
    source: str  # Such as "data row 7", or "probe".
    row: dict[str, Any]
    output: str
    expected: Any
    got: Any

    def __str__(self) -> str:
        return f"{self.source} {self.row}: {self.output} is {self.got!r}, not {self.expected!r}"


@dataclass(frozen=True)
class Verification:
    target: str
    status: Literal["passed", "failed", "not checked"]
    engine: str = ""
    rows: int = 0
    mismatches: int = 0
    rules: int = 0
    rules_covered: int = 0
    examples: tuple[Mismatch, ...] = ()  # The first rows that differ.
    note: str = ""

    @property
    def ok(self) -> bool:
        return self.status == "passed"

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        counts = (
            f"{counted(self.rows, 'row')} checked, "
            f"{counted(self.mismatches, 'mismatch', 'mismatches')}, "
            f"{self.rules_covered:,} of {counted(self.rules, 'rule')} covered ({self.engine})"
        )
        details = "; ".join(filter(None, [counts if self.rows else "", self.note]))
        status = "FAILED" if self.status == "failed" else self.status
        head = f"{self.target + ':':<8}{status}, {details}"
        return "\n  ".join([head, *map(str, self.examples)])


def verify(
    model: object,
    to: str | None = None,
    *,
    data: object = None,
    dialect: str | None = None,
    file: FilePath | None = None,
    table: str | None = None,
) -> Verification:
    """Run the code for one target on probe rows and any `data`, and compare it with the model.

    With `file`, that file is run in place of freshly generated code.
    """
    return Verifier(model, data).check(to, dialect=dialect, file=file, table=table)


class Verifier:
    """Checks any number of targets against one model, on the same rows."""

    def __init__(self, model: object, data: object = None) -> None:
        self.rules = model if isinstance(model, RuleList) else RuleList(load(model))
        self.model = self.rules.model
        self._cases = functools.cache(functools.partial(make_cases, self.rules, data))

    def check(
        self,
        to: str | None,
        *,
        dialect: str | None = None,
        file: FilePath | None = None,
        table: str | None = None,
    ) -> Verification:
        to = to or ("sql" if dialect else language_of(file))
        check_target(to, dialect=dialect, table=table)
        code = None if file is None else decode_text(read_bytes(file), str(file))
        if to == "sql" and dialect is None:
            named = (key for key, d in DIALECTS.items() if f"\n-- For {d.name}." in (code or ""))
            dialect = next(named, "sqlite")
        fresh = export(self.rules, to, dialect=dialect, table=table)
        # An edit can be anywhere, so a file that is not the fresh export gets every probe.
        cases = self._cases(code not in (None, fresh))
        result = self._run(fresh if code is None else code, to, dialect, table, cases)
        if code is None and to == "sql" and result.ok:
            detailed = export(self.rules, to, dialect=dialect, table=table, probabilities=True)
            if detailed != fresh:
                result = self._run(detailed, to, dialect, table, cases)
        stamp = FINGERPRINT.search(code or "")
        if stamp and stamp[1] != self.model.fingerprint:
            note = "it was generated from another model, so export it again"
            return replace(result, status="failed", note=note)
        return result

    def _run(
        self, code: str, to: str, dialect: str | None, table: str | None, cases: Cases
    ) -> Verification:
        target = dialect or to
        try:
            if to == "sql":
                answers = run_sql(code, self.model, cases, find_dialect(dialect), table)
            else:
                with tempfile.TemporaryDirectory(prefix="treegen-") as folder:
                    runner = run_c if to == "c" else run_python
                    answers = runner(code, self.model, cases, Path(folder))
        except (Unavailable, OSError) as error:
            return Verification(target, "not checked", note=str(error))
        except Broken as error:
            return Verification(target, "failed", note=str(error))
        return self._compare(target, answers, cases)

    def _compare(self, target: str, answers: Answers, cases: Cases) -> Verification:
        model = self.model
        scores = model.scores(cases.table(model))
        expected = model.decide(scores)
        got = answers.predictions
        if model.labels:
            got = np.array([*model.labels, "(no label of the model)"], object)[got.astype(int)]
        checks: list[tuple[str, Array, Array, Any]] = [
            ("prediction", expected, got, expected != got)
        ]
        checks += [("scores", scores, s, (scores != s).any(axis=1)) for s in answers.scores]
        if answers.probabilities is not None:
            shares = model.probabilities(scores)
            close = np.abs(shares - answers.probabilities) <= PROBABILITY_TOLERANCE
            checks.append(("probabilities", shares, answers.probabilities, ~close.all(axis=1)))
        wrong = np.flatnonzero(np.any([differs for *_, differs in checks], axis=0))

        def example(row: int) -> Mismatch:
            output, right, given, _ = next(check for check in checks if check[3][row])
            one = slice(row, row + 1)
            values = {model.features[i].name: cases.values(i, one)[0] for i in cases.columns}
            source = f"data row {row + 1:,}" if row < cases.n_user_rows else "probe"
            return Mismatch(source, values, output, right[one].tolist()[0], given[one].tolist()[0])

        return Verification(
            target,
            "failed" if len(wrong) else "passed",
            answers.engine,
            rows=len(cases),
            mismatches=len(wrong),
            rules=len(self.rules),
            rules_covered=cases.rules_covered,
            examples=tuple(map(example, wrong[:_MOST_EXAMPLES].tolist())),
            note="the probes at splits are a sample" if cases.is_sample else "",
        )
