"""Every way to get a `Model` other than training one."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from treegen.data import plain_data
from treegen.errors import TreegenError, suggestion
from treegen.files import read_bytes
from treegen.importers.dict_tree import from_dict
from treegen.model import storage
from treegen.model.model import Model

_TASKS = ("classification", "regression")
_BINARY_PICKLE = (b"\x80", b"}q")
_TEXT_PICKLE = b"(dp"
_MODEL_FILE = re.compile(rf'"format"\s*:\s*"{storage.FORMAT}"')


def load(
    source: object, *, task: str | None = None, feature_names: Sequence[str] | None = None
) -> Model:
    """Open a model file, or a dict tree given directly or in a JSON, YAML or pickle file.

    A dict tree does not say whether leaves that are numbers are labels, nor which columns the
    table had and in what order. `task` and `feature_names` do.
    """
    if task not in (None, *_TASKS):
        raise TreegenError(f"There is no task {task!r}. {suggestion(task, _TASKS)}")
    source = getattr(source, "best_estimator_", source)  # A fitted search over parameters.
    if isinstance(fitted := getattr(source, "model_", None), Model):
        source = fitted
    found = _read_file(Path(source)) if isinstance(source, str | os.PathLike) else source
    if isinstance(found, Mapping) or (found is not source and not isinstance(found, Model)):
        return from_dict(found, task, feature_names)
    if task is not None or feature_names is not None:
        raise TreegenError("task and feature_names apply to dict trees only. Leave them out.")
    if isinstance(found, Model):
        return found
    raise TreegenError(
        f"Cannot load a {type(source).__name__}. Pass a path, a dict tree or a treegen model."
    )


def _read_file(path: Path) -> Any:
    content, name, suffix = read_bytes(path), str(path), path.suffix.lower()
    if content.startswith((*_BINARY_PICKLE, _TEXT_PICKLE)) or suffix in (".pkl", ".pickle"):
        return plain_data.read_pickle(content, name)
    text = plain_data.decode_text(content, name)
    if not text.strip():
        raise TreegenError(f"{name} is empty. Pass a model file or a dict tree.")
    if _MODEL_FILE.search(text):
        return Model(**vars(storage.decode(text, name)))
    if suffix == ".json":
        return plain_data.read_json(text, name)
    if suffix in (".yaml", ".yml") or text.lstrip().startswith("{"):
        # Braces in a .txt file are JSON or a printed Python dict, and YAML reads both.
        tree = plain_data.read_yaml(text, name)
        if isinstance(tree, dict):
            return tree
    raise TreegenError(
        f"{name} is not a model. Pass a file that treegen saved, or a dict tree in JSON, YAML "
        "or pickle."
    )
