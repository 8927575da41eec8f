"""Learning a model from a table."""

from typing import Any

from treegen.kernels import workers
from treegen.learn.dataset import Dataset, read_dataset
from treegen.learn.options import Options, read_options
from treegen.learn.progress import Report, progress_bar
from treegen.model.model import Model


def train(data: object, target: object, algorithm: str = "cart", **options: Any) -> Model:
    """Learn a model. docs/learning.md lists the options.

    `data` is a path, a pandas, Polars or Arrow table, a dict of columns, or a 2-D array.
    `target` is a column's name, or the labels themselves.
    """
    settings = read_options({"algorithm": algorithm, **options})
    dataset = read_dataset(data, target, settings)
    with progress_bar(settings.progress) as report:
        return fit(dataset, settings, report)


def fit(dataset: Dataset, options: Options, report: Report) -> Model:
    with workers(options.threads) as team:
        if options.algorithm == "gbdt":
            from treegen.learn.boosting import fit_boosted

            return fit_boosted(dataset, options, team, report)
        from treegen.learn.trees import fit_tree

        return fit_tree(dataset, options, team, report)
