"""Hot loops that run as plain Python on small jobs and through Numba on large ones.

Numba is imported only when a job is worth it. Both modes give the same result, so kernels use
`math` rather than NumPy's functions, and no fast-math. Kernels allocate nothing: their callers
pass in every array, which spares reference counting and shortens compilation.
"""

import contextlib
import functools
import hashlib
import inspect
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import Any, Generic, TypeVar

from treegen.errors import notify

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

# Costs are in steps, each about a microsecond of interpreted Python.
_STEPS_TO_LOAD = 300_000
_STEPS_TO_COMPILE = 2_000_000

_unregistered: list[tuple[Callable[..., Any], dict[str, Any]]] = []
_unlowered: list[tuple[Callable[..., Any], Callable[..., Any]]] = []


def helper(function: F) -> F:
    """Let kernels call this function."""
    _unregistered.append((function, {}))
    return function


def inlined(function: F) -> F:
    """A helper for the innermost loop, where a call would cost more than its work."""
    _unregistered.append((function, {"forceinline": True}))
    return function


def lowered(emit: Callable[..., Any]) -> Callable[[F], F]:
    """A helper that compiles to the LLVM code which `emit` writes. It returns an int or None."""

    def register(function: F) -> F:
        _unlowered.append((function, emit))
        return function

    return register


def _lower(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    from numba import extending, types

    result = types.int64 if function.__annotations__["return"] is int else types.none
    typer = functools.wraps(function)(lambda *_: result)
    extending.type_callable(function)(lambda _: typer)
    extending.lower_builtin(function, types.VarArg(types.Any))(emit)


class Kernel(Generic[F]):
    """Decorates a hot loop that Python calls."""

    def __init__(self, function: F) -> None:
        self._function = function
        self._steps = 0

    def sized(self, steps: float) -> F:
        """The quickest way to do a job that would take Python about this many microseconds."""
        self._steps += int(steps)
        if self._steps < _STEPS_TO_LOAD or (self._steps < _STEPS_TO_COMPILE and not self._cached):
            return self._function
        if not self._cached:
            _announce_compilation(is_kept=bool(self._dispatcher.stats.cache_path))
        return self._dispatcher  # type: ignore[no-any-return]

    @functools.cached_property
    def _cached(self) -> bool:
        folder = self._dispatcher.stats.cache_path
        return bool(folder) and any(Path(folder).glob(f"*.{self._function.__qualname__}-*.nbi"))

    @functools.cached_property
    def _dispatcher(self) -> Any:
        import numba.extending

        options = {"_nrt": False, "error_model": "numpy"}
        while _unlowered:
            _lower(*_unlowered.pop())
        while _unregistered:
            function, extra = _unregistered.pop()
            numba.extending.register_jitable(**options, **extra)(function)
        # Numba's cache watches only the kernel's own file, and would miss a changed helper.
        self._function.__qualname__ += "_" + _digest(self._function)
        dispatcher = numba.njit(nogil=True, **options)(self._function)
        with contextlib.suppress(RuntimeError):  # No folder is writable: compile in each run.
            dispatcher.enable_caching()
        return dispatcher


def _digest(kernel: Callable[..., Any]) -> str:
    """A hash of the source in the kernel's folder, and of the helpers that its module imports."""
    files = set(Path(inspect.getfile(kernel)).parent.glob("*.py"))
    imported = filter(inspect.isfunction, kernel.__globals__.values())
    files |= {Path(inspect.getfile(f)) for f in imported if f.__module__.startswith("treegen.")}
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()[:8]


@functools.cache
def _announce_compilation(is_kept: bool) -> None:
    how_often = "once" if is_kept else "in each run until NUMBA_CACHE_DIR names a writable folder"
    notify(
        f"Compiling treegen's fast loops for this machine. This takes a few seconds, {how_often}."
    )


def drain(jobs: deque[T]) -> Iterator[T]:
    """Take jobs that threads share. If one thread fails or sees Ctrl-C, the others stop too."""
    try:
        with contextlib.suppress(IndexError):
            while True:
                yield jobs.popleft()
    finally:
        jobs.clear()


class Workers:
    """Threads that share out calls to compiled kernels, which release the interpreter's lock."""

    def __init__(self, count: int, pool: ThreadPoolExecutor | None) -> None:
        self.count = count
        self._pool = pool

    def run(self, task: Callable[[int], object], n_tasks: int) -> None:
        """Call `task(0)` .. `task(n_tasks - 1)` at once, and wait for them all."""
        if self._pool is None:
            for index in range(n_tasks):
                task(index)
            return
        others = [self._pool.submit(task, index) for index in range(1, n_tasks)]
        task(0)
        for other in others:
            other.result()

    def shares(self, length: int, least: int = 1) -> Sequence[tuple[int, int]]:
        """Cut `0 .. length` into a range for each thread, none shorter than `least`."""
        count = max(1, min(self.count, length // least))
        return list(pairwise(length * index // count for index in range(count + 1)))


@contextlib.contextmanager
def workers(threads: int | None) -> Iterator[Workers]:
    """Start `threads` workers, counting the caller. `None` means one for each core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    count = threads or cores or 1
    if count == 1:
        yield Workers(1, None)
    else:
        with ThreadPoolExecutor(count - 1) as pool:
            yield Workers(count, pool)
