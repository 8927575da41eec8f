"""A meeting point for threads inside a kernel.

Threads meet twice for each split. Waking a thread from Python takes longer than most splits do.
"""

import numpy as np

from treegen.arrays import Array
from treegen.kernels import helper
from treegen.learn.boosting.instructions import give_way, observe, publish

_SPACING = 16  # Keeps each thread's count of arrivals in a cache line of its own.
_CANCELLED = 1
_SPINS = 2_000  # After this many, the awaited thread may be waiting for this very core.


def new_barrier(n_threads: int) -> Array:
    return np.zeros(n_threads * _SPACING, np.int64)


def cancel(barrier: Array) -> None:
    """Release the threads that wait for one that will never come."""
    barrier[_CANCELLED] = 1


@helper
def meet(barrier: Array, thread: int) -> bool:
    """Wait for all threads. False means that the job is cancelled."""
    arrivals = barrier[thread * _SPACING] + 1
    publish(barrier, thread * _SPACING, arrivals)
    spins = 0
    for other in range(0, len(barrier), _SPACING):
        while observe(barrier, other) < arrivals and not observe(barrier, _CANCELLED):
            spins += 1
            if spins > _SPINS:
                give_way()
    return not observe(barrier, _CANCELLED)
