"""Memory, start-up time, and the wait on the first run. Each figure comes from a new process."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from report import best_time, print_head, print_row

import treegen

PENGUINS = Path(__file__).parent.parent / "examples" / "penguins.csv"
_TABLE = """
import resource, numpy as np, treegen
x = np.random.default_rng(0).standard_normal(({rows}, 20))
y = x[:, 0] * x[:, 1] + np.sin(x[:, 2]) + np.random.default_rng(1).standard_normal({rows})
y = y if {regression} else y > 0
"""
_PEAK = """
treegen.train(x[:50_000], y[:50_000], **{options})
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
treegen.train(x, y, **{options})
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / x.nbytes)
"""


def _run(*arguments: object, **options: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def memory() -> None:
    """Peak resident memory on top of a noisy table of 20 columns, over the table's size."""
    print_head(["Extra memory", "1 million rows", "10 million rows"])
    jobs = {
        "Default tree, classes": (False, {}),
        "Default tree, regression": (True, {}),
        "Unpruned tree, regression": (True, {"prune": "none"}),
        "C4.5": (False, {"algorithm": "c45"}),
        "Boosting": (False, {"algorithm": "gbdt", "n_trees": 20}),
    }
    for name, (regression, options) in jobs.items():
        script = partial((_TABLE + _PEAK).format, regression=regression, options=options)
        print_row([name, *(f"{float(_run('-c', script(rows=n))):.2f}×" for n in (10**6, 10**7))])


def startup() -> None:
    print_head(["Start-up", "Time"])
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.json")
        treegen.train(PENGUINS, "species").save(model)
        for arguments in (["--help"], ["rules", model], ["export", model, "--to", "c"]):
            seconds = best_time(partial(_run, "-m", "treegen", *arguments), 1.5)
            print_row([f"`treegen {arguments[0]}`", f"{seconds:.2f} s"])
        for algorithm in ("cart", "c45", "gbdt"):
            script = _TABLE.format(rows=100_000, regression=False)
            script += f"treegen.train(x, y, {algorithm!r}).predict(x)"
            env = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, algorithm))}
            cold, warm = (best_time(partial(_run, "-c", script, env=env), 0) for _ in range(2))
            print_row([f"Compiling for {algorithm}, once", f"{cold - warm:.1f} s"])
