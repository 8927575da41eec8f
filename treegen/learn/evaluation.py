"""How well training does on rows that it has not seen."""

from dataclasses import dataclass

import numpy as np

from treegen.learn import fit
from treegen.learn.dataset import Dataset
from treegen.learn.options import Options
from treegen.learn.progress import Report, part

FOLDS = 5
_MOST_ROWS_FOR_ALL_FOLDS = 20_000  # Beyond this, one fold already holds 4,000 rows.


@dataclass(frozen=True)
class Evaluation:
    """Accuracy for classes, or root mean squared error for numbers."""

    score: float
    baseline: float  # Of always answering the training rows' commonest class, or their mean.
    n_rows: int
    n_folds: int


def evaluate(dataset: Dataset, options: Options, report: Report) -> Evaluation | None:
    """Repeat all of training, pruning included, without each fold. Too few rows give `None`."""
    if len(dataset) < FOLDS:
        return None
    n_folds = FOLDS if len(dataset) <= _MOST_ROWS_FOR_ALL_FOLDS else 1
    totals, n_rows = np.zeros(2), 0
    for fold, is_held in zip(range(n_folds), dataset.folds(FOLDS, options.seed), strict=False):
        seen, held = dataset.take(~is_held), dataset.take(is_held)
        model = fit(seen, options, part(report, fold, n_folds))
        predicted = model.predict(held.as_table(), threads=options.threads)
        if dataset.labels:
            is_right = predicted == np.array(dataset.labels, object)[held.y]
            totals += is_right.sum(), (held.y == np.bincount(seen.y).argmax()).sum()
        else:
            totals += ((predicted - held.y) ** 2).sum(), ((seen.y.mean() - held.y) ** 2).sum()
        n_rows += len(held)
    score, baseline = (totals / n_rows) ** (1 if dataset.labels else 0.5)
    return Evaluation(float(score), float(baseline), n_rows, n_folds)
