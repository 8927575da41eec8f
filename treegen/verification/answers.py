"""What a runner hands back, and how a run can end without answers."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from treegen.arrays import Array, Floats


@dataclass(frozen=True)
class Answers:
    engine: str
    predictions: Array | None  # Indexes into the labels, with -1 for anything else; or numbers.
    probabilities: Floats | None = None
    scores: Sequence[Floats] = ()  # From each way that the code offers them.
    rules: Floats | None = None  # The id of each row's rule.


class Unavailable(Exception):
    """The engine or compiler is not on this machine, so nothing was checked."""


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
        telling = [line for line in lines if "error: " in line] or lines[-1:]
        raise Broken(
            f"{what}: {telling[0].strip() if telling else f'exit status {done.returncode}'}"
        )
    return done.stdout.decode(errors="replace")
