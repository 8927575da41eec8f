"""Gradient boosting beside LightGBM, XGBoost and scikit-learn, with the same settings.

Times count everything from data frame to model.
"""

import time
from collections.abc import Callable, Sequence
from statistics import geometric_mean
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from report import print_head, print_row
from sklearn import ensemble, metrics
from sklearn.model_selection import train_test_split
from tables import TABLES
from threadpoolctl import threadpool_limits

import treegen

ROUNDS, LEAVES, RATE, LEAF_ROWS = 100, 31, 0.1, 20
THREADS = (1, 2)
REPEATS = 2

Learner = Callable[[pd.DataFrame, np.ndarray, int], Any]


class Result(NamedTuple):
    seconds: float
    loss: float  # Log loss or mean squared error, on the held-out rows.


def is_regression(y: np.ndarray) -> bool:
    return y.dtype.kind == "f"


def fit_treegen(x: pd.DataFrame, y: np.ndarray, threads: int) -> Any:
    return treegen.train(
        x,
        y,
        "gbdt",
        task="regression" if is_regression(y) else "classification",
        n_trees=ROUNDS,
        max_leaves=LEAVES,
        learning_rate=RATE,
        min_samples_leaf=LEAF_ROWS,
        threads=threads,
        progress=False,
    )


def fit_lightgbm(x: pd.DataFrame, y: np.ndarray, threads: int) -> Any:
    kind = lightgbm.LGBMRegressor if is_regression(y) else lightgbm.LGBMClassifier
    return kind(
        n_estimators=ROUNDS,
        num_leaves=LEAVES,
        learning_rate=RATE,
        min_child_samples=LEAF_ROWS,
        n_jobs=threads,
        verbose=-1,
    ).fit(x, y)


def fit_xgboost(x: pd.DataFrame, y: np.ndarray, threads: int) -> Any:
    kind = xgboost.XGBRegressor if is_regression(y) else xgboost.XGBClassifier
    return kind(
        tree_method="hist",
        grow_policy="lossguide",
        n_estimators=ROUNDS,
        max_leaves=LEAVES,
        max_depth=0,
        learning_rate=RATE,
        # XGBoost limits a leaf's hessians, which count its rows only in regression.
        min_child_weight=LEAF_ROWS if is_regression(y) else 1,
        reg_lambda=0,
        enable_categorical=True,
        n_jobs=threads,
    ).fit(x, y)


def fit_scikit_learn(x: pd.DataFrame, y: np.ndarray, threads: int) -> Any:
    kind = (
        ensemble.HistGradientBoostingRegressor
        if is_regression(y)
        else ensemble.HistGradientBoostingClassifier
    )
    with threadpool_limits(threads):
        return kind(
            max_iter=ROUNDS,
            max_leaf_nodes=LEAVES,
            learning_rate=RATE,
            min_samples_leaf=LEAF_ROWS,
            early_stopping=False,
            random_state=0,
        ).fit(x, y)


PEERS: dict[str, Learner] = {
    "LightGBM": fit_lightgbm,
    "XGBoost": fit_xgboost,
    "scikit-learn": fit_scikit_learn,
}


def split_table(name: str) -> Sequence[Any]:
    """Training features, held-out features, and the target of each."""
    return list(train_test_split(*TABLES[name](), test_size=0.2, random_state=0))


def measure(fit: Learner, parts: Sequence[Any], threads: int, repeats: int = REPEATS) -> Result:
    """The best of a few runs, so that one-off compilation and loading are left out."""
    x, held_x, y, held_y = parts
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        model = fit(x, y, threads)
        times.append(time.perf_counter() - start)
    if is_regression(y):
        return Result(min(times), metrics.mean_squared_error(held_y, model.predict(held_x)))
    return Result(min(times), metrics.log_loss(held_y, model.predict_proba(held_x)))


def main() -> None:
    """Print treegen's speed as a multiple of each peer's, and its loss beside theirs."""
    heads = ["Table", "Threads", "treegen", *PEERS, "Fastest peer"]
    heads += ["Loss over fastest peer's", "Loss over best peer's", "Over one thread"]
    print_head(heads)
    ratios: dict[int, list[list[float]]] = {threads: [] for threads in THREADS}
    for name in TABLES:
        parts = split_table(name)
        results = {threads: measure(fit_treegen, parts, threads) for threads in THREADS}
        for threads, ours in results.items():
            peers = [measure(fit, parts, threads) for fit in PEERS.values()]
            row = [peer.seconds / ours.seconds for peer in (*peers, min(peers))]
            row += [ours.loss / min(peers).loss, ours.loss / min(peer.loss for peer in peers)]
            row += [results[1].seconds / ours.seconds]
            ratios[threads].append(row)
            print_row([name, str(threads), f"{ours.seconds:.2f} s", *_cells(row)])
    for threads, rows in ratios.items():
        means = [geometric_mean(column) for column in zip(*rows, strict=True)]
        print_row(["**Geometric mean**", str(threads), "", *_cells(means)])


def _cells(ratios: Sequence[float]) -> list[str]:
    *speeds, over_fastest, over_best, scaling = ratios
    losses = [f"{ratio - 1:+.2%}" for ratio in (over_fastest, over_best)]
    return [*(f"{speed:.2f}×" for speed in speeds), *losses, f"{scaling:.2f}×"]
