"""Reading and writing whole files."""

import os
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path

from treegen.errors import TreegenError

FilePath = str | os.PathLike[str]


def existing_file(path: FilePath) -> Path:
    file = Path(path)
    if not os.path.isfile(file):
        problem = "is not a regular file" if os.path.exists(file) else "does not exist"
        raise TreegenError(f"{str(file)!r} {problem}. Check the path.")
    return file


def read_bytes(path: FilePath) -> bytes:
    try:
        return existing_file(path).read_bytes()
    except OSError as error:
        raise TreegenError(f"Cannot read {path}: {error.strerror}. Check the file.") from None


def write_files(texts: Mapping[Path, str]) -> None:
    """Write every file in full before any of them replaces an older one."""
    drafts: dict[Path, Path] = {}
    try:
        for path, text in texts.items():
            if path.exists() and not path.is_file():
                # A device or a pipe, such as /dev/stdout, must not be replaced by a file.
                path.write_bytes(text.encode())
                continue
            final = path.resolve()
            final.parent.mkdir(parents=True, exist_ok=True)
            drafts[final] = final.with_name(f".treegen-{secrets.token_hex(6)}.tmp")
            with drafts[final].open("xb") as draft:
                if final.exists():
                    shutil.copymode(final, drafts[final])
                draft.write(text.encode())
                draft.flush()
                os.fsync(draft.fileno())
        for path, complete in drafts.items():
            complete.replace(path)
    except OSError as error:
        raise TreegenError(
            f"Cannot write {path}: {error.strerror}. Choose another place."
        ) from None
    finally:
        for leftover in drafts.values():
            leftover.unlink(missing_ok=True)
