"""Search a k-d tree, under any norm that adds up a term for each column.

A box and a row are measured by the same operations in the same order, and rounding is monotonic.
So a box is never farther than a row inside it, even in the last bit, and pruning loses nothing.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import (
    bitmask,
    lane,
    load,
    maximum,
    minimum,
    reinterpret,
    select,
    smallest,
    splat,
    store,
    trailing_zeros,
    with_lane,
)
from briskfit.neighbors._found import NO_ROW, Found, could_enter, offer, snap
from briskfit.neighbors._tree_build import Tree

SQUARES, SIZES, LARGEST, POWERS, UNEQUAL = range(5)

_BATCH, _ALL = 64, np.uint64(2**64 - 1)

#: Room for a batch of distances, and for 8 bounds at each level of the deepest tree.
SCRATCH = _BATCH + 8 * 12


class Norm(NamedTuple):
    kind: int
    power: float = 2.0  # for POWERS
    grain: int = 1  # see `snap`


@helper(inline=False)
def _raise(gaps: Any, power: float) -> Any:
    if power <= 16 and 2 * power == int(2 * power):
        result = splat(1.0, 8)
        for each in range(8 if power != int(power) else 0):
            result = with_lane(result, each, np.sqrt(lane(gaps, each)))
        for _ in range(int(power)):
            result = result * gaps
        return result
    for each in range(8):
        gaps = with_lane(gaps, each, lane(gaps, each) ** power)
    return gaps


@helper
def _gaps(lows: Array, highs: Array, at: int, value: float, boxes: bool) -> Any:
    """From a value to 8 cells or, for ``boxes``, to the nearest points of 8 ranges."""
    cells = load(lows, at, 8)
    if boxes:
        cells = maximum(cells, minimum(load(highs, at, 8), value))
    return cells - value


@helper
def _sizes(gaps: Any) -> Any:
    return reinterpret(reinterpret(gaps, np.int64) & (2**63 - 1), np.float64)


@helper
def _measure(lows: Array, highs: Array, group: int, point: Array, norm: Norm, boxes: bool) -> Any:
    """Reduced distances from a point to 8 boxes, or to 8 rows."""
    zero = total = splat(0.0, 8)
    at = group * len(point) * 8
    if norm.kind == SQUARES:
        for column in range(len(point)):
            gaps = _gaps(lows, highs, at + 8 * column, point[column], boxes)
            total = total + gaps * gaps
        return snap(total, norm.grain)
    if norm.kind == SIZES:
        for column in range(len(point)):
            total = total + _sizes(_gaps(lows, highs, at + 8 * column, point[column], boxes))
        return snap(total, norm.grain)
    for column in range(len(point)):
        gaps = _sizes(_gaps(lows, highs, at + 8 * column, point[column], boxes))
        if norm.kind == LARGEST:
            total = maximum(total, gaps)
        elif norm.kind == UNEQUAL:
            total = select(gaps > zero, total + 1.0, total)
        else:
            total = total + _raise(gaps, norm.power)
    return snap(total, norm.grain)


@helper
def _add_term(total: Any, points: Array, at: int, value: float, squared: bool) -> Any:
    gaps = load(points, at, 8) - value
    return total + (gaps * gaps if squared else _sizes(gaps))


@helper
def _measure_four(
    points: Array, group: int, point: Array, squared: bool, grain: int, out: Array
) -> None:
    """`_measure` for four groups of rows, so that no addition waits for the last."""
    first = second = third = fourth = splat(0.0, 8)
    step = 8 * len(point)
    for column in range(len(point)):
        at, value = group * step + 8 * column, point[column]
        first = _add_term(first, points, at, value, squared)
        second = _add_term(second, points, at + step, value, squared)
        third = _add_term(third, points, at + 2 * step, value, squared)
        fourth = _add_term(fourth, points, at + 3 * step, value, squared)
    store(out, 0, snap(first, grain))
    store(out, 8, snap(second, grain))
    store(out, 16, snap(third, grain))
    store(out, 24, snap(fourth, grain))


@helper
def _scan(
    tree: Tree,
    start: int,
    stop: int,
    point: Array,
    norm: Norm,
    found: Found,
    query: int,
    scratch: Array,
) -> None:
    """Measure up to 64 rows at a time, and then offer those that are close enough."""
    for first in range(start & -8, stop, _BATCH):
        close, limit = np.uint64(0), found.limits[query]
        count = min(stop - first, _BATCH)
        in_fours = count & -32 if norm.kind <= SIZES and len(point) >= 8 else 0
        for at in range(0, in_fours, 32):
            group, out = (first + at) >> 3, scratch[at:]
            if norm.kind == SQUARES:
                _measure_four(tree.points, group, point, True, norm.grain, out)
            else:
                _measure_four(tree.points, group, point, False, norm.grain, out)
            close |= bitmask(load(out, 0, 32) <= limit) << np.uint64(at)
        for at in range(in_fours, count, 8):
            distances = _measure(tree.points, tree.points, (first + at) >> 3, point, norm, False)
            store(scratch, at, distances)
            close |= bitmask(distances <= limit) << np.uint64(at)
        # A panel at either end is shared with the next leaf.
        close &= _ALL << np.uint64(max(start - first, 0))
        close &= _ALL >> np.uint64(max(first + _BATCH - stop, 0))
        while close:
            each = trailing_zeros(close)
            close &= close - np.uint64(1)
            if scratch[each] <= found.limits[query]:
                offer(found, query, scratch[each], np.int64(tree.order[first + each]))


@kernel
def sweep(tree: Tree, norm: Norm, queries: Array, found: Found, scratch: Array) -> None:
    """Measure every row. Each stretch of rows meets all the queries while it is in the cache."""
    stretch = _BATCH * max(1, 48 // queries.shape[1])
    for start in range(0, len(tree.order), stretch):
        stop = min(start + stretch, len(tree.order))
        for query in range(len(queries)):
            _scan(tree, start, stop, queries[query], norm, found, query, scratch)


@kernel
def search_tree(tree: Tree, norm: Norm, queries: Array, found: Found, scratch: Array) -> Any:
    """Visit nodes depth first, the nearest of a group first.

    Returns how many groups were opened, how many leaves were scanned, and the rows in those.
    ``stack[8 * level:]`` holds the bounds of the open group at each level, infinite once visited.
    """
    n_leaves, stack = len(tree.edges) - 1, scratch[_BATCH:]
    groups = leaves = rows = 0
    numbers = splat(0, 8)
    for each in range(8):
        numbers = with_lane(numbers, each, each)
    for query in range(len(queries)):
        point = queries[query]
        group, level, opening = 0, 1, True
        while level:
            if opening:
                bounds = _measure(tree.lows, tree.highs, group, point, norm, True)
                groups, opening = groups + 1, False
            else:
                bounds = load(stack, 8 * level, 8)
            bound = smallest(bounds)
            if bound > found.limits[query] or bound == np.inf:
                group, level = group >> 3, level - 1
                continue
            each = trailing_zeros(bitmask(bounds == bound))
            store(stack, 8 * level, select(numbers == each, splat(np.inf, 8), bounds))
            node = 8 * group + each
            first_row = np.int64(tree.first_rows[node])
            if first_row == NO_ROW or not could_enter(found, query, bound, first_row):
                continue
            if node >= n_leaves:
                start, stop = tree.edges[node - n_leaves], tree.edges[node - n_leaves + 1]
                _scan(tree, start, stop, point, norm, found, query, scratch)
                leaves, rows = leaves + 1, rows + stop - start
            else:
                group, level, opening = node, level + 1, True
    return groups, leaves, rows
