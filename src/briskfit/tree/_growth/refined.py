"""Search by buckets that may hold several values, and look inside them where that could matter.

When a node's rows crowd into a few such buckets, they are dealt into fresh ones and searched again,
so that resolution never runs out. `ends` deals with a target that swings within the buckets.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper
from briskfit.tree._buckets import MISSING, N_BUCKETS
from briskfit.tree._growth import contract
from briskfit.tree._growth.bucketed import Bucketed, count_buckets, scan
from briskfit.tree._growth.cells import Cells, read_cell
from briskfit.tree._growth.ends import BY_VALUE, note_doubt, settle_doubts
from briskfit.tree._growth.histogram import fill
from briskfit.tree._growth.sorting import share_of_range

_FEW_BUCKETS = 16


class Refined(NamedTuple):
    bucketed: Bucketed
    cells: Cells
    mixed: Array  # per feature: a mask of the buckets that hold several values
    wavy: Array  # per feature: whether the target varies within them (see `waves`)
    doubts: Array | None  # scratch: a row for their number, then a row for each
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
            node.cut = BY_VALUE
        varies |= count > 1
        # Repeated rows look crowded too, but don't fill more buckets, so they act as weights do.
        if not crowded or _deal_afresh(columns, node, rows) < count + n_mixed:
            break
        codes, limits, fresh, n_buckets = columns.fresh_codes, columns.fresh_limits, True, MISSING
    if n_mixed:
        note_doubt(columns.doubts, columns.wavy, node, count, own_used)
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
    lowest, highest, missing = np.inf, -np.inf, False
    for place in range(len(rows)):  # `read_rows` would take longer to compile
        cell = columns.values[place] = read_cell(columns.cells, rows[place], node.trying)
        lowest, highest = cell if cell < lowest else lowest, cell if cell > highest else highest
        missing |= cell != cell
    if not lowest < highest:
        return 0
    filled, limits = 0, columns.fresh_limits
    for bucket in range(N_BUCKETS):
        limits[bucket], limits[N_BUCKETS + bucket] = np.inf, -np.inf
    for place in range(len(rows)):
        cell, code = columns.values[place], MISSING
        if cell == cell:
            code = int(share_of_range(cell, lowest, highest) * (MISSING - 1))
            top = N_BUCKETS + code
            filled += limits[code] == np.inf
            limits[code] = cell if cell < limits[code] else limits[code]
            limits[top] = cell if cell > limits[top] else limits[top]
        columns.fresh_codes[rows[place]] = code
    return filled + missing


@contract.close_node.case(Refined)
@helper
def _close_node(columns: Refined, target: Any, rules: Any, node: Any, rows: Array) -> None:
    settle_doubts(columns.doubts, columns, target, rules, node, rows)


@contract.mark_left.case(Refined)
@helper
def _mark_left(columns: Refined, node: Any, rows: Array, marks: Array) -> None:
    """Go by the buckets, and read values only in the one that holds the threshold."""
    own, by_value = columns.bucketed, node.cut == BY_VALUE
    if by_value:
        lows, cut = own.limits[node.feature][: own.sizes[node.feature]], -1
        for step in (128, 64, 32, 16, 8, 4, 2, 1):
            cut += step * (cut + step < len(lows) and lows[cut + step] <= node.threshold)
        node.cut = cut
    contract.mark_left(own, node, rows, marks)
    codes = own.codes[node.feature]
    for place in range(len(rows) * by_value):
        if codes[rows[place]] == node.cut:
            above = read_cell(columns.cells, rows[place], node.feature) > node.threshold
            marks[place >> 3] &= ~(above << (place & 7))
