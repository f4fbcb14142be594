"""Search by buckets that may hold several values, and look inside them where that could matter.

- When a node's rows crowd into a few such buckets, they are dealt into fresh ones and searched
  again, so that resolution never runs out.
- Buckets hide a target that swings up and down within each of them. A cut inside the k-th of a
  node's B buckets, counted from the nearer end, gains about 1 / (k B) of the node's cost at most by
  that. So if no feature's buckets gain 1 / B, every threshold in the outermost ones is tried.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper
from briskfit.tree._buckets import MISSING, N_BUCKETS
from briskfit.tree._growth import contract
from briskfit.tree._growth.bucketed import Bucketed, count_buckets, scan
from briskfit.tree._growth.cells import Cells, mark_by_value, read_cell, read_rows
from briskfit.tree._growth.histogram import fill
from briskfit.tree._growth.ordered import NEW_VALUE, ROW, scan_items

_FEW_BUCKETS = 16
_OUTER_BUCKETS = 2  # at each end: the last alone may be almost empty
_BY_VALUE = -2  # as a node's cut: its best split is not between the column's own buckets

# A *doubt* is a feature whose ends may be worth a search. These are its columns.
_FEATURE, _DIRECTION = 0, 1
_RESOLUTION = 2  # how many buckets its last search used
_USED = 3  # and the three after it: the mask of its own buckets
DOUBT_WIDTH = 7


class Refined(NamedTuple):
    bucketed: Bucketed
    cells: Cells
    mixed: Array  # per feature: a mask of the buckets that hold several values
    doubts: Array  # scratch: a row that starts with the number of doubts, then a row for each
    fresh_codes: Array  # scratch, shaped as for one feature
    fresh_limits: Array
    values: Array  # scratch, per row
    items: Array


@contract.search.case(Refined)
@helper
def _search(columns: Refined, target: Any, rules: Any, node: Any, rows: Array) -> Any:
    own, feature = columns.bucketed, node.trying
    codes, limits, n_buckets = own.codes[feature], own.limits[feature], own.sizes[feature]
    own_used, n_mixed, fresh, varies = simd.splat(np.uint64(0), 4), 0, False, False
    while True:  # twice at most; as a loop, the search is compiled only once
        used = fill(target, node, rows, codes, n_buckets)
        count, crowded = count_buckets(used), False
        if not fresh:
            own_used, mixed = used, used & simd.load(columns.mixed, 4 * feature, 4)
            n_mixed = count_buckets(mixed)
            if (n_mixed > 0) & (count <= _FEW_BUCKETS) & (len(rows) > count):
                crowded = _count_rows(target, node, mixed) >= 2 * n_mixed
        if scan(target, rules, node, used, limits) and fresh:
            node.cut = _BY_VALUE
        varies |= count > 1
        # Repeated rows look crowded too, but don't fill more buckets, so they act as weights do.
        if not crowded or _deal_afresh(columns, node, rows) < count + n_mixed:
            break
        codes, limits, fresh, n_buckets = columns.fresh_codes, columns.fresh_limits, True, MISSING
    if (n_mixed > 0) & (len(rows) > count) & (node.gain * count < node.cost):
        columns.doubts[0, 0] += 1
        doubt = columns.doubts[columns.doubts[0, 0]]
        doubt[_FEATURE], doubt[_DIRECTION], doubt[_RESOLUTION] = feature, node.direction, count
        simd.store(doubt, _USED, simd.reinterpret(own_used, np.int64))
    return varies


@helper
def _count_rows(target: Any, node: Any, mask: Any) -> float:
    total = 0.0
    for word in range(4):
        bits = simd.lane(mask, word)
        while bits:
            total += contract.count_rows(target, node, 64 * word + simd.trailing_zeros(bits))
            bits &= bits - np.uint64(1)
    return total


@helper
def _deal_afresh(columns: Refined, node: Any, rows: Array) -> int:
    """Put the node's rows into buckets of equal width. Returns how many they fill."""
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
            code = int((cell * half - lowest * half) / span * (MISSING - 1))
            top = N_BUCKETS + code
            filled += limits[code] == np.inf
            limits[code] = cell if cell < limits[code] else limits[code]
            limits[top] = cell if cell > limits[top] else limits[top]
        columns.fresh_codes[rows[place]] = code
    return filled + missing


@contract.close_node.case(Refined)
@helper
def _close_node(columns: Refined, target: Any, rules: Any, node: Any, rows: Array) -> None:
    while columns.doubts[0, 0]:
        doubt = columns.doubts[columns.doubts[0, 0]]
        columns.doubts[0, 0] -= 1
        node.trying, node.direction = doubt[_FEATURE], doubt[_DIRECTION]
        for top in range(2 if node.gain * doubt[_RESOLUTION] < node.cost else 0):
            _search_end(columns, target, rules, node, rows, doubt[_USED:], top)


@helper
def _outer_buckets(used: Array, top: int) -> Any:
    """The first and last of the outermost buckets in use."""
    bucket, step, found = (MISSING - 1) * top, 1 - 2 * top, 0
    while 0 <= bucket < MISSING and found < _OUTER_BUCKETS:
        found += used[bucket >> 6] >> (bucket & 63) & 1
        bucket += step
    return (bucket + 1, MISSING - 1) if top else (0, bucket - 1)


@helper
def _search_end(
    columns: Refined, target: Any, rules: Any, node: Any, rows: Array, used: Array, top: int
) -> None:
    """Offer every threshold at one end of the node's range. The missing stay with the rest."""
    (first, last), codes = _outer_buckets(used, top), columns.bucketed.codes[node.trying]
    count, values = np.uint64(0), columns.values
    for place in range(len(rows)):
        row = columns.items[count] = rows[place]
        count += np.uint64((first <= codes[row]) & (codes[row] <= last))
    items = columns.items[:count]
    for row in items:
        values[row] = read_cell(columns.cells, row, node.trying)
    contract.sort_by(items, values)
    left = contract.empty_side(target, node)
    if top:
        for row in items:
            left = contract.add_row(target, node, left, row)
        left = contract.other_side(target, node, left)
    for place in range(1, len(items)):
        items[place] |= NEW_VALUE * (values[items[place]] != values[items[place - 1] & ROW])
    best = scan_items(target, rules, node, left, items, -1)
    if best > 0:
        node.threshold = contract.between(values[items[best - 1] & ROW], values[items[best] & ROW])
        node.cut = _BY_VALUE
        if used[3] < 0:  # its last bit, that of the missing
            node.missing_left = top


@contract.mark_left.case(Refined)
@helper
def _mark_left(columns: Refined, node: Any, rows: Array, marks: Array) -> None:
    if node.cut == _BY_VALUE:
        mark_by_value(columns.cells, node, rows, marks)
    else:
        contract.mark_left(columns.bucketed, node, rows, marks)
