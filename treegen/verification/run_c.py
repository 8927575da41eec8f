"""Compiling a generated header with the machine's C compiler, and running it."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from treegen.data.columns import Levels
from treegen.errors import TreegenError
from treegen.model.model import Model
from treegen.targets.common import render
from treegen.verification.answers import Answers, Broken, Unavailable, run_program
from treegen.verification.cases import Cases
from treegen.verification.drivers import ask_for_reasons, read_answers


def find_compiler(folder: Path) -> tuple[list[str], str]:
    """The command, and its name and version. It must be able to build an empty program."""
    chosen = shlex.split(os.environ.get("CC", ""))
    command = chosen or [next(filter(shutil.which, ("cc", "gcc", "clang")), "")]
    if not (path := shutil.which(command[0])):
        raise Unavailable("no C compiler was found; install one, or set CC")
    command[0] = os.path.abspath(path)
    (folder / "empty.c").write_text("#include <stdio.h>\nint main(void) { return 0; }\n")
    try:
        run_program([*command, "empty.c", "-o", "empty", "-lm"], folder, f"{path} does not work")
        version = run_program([*command, "-dumpversion"], folder, f"{path} does not work")
    except Broken as error:
        raise Unavailable(str(error)) from None
    return command, f"{Path(path).name} {version.strip()}"


def run_c(code: str, model: Model, cases: Cases, folder: Path) -> Iterator[Answers]:
    compiler, engine = find_compiler(folder)
    texts = [str(label) for label in model.labels]
    starts = {}
    for index, column in cases.columns.items():
        if isinstance(column, Levels):
            starts[index] = len(texts)
            texts += map(str, column.levels)
    if any("\0" in text for text in texts):
        raise TreegenError("A category holds a NUL, which a C string cannot. Remove it.")
    with (folder / "rows").open("wb") as file:
        for rows in cases.batches(len(model.features)):
            block = np.full((rows.stop - rows.start, len(model.features)), np.nan)
            for index, column in cases.columns.items():
                part = column.take(rows)
                if isinstance(part, Levels):
                    block[:, index] = np.where(part.gaps(), -1, part.codes + starts[index])
                else:
                    block[:, index] = part.values
            block.tofile(file)
    packed = b"".join(text.encode() + b"\0" for text in texts)
    prefix = re.search(r"^static inline void (\w+)_scores_batch\(", code, re.MULTILINE)
    driver = render(
        "drivers/c.c.j2",
        name=prefix[1] if prefix else "model",
        n_rows=len(cases),
        n_features=len(model.features),
        n_classes=len(model.labels),
        n_scores=len(model.base),
        is_text=[*(int(index in starts) for index in range(len(model.features))), 0],
        n_texts=len(texts),
        texts_size=len(packed),
        reasons=ask_for_reasons(model, cases, folder),
    )
    (folder / "texts").write_bytes(packed)
    compile_and_run(compiler, code, driver, folder)
    return read_answers(engine, model, cases, folder, ways=2)


def compile_and_run(compiler: list[str], code: str, driver: str, folder: Path) -> None:
    (folder / "model.h").write_bytes(code.encode())
    (folder / "driver.c").write_bytes(driver.encode())
    flags = ["-std=c99", "-O2", "-Werror=implicit-function-declaration"]
    run_program(
        [*compiler, *flags, "driver.c", "-o", "driver", "-lm"], folder, "it does not compile"
    )
    run_program([folder / "driver"], folder, "it fails when run")
