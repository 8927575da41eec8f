"""C's `ranks` layout: the tables of its kernels, and which batch kernel suits the model."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from treegen.compiler.mask_table import mask_starts, mask_table
from treegen.compiler.ranks import Column, Ranked
from treegen.compiler.walk_table import walk_table
from treegen.targets.c.spelling import smallest_type

_ARRAY_BYTES = 88 * 1024  # With frames and scores, under 96 KiB; a musl thread has 128.
_SPILL_BYTES = 4_096  # Allowed for vectors that the compiler keeps on the stack.
_ROW_LANES = 8  # Rows that are ranked or walked at once.
_MOST_BLOCK_ROWS = 512
_MASK_BYTES = (64, 32, 16, 8)
_USUAL_MASK_BYTES = 16  # What every x86-64 and Arm64 build has.
_LOWEST_KEY = 2**52 - 1  # Where minus infinity lands before keys are shifted.

# Rough costs in processor cycles. They only choose between kernels, all of which are exact.
_RANK_CYCLES, _WALK_CYCLES, _MASK_CYCLES, _NODE_CYCLES = 1.5, 1.2, 3.0, 6.0


def is_worth_ranking(ranked: Ranked) -> bool:
    """Whether ranking a row costs less than it saves, and fits the stack."""
    searching = _RANK_CYCLES * sum(column.levels + 4 for column in ranked.columns)
    saving = (_NODE_CYCLES - _WALK_CYCLES) * sum(tree.depth for tree in ranked.trees)
    return searching < saving and 16 * len(ranked.columns) <= _ARRAY_BYTES


def ranks_context(ranked: Ranked) -> dict[str, Any]:
    walk = walk_table(ranked)
    row_bytes = 2 * len(ranked.columns) * walk.word_bits // 8
    room = _ARRAY_BYTES - row_bytes
    batch = _masks(ranked, room) or _walks(row_bytes, room)
    keys = [_search_tree(column) for column in ranked.columns]
    leaves = [leaf for tree in ranked.trees for leaf in tree.leaves]
    leaf_rows: list[int] = []
    if len(leaves[0]) > 1:  # A forest's rows of class shares are long, and they repeat.
        distinct: dict[tuple[float, ...], int] = {}
        leaf_rows = [distinct.setdefault(leaf, len(distinct)) for leaf in leaves]
        leaves = list(distinct)
    return {
        "layout": "ranks",
        "ranked": ranked,
        "walk": walk,
        "row_lanes": _ROW_LANES,
        "lowest_key": _LOWEST_KEY,
        "keys": keys,
        "key_starts": list(accumulate(map(len, keys), initial=0)),
        "first_leaves": list(accumulate((len(tree.leaves) for tree in ranked.trees), initial=0)),
        "values": leaves,
        "leaf_rows": leaf_rows,
        "smallest_type": smallest_type,
        **batch,
        "stack": row_bytes + batch["stack"] + _SPILL_BYTES,
    }


def _masks(ranked: Ranked, room: int) -> dict[str, Any] | None:
    """The kernel on masks, if it fits the stack and beats a walk."""
    most_leaves = max(len(tree.leaves) for tree in ranked.trees)
    if (mask_starts(ranked)[-1] + most_leaves) * _MASK_BYTES[-1] > room:
        return None
    table = mask_table(ranked)
    leaf_bits = (most_leaves - 1).bit_length()
    leaf_bytes = math.ceil(leaf_bits / 8)
    count = table.n_masks + most_leaves + 4 + 8 * leaf_bytes * ranked.together
    sizes = [size for size in _MASK_BYTES if count * size <= room]
    block_cycles = _MASK_CYCLES * (len(table.steps) + table.n_masks + len(table.sets) / 2)
    row_cycles = _WALK_CYCLES * sum(tree.depth for tree in ranked.trees)
    if not sizes or block_cycles > row_cycles * 8 * min(sizes[0], _USUAL_MASK_BYTES):
        return None
    return {
        "batch": "masks",
        "masks": table,
        "mask_bytes": sizes,
        "most_leaves": most_leaves,
        "leaf_bits": leaf_bits,
        "leaf_bytes": leaf_bytes,
        "fewest_rows": max(_ROW_LANES, math.ceil(block_cycles / row_cycles)),
        "stack": count * sizes[0],
    }


def _walks(row_bytes: int, room: int) -> dict[str, Any]:
    """The kernel that walks rows together, if their ranks fit the stack."""
    rows = min(_MOST_BLOCK_ROWS, room // row_bytes) // _ROW_LANES * _ROW_LANES
    if rows <= 0:
        return {"batch": "row_by_row", "stack": 0}
    return {
        "batch": "walks",
        "block_rows": rows,
        "fewest_rows": _ROW_LANES,
        "stack": rows * row_bytes,
    }


def _search_tree(column: Column) -> Sequence[int]:
    """The edges' keys as a full binary tree, with node k above 2k and 2k + 1. Node 0 is unused."""
    bits = (np.array(column.edges) + 0.0).view(np.int64)
    keys = (bits ^ (bits >> 63 | -(2**63))).view(np.uint64) - np.uint64(_LOWEST_KEY)
    size = 1 << column.levels
    rising = [0, *keys.tolist()] + [2**64 - 1] * (size - 1 - len(keys))
    tree = [0]
    for level in range(column.levels):
        tree += rising[size >> level + 1 :: size >> level]
    return tree
