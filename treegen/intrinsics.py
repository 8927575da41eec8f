"""Writing LLVM instructions for kernels, and the one that several of them share."""

from collections.abc import Sequence
from typing import Any

from treegen.arrays import Array
from treegen.kernels import lowered


def address_of(context: Any, builder: Any, signature: Any, args: Sequence[Any], at: int = 0) -> Any:
    """Where `array[index]` lies, given the place of a flat array and its index in the call."""
    array = context.make_array(signature.args[at])(context, builder, args[at])
    return builder.gep(array.data, [args[at + 1]])


def call_void(builder: Any, name: str, *args: Any) -> None:
    from llvmlite import ir
    from numba.core.cgutils import get_or_insert_function

    kind = ir.FunctionType(ir.VoidType(), [arg.type for arg in args])
    builder.call(get_or_insert_function(builder.module, kind, name), args)


def _emit_prefetch(context: Any, builder: Any, signature: Any, args: Sequence[Any]) -> None:
    from llvmlite import ir

    address = address_of(context, builder, signature, args)
    address = builder.bitcast(address, ir.IntType(8).as_pointer())
    for_reading, into_every_cache, as_data = map(ir.IntType(32), (0, 3, 1))
    call_void(builder, "llvm.prefetch.p0", address, for_reading, into_every_cache, as_data)


@lowered(_emit_prefetch)
def prefetch(array: Array, index: int) -> None:
    """Start fetching an entry that will soon be read."""
