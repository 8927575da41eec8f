"""The kernel that grows one tree, best leaf first.

Every thread runs it at once. Each parts its own shard of the rows, and searches its own share of
the lanes. All see the same offers, so each keeps its own copy of the nodes.
"""

from treegen.arrays import Array, Ints
from treegen.kernels import Kernel, inlined
from treegen.learn.boosting.barrier import meet
from treegen.learn.boosting.histogram import (
    add,
    clear,
    join_squares,
    stretch,
    sum_rows,
    sum_squares,
)
from treegen.learn.boosting.integers import signed
from treegen.learn.boosting.partition import part_node
from treegen.learn.boosting.splitting import (
    Rules,
    count_of,
    split_categories,
    split_numbers,
    total_of,
)
from treegen.learn.boosting.workspace import SAMPLED, Private, Shared, Table

# Threads can divide a node by rows, and merge their histograms, or by lanes, and each visit every
# row. Merging one lane costs about as much as this many visits.
_VISITS_PER_MERGE = 200


@Kernel
def grow(table: Table, lanes: Ints, shared: Shared, own: Private, rules: Rules) -> int:
    """Grow a tree on some lanes until the gains or the nodes run out, and count its nodes."""
    nodes, n_threads = own.nodes, len(shared.partials)
    share = -(-len(lanes) // n_threads)
    own_lanes = lanes[own.thread * share : (own.thread + 1) * share]
    _start_node(nodes[0], 0, 0)
    n_nodes, n_rows = signed(1), len(table.pairs) // 2
    # A node's sums come from its rows. Its sibling's come by subtraction, or else wait their turn.
    node, sibling, waiting = signed(0), signed(0), signed(0)
    while True:
        if node >= 0:
            by_rows = n_threads > 1 and n_rows > _VISITS_PER_MERGE * len(lanes)
            _sum_shard(table, lanes, shared, own, rules, node, by_rows)
            if not meet(shared.barrier, own.thread):
                return 0
            _sum_node(table, own_lanes, shared, own, node, sibling, by_rows)
            for turn in range(2 if sibling else 1):
                _offer_split(table, own_lanes, shared, own, rules, sibling if turn else node)
            if not meet(shared.barrier, own.thread):
                return 0
            for turn in range(2 if sibling else 1):
                _take_best_offer(shared.offers, nodes, sibling if turn else node, rules)
        if waiting:
            node, waiting = waiting, signed(0)
            continue
        parent = _best_leaf(nodes[:n_nodes])
        if parent < 0 or n_nodes == len(nodes):
            return int(n_nodes)
        node, sibling = _split(table, shared, own, rules, parent, n_nodes)
        n_nodes, n_rows = n_nodes + 2, count_of(nodes[node]["mass"], rules)
        too_small = count_of(nodes[sibling]["mass"], rules) < 2 * rules.leaf_rows
        if too_small or n_nodes == len(nodes) or nodes[node]["depth"] == rules.max_depth:
            node = signed(-1)
        elif nodes[parent]["slot"] == len(shared.histograms) - 1:
            sibling, waiting = signed(0), sibling


@inlined
def _start_node(node: Array, depth: int, slot: int) -> None:
    node["depth"], node["slot"], node["child"], node["gain"] = depth, slot, 0, 0.0


@inlined
def _sampled(shared: Shared, thread: int, node: int) -> slice:
    return slice(shared.spans[thread, node, SAMPLED, 0], shared.spans[thread, node, SAMPLED, 1])


@inlined
def _sum_shard(
    table: Table, lanes: Ints, shared: Shared, own: Private, rules: Rules, node: int, by_rows: bool
) -> None:
    rows = shared.rows[_sampled(shared, own.thread, node)]
    if by_rows:
        partial = shared.partials[own.thread]
        clear(partial, lanes, table.n_bins)
        sum_rows(rows, table.pairs, table.by_row, len(table.n_bins), lanes, partial)
    if table.has_categories:
        squares = shared.squares[own.thread]
        squares[0], squares[1] = sum_squares(rows, table.pairs, rules.count_bits)


@inlined
def _sum_node(
    table: Table, lanes: Ints, shared: Shared, own: Private, node: int, sibling: int, by_rows: bool
) -> None:
    """Sum the node over all shards. A sibling holds their parent's sums, and keeps the rest."""
    this, other = own.nodes[node], own.nodes[sibling]
    histogram = shared.histograms[this["slot"]]
    clear(histogram, lanes, table.n_bins)
    this["squares_high"] = this["squares_low"] = 0
    for thread in range(len(shared.partials)):
        if by_rows:
            add(histogram, shared.partials[thread], signed(1), lanes, table.n_bins)
        else:
            rows = shared.rows[_sampled(shared, thread, node)]
            sum_rows(rows, table.pairs, table.by_row, len(table.n_bins), lanes, histogram)
        this["squares_high"] += shared.squares[thread, 0]
        this["squares_low"] += shared.squares[thread, 1]
    if sibling:
        add(shared.histograms[other["slot"]], histogram, signed(-1), lanes, table.n_bins)
        other["squares_high"] -= this["squares_high"]
        other["squares_low"] -= this["squares_low"]


@inlined
def _offer_split(
    table: Table, lanes: Ints, shared: Shared, own: Private, rules: Rules, node: int
) -> None:
    this, offer = own.nodes[node], shared.offers[own.thread, node]
    best = offer["gain"] = rules.min_gain
    if not len(lanes):
        return
    histogram, sides = shared.histograms[this["slot"]], shared.sides[own.thread, node]
    whole = total_of(histogram[stretch(lanes[0], table.n_bins)])
    offer["gradient"], offer["mass"] = whole.gradient, whole.mass
    if count_of(whole.mass, rules) < 2 * rules.leaf_rows:
        return
    squares = join_squares(this["squares_high"], this["squares_low"], rules.count_bits)
    for lane in lanes:
        sums = histogram[stretch(lane, table.n_bins)]
        if table.is_category[lane]:
            found = split_categories(sums, whole, squares, rules, best, sides, own.scratch)
        else:
            found = split_numbers(sums, whole, rules, best, sides, own.scratch)
        if found[0] > best:
            best, left, offer["last_bin"] = found
            offer["gain"], offer["lane"] = best, lane
            offer["left_gradient"], offer["left_mass"] = left.gradient, left.mass


@inlined
def _take_best_offer(offers: Array, nodes: Array, node: int, rules: Rules) -> None:
    """The first lane wins a tie, as it does within a thread."""
    this, best = nodes[node], rules.min_gain
    this["gradient"], this["mass"] = offers[0, node]["gradient"], offers[0, node]["mass"]
    for thread in range(len(offers)):
        if offers[thread, node]["gain"] > best:
            best = offers[thread, node]["gain"]
            this["gain"], this["finder"] = best, thread


@inlined
def _best_leaf(nodes: Array) -> int:
    best, leaf = 0.0, -1
    for node in range(len(nodes)):
        if nodes[node]["gain"] > best and not nodes[node]["child"]:
            best, leaf = nodes[node]["gain"], node
    return leaf


@inlined
def _split(
    table: Table, shared: Shared, own: Private, rules: Rules, node: int, left: int
) -> tuple[int, int]:
    """Make the node's children at `left` and after it, and return the smaller first."""
    nodes, parent, right = own.nodes, own.nodes[node], left + 1
    offer, sides = shared.offers[parent["finder"], node], shared.sides[parent["finder"], node]
    part_node(shared, own, node, left, table.by_lane[offer["lane"]], sides)
    parent["child"] = left
    nodes[left]["gradient"], nodes[left]["mass"] = offer["left_gradient"], offer["left_mass"]
    nodes[right]["gradient"] = parent["gradient"] - offer["left_gradient"]
    nodes[right]["mass"] = parent["mass"] - offer["left_mass"]
    left_is_smaller = 2 * count_of(offer["left_mass"], rules) <= count_of(parent["mass"], rules)
    smaller, larger = (left, right) if left_is_smaller else (right, left)
    _start_node(nodes[smaller], parent["depth"] + 1, min(right // 2, len(shared.histograms) - 1))
    _start_node(nodes[larger], parent["depth"] + 1, parent["slot"])
    nodes[larger]["squares_high"] = parent["squares_high"]
    nodes[larger]["squares_low"] = parent["squares_low"]
    return smaller, larger
