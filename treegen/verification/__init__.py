"""Running generated code for real, and comparing it with the model."""

import functools
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from treegen.arrays import Array, Ints
from treegen.compiler.rules import RuleList
from treegen.data.plain_data import decode_text
from treegen.errors import TreegenError, counted
from treegen.files import FilePath, read_bytes
from treegen.importers import open_source
from treegen.importers.ensemble import Hints, Verdicts
from treegen.importers.original import Original
from treegen.model.model import Model
from treegen.targets import check_target, export, language_of
from treegen.targets.c import check_layout
from treegen.targets.common import FINGERPRINT
from treegen.targets.dialects import DIALECTS
from treegen.targets.firmware import export_firmware
from treegen.targets.firmware.inputs import Scale, choose_inputs
from treegen.verification.answers import Answers, Broken, Unavailable
from treegen.verification.cases import Cases, make_cases
from treegen.verification.engines.clients import dialect_of
from treegen.verification.firmware import check_options, on_inputs, run_firmware
from treegen.verification.originals import Reference, consult
from treegen.verification.run_c import run_c
from treegen.verification.run_languages import run_java, run_javascript
from treegen.verification.run_python import run_python
from treegen.verification.run_sql import run_on_sample, run_sql, storable

PROBABILITY_TOLERANCE = 1e-12
_MOST_EXAMPLES = 5
_RUNNERS = {"python": run_python, "c": run_c, "javascript": run_javascript, "java": run_java}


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
        head = f"{self.target + ': ':<8}{status}, {details}"
        return "\n  ".join([head, *map(str, self.examples)])


class _Differences(NamedTuple):
    output: str
    rows: Ints
    expected: Array
    got: Array


def verify(
    model: object,
    to: str | None = None,
    *,
    data: object = None,
    dialect: str | None = None,
    file: FilePath | None = None,
    table: str | None = None,
    layout: str | None = None,
    integer: bool = False,
    scale: Scale | None = None,
    bits: int | None = None,
    connect: str | None = None,
    feature_names: Sequence[str] | None = None,
    categories: Any = None,
    allow_pickle: bool = False,
) -> Verification:
    """Run the code for one target on probe rows and any `data`, and compare it with the model.

    With `file`, that file is run in place of freshly generated code. Given another library's
    model, the code is compared with that library too. The last three options are those of `load`.

    `connect` is the URL of a PostgreSQL or MySQL server to run SQL on. With `table`, a sample of
    that table's own rows is checked there too.
    """
    if not isinstance(model, RuleList):
        model = open_source(model, None, Hints(feature_names, categories), allow_pickle)
    verifier = Verifier(model, data, integer=integer, scale=scale, bits=bits)
    return verifier.check(
        to, dialect=dialect, file=file, table=table, layout=layout, connect=connect
    )


def _with_sample(probed: Verification, sampled: Verification, table: str) -> Verification:
    note = f"{counted(sampled.rows, 'row')} came from {table}"
    return replace(
        probed,
        status=sampled.status if probed.ok else probed.status,
        rows=probed.rows + sampled.rows,
        mismatches=probed.mismatches + sampled.mismatches,
        examples=(*sampled.examples, *probed.examples)[:_MOST_EXAMPLES],
        note="; ".join(filter(None, [note, probed.note])),
    )


class Verifier:
    """Checks any number of targets against one model, on the same rows."""

    def __init__(
        self,
        model: object,
        data: object = None,
        *,
        integer: bool = False,
        scale: Scale | None = None,
        bits: int | None = None,
    ) -> None:
        opened = model if isinstance(model, RuleList) else open_source(model)
        self._original = opened if isinstance(opened, Original) else None
        self.model = opened if isinstance(opened, Model) else opened.model
        self.rules = opened if isinstance(opened, RuleList) else RuleList(self.model)
        self._inputs = choose_inputs(self.model, integer, scale, bits)
        self._absent: str | None = None  # What keeps the original from running.
        self._cases = functools.cache(functools.partial(self._make_cases, data))

    def _make_cases(self, data: object, exhaustive: bool) -> tuple[Cases, Reference | None]:
        cases = make_cases(self.rules, data, exhaustive)
        if self._inputs:
            cases = on_inputs(self.rules, cases, self._inputs)
        if self._original is not None:
            try:
                return consult(self._original, cases, None if self._inputs else data)
            except ImportError as error:
                self._absent = error.name
        return cases, None

    def check(
        self,
        to: str | None,
        *,
        dialect: str | None = None,
        file: FilePath | None = None,
        table: str | None = None,
        layout: str | None = None,
        connect: str | None = None,
    ) -> Verification:
        if connect is not None:
            if dialect not in (None, spoken := dialect_of(connect)):
                raise TreegenError(f"That server speaks {spoken}. Leave the dialect out.")
            dialect = spoken
        to = to or ("sql" if dialect else "c" if layout or self._inputs else language_of(file))
        check_target(to, dialect=dialect, table=table, layout=layout, integer=self._inputs)
        if layout is not None and file is not None:
            raise TreegenError("A file has its layout already. Leave the layout out.")
        code = None if file is None else decode_text(read_bytes(file), str(file))
        if to == "sql" and dialect is None:
            named = (key for key, d in DIALECTS.items() if f"\n-- For {d.name}." in (code or ""))
            dialect = next(named, "sqlite")
        check_options(to, code, self._inputs)
        check_layout(layout, bool(self._inputs))
        if self._inputs:
            fresh = export_firmware(self.rules, "model", self._inputs, self_test=code is None)
        else:
            fresh = export(self.rules, to, dialect=dialect, table=table, layout=layout)
        # An edit can be anywhere, so a file that is not the fresh export gets every probe.
        exhaustive = code not in (None, fresh)
        result = self._run(fresh if code is None else code, to, dialect, table, exhaustive, connect)
        if code is None and to == "sql" and result.ok:
            detailed = export(self.rules, to, dialect=dialect, table=table, probabilities=True)
            if detailed != fresh:
                result = self._run(detailed, to, dialect, table, exhaustive, connect)
        stamp = FINGERPRINT.search(code or "")
        if stamp and stamp[1] != self.model.fingerprint:
            note = "it was generated from another model, so export it again"
            return replace(result, status="failed", note=note)
        return result

    def _run(
        self,
        code: str,
        to: str,
        dialect: str | None,
        table: str | None,
        exhaustive: bool,
        connect: str | None = None,
    ) -> Verification:
        target = dialect or to
        try:
            cases, reference = self._cases(exhaustive)
            if to == "sql":
                cases = storable(cases, target)
                answers = run_sql(code, self.model, cases, target, table, connect)
                if connect is not None and table is not None:
                    probed = self._compare(target, answers, cases, reference)
                    own, answers = run_on_sample(code, self.model, target, table, connect)
                    return _with_sample(probed, self._compare(target, answers, own, None), table)
            elif self._inputs:
                answers = run_firmware(code, self.model, cases, self._inputs)
            else:
                with tempfile.TemporaryDirectory(prefix="treegen-") as folder:
                    answers = _RUNNERS[to](code, self.model, cases, Path(folder))
        except (Unavailable, OSError) as error:
            return Verification(target, "not checked", note=str(error))
        except Broken as error:
            return Verification(target, "failed", note=str(error))
        return self._compare(target, answers, cases, reference)

    def _compare(
        self, target: str, answers: Answers, cases: Cases, reference: Reference | None
    ) -> Verification:
        model = self.model
        scores = model.scores(cases.table(model))
        shares = model.probabilities(scores) if model.labels else None
        verdicts = Verdicts(model.decide(scores), scores, shares)
        checks = self._checks(answers, verdicts, np.arange(len(cases)), 0, PROBABILITY_TOLERANCE)
        if answers.rules is not None:
            ids = self.rules.rule_of_leaf[0][model.leaves(cases.table(model))[:, 0]]
            off = np.flatnonzero(ids != answers.rules)
            checks.append(_Differences("rule", off, ids[off], answers.rules[off]))
        notes = ["the probes at splits are a sample"] * cases.is_sample
        if reference is not None:
            found = self._checks(answers, reference.verdicts, reference.rows, *reference.tolerances)
            checks += [c._replace(output=f"{c.output} against {reference.library}") for c in found]
            rows = counted(len(reference.rows), "row")
            notes.append(f"compared with {reference.library} on the {rows} that it accepts")
        elif self._original is not None:
            library = self._original.library
            notes.append(f"not compared with {library}, as {self._absent} is not installed")
        # Rows with a wrong prediction come first, as they matter most.
        wrong = list(dict.fromkeys(np.concatenate([check.rows for check in checks]).tolist()))

        def example(row: int) -> Mismatch:
            output, rows, right, given = next(check for check in checks if row in check.rows)
            one = slice(row, row + 1)
            values = {model.features[i].name: cases.values(i, one)[0] for i in cases.columns}
            source = f"data row {row + 1:,}" if row < cases.n_user_rows else "probe"
            return Mismatch(
                source, values, output, *(a[rows == row].tolist()[0] for a in (right, given))
            )

        return Verification(
            target,
            "failed" if len(wrong) else "passed",
            answers.engine,
            rows=len(cases),
            mismatches=len(wrong),
            rules=len(self.rules),
            rules_covered=cases.rules_covered,
            examples=tuple(map(example, wrong[:_MOST_EXAMPLES])),
            note="; ".join(notes),
        )

    def _checks(
        self, answers: Answers, verdicts: Verdicts, rows: Ints, for_scores: float, for_links: float
    ) -> list[_Differences]:
        """`verdicts` are the right answers for `rows`. The last two are tolerances."""
        model, got = self.model, answers.predictions
        if model.labels and got is not None:
            got = np.array([*model.labels, "(no label of the model)"], object)[got.astype(int)]
        for_numbers = for_scores if model.link == "identity" else for_links
        outputs = [
            ("prediction", verdicts.predictions, got, 0 if model.labels else for_numbers),
            *(("scores", verdicts.scores, scores, for_scores) for scores in answers.scores),
            ("probabilities", verdicts.probabilities, answers.probabilities, for_links),
        ]
        checks = []
        for output, right, given, leeway in outputs:
            if right is not None and given is not None:
                given = given[rows]
                agrees = np.isclose(given, right, leeway, leeway) if leeway else given == right
                wrong = ~agrees.reshape(len(rows), -1).all(axis=1)
                checks.append(_Differences(output, rows[wrong], right[wrong], given[wrong]))
        return checks
