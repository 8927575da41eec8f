"""The commands that start from a table."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from rich.cells import cell_len

from treegen.audit.report import page_of, shown_rules
from treegen.audit.report.checks import run_checks
from treegen.audit.report.sample import from_evaluation, from_leaves
from treegen.audit.rule_formats import rules_text
from treegen.cli.exporting import EVERY_TARGET
from treegen.cli.output import protect
from treegen.cli.reading import DataFile
from treegen.cli.reporting import any_failed
from treegen.cli.settings import Settings
from treegen.compiler.rules import RuleList
from treegen.data import TableFile
from treegen.data.columns import Levels
from treegen.errors import TreegenError, counted, listing, notify
from treegen.files import write_files
from treegen.learn import fit, prepare
from treegen.learn.dataset import Dataset
from treegen.learn.evaluation import FOLDS, Evaluation, evaluate
from treegen.learn.options import Options
from treegen.learn.progress import progress_bar
from treegen.model.model import Model
from treegen.targets import SUFFIXES, export
from treegen.text import one_line
from treegen.verification import Verifier

Destination = Annotated[Path, Parameter(alias="-o")]
_DEFAULTS = Settings()
_MOST_RULES_SHOWN = 30


def train(data: DataFile, /, *, output: Destination, settings: Settings = _DEFAULTS) -> None:
    """Learn a model from a table, and save it.

    Parameters
    ----------
    output
        The model file to write.
    """
    _, _, model = _learn(settings.table(data), settings, [output])
    model.save(output)
    print(f"Wrote {output}")


def build(
    data: DataFile, /, *, output: Destination = Path("out"), settings: Settings = _DEFAULTS
) -> int:
    """Learn a model, export it as Python, C and SQL, verify that code, and write a report.

    Parameters
    ----------
    output
        The folder to write to; out by default.
    """
    if output.exists() and not output.is_dir():
        raise TreegenError(f"{output} is a file. Name a folder to write to.")
    paths = {to: output / f"model{suffix}" for to, suffix in SUFFIXES.items()}
    model_path, rules_path = output / "model.json", output / "rules.txt"
    report_path = output / "report.html"
    outputs = [model_path, rules_path, *paths.values(), report_path]
    source = settings.table(data)
    dataset, options, model = _learn(source, settings, outputs)
    rules = RuleList(model)
    files = {model_path: model.to_json(), rules_path: rules_text(rules)}
    files |= {path: export(rules, to) for to, path in paths.items()}

    shown = files[rules_path]
    if len(rules) > _MOST_RULES_SHOWN:
        shown = rules_text(rules, _MOST_RULES_SHOWN // 3)
        shown += f"\nAll {len(rules):,} rules are in {rules_path}.\n"
    print(f"\n{shown}", flush=True)
    with progress_bar(options.progress) as report:
        evaluation = evaluate(dataset, options, report)
    print(_held_out(evaluation, model), end="\n\n", flush=True)

    verifier, results = Verifier(rules, source), []
    for to, dialect in EVERY_TARGET:
        results.append(verifier.check(to, dialect=dialect, explain=False))
        print(results[-1], flush=True)
    checks = run_checks(verifier, "auto", results)
    if any_failed(checks):
        notify("Nothing was written, as the code does not match the model. Please report this.")
        return 1
    sample = from_leaves(rules) if evaluation is None else from_evaluation(model, evaluation)
    files[report_path] = page_of(rules, shown_rules(rules), sample, checks)
    write_files(files)
    print(f"\nWrote {', '.join(path.name for path in files)} to {output}")
    return 0


def _learn(
    data: TableFile, settings: Settings, outputs: list[Path]
) -> tuple[Dataset, Options, Model]:
    given = settings.given()
    protect([data, settings.config, given.get("validation")], outputs)
    dataset, options = prepare(data, given)
    print(_summary(dataset, data, is_inferred=options.task is None), flush=True)
    with progress_bar(options.progress) as report:
        model = fit(dataset, options, report)
    trees = "a tree" if model.is_single_tree else counted(len(model.trees), "tree")
    print(
        f"Learned {trees} with {counted(model.n_leaves, 'leaf', 'leaves')} ({options.algorithm})."
    )
    if model.n_leaves == 1:
        notify(
            "No split was worth keeping. For a rare class try --class-weight balanced; "
            "to keep every split, use --prune none."
        )
    ranked = sorted(model.feature_importances.items(), key=lambda pair: -pair[1])
    if top := [f"{one_line(name)} {share:.0%}" for name, share in ranked[:5] if share >= 0.005]:
        print(f"Most important: {', '.join(top)}")
    return dataset, options, model


def _summary(dataset: Dataset, source: TableFile, is_inferred: bool) -> str:
    """What was read: each column's kind and gaps, and the task."""
    rows = []
    for feature, column in zip(dataset.features, dataset.columns, strict=True):
        kind = (
            f"category, {counted(len(column.levels), 'value')}"
            if isinstance(column, Levels)
            else "number"
        )
        gaps = int(column.gaps().sum())
        rows.append((one_line(feature.name), kind, f"{gaps:,} missing" if gaps else ""))
    widths = [max(cell_len(row[place]) for row in rows) for place in range(2)]
    lines = [f"Read {counted(len(dataset), 'row')} from {source}:"]
    for name, kind, note in rows:
        lines.append(
            f"  {name}{' ' * (widths[0] - cell_len(name))}  {kind:<{widths[1]}}  {note}".rstrip()
        )
    task = f"regression of {dataset.target!r}"
    if dataset.labels:
        task = f"classification of {dataset.target!r} into {listing(dataset.labels)}"
    lines.append(f"Task: {task}" + " (inferred; set it with --task)" * is_inferred)
    return "\n".join(lines)


def _held_out(result: Evaluation | None, model: Model) -> str:
    if result is None:
        return f"Held-out accuracy: not measured, as there are fewer than {FOLDS} rows."
    if model.labels:
        return (
            f"Held-out accuracy: {result.score:.1%} ({result.method}; "
            f"always guessing the commonest class gives {result.baseline:.1%})"
        )
    explained = f", R² {1 - (result.score / result.baseline) ** 2:.3f}" if result.baseline else ""
    return (
        f"Held-out error: RMSE {result.score:,.6g}{explained} ({result.method}; "
        f"always guessing the mean gives {result.baseline:,.6g})"
    )
