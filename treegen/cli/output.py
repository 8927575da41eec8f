"""Where results go: standard output, or a file that is none of the inputs."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from treegen.errors import TreegenError
from treegen.files import write_files

Output = Annotated[Path | None, Parameter(alias="-o")]


def protect(inputs: Iterable[object], outputs: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, outputs that would overwrite an input or cannot be files."""
    sources = [path for path in inputs if isinstance(path, str | Path) and os.path.isfile(path)]
    for output in filter(None, outputs):
        if os.path.isdir(output):
            raise TreegenError(f"{output} is a folder. Name a file to write.")
        if os.path.isfile(output) and any(output.samefile(source) for source in sources):
            raise TreegenError(f"Writing {output} would overwrite an input. Choose another name.")


def emit(text: str, output: Path | None) -> None:
    if output is None:
        sys.stdout.write(text)
    else:
        write_files({output: text})
