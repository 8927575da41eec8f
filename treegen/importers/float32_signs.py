"""A StandardScaler does not record that it was given float32, but thresholds behind it show it.

The signs are only ever a reason to ask the user, and never change a model.
"""

import math
from collections.abc import Sequence

import numpy as np

from treegen.arrays import Array, Flags, Floats
from treegen.importers.ensemble import Ensemble
from treegen.importers.inputs import Input
from treegen.importers.monotone import Curve, as_float32, last_at_most
from treegen.importers.nodes import Nodes

_MOST_CHANCE = 1e-6  # That thresholds from doubles look as if they came from float32.
_MOST_CUTS = 50  # Looked at in each column.
_NEIGHBOURS = np.arange(-16, 17, dtype=np.int32)
_SHORT = 2**20  # A midpoint of two float32 numbers leaves at least these low bits of a double 0.


def shows_float32(ensemble: Ensemble, wide: Sequence[Input], narrow: Sequence[Input]) -> bool:
    """`wide` and `narrow` are the estimator's inputs, from doubles and from float32."""
    if not ensemble.cuts_at_values and ensemble.read is as_float32:
        return False  # Midpoints of numbers that the library itself rounds tell nothing.
    nodes, chance = Nodes(ensemble.trees), 1.0
    for column, splits in nodes.splits_by_column(len(wide)).items():
        curves = wide[column].curve, narrow[column].curve
        cuts = np.unique(nodes.threshold[splits])
        cuts = cuts[np.abs(cuts) > 1e-30][:_MOST_CUTS]  # LightGBM adds two beside zero.
        if not len(cuts) or not wide[column].steps or wide[column].categories is not None:
            continue
        inner = slice(1, -1)  # The outermost cuts may only part gaps from numbers.
        if ensemble.cuts_at_values:
            values = np.nextafter(cuts.astype(np.float32), np.inf)
            chance *= _chance_of_values(values[inner], *curves)
            chance *= _chance_of_whole_numbers(values, *curves)
        else:
            chance *= _chance_of_midpoints(cuts[inner])
        if chance == math.inf:
            return False
        if chance < _MOST_CHANCE:
            return True
    return False


def _chance_of_midpoints(cuts: Floats) -> float:
    """LightGBM keeps a midpoint one step up. Round numbers are short in either precision."""
    bits = np.abs(cuts).view(np.int64) + 1
    if (bits % _SHORT > 2).any():
        return math.inf
    return float(np.prod(np.where(bits % 2**40 > 2, 1e-2, 1.0)))


def _chance_of_values(values: Array, wide: Curve, narrow: Curve) -> float:
    """Arithmetic in float32 cannot give every float32 number."""
    if not len(values):
        return 1.0
    nearby = (values.view(np.int32)[:, None] + _NEIGHBOURS).view(np.float32)
    if not _is_result(narrow, values).all():
        return math.inf
    by_luck = _is_result(narrow, nearby.ravel()).reshape(nearby.shape).mean(axis=1)
    # Doubles that happen to be float32 numbers, as whole ones are, often round the same way.
    is_telling = ~_is_result(lambda x: as_float32(wide(as_float32(x))), values)
    return float(np.prod(by_luck[is_telling]))


def _chance_of_whole_numbers(values: Array, wide: Curve, narrow: Curve) -> float:
    """A cut at a whole number shows how that number was rounded."""
    raw = last_at_most(wide, values.astype(float))
    whole = np.round(raw)
    by_luck = 2 * np.abs(raw - whole)
    is_telling = (narrow(whole) == values) & (as_float32(wide(whole)) != values)
    return float(np.prod(by_luck[is_telling & (by_luck < 1e-4)]))


def _is_result(curve: Curve, values: Array) -> Flags:
    return np.asarray(curve(last_at_most(curve, values.astype(float))) == values)
