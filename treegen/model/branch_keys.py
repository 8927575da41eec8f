"""The words for a branch: `<= 2.45`, `in {Dream, Torgersen} or missing`, `is missing`."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from treegen.data.columns import Value
from treegen.data.spelling import TRUTH, read_number, typed

MISSING = "is missing"
PRESENT = "is not missing"
OR_MISSING = " or missing"

_COMPARISON = re.compile(r"\s*(<=|≤|<|>=|≥|>)\s*(\S+)( or missing)?\s*")
_SET = re.compile(r"(not )?in \{(.*)\}( or missing)?", re.DOTALL)
_MEMBER = re.compile(r'\s*+("(?:[^"\\]|\\.)*+"|(?!")[^,]*+)\s*+(?:,|\Z)', re.DOTALL)
_MEMBERS = re.compile(f"(?:{_MEMBER.pattern})*+", re.DOTALL)
_NULLS = (MISSING, "null", "NaN")  # JSON writes the keys None and NaN so.


def spell_number(number: float) -> str:
    """The shortest text that reads back as the same double."""
    return repr(number).removesuffix(".0")


def spell_value(value: Value) -> str:
    """A category as it is, or quoted where it could be taken for something else."""
    if not isinstance(value, str):
        return json.dumps(value)
    bare = value.isprintable() and re.fullmatch(r'[^\s,{}"]([^,{}"]*[^\s,{}"])?', value)
    return value if bare and scalar(value) == value else json.dumps(value, ensure_ascii=False)


def spell_set(values: Iterable[Value], negated: bool = False) -> str:
    return "not " * negated + "in {" + ", ".join(map(spell_value, values)) + "}"


def scalar(text: str) -> Value:
    """Undo what JSON does to a key that is a number or a boolean."""
    return TRUTH.get(text, typed(text))


@dataclass(frozen=True)
class Cut:
    """Two keys that part a column at a threshold."""

    threshold: float
    low: int  # The position of the key that takes the low values.
    missing: int  # 0 where gaps go with the low values, else 1.


def read_cut(keys: Sequence[object]) -> Cut | None:
    """The threshold that a node's keys state, if they do. A lone `<0` is a category."""
    if len(keys) != 2:
        return None
    if set(keys) == {MISSING, PRESENT}:
        return Cut(math.inf, keys.index(PRESENT), missing=1)
    first, second = (_COMPARISON.fullmatch(key) if isinstance(key, str) else None for key in keys)
    if not first or not second:
        return None
    low_at = int(first[1][0] not in "<≤")
    low, high = (second, first) if low_at else (first, second)
    signs = (low[1].replace("≤", "<="), high[1].replace("≥", ">="))
    threshold = read_number(low[2])
    if threshold is None or threshold != read_number(high[2]) or not math.isfinite(threshold):
        return None
    if signs not in (("<=", ">"), ("<", ">=")) or (low[3] and high[3]):
        return None
    if low[1] == "<":
        threshold = math.nextafter(threshold, -math.inf)
    return Cut(threshold, low_at, missing=0 if low[3] else 1)


def sides_among(keys: Sequence[object]) -> list[object]:
    """The two sides of a threshold, if they are the only comparisons among these keys."""
    sides = [key for key in keys if _COMPARISON.fullmatch(str(key))]
    return sides if read_cut(sides) else []


def are_comparisons(keys: Sequence[object]) -> bool:
    """Whether several keys all compare with a number, and so are surely not meant as text."""
    matches = [_COMPARISON.fullmatch(str(key)) for key in keys]
    return len(keys) > 1 and all(m and re.fullmatch(r"[-+\d.,e]+", m[2]) for m in matches)


@dataclass(frozen=True)
class Choice:
    """One key of a split on categories."""

    values: tuple[Value, ...] = ()
    negated: bool = False
    missing: bool = False
    quoted: bool = False  # Its text is certain to be text, though it may look like a number.


def read_choice(key: Value | None) -> Choice:
    if key is None or key != key or key in _NULLS:
        return Choice(missing=True)
    match = _SET.fullmatch(key) if isinstance(key, str) else None
    if not match:
        return Choice((key,))
    try:
        if not _MEMBERS.fullmatch(match[2]):
            raise ValueError
        members = [member.rstrip() for member in _MEMBER.findall(match[2]) if member]
        values = tuple(json.loads(m) if m.startswith('"') else m for m in members)
    except ValueError:
        return Choice((key,))
    return Choice(values, bool(match[1]), bool(match[3]), quoted='"' in match[2])
