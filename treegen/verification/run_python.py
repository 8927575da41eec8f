"""Running generated Python in a fresh interpreter that sees no installed packages."""

import pickle
import platform
import sys
from pathlib import Path

import numpy as np

from treegen.model.model import Model
from treegen.targets.common import render
from treegen.verification.answers import Answers, Broken, run_program
from treegen.verification.cases import Cases
from treegen.verification.reasons import ask_for_reasons, read_reasons


def run_python(code: str, model: Model, cases: Cases, folder: Path) -> Answers:
    (folder / "model.py").write_bytes(code.encode())
    asked = ask_for_reasons(model, cases, folder)
    driver = render("drivers/python.py.j2", has_classes=bool(model.labels), reasons=asked)
    (folder / "driver.py").write_text(driver)
    with (folder / "rows").open("wb") as file:
        pickle.dump((model.feature_names, model.labels, len(model.base)), file)
        for rows in cases.batches():
            columns = {model.features[i].name: cases.values(i, rows) for i in cases.columns}
            pickle.dump((rows.stop - rows.start, columns), file)
    run_program([sys.executable, "-I", "-S", "-B", "driver.py"], folder, "it fails when run")
    width = 1 + len(model.labels) + len(model.base)
    if not (folder / "answers").exists() or (folder / "answers").stat().st_size != 8 * width * len(
        cases
    ):
        raise Broken("it ended before answering every row")
    table = np.fromfile(folder / "answers").reshape(len(cases), width)
    first, probabilities, scores = np.split(table, [1, 1 + len(model.labels)], axis=1)
    engine = f"Python {platform.python_version()}"
    reasons = read_reasons(model, cases, folder)
    return Answers(engine, first[:, 0], probabilities if model.labels else None, [scores], reasons)
