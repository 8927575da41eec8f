"""What a runner hands back, and how a run can end without answers."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from treegen.arrays import Array, Floats, Ints

# As Python, GCC, Clang, Node and Java say it.
_OUT_OF_MEMORY = re.compile(
    r"^(MemoryError|cc1: out of memory|virtual memory exhausted|LLVM ERROR: out of memory"
    r"|FATAL ERROR: .* out of memory|java.lang.OutOfMemoryError)"
)


class Reasons(NamedTuple):
    """For each row that the code was asked to explain, whichever of these it gives."""

    rules: Floats | None = None
    baseline: Floats | None = None
    contributions: Floats | None = None  # By row, score and feature.


class Differences(NamedTuple):
    output: str
    rows: Ints
    expected: Array
    got: Array


@dataclass(frozen=True)
class Answers:
    """To some of the cases. A runner gives all in order, a few megabytes at a time."""

    engine: str
    rows: slice
    predictions: Array | None  # Indexes into the labels, with -1 for anything else; or numbers.
    probabilities: Floats | None = None
    scores: Sequence[Floats] = ()  # From each way that the code offers them.
    reasons: Reasons = field(default_factory=Reasons)


class Unavailable(Exception):
    """The engine or compiler is absent, or has no room to run, so nothing was checked."""


class Broken(Exception):
    """The code did not compile, or failed as it ran."""


def run_program(command: Sequence[str | Path], folder: Path, what: str) -> str:
    """Run a program in `folder`. If it fails, its most telling line becomes the reason."""
    try:
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
    except OSError as error:
        raise Unavailable(f"cannot start {command[0]}: {error.strerror}") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        if starved := next(filter(_OUT_OF_MEMORY.search, lines), None):
            raise Unavailable(f"{Path(command[0]).name} ran out of memory: {starved.strip()}")
        telling = [line for line in lines if "error: " in line] or lines[-1:]
        raise Broken(
            f"{what}: {telling[0].strip() if telling else f'exit status {done.returncode}'}"
        )
    return done.stdout.decode(errors="replace")
