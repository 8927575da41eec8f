"""Ranked trees as steps over masks, which hold one bit for each row of a block.

Mask 0 is empty. Then each column has a mask for each rank, of the rows that reach that rank. A
test is the exclusive or of its flips' masks. A step names two, and a test with more is first
gathered into a spare mask.
"""

from dataclasses import dataclass
from itertools import accumulate

from treegen.compiler.ranks import Ranked


@dataclass(frozen=True)
class MaskTable:
    starts: list[int]  # Each column's mask for rank 0.
    first_spare: int
    n_masks: int
    steps: list[tuple[int, int, int, int, int]]  # A fork's two masks, first, middle and end.
    sets: list[int]  # For each spare mask of each tree in turn: a count, then that many masks.
    n_sets: list[int]  # The spare masks of each tree.


def mask_starts(ranked: Ranked) -> list[int]:
    """Each column's first mask, and then the first spare one."""
    return list(accumulate((len(column.edges) + 1 for column in ranked.columns), initial=1))


def mask_table(ranked: Ranked) -> MaskTable:
    *starts, first_spare = mask_starts(ranked)
    masks = [[starts[column] + flip + 1 for flip in flips] for column, flips in ranked.tests]
    pairs = [(*some, 0)[:2] if len(some) <= 2 else None for some in masks]
    steps, sets, n_sets = [], [], []
    for tree in ranked.trees:
        spares: dict[int, int] = {}
        # Widest first puts each step after its parent's, but seldom so soon that it must wait.
        for test, first, middle, end, _ in sorted(tree.forks, key=lambda f: f.first - f.end):
            one, other = pairs[test] or (spares.setdefault(test, first_spare + len(spares)), 0)
            steps.append((one, other, first, middle, end))
        for test in spares:
            sets += [len(masks[test]), *masks[test]]
        n_sets.append(len(spares))
    return MaskTable(starts, first_spare, first_spare + max(n_sets), steps, sets, n_sets)
