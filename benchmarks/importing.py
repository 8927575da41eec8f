"""Import plus export, against m2cgen, and the growth of time and memory with a forest's size.

Run `python benchmarks/importing.py`. It needs the `bench` extra.
"""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np

import treegen

N_TREES, N_LEAVES, REPEATS = 500, 63, 3
NODES_PER_FOREST_TREE = 10_000
LANGUAGES = ("python", "c", "sql")


def table(n_rows: int) -> tuple[Any, Any]:
    random = np.random.default_rng(0)
    rows = random.normal(size=(n_rows, 20))
    return rows, np.sin(rows).sum(axis=1) + rows[:, 0] * rows[:, 1] + random.normal(size=n_rows)


def boosted_models() -> dict[str, Any]:
    import lightgbm
    import xgboost
    from sklearn.ensemble import GradientBoostingRegressor

    models = {
        "LightGBM": lightgbm.LGBMRegressor(num_leaves=N_LEAVES, verbose=-1, n_jobs=1),
        "XGBoost": xgboost.XGBRegressor(
            max_leaves=N_LEAVES, max_depth=0, learning_rate=0.02, base_score=0.5, n_jobs=1
        ),
        "scikit-learn": GradientBoostingRegressor(
            max_leaf_nodes=N_LEAVES, max_depth=None, max_features=1
        ),
    }
    return {
        name: model.set_params(n_estimators=N_TREES).fit(*table(4_000))
        for name, model in models.items()
    }


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def against_m2cgen() -> None:
    import m2cgen

    sys.setrecursionlimit(100_000)  # m2cgen recurses over the sum of the trees.
    rivals = {"python": m2cgen.export_to_python, "c": m2cgen.export_to_c}
    print("| Source | Leaves | Language | treegen | m2cgen | Ratio |\n|---|---|---|---|---|---|")
    for name, model in boosted_models().items():
        n_leaves = treegen.load(model).n_leaves
        for language in LANGUAGES:
            ours = min(seconds(partial(treegen.export, model, language)) for _ in range(REPEATS))
            comparison = "– | –"
            if language in rivals:
                theirs = min(seconds(partial(rivals[language], model)) for _ in range(REPEATS))
                comparison = f"{theirs:.2f} s | {theirs / ours:.1f}×"
            print(f"| {name} | {n_leaves:,} | {language} | {ours:.2f} s | {comparison} |")


def forest_row(n_trees: int, language: str) -> str:
    from sklearn.ensemble import ExtraTreesClassifier

    rows, signal = table(8_000)
    forest = ExtraTreesClassifier(
        n_trees, max_features=1, max_leaf_nodes=NODES_PER_FOREST_TREE // 2, random_state=0
    ).fit(rows, signal > 0)
    n_nodes = sum(member.tree_.node_count for member in forest.estimators_)
    taken = seconds(partial(treegen.export, forest, language))
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return (
        f"| {n_nodes:,} | {language} | {taken:.1f} s | {taken / n_nodes * 1e6:.1f} µs "
        f"| {peak / 1e9:.2f} GB |"
    )


def large_forests() -> None:
    """Each runs in a process of its own, so that the peak memory is its own."""
    print("| Nodes | Language | Time | For each node | Peak memory |\n|---|---|---|---|---|")
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for language in LANGUAGES:
            for n_trees in (25, 101):
                print(pool.submit(forest_row, n_trees, language).result())


def main() -> None:
    large_forests()
    print()
    against_m2cgen()


if __name__ == "__main__":
    main()
