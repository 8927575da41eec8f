"""The files through which a driver program is asked for answers, and gives them."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from treegen.arrays import Floats
from treegen.model.model import Model
from treegen.targets.common import reasons_of
from treegen.verification.answers import Answers, Broken, Reasons, Unavailable
from treegen.verification.cases import Cases

_DOUBLE = 8  # Bytes.
_ROOM = 2**24  # Bytes.


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Where code is run. If the disk is full, a failure there says nothing about the code."""
    with tempfile.TemporaryDirectory(prefix="treegen-") as name:
        folder = Path(name)
        try:
            yield folder
        except Broken:
            # A limit on the size of files stops a run too, so this one is longer than any there.
            longest = max((file.stat().st_size for file in folder.iterdir()), default=0)
            try:
                with (folder / "room").open("wb") as file:
                    file.seek(longest)
                    file.write(bytes(_ROOM))
            except OSError as error:
                raise Unavailable(
                    f"no room in {folder.parent}: {error.strerror}; free some, or set TMPDIR"
                ) from None
            raise


def ask_for_reasons(model: Model, cases: Cases, folder: Path) -> str:
    """Write a byte for each row, which says whether to explain it. Return what a driver calls."""
    if cases.explained is None:
        return ""
    cases.explained.tofile(folder / "explained")
    return reasons_of(model)


def read_answers(
    engine: str, model: Model, cases: Cases, folder: Path, ways: int, dtype: str = "=f8"
) -> Iterator[Answers]:
    """Each row has a prediction, and then probabilities and scores, if it is scored in any `ways`.

    Another file has rule ids; or the baseline, and then contributions by row, score and feature.
    """
    n_classes, n_scores = len(model.labels) if ways else 0, len(model.base)
    widths = [1, n_classes, *[n_scores] * ways]
    answers = _Doubles(folder / "answers", dtype)
    if answers.count != sum(widths) * len(cases):
        raise Broken("it did not give every answer for every row")
    reasons, shape = _Doubles(folder / "reasons", dtype), (n_scores, len(model.features))
    head, each = (0, 1) if model.is_single_tree else (n_scores, shape[0] * shape[1])
    if cases.explained is not None:
        if reasons.count != head + each * int(cases.explained.sum()):
            raise Broken("it did not explain every row")
        baseline = reasons.read(head)
    for rows in cases.batches(sum(widths)):
        table = answers.read(rows.stop - rows.start, sum(widths))
        first, shares, *scores = np.split(table, np.cumsum(widths[:-1]), axis=1)
        given = Reasons()
        if cases.explained is not None:
            count = int(cases.explained[rows].sum())
            if model.is_single_tree:
                given = Reasons(rules=reasons.read(count))
            else:
                given = Reasons(None, np.tile(baseline, (count, 1)), reasons.read(count, *shape))
        yield Answers(engine, rows, first[:, 0], shares if n_classes else None, scores, given)


class _Doubles:
    """A file of numbers that is read a part at a time. One that is absent has none."""

    def __init__(self, path: Path, dtype: str) -> None:
        self._path, self._dtype, self._done = path, dtype, 0
        self.count = path.stat().st_size / _DOUBLE if path.exists() else 0

    def read(self, *shape: int) -> Floats:
        numbers = np.fromfile(self._path, self._dtype, int(np.prod(shape)), offset=self._done)
        self._done += numbers.nbytes
        return numbers.astype(float, copy=False).reshape(shape)
