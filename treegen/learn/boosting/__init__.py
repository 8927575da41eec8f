"""Gradient boosting on histograms. docs/boosting.md describes the method."""

import math

import numpy as np

from treegen.kernels import Workers
from treegen.learn.boosting.assembly import assemble_tree, gain_shares
from treegen.learn.boosting.binning import Rows, bin_table
from treegen.learn.boosting.grower import Grower, Grown
from treegen.learn.boosting.losses import Target, make_loss
from treegen.learn.boosting.settings import read_settings
from treegen.learn.dataset import Dataset, read_validation
from treegen.learn.options import Options
from treegen.learn.progress import Report
from treegen.model.model import Model

_VALIDATION_FRACTION = 0.1


def fit_boosted(dataset: Dataset, options: Options, team: Workers, report: Report) -> Model:
    settings = read_settings(dataset, options)
    rng = np.random.default_rng(options.seed)
    (training, target), (validation, held) = _divide(dataset, options)
    binned = bin_table(training, validation, settings.level_rows, rng, team)
    loss = make_loss(target, len(dataset.labels), settings, rng)
    grower = Grower(binned, loss, settings, rng, team)
    n_outputs = len(loss.base)
    is_random = settings.row_sample < 1 or settings.column_sample < 1

    trees: list[Grown] = []
    best_round, least_error = 1, math.inf
    for this_round in range(1, settings.rounds + 1):
        loss.start_round(grower.scores)
        for output in range(n_outputs):
            trees.append(grower.add_tree(output))
            report(len(trees) / (settings.rounds * n_outputs))
        if not is_random and all(len(tree.values) == 1 for tree in trees[-n_outputs:]):
            break  # No later round would find a split either.
        if options.early_stopping is None:
            best_round = this_round
            continue
        errors = loss.errors(held.y, grower.scores()[:, len(training) :])
        error = float(np.average(errors, weights=held.weights))
        if error < least_error:
            best_round, least_error = this_round, error
        elif this_round - best_round >= options.early_stopping:
            break

    del trees[best_round * n_outputs :]
    return Model(
        features=dataset.features,
        trees=tuple(assemble_tree(tree, binned.lanes) for tree in trees),
        base=tuple((loss.base + 0.0).tolist()),
        labels=dataset.labels,
        link=loss.link,
        target=dataset.target,
        algorithm="gbdt",
        importances=gain_shares(trees, binned.lanes),
    )


def _divide(dataset: Dataset, options: Options) -> list[tuple[Rows, Target]]:
    """The rows to learn from, and those that decide when to stop."""
    if options.early_stopping is not None and options.validation is None:
        flags = dataset.held_out(options.validation_fraction or _VALIDATION_FRACTION, options.seed)
        target = Target(dataset.y, dataset.weights)
        parts = np.flatnonzero(~flags), np.flatnonzero(flags)
        return [(Rows(dataset.columns, rows), target.take(rows)) for rows in parts]
    held = (
        dataset.take(slice(0)) if options.validation is None else read_validation(dataset, options)
    )
    return [
        (Rows(part.columns, range(len(part))), Target(part.y, part.weights))
        for part in (dataset, held)
    ]
