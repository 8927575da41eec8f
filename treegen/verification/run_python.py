"""Running generated Python in a fresh interpreter that sees no installed packages."""

import pickle
import platform
import sys
from collections.abc import Iterator
from pathlib import Path

from treegen.model.model import Model
from treegen.targets.common import render
from treegen.verification.answers import Answers, run_program
from treegen.verification.cases import Cases
from treegen.verification.drivers import ask_for_reasons, read_answers

_ROWS_AT_ONCE = 5_000  # As Python objects, more would not stay in the cache.


def run_python(code: str, model: Model, cases: Cases, folder: Path) -> Iterator[Answers]:
    (folder / "model.py").write_bytes(code.encode())
    asked = ask_for_reasons(model, cases, folder)
    driver = render("drivers/python.py.j2", has_classes=bool(model.labels), reasons=asked)
    (folder / "driver.py").write_text(driver)
    with (folder / "rows").open("wb") as file:
        pickle.dump((model.feature_names, model.labels, len(model.base)), file)
        for rows in cases.batches(2 * len(model.base), _ROWS_AT_ONCE):
            columns = {model.features[i].name: cases.values(i, rows) for i in cases.columns}
            pickle.dump((rows.stop - rows.start, columns), file)
    run_program([sys.executable, "-I", "-S", "-B", "driver.py"], folder, "it fails when run")
    return read_answers(f"Python {platform.python_version()}", model, cases, folder, ways=1)
