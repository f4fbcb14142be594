"""Search a column by summing a node's rows into its buckets.

A mask of the buckets in use spares a small node the other 250. When a node's rows crowd into a few
buckets that each hold several values, they are dealt into fresh buckets over their own range, so
resolution never runs out.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper
from briskfit.tree._buckets import MISSING, N_BUCKETS
from briskfit.tree._growth import contract
from briskfit.tree._growth.cells import Cells, mark_by_value, read_cell
from briskfit.tree._growth.histogram import fill

_FEW_BUCKETS = 16
_BY_VALUE = -2  # as a node's cut: its best split is not between the column's own buckets


class Bucketed(NamedTuple):
    cells: Cells
    codes: Array  # per feature and row
    limits: Array  # per feature: each bucket's lowest value, then each bucket's highest
    sizes: Array  # per feature: its number of buckets
    mixed: Array  # per feature: a mask of the buckets that hold several values
    fresh_codes: Array  # scratch, shaped as for one feature
    fresh_limits: Array
    values: Array  # scratch, per row


@contract.search.case(Bucketed)
@helper
def _search(columns: Bucketed, target: Any, rules: Any, node: Any, rows: Array) -> Any:
    codes, limits = columns.codes[node.trying], columns.limits[node.trying]
    varies, fresh, n_buckets = False, False, columns.sizes[node.trying]
    while True:
        used = fill(target, node, rows, codes, n_buckets)
        count, mixed = _count(used), used & simd.load(columns.mixed, 4 * node.trying, 4)
        few = (count <= _FEW_BUCKETS) & (len(rows) > count) & (not fresh)
        crowded = few and _is_crowded(target, mixed)
        if _scan(target, rules, node, used, limits) and fresh:
            node.cut = _BY_VALUE
        varies |= count > 1
        # Repeated rows look crowded too, but don't fill more buckets, so they act as weights do.
        if not crowded or _deal_afresh(columns, rules, node, rows) < count + _count(mixed):
            return varies
        codes, limits, fresh, n_buckets = columns.fresh_codes, columns.fresh_limits, True, MISSING


@helper
def _count(mask: Any) -> int:
    count = 0
    for word in range(4):
        count += simd.count_ones(simd.lane(mask, word))
    return count


@helper
def _is_crowded(target: Any, mixed: Any) -> bool:
    """Whether the buckets of several values hold two rows or more on average."""
    spare_rows, any_mixed = 0.0, False
    for word in range(4):
        bits = simd.lane(mixed, word)
        while bits:
            spare_rows += target.buckets[64 * word + simd.trailing_zeros(bits), 2] - 2
            bits, any_mixed = bits & (bits - np.uint64(1)), True
    return any_mixed and spare_rows >= 0


@helper
def _scan(target: Any, rules: Any, node: Any, used: Any, limits: Array) -> bool:
    """Offer the gaps between buckets, with the missing on the right and then on the left."""
    missing = np.int64(simd.lane(used, 3) >> np.uint64(63))
    drawn, crossing = _draw(node, used, limits) if rules.random else (np.nan, -1)
    best_below, best_above, best_side = 0, -1, 0
    for side in range(missing + 1):
        left, below = contract.empty_side(target, node), -1
        if side:
            left = contract.add_bucket(target, node, left, MISSING, True)
        for word in range(4):
            bits = simd.lane(used, word)
            while bits:
                bucket = 64 * word + simd.trailing_zeros(bits)
                bits &= bits - np.uint64(1)
                offered = crossing < 0 or below < crossing <= bucket
                if offered and contract.consider(target, rules, node, left):
                    best_below, best_above, best_side = below, bucket, side
                left = contract.add_bucket(target, node, left, bucket, side == missing)
                below = bucket
    if best_above < 0:
        return False
    node.cut = best_below
    highest = limits[N_BUCKETS + best_below] if best_below >= 0 else -np.inf
    node.threshold = contract.between(highest, limits[best_above], drawn)
    if missing:
        node.missing_left = best_side
    return True


@helper
def _draw(node: Any, used: Any, limits: Array) -> Any:
    """A random threshold, and the first bucket that lies mostly above it."""
    first, last = MISSING, 0
    for word in range(4):
        bits = simd.lane(used, word) & (~np.uint64(0) >> np.uint64(word == 3))
        if bits:
            last = 64 * word + 63 - simd.leading_zeros(bits)
            first = 64 * word + simd.trailing_zeros(bits) if first == MISSING else first
    if first >= last:
        return np.nan, MISSING  # only being missing can make a split
    drawn = contract.draw_threshold(node, limits[first], limits[N_BUCKETS + last])
    while last - first > 1:
        middle = (first + last) >> 1
        above = limits[middle] / 2 + limits[N_BUCKETS + middle] / 2 > drawn
        first, last = simd.select(above, first, middle), simd.select(above, middle, last)
    return drawn, last


@helper
def _deal_afresh(columns: Bucketed, rules: Any, node: Any, rows: Array) -> int:
    """Put the node's rows into buckets of equal width. Returns how many they fill."""
    lowest, highest, limits = np.inf, -np.inf, columns.fresh_limits
    for place in range(len(rows)):
        cell = columns.values[place] = read_cell(columns.cells, rows[place], node.trying)
        lowest, highest = cell if cell < lowest else lowest, cell if cell > highest else highest
    if not lowest < highest:
        return 0
    filled, missing = 0, False
    half = 1.0 if highest - lowest < np.inf else 0.5  # the range itself may overflow
    span = highest * half - lowest * half
    for bucket in range(N_BUCKETS):
        limits[bucket], limits[N_BUCKETS + bucket] = np.inf, -np.inf
    for place in range(len(rows)):
        cell, code = columns.values[place], MISSING
        if cell == cell:
            code = int((cell * half - lowest * half) / span * (MISSING - 1))
            top = N_BUCKETS + code
            filled += limits[code] == np.inf
            limits[code] = cell if cell < limits[code] else limits[code]
            limits[top] = cell if cell > limits[top] else limits[top]
        columns.fresh_codes[rows[place]] = code
        missing |= code == MISSING
    for bucket in range(1, MISSING if rules.random else 0):  # `_draw` bisects even empty buckets
        if limits[bucket] == np.inf:
            limits[bucket] = limits[N_BUCKETS + bucket] = limits[N_BUCKETS + bucket - 1]
    return filled + missing


@contract.mark_left.case(Bucketed)
@helper
def _mark_left(columns: Bucketed, node: Any, rows: Array, marks: Array) -> None:
    if node.cut == _BY_VALUE:
        mark_by_value(columns.cells, node, rows, marks)
        return
    # Adding 1 turns the missing bucket, the last, into the first.
    codes, turn = columns.codes[node.feature], node.missing_left
    cut = node.cut + turn
    for place in range(len(rows)):
        marks[rows[place]] = (codes[rows[place]] + turn) & MISSING <= cut


@contract.start_tree.case(Bucketed)
@helper
def _start_tree(columns: Bucketed, weights: Array) -> None:
    pass


@contract.open_node.case(Bucketed)
@helper
def _open_node(columns: Bucketed, rules: Any, node: Any, rows: Array) -> None:
    pass


@contract.divide.case(Bucketed)
@helper
def _divide(columns: Bucketed, node: Any, marks: Array) -> None:
    pass
