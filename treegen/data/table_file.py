"""A table's file, and how to read it."""

import functools
import io
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Literal

from treegen.errors import TreegenError
from treegen.files import STANDARD_STREAM, FilePath

Format = Literal["CSV", "gzip", "Parquet", "Excel"]

_SIGNATURES: dict[bytes, Format] = {
    b"\x1f\x8b": "gzip",
    b"PAR1\x15": "Parquet",
    b"PK\x03\x04": "Excel",
    b"\xd0\xcf\x11\xe0": "Excel",
}
_OTHER_ARCHIVES = (b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True, eq=False)
class TableFile:
    """A CSV, TSV, gzip, Parquet or Excel file, or `-` for standard input. See docs/tables.md."""

    path: FilePath
    _: KW_ONLY
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    sheet: str | int | None = None
    header_line: int | None = None
    missing: Collection[str | float] | str | float = ()
    # A command may read the file several times, but gives each notice once.
    said: set[str] = field(default_factory=set, init=False, repr=False)

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except (LookupError, TypeError, ValueError):
            raise TreegenError(
                f"There is no encoding {self.encoding!r}. Name one such as cp1252, gbk or utf-16."
            ) from None
        if self.separator is not None:
            mark = _SEPARATOR_NAMES.get(str(self.separator), str(self.separator))
            if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
                raise TreegenError(f"The separator cannot be {mark!r}. Give one character, or tab.")
            object.__setattr__(self, "separator", mark)
        if self.decimal not in (None, ".", ","):
            raise TreegenError(f"The decimal mark cannot be {self.decimal!r}. Give '.' or ','.")
        if self.header_line is not None and not (
            isinstance(self.header_line, int) and 0 < self.header_line < 2**31
        ):
            raise TreegenError("header_line is the line of the column names. Count it from 1.")

    def __str__(self) -> str:
        return "standard input" if self.is_standard_input else os.fspath(self.path)

    @property
    def is_standard_input(self) -> bool:
        return os.fspath(self.path) == STANDARD_STREAM

    @functools.cached_property
    def local(self) -> Path:
        """A file that can be read many times: the path itself, or a private copy of a pipe."""
        if not self.is_standard_input:
            if os.path.isfile(self.path):
                return Path(self.path)
            if not os.path.exists(self.path):
                raise TreegenError(f"{str(self)!r} does not exist. Check the path.")
            if not Path(self.path).is_fifo():
                raise TreegenError(f"{str(self)!r} is not a regular file. Check the path.")
        elif sys.stdin is None or sys.stdin.isatty():
            raise TreegenError("Nothing is piped to standard input. Pipe a table in, or name one.")
        try:
            handle, copy = tempfile.mkstemp(prefix="treegen-")
            weakref.finalize(self, Path(copy).unlink, missing_ok=True)
            with open(handle, "wb") as file:
                if self.is_standard_input:
                    shutil.copyfileobj(sys.stdin.buffer, file)
                else:
                    with open(self.path, "rb") as pipe:
                        shutil.copyfileobj(pipe, file)
        except OSError as error:
            raise TreegenError(
                f"Cannot keep a copy of {self}: {error.strerror}. Set TMPDIR to a folder with "
                "room, or name a file."
            ) from None
        return Path(copy)

    @functools.cached_property
    def format(self) -> Format:
        """The first bytes tell, since standard input has no name."""
        try:
            with self.local.open("rb") as file:
                start = file.read(8)
        except OSError as error:
            raise TreegenError(f"Cannot read {self}: {error.strerror}. Check the file.") from None
        if start.startswith(_OTHER_ARCHIVES):
            raise TreegenError(f"{self} is compressed, but not with gzip. Unpack it.")
        return next((kind for mark, kind in _SIGNATURES.items() if start.startswith(mark)), "CSV")
