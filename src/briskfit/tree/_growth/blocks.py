"""Take a node's rows eight at a time, so that most nodes take one turn of a loop.

A *mark* is a byte with a bit for each row of a block, set if the row goes left.
"""

from typing import Any

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper
from briskfit._core.partial import load_within, permute, store_within

BLOCK = 8
_LANE_NUMBERS = np.arange(BLOCK, dtype=np.uint32)

# Row m has the bits of the mark m, and then the lanes that it marks, followed by the others.
_BITS = np.arange(256)[:, None] >> _LANE_NUMBERS & 1
_MARKED_FIRST = np.argsort(1 - _BITS, axis=1, kind="stable").astype(np.uint32)
_TOP_BITS = (_BITS << 31).astype(np.uint32)


@helper
def count_blocks(rows: Array) -> int:
    return (len(rows) + BLOCK - 1) >> 3


@helper
def read_block(rows: Array, block: int) -> Any:
    """Past the end, the lanes hold row 0."""
    return load_within(rows, BLOCK * block, BLOCK)


@helper
def places_of(block: int) -> Any:
    return simd.load(_LANE_NUMBERS, 0, BLOCK) + BLOCK * block


@helper
def lanes_inside(rows: Array, block: int) -> Any:
    return places_of(block) < len(rows)


@helper
def append_marked(rows: Array, count: int, block: Any, mark: Any) -> int:
    """Put a block's marked lanes after the first ``count`` of ``rows``. Returns the new count.

    Up to a block's length of what follows is overwritten.
    """
    store_within(rows, count, permute(block, simd.load(_MARKED_FIRST, BLOCK * mark, BLOCK)))
    return count + simd.count_ones(mark)


@helper
def moved_up(block: Any, lanes: int, filling: Any) -> Any:
    """Each lane's value so many lanes later, and those of ``filling`` in the first ones."""
    numbers = simd.load(_LANE_NUMBERS, 0, BLOCK)
    return simd.select(numbers < lanes, filling, permute(block, numbers - lanes & BLOCK - 1))


@helper
def last_everywhere(block: Any) -> Any:
    return permute(block, simd.splat(np.uint32(BLOCK - 1), BLOCK))


@helper
def running_sums(block: Any, before: Any) -> Any:
    """Those of a block, going on from the last lane of the block ``before``."""
    zeros = simd.splat(np.uint32(0), BLOCK)
    block += moved_up(block, 1, zeros)
    block += moved_up(block, 2, zeros)
    return block + moved_up(block, 4, zeros) + last_everywhere(before)


@helper
def with_top_bits(block: Any, mark: Any) -> Any:
    """The block, with the highest bit set in each marked lane."""
    return block | simd.load(_TOP_BITS, BLOCK * mark, BLOCK)


@helper
def copy_rows(source: Array, rows: Array) -> None:
    """Fill ``rows`` from the start of ``source``."""
    for block in range(count_blocks(rows)):
        store_within(rows, BLOCK * block, read_block(source, block))


@helper
def partition(rows: Array, marks: Array, spare: Array) -> int:
    """Move the marked rows to the front, keeping their order. Returns their number."""
    left = right = 0
    for block in range(count_blocks(rows)):
        own, inside = read_block(rows, block), simd.bitmask(lanes_inside(rows, block))
        mark = np.uint64(marks[block])
        left = append_marked(rows, left, own, mark & inside)
        right = append_marked(spare, right, own, ~mark & inside)
    copy_rows(spare, rows[left:])
    return left


@helper
def flag_rows(rows: Array, flags: Array, flag: int) -> None:
    for place in range(len(rows)):
        flags[rows[place]] = flag
