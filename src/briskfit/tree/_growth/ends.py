"""Search every threshold in the outermost buckets of a node, for the columns of `refined`.

Buckets hide a target that swings up and down within each of them. A cut inside the k-th of a node's
B buckets, counted from the nearer end, gains about 1 / (k B) of the node's cost at most by that. So
the ends are searched if no feature's buckets gain 1 / B, in the columns that `waves` has picked.
If it has picked none, ``doubts`` is None, and none of this is compiled.
"""

from typing import Any

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper
from briskfit.tree._buckets import MISSING
from briskfit.tree._growth import contract
from briskfit.tree._growth.cells import read_cell
from briskfit.tree._growth.ordered import NEW_VALUE, ROW, scan_items
from briskfit.tree._growth.sorting import sort_by

_OUTER_BUCKETS = 2  # at each end: the last alone may be almost empty
BY_VALUE = -2  # as a node's cut: its best split is not between the column's own buckets

# A *doubt* is a feature whose ends may be worth a search. These are its columns.
_FEATURE, _DIRECTION = 0, 1
_RESOLUTION = 2  # how many buckets its last search used
_USED = 3  # and the three after it: the mask of its own buckets
DOUBT_WIDTH = 7


@helper
def note_doubt(doubts: Any, wavy: Array, node: Any, resolution: int, used: Any) -> None:
    if doubts is not None and wavy[node.trying] and node.gain * resolution < node.cost:
        doubts[0, 0] += 1
        doubt = doubts[doubts[0, 0]]
        doubt[_FEATURE], doubt[_DIRECTION] = node.trying, node.direction
        doubt[_RESOLUTION] = resolution
        simd.store(doubt, _USED, simd.reinterpret(used, np.int64))


@helper
def settle_doubts(
    doubts: Any, columns: Any, target: Any, rules: Any, node: Any, rows: Array
) -> None:
    if doubts is not None:
        for doubt in doubts[1 : 1 + doubts[0, 0]]:
            if node.gain * doubt[_RESOLUTION] < node.cost:
                node.trying, node.direction = doubt[_FEATURE], doubt[_DIRECTION]
                _search_ends(columns, target, rules, node, rows, doubt[_USED:])
        doubts[0, 0] = 0


@helper
def _outer_bucket(used: Array, bucket: int, step: int) -> int:
    """The innermost of the outer buckets in use, coming from ``bucket``."""
    found = 0
    while 0 <= bucket < MISSING and found < _OUTER_BUCKETS:
        found += used[bucket >> 6] >> (bucket & 63) & 1
        bucket += step
    return bucket - step


@helper
def _list_ends(columns: Any, feature: int, rows: Array, used: Array) -> Any:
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
    sort_by(items, values)
    for place in range(count):
        value = values[items[place]]
        items[place], previous = ends[items[place]] + NEW_VALUE * (value > previous), value
    return n_low, count


@helper
def _search_ends(
    columns: Any, target: Any, rules: Any, node: Any, rows: Array, used: Array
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
            node.threshold, node.cut = contract.between(below, above), BY_VALUE
            if used[3] < 0:  # its last bit, that of the missing
                node.missing_left = top
