"""What the user asks of the SQL: its shape, its outputs and their names."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from treegen.errors import TreegenError, listing, suggestion
from treegen.model.model import Model
from treegen.targets import common
from treegen.targets.dialects import Dialect

SHAPES = ("select", "view", "dbt", "case")
OUTPUTS = ("prediction", "probabilities", "scores", "rule")
_LONGEST_STEM = 45  # Bytes, so that a probability's name fits PostgreSQL's 63.

Outputs = str | Sequence[str] | Mapping[str, str]
Keep = str | Sequence[str]


@dataclass(frozen=True)
class Request:
    shape: str = "select"
    # Each output's name, or the prefix of its columns' names. An empty one means the usual.
    outputs: dict[str, str] = field(default_factory=lambda: {"prediction": ""})
    keep: list[str] | None = None  # The table's columns to return. None is all of them.


def make_request(
    model: Model,
    shape: str | None = None,
    outputs: Outputs | None = None,
    keep: Keep | None = None,
    probabilities: bool = False,
) -> Request:
    if not isinstance(outputs, Mapping):
        pairs = [item.partition("=") for item in _items(outputs or "prediction")]
        outputs = {kind.strip(): name.strip() for kind, _, name in pairs}
        if len(outputs) < len(pairs):
            raise TreegenError("An output is listed twice. List each once.")
    more = ["probabilities"] * bool(model.labels) + ["scores"] * (not model.is_single_tree)
    named = dict(outputs) | {kind: "" for kind in more if probabilities and kind not in outputs}
    request = Request(shape or "select", named, None if keep is None else _items(keep))
    if request.shape not in SHAPES:
        raise TreegenError(f"SQL has no shape {shape!r}. {suggestion(shape, SHAPES)}")
    for kind in named or [""]:
        if kind not in OUTPUTS:
            raise TreegenError(f"SQL has no output {kind!r}. {suggestion(kind, OUTPUTS)}")
    if "probabilities" in named and not model.labels:
        raise TreegenError("A regression model has no probabilities. Ask for its prediction.")
    if "rule" in named and not model.is_single_tree:
        raise TreegenError("A row meets many rules of an ensemble. Leave the output rule out.")
    if request.shape == "case":
        if not model.is_single_tree:
            raise TreegenError("A bare CASE holds a single tree. Use --shape select.")
        if keep is not None or named not in ({"prediction": ""}, {"rule": ""}):
            raise TreegenError(
                "A bare CASE gives one unnamed value, the prediction or the rule. "
                "Use --shape select for more."
            )
    return request


def _items(listed: Keep) -> list[str]:
    if isinstance(listed, str):
        return [item.strip() for item in listed.split(",") if item.strip()]
    return list(listed)


def output_names(model: Model, request: Request) -> dict[str, list[str]]:
    """Each output's columns. A usual name gets a number where a feature has it already."""
    names = common.Names(model.feature_names)
    stems = [
        common.words(label).encode()[:_LONGEST_STEM].decode(errors="ignore") or str(index)
        for index, label in enumerate(model.labels)
    ]
    found = {}
    for kind, chosen in request.outputs.items():
        name = chosen or {"probabilities": "probability", "scores": "score"}.get(kind, kind)
        if kind == "probabilities" or (kind == "scores" and len(model.base) > 1):
            own = common.Names() if chosen else names
            found[kind] = [own.claim(f"{name}_{stem}") for stem in stems]
        else:
            found[kind] = [chosen or names.claim(name)]
    return found


def require_distinct(names: Sequence[str], dialect: Dialect) -> None:
    uses = Counter(map(dialect.folded, names))
    if alike := [name for name in names if uses[dialect.folded(name)] > 1]:
        raise TreegenError(
            f"{dialect.name} cannot tell the columns {listing(alike)} apart. Rename one."
        )
