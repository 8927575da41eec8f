"""Processor instructions that Numba has no words for, each with a twin in plain Python."""

import os
import time
from collections.abc import Sequence
from typing import Any

from treegen.arrays import Array
from treegen.kernels import lowered


def _address(context: Any, builder: Any, signature: Any, args: Sequence[Any]) -> Any:
    """Where `array[index]` lies, for a call that starts with a flat array and an index."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(array.data, [args[1]])


def _call(builder: Any, name: str, *args: Any) -> None:
    from llvmlite import ir
    from numba.core.cgutils import get_or_insert_function

    kind = ir.FunctionType(ir.VoidType(), [arg.type for arg in args])
    builder.call(get_or_insert_function(builder.module, kind, name), args)


def _emit_add_pair(context: Any, builder: Any, signature: Any, args: Sequence[Any]) -> None:
    from llvmlite import ir

    pair = ir.VectorType(ir.IntType(64), 2)(None)
    for place, value in enumerate(args[2:]):
        pair = builder.insert_element(pair, value, ir.IntType(32)(place))
    address = builder.bitcast(_address(context, builder, signature, args), pair.type.as_pointer())
    builder.store(builder.add(builder.load(address, align=8), pair), address, align=8)


@lowered(_emit_add_pair)
def add_pair(array: Array, index: int, first: int, second: int) -> None:
    """Add to two adjacent 64-bit integers at the cost of one."""
    array[index] += first
    array[index + 1] += second


def _emit_prefetch(context: Any, builder: Any, signature: Any, args: Sequence[Any]) -> None:
    from llvmlite import ir

    address = _address(context, builder, signature, args)
    address = builder.bitcast(address, ir.IntType(8).as_pointer())
    for_reading, into_every_cache, as_data = map(ir.IntType(32), (0, 3, 1))
    _call(builder, "llvm.prefetch.p0", address, for_reading, into_every_cache, as_data)


@lowered(_emit_prefetch)
def prefetch(array: Array, index: int) -> None:
    """Start fetching an entry that will soon be read."""


def _emit_publish(context: Any, builder: Any, signature: Any, args: Sequence[Any]) -> None:
    builder.store_atomic(args[2], _address(context, builder, signature, args), "release", 8)


@lowered(_emit_publish)
def publish(array: Array, index: int, value: int) -> None:
    """Store a 64-bit integer. A thread that observes it also sees every earlier store."""
    array[index] = value


def _emit_observe(context: Any, builder: Any, signature: Any, args: Sequence[Any]) -> Any:
    return builder.load_atomic(_address(context, builder, signature, args), "acquire", 8)


@lowered(_emit_observe)
def observe(array: Array, index: int) -> int:
    """Load a 64-bit integer that another thread publishes."""
    return int(array[index])


def _emit_give_way(context: Any, builder: Any, signature: Any, args: Sequence[Any]) -> None:
    _call(builder, "SwitchToThread" if os.name == "nt" else "sched_yield")


@lowered(_emit_give_way)
def give_way() -> None:
    """Offer this core to another thread."""
    time.sleep(0)
