"""Every command and public function on a small input, a usual one, and one ten times that.

Each job runs in a fork of this process, which has its libraries and compiled loops loaded, so the
figures leave out start-up. Memory is what the job adds at its peak, without any compiler that it
starts. It runs on Linux only.

    python benchmarks/scaling.py [AXIS ...] [--only PATTERN]
"""

import argparse
import contextlib
import gc
import logging
import multiprocessing
import re
import tempfile
import timeit
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from report import best_time, print_head, print_row

import treegen
from treegen import cli, estimators

PATIENCE = 40  # Seconds for one job.


class Shape(NamedTuple):
    rows: int = 5_000
    columns: int = 10
    categories: int = 8
    classes: int = 3
    leaves: int = 100
    depth: int = 0  # If set, the model is a chain of so many splits.
    trees: int = 1


AXES = {
    "rows": [Shape(rows=n) for n in (1_000, 100_000, 1_000_000)],
    "columns": [Shape(rows=2_000, columns=n) for n in (5, 100, 1_000)],
    "categories": [Shape(rows=20_000, categories=n) for n in (5, 200, 2_000)],
    "classes": [Shape(classes=n) for n in (2, 20, 200)],
    "leaves": [Shape(rows=50_000, leaves=n) for n in (10, 500, 5_000)],
    "depth": [Shape(depth=n) for n in (5, 50, 500)],
    "trees": [Shape(classes=2, leaves=31, trees=n) for n in (5, 100, 1_000)],
}
KINDS: dict[str, Callable[[pd.DataFrame], Any]] = {
    "pandas": lambda frame: frame,
    "Polars": pl.from_pandas,
    "Arrow": pa.Table.from_pandas,
    "dict": lambda frame: frame.to_dict("list"),
    "dicts": lambda frame: frame.to_dict("records"),
    "NumPy": lambda frame: frame.to_numpy(),
}
TARGETS = ["python", "c", "c --integer --scale 1000", "javascript", "java", "sql"]
TARGETS += ["sql --dialect duckdb"]
ON_DATA = [
    "build rows.csv --target y --config config.yaml",
    "train rows.csv --target y --config config.yaml -o out.json",
    "predict model.json rows.csv --probabilities",
    "rules model.json --data rows.csv",
    "verify model.json --data rows.csv",
    "explain model.json rows.csv",
    "report model.json --data rows.csv",
    "diff model.json other.json --data rows.csv",
]
ON_MODELS = [
    "import model.json",
    *(f"rules model.json --format {form}" for form in ("text", "markdown", "csv", "json")),
    *(f"export model.json --to {to}" for to in [*TARGETS, "svg --tree 1", "dot --tree 1"]),
    *(f"verify model.json --to {to}" for to in TARGETS),
    "explain model.json rows.csv --row 1",
]
ON_ONE_TREE = ["rules model.json --compact", "rules model.json --format yaml", "import model.yaml"]


def table(shape: Shape, seed: int) -> pd.DataFrame:
    """Numbers with gaps, a column of text, and noisy classes that depend on all of them."""
    random = np.random.default_rng(seed)
    cells = random.normal(size=(shape.rows, shape.columns - 1)).round(3)
    codes = random.integers(shape.categories, size=shape.rows)
    signal = np.sin(cells * 2) @ (1 + np.arange(cells.shape[1])) ** -0.5 + np.sin(codes * 5.0)
    classes = pd.qcut(signal + random.normal(size=shape.rows), shape.classes, labels=False)
    cells[random.random(cells.shape) < 0.02] = np.nan
    frame = pd.DataFrame(cells).add_prefix("x")
    return frame.assign(kind=[f"k{n}" for n in codes], y=[f"c{n}" for n in classes])


def chain(depth: int, seed: int) -> dict[str, Any]:
    random, tree = np.random.default_rng(seed), "c0"
    for level, bound in enumerate(np.linspace(3, -3, depth) + random.random(depth) / depth):
        tree = {
            f"x{level % 9}": {f"<= {bound:.4f}": f"c{random.integers(3)}", f"> {bound:.4f}": tree}
        }
    return tree


class Inputs:
    """A table and two models of one shape, in memory and as files in the current folder."""

    def __init__(self, shape: Shape) -> None:
        self.options: dict[str, Any] = {"max_leaves": shape.leaves}
        boosting = {"algorithm": "gbdt", "n_trees": shape.trees}
        self.options |= boosting if shape.trees > 1 else {"prune": "none"}
        for name, seed in (("other", 1), ("model", 0)):
            self.frame = table(shape, seed)
            if shape.depth:
                treegen.load(chain(shape.depth, seed)).save(f"{name}.json")
            else:
                treegen.train(self.frame, "y", **self.options).save(f"{name}.json")
        self.model, self.other = treegen.load("model.json"), treegen.load("other.json")
        self.frame.to_csv("rows.csv", index=False)
        Path("config.yaml").write_text("".join(f"{k}: {v}\n" for k, v in self.options.items()))
        if shape.trees == 1:
            command("rules model.json -o model.yaml")


def command(line: str) -> None:
    with open("printed", "w") as printed, contextlib.redirect_stdout(printed):
        status = cli.main(line.split())
    if status > line.startswith("diff"):
        raise RuntimeError(f"exit status {status}")


def on_data(inputs: Inputs, kind: str) -> dict[str, Callable[[], object]]:
    model, options = inputs.model, {"max_leaves": inputs.options["max_leaves"]}
    x, y = KINDS[kind](inputs.frame.drop(columns="y")), inputs.frame["y"].to_numpy()
    numbers = inputs.frame["x0"].fillna(0).to_numpy()
    return {
        "train": lambda: treegen.train(x, y, **inputs.options),
        "predict": lambda: model.predict(x),
        "predict_proba": lambda: model.predict_proba(x),
        "scores": lambda: model.scores(x),
        "leaves": lambda: model.leaves(x),
        "explain": lambda: treegen.explain(model, x).to_dict(),
        "extract_rules": lambda: treegen.extract_rules(model, x),
        "verify": lambda: treegen.verify(model, "c", data=x),
        "diff": lambda: treegen.diff(model, inputs.other, x),
        "report": lambda: treegen.report(model, x, target=y, verify="none"),
        "TreeClassifier": lambda: estimators.TreeClassifier(**options).fit(x, y).predict(x),
        "TreeRegressor": lambda: estimators.TreeRegressor(**options).fit(x, numbers).predict(x),
        "BoostedClassifier": lambda: estimators.BoostedClassifier(n_trees=5).fit(x, y).predict(x),
        "BoostedRegressor": lambda: (
            estimators.BoostedRegressor(n_trees=5).fit(x, numbers).predict(x)
        ),
    }


def on_models(inputs: Inputs) -> dict[str, Callable[[], object]]:
    model, frame = inputs.model, inputs.frame
    return {
        "load": lambda: treegen.load("model.json"),
        "save": lambda: model.save("out.json"),
        "extract_rules": lambda: treegen.extract_rules(model),
        "notebook view": model._repr_html_,
        **({"to_dict": model.to_dict} if model.is_single_tree else {}),
        "entropy, gini": lambda: (treegen.entropy(frame["y"]), treegen.gini(frame["y"])),
        "information_gain": lambda: treegen.information_gain(frame["kind"], frame["y"]),
        "gain_ratio": lambda: treegen.gain_ratio(frame["kind"], frame["y"]),
    }


def is_taken(name: str, kind: str) -> bool:
    """The estimators keep to scikit-learn's protocol, which has no dicts."""
    return not (name[0].isupper() and kind.startswith("dict"))


def jobs(axis: str, inputs: Inputs) -> Iterator[tuple[str, Callable[[], Callable[[], object]]]]:
    """Each job's name, and what prepares it. Polars cannot be forked once it has done any work."""
    lines = ON_DATA[2:] if axis == "depth" else ON_DATA
    if axis != "rows":
        lines = lines + ON_MODELS + ON_ONE_TREE * inputs.model.is_single_tree
    for line in lines:
        yield f"`treegen {line}`", lambda line=line: partial(command, line)
    for name, work in on_models(inputs).items():
        yield f"`{name}`", lambda work=work: work
    for name in on_data(inputs, "pandas") if axis in ("rows", "columns") else ():
        # The rest read a table as these do, so one kind of table is enough for them.
        is_reader = name in ("train", "predict", "explain", "diff", "report", "TreeClassifier")
        for kind in KINDS if is_reader else ["pandas"]:
            if is_taken(name, kind):
                yield f"`{name}`, {kind}", lambda name=name, kind=kind: on_data(inputs, kind)[name]


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measured(prepare: Callable[[], Callable[[], object]]) -> tuple[float, float] | str:
    """The seconds and megabytes that a job takes, or why it has none."""
    receiver, sender = multiprocessing.Pipe()

    def child() -> None:
        try:
            work = prepare()
            Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
            before = megabytes("VmRSS")
            sender.send((best_time(work, 0.05), megabytes("VmHWM") - before))
        except Exception as error:
            sender.send(str(error).partition("\n")[0][:60])

    gc.freeze()  # The job's collections should not search this process's objects.
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    result = receiver.recv() if receiver.poll(PATIENCE) else f"over {PATIENCE} s"
    process.kill()
    process.join()
    return result


def grow(axis: str, only: str) -> None:
    results: dict[str, list[Any]] = {}
    for shape in AXES[axis]:
        for name, prepare in jobs(axis, Inputs(shape)):
            if re.search(only, name):
                results.setdefault(name, []).append(measured(prepare))
    sizes = [f"{getattr(shape, axis):,}" for shape in AXES[axis]]
    print_head([f"Milliseconds, by {axis}", *sizes, "Growth", "Peak MB"])
    for name, found in results.items():
        cells = [r if isinstance(r, str) else f"{1000 * r[0]:,.1f}" for r in found]
        if any(isinstance(r, str) for r in found):
            print_row([name, *cells, "", ""])
        else:
            peaks = ", ".join(f"{peak:,.0f}" for _, peak in found)
            print_row([name, *cells, f"{found[2][0] / found[1][0]:.1f}×", peaks])


def one_row_calls(inputs: Inputs, kind: str) -> Iterator[tuple[str, Callable[[], object]]]:
    x, model = inputs.frame.drop(columns="y"), inputs.model
    row, fitted = KINDS[kind](x[:1]), estimators.TreeClassifier(max_leaves=100)
    fitted.fit(KINDS[kind](x) if kind == "NumPy" else x, inputs.frame["y"])
    yield "predict", partial(model.predict, row)
    yield "predict_proba", partial(model.predict_proba, row)
    yield "explain", lambda: treegen.explain(model, row)[0]
    yield "TreeClassifier.predict", partial(fitted.predict, row)


def fixed_costs() -> None:
    inputs = Inputs(Shape())
    results: dict[str, list[str]] = {}
    for kind in KINDS:
        for name, work in one_row_calls(inputs, kind):
            runs = timeit.repeat(work, number=10, repeat=10) if is_taken(name, kind) else []
            results.setdefault(f"`{name}`", []).append(f"{1e5 * min(runs):,.0f}" if runs else "")
    print_head(["Microseconds for one row", *KINDS])
    for name, cells in results.items():
        print_row([name, *cells])


def main(axes: Sequence[str] = (), only: str = "") -> None:
    logging.getLogger("treegen").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for trees in (20, 1):  # Load the compiled loops, the modules and the templates.
            inputs = Inputs(Shape(rows=50_000, trees=trees))
            treegen.explain(inputs.model, inputs.frame)
            for line in [*ON_MODELS, "report model.json --verify none"]:
                if not line.startswith("verify"):
                    command(line)
        for axis in AXES:
            if axis in axes or not axes:
                grow(axis, only)
        if "fixed" in axes or not axes:
            fixed_costs()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("axes", nargs="*", help=f"all by default: {', '.join(AXES)}, fixed")
    parser.add_argument("--only", default="", help="a pattern that the jobs' names must match")
    main(**vars(parser.parse_args()))
