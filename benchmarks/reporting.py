"""The report and the picture of a large tree. Each command runs in a new process."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from report import best_time, print_head, print_row
from sklearn.tree import DecisionTreeClassifier, export_graphviz
from tables import flights

import treegen


def _treegen(*arguments: object) -> None:
    command = [sys.executable, "-m", "treegen", *map(str, arguments)]
    subprocess.run(command, capture_output=True, check=True)


def _peer_picture(estimator: DecisionTreeClassifier) -> None:
    dot = export_graphviz(estimator, filled=True)
    subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True)


def main() -> None:
    x, y = flights()
    print_head(["Leaves", "Report", "With 10,000 rows", "Unverified", "Size", "SVG, against dot"])
    for leaves in (500, 5_000):
        estimator = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(x, y)
        with tempfile.TemporaryDirectory() as folder:
            model, data, page = (Path(folder, name) for name in ("m.json", "t.csv", "r.html"))
            treegen.train(x, y, max_leaves=leaves, prune="none").save(model)
            x.assign(label=y).sample(10_000, random_state=0).to_csv(data, index=False)
            times = [
                best_time(partial(_treegen, "report", model, "-o", page, *options), 5)
                for options in ([], ["--data", data], ["--verify", "none"])
            ]
            size = f"{page.stat().st_size / 1e6:.1f} MB"
        own = best_time(partial(treegen.export, estimator, "svg"), 1)
        ratio = best_time(partial(_peer_picture, estimator), 1) / own
        print_row([f"{leaves:,}", *(f"{time:.1f} s" for time in times), size, f"{ratio:.1f}×"])
