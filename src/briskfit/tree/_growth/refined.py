"""Search by buckets that may hold several values, and look inside them where that could matter.

- When a node's rows crowd into a few such buckets, they are dealt into fresh ones and searched
  again, so that resolution never runs out.
- Buckets hide a target that swings up and down within each of them. A cut inside the k-th of a
  node's B buckets, counted from the nearer end, gains about 1 / (k B) of the node's cost at most by
  that. So if no feature's buckets gain 1 / B, every threshold in the outermost ones is tried,
  in the columns where the target is known to swing so.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper
from briskfit.tree._buckets import MISSING, N_BUCKETS
from briskfit.tree._growth import contract
from briskfit.tree._growth.bucketed import Bucketed, count_buckets, scan
from briskfit.tree._growth.cells import Cells, read_cell, read_rows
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
    wavy: Array  # per feature: whether the target varies within them (see `waves`)
    doubts: Array  # scratch: a row that starts with the number of doubts, then a row for each
    fresh_codes: Array  # scratch, shaped as for one feature
    fresh_limits: Array
    values: Array  # scratch, per row
    ends: Array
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
    if columns.wavy[feature] and (n_mixed > 0) & (node.gain * count < node.cost):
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
    for doubt in columns.doubts[1 : 1 + columns.doubts[0, 0]]:
        if node.gain * doubt[_RESOLUTION] < node.cost:
            node.trying, node.direction = doubt[_FEATURE], doubt[_DIRECTION]
            _search_ends(columns, target, rules, node, rows, doubt[_USED:])
    columns.doubts[0, 0] = 0


@helper
def _outer_bucket(used: Array, bucket: int, step: int) -> int:
    """The innermost of the outer buckets in use, coming from ``bucket``."""
    found = 0
    while 0 <= bucket < MISSING and found < _OUTER_BUCKETS:
        found += used[bucket >> 6] >> (bucket & 63) & 1
        bucket += step
    return bucket - step


@helper
def _list_ends(columns: Refined, feature: int, rows: Array, used: Array) -> Any:
    """Put the rows of the outer buckets into ``items``, as `ordered` lists them.

    Returns how many lie at the low end, and how many at both.
    """
    low, high = _outer_bucket(used, 0, 1), _outer_bucket(used, MISSING - 1, -1)
    codes, ends, count, n_low = columns.bucketed.codes[feature], columns.ends, 0, 0
    for place in range(len(rows)):
        code = codes[rows[place]]
        if (code <= low) | ((high <= code) & (code < MISSING)):
            ends[count], count, n_low = rows[place], count + 1, n_low + (code <= low)
    items, values, previous = columns.items[:count], columns.values, np.nan
    for place in range(count):
        items[place], values[place] = place, read_cell(columns.cells, ends[place], feature)
    contract.sort_by(items, values)
    for place in range(count):
        value = values[items[place]]
        items[place], previous = ends[items[place]] + NEW_VALUE * (value > previous), value
    return n_low, count


@helper
def _search_ends(
    columns: Refined, target: Any, rules: Any, node: Any, rows: Array, used: Array
) -> None:
    """Offer every threshold at both ends of the node's range. The missing stay with the rest."""
    n_low, count = _list_ends(columns, node.trying, rows, used)
    for top in range(2):
        items = columns.items[n_low:count] if top else columns.items[:n_low]
        left = contract.empty_side(target, node)
        if top:
            for item in items:
                left = contract.add_row(target, node, left, item & ROW)
            left = contract.other_side(target, node, left)
            if len(items):
                items[0] &= ROW  # the cut before it lies between buckets
        best = scan_items(target, rules, node, left, items, -1)
        if best > 0:
            below = read_cell(columns.cells, items[best - 1] & ROW, node.trying)
            above = read_cell(columns.cells, items[best] & ROW, node.trying)
            node.threshold, node.cut = contract.between(below, above), _BY_VALUE
            if used[3] < 0:  # its last bit, that of the missing
                node.missing_left = top


@contract.mark_left.case(Refined)
@helper
def _mark_left(columns: Refined, node: Any, rows: Array, marks: Array) -> None:
    """Go by the buckets, and read values only in the one that holds the threshold."""
    own, by_value = columns.bucketed, node.cut == _BY_VALUE
    if by_value:
        lows, cut = own.limits[node.feature][: own.sizes[node.feature]], -1
        for step in (128, 64, 32, 16, 8, 4, 2, 1):
            cut += step * (cut + step < len(lows) and lows[cut + step] <= node.threshold)
        node.cut = cut
    contract.mark_left(own, node, rows, marks)
    codes = own.codes[node.feature]
    for row in rows[: len(rows) * by_value]:
        if codes[row] == node.cut:
            marks[row] = read_cell(columns.cells, row, node.feature) <= node.threshold
