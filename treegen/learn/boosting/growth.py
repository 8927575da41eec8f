"""The kernels that grow one tree, best leaf first.

Each thread owns a shard of the rows, which it parts and sums, and a share of the lanes, which it
merges and searches. All threads see the same offers, so each keeps its own copy of the nodes.
"""

from typing import NamedTuple

import numpy as np

from treegen.arrays import Array, Flags, Floats, Ints
from treegen.kernels import Kernel, helper, inlined
from treegen.learn.boosting.barrier import meet
from treegen.learn.boosting.histogram import (
    add,
    clear,
    join_squares,
    stretch,
    subtract,
    sum_rows,
    sum_squares,
)
from treegen.learn.boosting.splitting import (
    Rules,
    Side,
    count_of,
    split_categories,
    split_numbers,
)

# Only sampled rows shape a tree, but rows of every role follow it down to get their scores.
SAMPLED, SKIPPED, VALIDATING = ROLES = range(3)

NODE = np.dtype(
    [
        *((name, np.int64) for name in ("gradient", "mass", "squares_high", "squares_low")),
        ("depth", np.int64),
        ("slot", np.int64),  # Which histogram holds its sums.
        ("child", np.int64),  # The first of two, or 0 at a leaf.
        ("finder", np.int64),  # The thread that offered its best split.
        ("gain", np.float64),  # Of that split, or 0 if there is none.
    ]
)
OFFER = np.dtype(
    [
        ("gain", np.float64),
        *((name, np.int64) for name in ("lane", "last_bin", "left_gradient", "left_mass")),
    ]
)


class Table(NamedTuple):
    by_lane: Array
    by_row: Array  # Flat.
    n_bins: Ints
    is_category: Flags
    has_categories: bool
    pairs: Ints


class Shared(NamedTuple):
    """What the threads show each other. Most arrays start with an axis of threads."""

    barrier: Array
    partials: Ints  # The histogram of each shard's rows in the node at hand,
    subtotals: Ints  # and their gradient, mass and squares.
    offers: Array  # The best split that each thread found for each node,
    sides: Array  # and the branch that it gives each bin.
    histograms: Ints  # By slot. Leaves beyond the last slot take turns in it.


class Shard(NamedTuple):
    """What one thread keeps to itself."""

    thread: int
    rows: Array  # Each node's rows of one role are adjacent and ascending,
    spans: Ints  # from `spans[node, role, 0]` to `spans[node, role, 1]`.
    spare: Array
    nodes: Array
    scratch: tuple[Floats, Ints, Ints]


@Kernel
def deal_rows(shard: Shard, training: Ints, validation: Ints, skipped: Array) -> None:
    """Put two ranges of rows at the root. `skipped` flags training rows, or is empty."""
    n_training, n_validation = training[1] - training[0], validation[1] - validation[0]
    rows, first, held_first = shard.rows, training[0], validation[0]
    for index in range(n_training):
        rows[np.uint64(index)] = first + index
    for index in range(n_validation):
        rows[np.uint64(n_training + index)] = held_first + index
    n_sampled = n_training
    if len(skipped):
        sides = shard.scratch[1]
        sides[0], sides[1] = 0, 1
        n_sampled = part_rows(rows[:n_training], skipped, sides, shard.spare)
    root = shard.spans[0]
    root[SAMPLED, 0], root[SAMPLED, 1] = 0, n_sampled
    root[SKIPPED, 0], root[SKIPPED, 1] = n_sampled, n_training
    root[VALIDATING, 0], root[VALIDATING, 1] = n_training, len(rows)


@helper
def part_rows(rows: Array, bins: Array, sides: Array, spare: Array) -> int:
    """Move the rows of side 0 before those of side 1, in order, and count them."""
    n_right = 0
    for index in range(len(rows)):
        row = rows[index]
        rows[np.uint64(index - n_right)] = row
        spare[np.uint64(n_right)] = row
        n_right += np.int64(sides[bins[row]])
    n_left = len(rows) - n_right
    for index in range(n_right):
        rows[np.uint64(n_left + index)] = spare[index]
    return n_left


@Kernel
def grow(
    table: Table, lanes: Array, shared: Shared, shard: Shard, rules: Rules, max_depth: int
) -> int:
    """Grow a tree on some lanes until the nodes run out, and count its nodes."""
    nodes, last_slot = shard.nodes, len(shared.histograms) - 1
    _start_node(nodes[0], 0, 0)
    n_nodes = np.int64(1)
    # A node's sums come from its rows. Its sibling's come by subtraction, or else wait their turn.
    node, sibling, waiting = np.int64(0), np.int64(0), np.int64(0)
    while True:
        if node >= 0:
            _sum_shard(table, lanes, shared, shard, rules, node)
            if not meet(shared.barrier, shard.thread):
                return 0
            _merge_shards(table, lanes, shared, shard, node, sibling)
            for turn in range(2 if sibling else 1):
                _offer_split(table, lanes, shared, shard, rules, sibling if turn else node)
            if not meet(shared.barrier, shard.thread):
                return 0
            for turn in range(2 if sibling else 1):
                _take_best_offer(shared.offers, nodes, sibling if turn else node, rules)
        if waiting:
            node, waiting = waiting, np.int64(0)
            continue
        parent = _best_leaf(nodes[:n_nodes])
        if parent < 0 or n_nodes == len(nodes) or not max_depth:
            return int(n_nodes)
        node, sibling = _split(table, shared, shard, rules, parent, n_nodes, last_slot)
        n_nodes += 2
        too_small = count_of(nodes[sibling]["mass"], rules) < 2 * rules.leaf_rows
        if too_small or n_nodes == len(nodes) or nodes[node]["depth"] == max_depth:
            node = np.int64(-1)
        elif nodes[parent]["slot"] == last_slot:
            sibling, waiting = np.int64(0), sibling


@inlined
def _start_node(node: Array, depth: int, slot: int) -> None:
    node["depth"], node["slot"], node["child"], node["gain"] = depth, slot, 0, 0.0


@inlined
def _sum_shard(
    table: Table, lanes: Array, shared: Shared, shard: Shard, rules: Rules, node: int
) -> None:
    partial, subtotal = shared.partials[shard.thread], shared.subtotals[shard.thread]
    rows = shard.rows[shard.spans[node, SAMPLED, 0] : shard.spans[node, SAMPLED, 1]]
    for place in range(len(lanes)):
        clear(partial[stretch(place, table.n_bins[lanes[place]])])
    sum_rows(rows, table.pairs, table.by_row, len(table.n_bins), lanes, partial)
    gradient = mass = 0
    for index in range(table.n_bins[lanes[0]]):
        gradient += partial[2 * index]
        mass += partial[2 * index + 1]
    subtotal[0], subtotal[1] = gradient, mass
    if table.has_categories:
        subtotal[2], subtotal[3] = sum_squares(rows, table.pairs, rules.count_bits)


@inlined
def _merge_shards(
    table: Table, lanes: Array, shared: Shared, shard: Shard, node: int, sibling: int
) -> None:
    """Add up the node's sums. A sibling holds their parent's, and is left with the remainder."""
    n_threads, own, other = len(shared.partials), shard.nodes[node], shard.nodes[sibling]
    for place in range(shard.thread, len(lanes), n_threads):
        bins = stretch(place, table.n_bins[lanes[place]])
        sums = shared.histograms[own["slot"], bins]
        clear(sums)
        for thread in range(n_threads):
            add(sums, shared.partials[thread, bins])
        if sibling:
            subtract(shared.histograms[other["slot"], bins], sums)
    own["gradient"] = own["mass"] = own["squares_high"] = own["squares_low"] = 0
    for thread in range(n_threads):
        own["gradient"] += shared.subtotals[thread, 0]
        own["mass"] += shared.subtotals[thread, 1]
        own["squares_high"] += shared.subtotals[thread, 2]
        own["squares_low"] += shared.subtotals[thread, 3]
    if sibling:
        other["squares_high"] -= own["squares_high"]
        other["squares_low"] -= own["squares_low"]


@inlined
def _offer_split(
    table: Table, lanes: Array, shared: Shared, shard: Shard, rules: Rules, node: int
) -> None:
    own, offer = shard.nodes[node], shared.offers[shard.thread, node]
    sides, whole = shared.sides[shard.thread, node], Side(own["gradient"], own["mass"])
    best = offer["gain"] = rules.min_gain
    if count_of(whole.mass, rules) < 2 * rules.leaf_rows:
        return
    squares = join_squares(own["squares_high"], own["squares_low"], rules.count_bits)
    for place in range(shard.thread, len(lanes), len(shared.partials)):
        lane = lanes[place]
        sums = shared.histograms[own["slot"], stretch(place, table.n_bins[lane])]
        if table.is_category[lane]:
            found = split_categories(sums, whole, squares, rules, best, sides, shard.scratch)
        else:
            found = split_numbers(sums, whole, rules, best, sides)
        if found[0] > best:
            best, left, offer["last_bin"] = found
            offer["gain"], offer["lane"] = best, lane
            offer["left_gradient"], offer["left_mass"] = left.gradient, left.mass


@inlined
def _take_best_offer(offers: Array, nodes: Array, node: int, rules: Rules) -> None:
    """The first lane wins a tie, as it does within a thread."""
    best, lane = rules.min_gain, -1
    for thread in range(len(offers)):
        offer = offers[thread, node]
        if offer["gain"] > best or (offer["gain"] == best and offer["lane"] < lane):
            best, lane = offer["gain"], offer["lane"]
            nodes[node]["gain"], nodes[node]["finder"] = best, thread


@inlined
def _best_leaf(nodes: Array) -> int:
    best, leaf = 0.0, -1
    for node in range(len(nodes)):
        if nodes[node]["gain"] > best and not nodes[node]["child"]:
            best, leaf = nodes[node]["gain"], node
    return leaf


@inlined
def _split(
    table: Table, shared: Shared, shard: Shard, rules: Rules, node: int, left: int, last_slot: int
) -> tuple[int, int]:
    """Make the node's children at `left` and after it, and return the smaller first."""
    nodes, spans, parent, right = shard.nodes, shard.spans, shard.nodes[node], left + 1
    offer, sides = shared.offers[parent["finder"], node], shared.sides[parent["finder"], node]
    for role in range(VALIDATING + 1):
        start, stop = spans[node, role, 0], spans[node, role, 1]
        rows = shard.rows[start:stop]
        middle = start + part_rows(rows, table.by_lane[offer["lane"]], sides, shard.spare)
        spans[left, role, 0], spans[left, role, 1] = start, middle
        spans[right, role, 0], spans[right, role, 1] = middle, stop
    parent["child"] = left
    nodes[left]["gradient"], nodes[left]["mass"] = offer["left_gradient"], offer["left_mass"]
    nodes[right]["gradient"] = parent["gradient"] - offer["left_gradient"]
    nodes[right]["mass"] = parent["mass"] - offer["left_mass"]
    left_is_smaller = 2 * count_of(offer["left_mass"], rules) <= count_of(parent["mass"], rules)
    smaller, larger = (left, right) if left_is_smaller else (right, left)
    _start_node(nodes[smaller], parent["depth"] + 1, min(right // 2, last_slot))
    _start_node(nodes[larger], parent["depth"] + 1, parent["slot"])
    nodes[larger]["squares_high"] = parent["squares_high"]
    nodes[larger]["squares_low"] = parent["squares_low"]
    return smaller, larger


@Kernel
def add_leaves(shard: Shard, leaves: Ints, values: Floats, scores: Floats) -> None:
    """Add each leaf's value to the scores of its rows."""
    for index in range(len(leaves)):
        value = values[index]
        for role in range(VALIDATING + 1):
            span = shard.spans[leaves[index], role]
            for row in shard.rows[span[0] : span[1]]:
                scores[row] += value
