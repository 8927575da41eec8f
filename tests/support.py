"""Helpers that many tests share."""

import contextlib
import io
import math
import os
import random
import shutil
import sqlite3
from pathlib import Path
from typing import NamedTuple

import pytest

import treegen
from treegen.cli import main
from treegen.model.schema import Feature
from treegen.model.tree import Split, unfold_tree
from treegen.verification import Verifier

ROOT = Path(__file__).parent.parent
PENGUINS = ROOT / "examples" / "penguins.csv"
TARGETS = [("python", None), ("c", None), ("sql", "sqlite"), ("sql", "duckdb")]


def assert_exact(model, data=None):
    """Run the model's code in every target."""
    verifier = Verifier(model, data)
    for to, dialect in TARGETS:
        result = verifier.check(to, dialect=dialect)
        assert result.ok, str(result)
        assert result.rules_covered == result.rules


RUNTIMES = {"javascript": "node", "java": "javac"}


def assert_exact_in_languages(model, data=None, languages=tuple(RUNTIMES)):
    """Run the model's JavaScript and Java. Outside CI, a missing runtime is passed over."""
    verifier = Verifier(model, data)
    for to in languages:
        if os.environ.get("CI") or shutil.which(RUNTIMES[to]):
            result = verifier.check(to)
            assert result.ok, str(result)
            assert result.rules_covered == result.rules


def generated(model):
    """The names that the model's Python defines."""
    names = {}
    exec(treegen.export(model, "python"), names)
    return names


def in_sqlite(query, columns, rows, table="data"):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE {table} ({columns})")
        database.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)
        return database.execute(query).fetchall()


def require(tool):
    """Skip without an optional compiler, except in CI."""
    if not shutil.which(tool):
        absent(tool)
    return tool


def absent(tool):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{tool} is not installed")


class Run(NamedTuple):
    status: int
    out: str
    err: str


def cli(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(argument) for argument in arguments])
    return Run(status, out.getvalue(), err.getvalue())


def table(text):
    """Columns from lines of words, the first line being the names."""
    names, *rows = (line.split() for line in text.strip().splitlines())
    cells = [[int(word) if word.isdigit() else word for word in row] for row in rows]
    return dict(zip(names, map(list, zip(*cells, strict=True)), strict=True))


FEATURES = (
    Feature("a"),
    Feature("b"),
    Feature("colour", "category", ("blue", "green", "grey", "pink", "red", "tan", "teal"), True),
    Feature("size", "category", (-1, 0, 2.5, 7)),
)
THRESHOLDS = (-1e300, -2.5, 0.0, 5e-324, 0.1, 24.087866, 1e22, math.inf)


def random_nodes(rng, depth, leaf, thresholds=THRESHOLDS, features=FEATURES):
    """Linked nodes with every kind of split, and with branches that no row can reach."""
    if depth == 0 or rng.random() < 0.15:
        return leaf()
    index = rng.randrange(len(features))
    count = 2 if features[index].kind == "number" else rng.randint(2, 4)
    children = [random_nodes(rng, depth - 1, leaf, thresholds, features) for _ in range(count)]
    if features[index].kind == "number":
        return Split(index, children, rng.randrange(2), threshold=rng.choice(thresholds))
    codes = range(len(features[index].categories))
    members = {code: rng.randrange(count) for code in codes if rng.random() < 0.8}
    return Split(index, children, rng.randrange(count), 0.0, rng.randrange(count), members)


def follow(node, row):
    """A naive twin of the model's walk."""
    while isinstance(node, Split):
        feature = FEATURES[node.feature]
        value = row[feature.name]
        if value is None:
            branch = node.missing
        elif feature.kind == "number":
            branch = 0 if value <= node.threshold else 1
        else:
            code = feature.categories.index(value) if value in feature.categories else None
            branch = node.members.get(code, node.other)
        node = node.children[branch]
    return node


def random_rows(rng, count):
    near = [math.nextafter(t, side) for t in THRESHOLDS for side in (-math.inf, t, math.inf)]
    choices = [near, near, [*FEATURES[2].categories, "new"], [*FEATURES[3].categories, 3]]
    pairs = list(zip(FEATURES, choices, strict=True))
    return [{f.name: rng.choice([*values, None]) for f, values in pairs} for _ in range(count)]


def model_of(roots, features=FEATURES, **facts):
    trees = tuple(unfold_tree(root, lambda node: node) for root in roots)
    facts.setdefault("base", (0.0,) * trees[0].values.shape[1])
    return treegen.Model(features, trees, **facts)


def random_classifier(seed, depth=4, **options):
    rng = random.Random(seed)
    shares = [(1.0, 0.0, 0.0), (0.5, 0.25, 0.25), (0.1, 0.7, 0.2), (0.0, 0.5, 0.5), (0.3, 0.3, 0.4)]
    root = random_nodes(rng, depth, lambda: rng.choice(shares), **options)
    return root, model_of([root], options.get("features", FEATURES), labels=("x", "y", "z"))
