"""Casts to machine integers, typed as the plain integers that they stand for in kernels."""

from collections.abc import Callable
from typing import cast

import numpy as np

# On a constant, this also stops Numba from compiling a helper once more for that very value.
signed = cast(Callable[[float], int], np.int64)
# An index that cannot be negative spares Numba's check for counting from the end.
unsigned = cast(Callable[[int], int], np.uint64)
