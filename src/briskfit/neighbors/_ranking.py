"""Select and sort a list of neighbours, by (distance, row number), with few branches."""

from typing import Any

import numpy as np

from briskfit._core.kernel import Array, helper
from briskfit._core.simd import select

#: A list this short is sorted by counting, which needs a copy of it.
COUNTED = 64


@helper
def precedes(distance: Any, row: Any, other_distance: Any, other_row: Any) -> Any:
    return (distance < other_distance) | ((distance == other_distance) & (row < other_row))


@helper
def _swap(distances: Array, rows: Array, one: int, other: int) -> None:
    left, right = np.uint64(one), np.uint64(other)
    distances[left], distances[right] = distances[right], distances[left]
    rows[left], rows[right] = rows[right], rows[left]


@helper
def _is_before(distances: Array, rows: Array, one: int, other: int) -> Any:
    left, right = np.uint64(one), np.uint64(other)
    return precedes(distances[left], rows[left], distances[right], rows[right])


@helper(inline=False)
def _partition(distances: Array, rows: Array) -> int:
    """Put the median of three entries in its final place, which is returned."""
    last = len(rows) - 1
    low, middle, high = last >> 2, last >> 1, last - (last >> 2)
    rises = _is_before(distances, rows, low, middle)
    end = select(rises == _is_before(distances, rows, low, high), high, low)
    _swap(
        distances,
        rows,
        select(rises == _is_before(distances, rows, middle, high), middle, end),
        last,
    )
    distance, row, border = distances[last], rows[last], 0
    for place in range(last):
        nearer = precedes(distances[place], rows[place], distance, row)
        _swap(distances, rows, place, border)
        border += nearer
    _swap(distances, rows, border, last)
    return border


@helper
def select_nearest(distances: Array, rows: Array, k: int) -> None:
    """Move the k nearest to the front, with the farthest of them last."""
    start, stop = 0, len(rows)
    while stop - start > 1:
        place = start + _partition(distances[start:stop], rows[start:stop])
        if place < k:
            start = place + 1
        if place >= k - 1:
            stop = place


@helper
def _rank_by_counting(distances: Array, rows: Array, spare: Array, spare_rows: Array) -> None:
    """Quadratic, but in vectors and free of branches, which wins on short lists."""
    for place in range(len(rows)):
        spare[place], spare_rows[place] = distances[place], rows[place]
    for place in range(len(rows)):
        distance, row, rank = spare[place], spare_rows[place], 0
        for other in range(len(rows)):
            rank += precedes(spare[other], spare_rows[other], distance, row)
        distances[rank], rows[rank] = distance, row


@helper
def sort(distances: Array, rows: Array, spare: Array, spare_rows: Array, stops: Array) -> None:
    """Quicksort. The spares hold `COUNTED` entries, and ``stops`` one more than the list."""
    start, depth, stops[0] = 0, 0, len(rows)
    while depth >= 0:
        own_distances, own_rows = distances[start : stops[depth]], rows[start : stops[depth]]
        if len(own_rows) > COUNTED:
            depth += 1
            stops[depth] = start + _partition(own_distances, own_rows)
        else:
            _rank_by_counting(own_distances, own_rows, spare, spare_rows)
            start, depth = stops[depth] + 1, depth - 1
