"""Training with options from a YAML file."""

from pathlib import Path
from typing import Any

from treegen.data.plain_data import read_yaml_file
from treegen.errors import TreegenError

_NAMES = ("target", "sample_weight", "exclude", "categorical")


def with_config(given: dict[str, Any]) -> dict[str, Any]:
    """Replace the `config` option with the options in that file. The others override them."""
    given = {name: value for name, value in given.items() if value is not None}
    if "config" not in given:
        return given
    path = Path(str(given.pop("config")))
    found = read_yaml_file(path) or {}
    if not isinstance(found, dict):
        raise TreegenError(f"{path} must map options to values, as in `max_depth: 4`.")
    options = {
        str(name).replace("-", "_"): value for name, value in found.items() if value is not None
    }
    for name in _NAMES:  # A column may be called 2024.
        if (value := options.get(name)) is not None:
            options[name] = list(map(_name, value)) if isinstance(value, list) else _name(value)
    if isinstance(options.get("validation"), str):
        options["validation"] = path.parent / options["validation"]
    return options | given


def _name(value: object) -> object:
    return str(value) if isinstance(value, int | float) else value
