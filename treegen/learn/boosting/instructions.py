"""Processor instructions that Numba has no words for, each with a twin in plain Python."""

import contextlib
import os
import time
from collections.abc import Sequence
from typing import Any

from treegen.arrays import Array
from treegen.intrinsics import address_of, call_void
from treegen.kernels import lowered
from treegen.learn.boosting.binning import BINS

PANEL_LANES = 32
STRIDE = 2 * BINS + 8  # A power of two would crowd every lane's first bins into one cache set.


def _emit_add_to_bins(context: Any, builder: Any, signature: Any, args: Sequence[Any]) -> None:
    """One vector addition for each lane, with no loop: LLVM's own unrolling is a third slower."""
    from llvmlite import ir

    word = ir.IntType(64)
    sums, bins = (address_of(context, builder, signature, args, at) for at in (0, 2))
    mask, pair = args[4], ir.VectorType(word, 2)(None)
    for place, value in enumerate(args[5:]):
        pair = builder.insert_element(pair, value, word(place))

    def if_any(bits: int) -> Any:
        return builder.if_then(builder.icmp_unsigned("!=", builder.and_(mask, word(bits)), word(0)))

    with contextlib.ExitStack() as while_lanes_remain:
        for lane in range(PANEL_LANES):
            if lane % 4 == 0:
                while_lanes_remain.enter_context(if_any(-1 << lane))
            with if_any(1 << lane):
                found = builder.zext(builder.load(builder.gep(bins, [word(lane)])), word)
                first = builder.gep(sums, [word(lane * STRIDE)])
                target = builder.gep(builder.bitcast(first, pair.type.as_pointer()), [found])
                builder.store(builder.add(builder.load(target, align=8), pair), target, align=8)


@lowered(_emit_add_to_bins)
def add_to_bins(
    sums: Array, first_sum: int, bins: Array, first_bin: int, mask: int, gradient: int, mass: int
) -> None:
    """Add a row's pair to its bin in each lane of a panel that has a bit in the mask."""
    for lane in range(int(mask).bit_length()):
        if mask >> lane & 1:
            index = first_sum + lane * STRIDE + 2 * int(bins[first_bin + lane])
            sums[index] += gradient
            sums[index + 1] += mass


def _emit_publish(context: Any, builder: Any, signature: Any, args: Sequence[Any]) -> None:
    builder.store_atomic(args[2], address_of(context, builder, signature, args), "release", 8)


@lowered(_emit_publish)
def publish(array: Array, index: int, value: int) -> None:
    """Store a 64-bit integer. A thread that observes it also sees every earlier store."""
    array[index] = value


def _emit_observe(context: Any, builder: Any, signature: Any, args: Sequence[Any]) -> Any:
    return builder.load_atomic(address_of(context, builder, signature, args), "acquire", 8)


@lowered(_emit_observe)
def observe(array: Array, index: int) -> int:
    """Load a 64-bit integer that another thread publishes."""
    return int(array[index])


def _emit_give_way(context: Any, builder: Any, signature: Any, args: Sequence[Any]) -> None:
    call_void(builder, "SwitchToThread" if os.name == "nt" else "sched_yield")


@lowered(_emit_give_way)
def give_way() -> None:
    """Offer this core to another thread."""
    time.sleep(0)
