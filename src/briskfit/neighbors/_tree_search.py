"""Search a k-d tree, under any norm that adds up a term for each column.

A box and a row are measured by the same operations in the same order, and rounding is monotonic.
So a box is never farther than a row inside it, even in the last bit, and pruning loses nothing.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.lanes import smallest
from briskfit._core.simd import (
    bitmask,
    lane,
    load,
    maximum,
    select,
    splat,
    store,
    trailing_zeros,
    with_lane,
)
from briskfit.neighbors._found import NO_ROW, Found, could_enter, offer, snap
from briskfit.neighbors._tree_build import Tree

SQUARES, SIZES, LARGEST, POWERS, UNEQUAL = range(5)

#: Room for 8 bounds at each level of the deepest tree, and for one panel's distances.
SCRATCH = 8 * 13


class Norm(NamedTuple):
    kind: int
    power: float = 2.0  # for POWERS
    grain: int = 1  # see `snap`


@helper(inline=False)
def _raise(gaps: Any, power: float) -> Any:
    if power <= 16 and power == int(power):
        result = gaps
        for _ in range(1, int(power)):
            result = result * gaps
        return result
    for each in range(8):
        gaps = with_lane(gaps, each, lane(gaps, each) ** power)
    return gaps


@helper
def _measure(lows: Array, highs: Array, group: int, point: Array, norm: Norm, boxes: bool) -> Any:
    """Reduced distances from a point to 8 boxes, or to 8 rows, whose lows are their highs."""
    zero = total = splat(0.0, 8)
    at = group * len(point) * 8
    if norm.kind == SQUARES and not boxes:
        for column in range(len(point)):
            gaps = load(lows, at + 8 * column, 8) - point[column]
            total = total + gaps * gaps
        return snap(total, norm.grain)
    for column in range(len(point)):
        under = load(lows, at + 8 * column, 8) - point[column]
        over = splat(point[column], 8) - load(highs, at + 8 * column, 8)
        gaps = maximum(maximum(under, over), zero)
        if norm.kind == SQUARES:
            total = total + gaps * gaps
        elif norm.kind == SIZES:
            total = total + gaps
        elif norm.kind == LARGEST:
            total = maximum(total, gaps)
        elif norm.kind == UNEQUAL:
            total = select(gaps > zero, total + 1.0, total)
        else:
            total = total + _raise(gaps, norm.power)
    return snap(total, norm.grain)


@helper
def _scan_leaf(
    tree: Tree, leaf: int, point: Array, norm: Norm, found: Found, query: int, scratch: Array
) -> int:
    start, stop = tree.edges[leaf], tree.edges[leaf + 1]
    for panel in range(start >> 3, (stop + 7) >> 3):
        distances = _measure(tree.points, tree.points, panel, point, norm, False)
        close = np.int64(bitmask(distances <= found.limits[query]))
        # A panel at either end is shared with the next leaf.
        close &= (-1 << max(start - 8 * panel, 0)) & ~(-1 << min(stop - 8 * panel, 8))
        store(scratch, 0, distances)
        while close:
            each = trailing_zeros(np.uint64(close))
            close &= close - 1
            offer(found, query, scratch[each], np.int64(tree.order[8 * panel + each]))
    return (stop - start + 7) >> 3


@kernel
def search_tree(tree: Tree, norm: Norm, queries: Array, found: Found, scratch: Array) -> int:
    """Visit nodes depth first, the nearest of a group first. Return how many vectors were measured.

    ``scratch[8 * level:]`` holds the bounds of the open group at each level, infinite once visited.
    """
    n_leaves, work = len(tree.edges) - 1, 0
    numbers = splat(0, 8)
    for each in range(8):
        numbers = with_lane(numbers, each, each)
    for query in range(len(queries)):
        point = queries[query]
        group, level, opening = 0, 1, True
        while level:
            if opening:
                bounds = _measure(tree.lows, tree.highs, group, point, norm, True)
                work, opening = work + 2, False
            else:
                bounds = load(scratch, 8 * level, 8)
            bound = smallest(bounds)
            if bound > found.limits[query] or bound == np.inf:
                group, level = group >> 3, level - 1
                continue
            each = trailing_zeros(bitmask(bounds == bound))
            store(scratch, 8 * level, select(numbers == each, splat(np.inf, 8), bounds))
            node = 8 * group + each
            first_row = np.int64(tree.first_rows[node])
            if first_row == NO_ROW or not could_enter(found, query, bound, first_row):
                continue
            if node >= n_leaves:
                work += _scan_leaf(tree, node - n_leaves, point, norm, found, query, scratch)
            else:
                group, level, opening = node, level + 1, True
    return work
