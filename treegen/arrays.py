"""Short names for array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def spans(starts: Ints, lengths: Ints) -> Ints:
    """Join the ranges `start .. start + length` into one array."""
    joined: Ints = (starts - lengths.cumsum() + lengths).repeat(lengths)
    joined += np.arange(len(joined))
    return joined
