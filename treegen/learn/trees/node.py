"""What the split searches know about the node in hand, and how they compare gains."""

import math
from typing import NamedTuple

from treegen.arrays import Floats
from treegen.kernels import inlined

NO_SPLIT = -math.inf
_GRID = 2.0**32


class Node(NamedTuple):
    tallies: Floats
    weight: float
    mean: float  # Of the target, in regression.
    purity: float
    impurity: float  # Times the weight, so it is the most that a split can gain.


@inlined
def grain(node: Node) -> float:
    return node.impurity / _GRID


@inlined
def gain_of(node: Node, purity: float) -> float:
    """The gain, rounded so that splits which tie in theory also tie in floating point."""
    return max(0.0, math.floor((purity - node.purity) / grain(node) + 0.5) * grain(node))
