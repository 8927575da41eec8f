"""Running generated JavaScript in Node, and generated Java with the JDK."""

import json
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from treegen.data.columns import Levels, Value
from treegen.model.model import Model
from treegen.targets.common import render
from treegen.verification.answers import Answers, Broken, Unavailable, run_program
from treegen.verification.cases import Cases
from treegen.verification.drivers import ask_for_reasons, read_answers

# These halve the time that javac takes to start, and mean nothing to a JVM that lacks them.
_QUICK_START = ("-XX:+IgnoreUnrecognizedVMOptions", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


def run_javascript(code: str, model: Model, cases: Cases, folder: Path) -> Iterator[Answers]:
    _write_rows(model, cases, folder)
    (folder / "model.mjs").write_bytes(code.encode())
    asked = ask_for_reasons(model, cases, folder)
    driver = render("drivers/javascript.mjs.j2", model=model, reasons=asked)
    (folder / "driver.mjs").write_text(driver)
    version = _run("node", ["driver.mjs"], folder, "it fails when run")
    return read_answers(f"Node {version}", model, cases, folder, ways=2, dtype=">f8")


def run_java(code: str, model: Model, cases: Cases, folder: Path) -> Iterator[Answers]:
    _write_rows(model, cases, folder)
    declared = re.search(r"^public final class (\w+)", code, re.MULTILINE)
    package = re.search(r"^package ([\w.]+);", code, re.MULTILINE)
    name = declared[1] if declared else "Model"
    (folder / f"{name}.java").write_bytes(code.encode())
    driver = render(
        "drivers/java.java.j2",
        model=model,
        name=f"{package[1]}.{name}" if package else name,
        reasons=ask_for_reasons(model, cases, folder),
    )
    # No generated class has an underscore in its name.
    (folder / "Treegen_driver.java").write_text(driver)
    options = [*(f"-J{option}" for option in _QUICK_START), "-proc:none", "-encoding", "UTF-8"]
    sources = ["-cp", ".", "-d", ".", f"{name}.java", "Treegen_driver.java"]
    _run("javac", [*options, *sources], folder, "it does not compile")
    version = _run("java", ["-cp", ".", "Treegen_driver"], folder, "it fails when run")
    return read_answers(f"Java {version}", model, cases, folder, ways=2, dtype=">f8")


def _run(tool: str, arguments: Sequence[str], folder: Path, what: str) -> str:
    """A failure is the code's only if the tool works: macOS has a `java` that finds no JDK."""
    if not (path := shutil.which(tool)):
        raise Unavailable(f"{tool} was not found; install {'Node' if tool == 'node' else 'a JDK'}")
    program = Path(path).absolute()
    try:
        return run_program([program, *arguments], folder, what).strip().rpartition("\n")[2]
    except Broken:
        try:
            asking = "--version" if tool == "node" else "-version"
            run_program([program, asking], folder, f"{path} does not work")
        except Broken as error:
            raise Unavailable(str(error)) from None
        raise


def _tagged(label: Value) -> str:
    """A label's type, as a letter, and then its text."""
    return type(label).__name__[0] + (label if isinstance(label, str) else json.dumps(label))


def _write_rows(model: Model, cases: Cases, folder: Path) -> None:
    """Write what both drivers read, as big-endian doubles.

    First come lists of texts: the used columns' names, the labels, and each column's levels, of
    which a column of numbers has none. A list or a text is its length and then its items. Then
    each row is 1 if its gaps are NaN rather than null, and each column's number or level.
    """
    columns = list(cases.columns.values())
    lists = [
        [model.features[index].name for index in cases.columns],
        [_tagged(label) for label in model.labels],
        *([str(level) for level in c.levels] if isinstance(c, Levels) else [] for c in columns),
    ]
    head: list[int] = []
    for texts in lists:
        head.append(len(texts))
        for text in texts:
            units = np.frombuffer(text.encode("utf-16-le"), "<u2").tolist()
            head += [len(units), *units]
    with (folder / "rows").open("wb") as file:
        np.array([*head, len(cases)], ">f8").tofile(file)
        for rows in cases.batches():
            parts = (column.take(rows) for column in columns)
            cells = [
                np.where(part.gaps(), np.nan, part.codes)
                if isinstance(part, Levels)
                else part.values
                for part in parts
            ]
            np.column_stack([cases.gaps_as_nan[rows], *cells]).astype(">f8").tofile(file)
