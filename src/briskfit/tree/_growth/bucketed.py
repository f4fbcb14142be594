"""Search a column by summing a node's rows into its buckets.

A mask of the buckets in use spares a small node the other 250. So that resolution never runs out,
the rows are dealt into fresh buckets and searched again in two cases:

- They crowd into a few buckets that each hold several values.
- The target swings from bucket to bucket about as much as any split can gain. It then varies within
  the buckets too, and an exact search would cut one swing off an end of the node's range. So the
  fresh buckets are packed into the two ends.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper, kernel
from briskfit.tree._buckets import MISSING, N_BUCKETS
from briskfit.tree._growth import contract
from briskfit.tree._growth.cells import Cells, mark_by_value, read_rows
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


@kernel
def describe_buckets(low: Array, high: Array, mixed: Array) -> Any:
    """Mark the buckets that hold several values. Returns how many are used, and if any is mixed."""
    size, any_mixed = 0, False
    while low[size] < np.inf:
        any_mixed |= low[size] < high[size]
        mixed[size >> 6] |= np.uint64(low[size] < high[size]) << np.uint64(size & 63)
        size += 1
    return size, any_mixed


@contract.search.case(Bucketed)
@helper
def _search(columns: Bucketed, target: Any, rules: Any, node: Any, rows: Array) -> Any:
    codes, limits = columns.codes[node.trying], columns.limits[node.trying]
    varies, fresh, n_buckets = False, False, columns.sizes[node.trying]
    while True:
        used = fill(target, node, rows, codes, n_buckets)
        count, mixed = _count(used), used & simd.load(columns.mixed, 4 * node.trying, 4)
        n_mixed, crowded, swing = 0 if fresh else _count(mixed), False, 0.0
        if (n_mixed > 0) & (count <= _FEW_BUCKETS) & (len(rows) > count):
            crowded = _count_rows(target, mixed) >= 2 * n_mixed
        elif (n_mixed > 0) & (len(rows) >= 4 * count):
            swing = _total_swing(target, node, used) / count
        if _scan(target, rules, node, used, limits) and fresh:
            node.cut = _BY_VALUE
        varies |= count > 1
        if not (crowded or 3 * swing > node.gain > 0):
            return varies
        # Repeated rows look crowded too, but don't fill more buckets, so they act as weights do.
        zoom, enough = (2.0, count + n_mixed) if crowded else (count / 2, 24)
        if _deal_afresh(columns, node, rows, zoom) < enough:
            return varies
        codes, limits, fresh, n_buckets = columns.fresh_codes, columns.fresh_limits, True, MISSING


@helper
def _count(mask: Any) -> int:
    count = 0
    for word in range(4):
        count += simd.count_ones(simd.lane(mask, word))
    return count


@helper
def _count_rows(target: Any, mask: Any) -> float:
    total = 0.0
    for word in range(4):
        bits = simd.lane(mask, word)
        while bits:
            total += target.buckets[64 * word + simd.trailing_zeros(bits), 2]
            bits &= bits - np.uint64(1)
    return total


@helper
def _total_swing(target: Any, node: Any, used: Any) -> float:
    """About what it would gain to make every bucket a leaf."""
    total = 0.0
    for word in range(4):
        bits = simd.lane(used, word)
        while bits:
            bucket, empty = 64 * word + simd.trailing_zeros(bits), contract.empty_side(target, node)
            alone = contract.add_bucket(target, node, empty, bucket, False)
            total += contract.promise(target, node, alone) / alone[1]
            bits &= bits - np.uint64(1)
    return total


@helper
def _scan(target: Any, rules: Any, node: Any, used: Any, limits: Array) -> bool:
    """Offer the gaps between buckets, with the missing on the right and then on the left."""
    missing = np.int64(simd.lane(used, 3) >> np.uint64(63))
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
                if contract.consider(target, rules, node, left):
                    best_below, best_above, best_side = below, bucket, side
                left = contract.add_bucket(target, node, left, bucket, side == missing)
                below = bucket
    if best_above < 0:
        return False
    node.cut = best_below
    highest = limits[N_BUCKETS + best_below] if best_below >= 0 else -np.inf
    node.threshold = contract.between(highest, limits[best_above])
    if missing:
        node.missing_left = best_side
    return True


@helper
def _deal_afresh(columns: Bucketed, node: Any, rows: Array, zoom: float) -> int:
    """Put the node's rows into buckets of equal width. Returns how many they fill.

    Half of the buckets cover the lowest ``1 / zoom`` of the range, and half the highest.
    """
    lowest, highest, missing = read_rows(columns.cells, rows, node.trying, columns.values)
    if not lowest < highest:
        return 0
    filled, limits = 0, columns.fresh_limits
    half = 1.0 if highest - lowest < np.inf else 0.5  # the range itself may overflow
    span = highest * half - lowest * half
    for bucket in range(N_BUCKETS):
        limits[bucket], limits[N_BUCKETS + bucket] = np.inf, -np.inf
    for place in range(len(rows)):
        cell, code = columns.values[place], MISSING
        if cell == cell:
            along = (cell * half - lowest * half) / span * zoom
            upper = along - zoom + 1
            code = int(((along if along < 1 else 1.0) + (upper if upper > 0 else 0.0)) * 127)
            top = N_BUCKETS + code
            filled += limits[code] == np.inf
            limits[code] = cell if cell < limits[code] else limits[code]
            limits[top] = cell if cell > limits[top] else limits[top]
        columns.fresh_codes[rows[place]] = code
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
