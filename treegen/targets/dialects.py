"""How SQL engines differ."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from treegen.errors import TreegenError, suggestion

# Stands for a line break inside a name until the layout is done, so that it is not indented.
NAME_BREAK = "\0"
_MOST_PARTS = 50


@dataclass(frozen=True)
class Dialect:
    """Formats take the raw column as `{x}`."""

    name: str
    quote: str
    number: Callable[[float], str]
    character: str  # The function that makes a character from its code.
    greatest: str
    read_number: str
    read_code: str  # For categories that are numbers; other text is missing.
    read_text: str
    read_trimmed: str
    read_parsed: str  # The number in a column that is not stored as text, else NULL.
    to_float32: str  # A double, rounded to the nearest float32.
    float32: str  # The type whose sums round that way, if there is one.
    fence: str  # Stops the engine from computing a stage's columns again wherever they are used.
    # SQLite cannot drop helper columns from `*`, so it names values in a subquery for each output.
    stages_per_output: bool

    def identifier(self, name: str) -> str:
        if not name or "\0" in name:
            raise TreegenError(f"SQL cannot name a column or table {name!r}. Rename it.")
        escaped = name.replace(self.quote, self.quote * 2).replace("\n", NAME_BREAK)
        return self.quote + escaped + self.quote

    def string(self, text: str) -> str:
        """Control characters are spelled by code, as editors and clients change line ends."""
        parts = [
            f"{self.character}({ord(part)})" if index % 2 else "'" + part.replace("'", "''") + "'"
            for index, part in enumerate(re.split(r"([\x00-\x1f])", text))
            if part
        ]
        while len(parts) > _MOST_PARTS:
            parts = [f"({' || '.join(group)})" for group in batches(parts, _MOST_PARTS)]
        return " || ".join(parts) or "''"


def batches(items: list[str], size: int) -> list[list[str]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _sqlite_number(value: float) -> str:
    """SQLite before 3.54 can misread a literal by one step, so spell those at risk another way."""
    if value == 0 or 1e-45 < abs(value) < 1e39:
        # It errs only where the decimal lies almost halfway between two doubles.
        step = math.ulp(math.nextafter(value, 0))
        is_safe = abs(Decimal(repr(value)) - Decimal(value)) <= Decimal(0.49 * step)
        return repr(value) if is_safe else f"{value:.16e}"
    fraction, exponent = math.frexp(value)
    whole, rest = divmod(abs(exponent - 53), 62)
    factors = [str(2**62)] * whole + [str(2**rest)]
    sign = " * " if exponent > 53 else " / "
    return "(" + sign.join([f"CAST({int(fraction * 2**53)} AS REAL)", *factors]) + ")"


def _with_exponent(value: float) -> str:
    """Without an exponent, a literal would be a decimal."""
    text = repr(value)
    return text if "e" in text else text.removesuffix(".0") + "e0"


# Comparing with a REAL makes SQLite convert text that spells a number; other text sorts above.
_SQLITE_IF_NUMBER = "CASE WHEN {x} <= CAST(9e999 AS REAL) THEN CAST({x} AS REAL)"

DIALECTS = {
    "sqlite": Dialect(
        name="SQLite",
        quote="`",  # A misspelt name in double quotes would be read as a string.
        number=_sqlite_number,
        character="CHAR",
        greatest="MAX",
        # A bad JSON path is SQLite's one way to raise an error with a message from a SELECT.
        read_number=_SQLITE_IF_NUMBER
        + "\n     WHEN TRIM({x}) <> '' THEN JSON_EXTRACT(0, 'not a number: ' || {x}) END",
        read_code=_SQLITE_IF_NUMBER + " END",
        read_text="{x} || ''",
        read_trimmed="TRIM({x})",
        read_parsed="+{x}",
        to_float32="({x} * 536870913 - ({x} * 536870913 - {x}))",  # Veltkamp's split, by 2^29 + 1.
        float32="",
        fence="LIMIT -1 OFFSET 0",
        stages_per_output=True,
    ),
    "duckdb": Dialect(
        name="DuckDB",
        quote='"',
        number=_with_exponent,
        character="CHR",
        greatest="GREATEST",
        read_number="NULLIF(CAST({x} AS DOUBLE), 'NaN')",
        read_code="NULLIF(TRY_CAST({x} AS DOUBLE), 'NaN')",
        read_text="CAST({x} AS VARCHAR)",
        read_trimmed="TRIM(CAST({x} AS VARCHAR), ' ')",
        read_parsed="IF(TYPEOF({x}) SIMILAR TO 'VARCHAR.*|ENUM.*', NULL, TRY_CAST({x} AS DOUBLE))",
        to_float32="CAST(CAST({x} AS FLOAT) AS DOUBLE)",
        float32="FLOAT",
        fence="",
        stages_per_output=False,
    ),
}


def find_dialect(name: str | None) -> Dialect:
    if name is not None and name not in DIALECTS:
        raise TreegenError(f"There is no dialect {name!r}. {suggestion(name, DIALECTS)}")
    return DIALECTS[name or "sqlite"]
