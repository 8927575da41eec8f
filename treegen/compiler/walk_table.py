"""Ranked trees as one word a node, for a walk that never branches.

A word holds, from its low end: the slot of the rank that it reads, a test, and the place of its
left child, which the right child follows. A column has two slots. Missing values rank highest in
the first, and 0 in the second.

The rank is added to the test. Where all tests are thresholds, that sum carries into the child
exactly when the row goes right. Otherwise it picks a bit from `answers`. A leaf's test is 0 and
its child is itself. A tree of n leaves takes 2n places, and leaf i is at 2i or 2i + 1.
"""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from treegen.arrays import Flags
from treegen.compiler.ranks import Ranked, Test
from treegen.errors import TreegenError


@dataclass(frozen=True)
class WalkTable:
    words: list[int]
    word_bits: int
    test_shift: int
    child_shift: int  # A child's place counts from the root of the first tree in its group.
    answers: list[int]  # 32 bits each; empty where all tests are thresholds.


def walk_table(ranked: Ranked) -> WalkTable:
    slots, tests = zip(*(_slotted(test, ranked) for test in ranked.tests), strict=True)
    top_rank = max(len(column.edges) for column in ranked.columns)
    answers: list[int] = []
    if all(len(test.flips) == 1 for test in tests):
        test_bits = top_rank.bit_length()
        fields = [(1 << test_bits) - 1 - test.flips[0] for test in tests]
    else:
        fields, bits = _answers(tests, ranked, top_rank + 1)
        test_bits = len(bits).bit_length()
        answers = (
            np.packbits(np.pad(bits, (0, -len(bits) % 32)), bitorder="little").view("<u4").tolist()
        )
    test_shift = (2 * len(ranked.columns) - 1).bit_length()
    child_shift = test_shift + test_bits
    tails = [field << test_shift | slot for field, slot in zip(fields, slots, strict=True)]
    words: list[int] = []
    for start in range(0, len(ranked.trees), ranked.lanes):
        trees = ranked.trees[start : start + ranked.lanes]
        *roots, size = accumulate((2 * len(tree.leaves) for tree in trees), initial=0)
        group = [place << child_shift for place in range(size)]
        for root, tree in zip(roots, trees, strict=True):
            for test, first, middle, end, is_left in tree.forks:
                place = root + (2 * end - 1 if is_left else 2 * first)
                group[place] = (root + 2 * middle - 1) << child_shift | tails[test]
        words += group
    if (bits_used := max(words).bit_length()) > 64:
        raise TreegenError("This model is too large for the ranks layout. Use the nodes layout.")
    return WalkTable(words, 32 if bits_used <= 32 else 64, test_shift, child_shift, answers)


def _slotted(test: Test, ranked: Ranked) -> tuple[int, Test]:
    """A last flip that only sends missing values back to the left gives way to the second slot."""
    column, flips = test
    if len(flips) % 2 == 0 and flips[-1] == len(ranked.columns[column].edges) - 1:
        return 2 * column + 1, Test(column, flips[:-1])
    return 2 * column, test


def _answers(tests: tuple[Test, ...], ranked: Ranked, span: int) -> tuple[list[int], Flags]:
    """Where each test's answers start, and all the answers, rank by rank.

    They open with runs that many tests share: zeros for leaves, then ones, to make a step for
    thresholds; then zeros around a single one, for single categories.
    """
    step, spike = span, 3 * span
    flips = [step, 2 * span, spike, spike + 1]
    starts, size = [], spike + span
    for test in tests:
        lowest = test.flips[0] + 1  # The lowest rank that goes right.
        if len(test.flips) == 1:
            starts.append(step - lowest)
        elif test.flips[1:] == (lowest,):
            starts.append(spike - lowest)
        else:
            starts.append(size)
            flips += [size + flip + 1 for flip in test.flips]
            size += len(ranked.columns[test.column].edges) + 1
            flips += [size] * (len(test.flips) % 2)
    marks = np.zeros(size + 1, bool)
    marks[flips] = True
    return starts, np.logical_xor.accumulate(marks)
