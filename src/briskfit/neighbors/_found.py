"""Where every search puts its neighbours, so that all of them rank and break ties alike.

Distances here are *reduced*: anything that rises with the true distance, such as its square.
Neighbours are ordered by (distance, row number).
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import reinterpret

NO_ROW = 2**31 - 1


class Found(NamedTuple):
    """The neighbours of a block of queries. Query q owns ``starts[q]:starts[q + 1]``.

    With ``k`` above 0, that range is a heap of the k nearest so far, the farthest on top. With
    ``k`` of 0, rows within a fixed limit are counted, and listed as far as there is room.
    """

    distances: Array
    rows: Array
    starts: Array
    counts: Array
    limits: Array  # no row farther than this can be a neighbour
    k: int


def nearest(n_queries: int, k: int) -> Found:
    size = n_queries * k
    starts, counts = np.arange(0, size + 1, k), np.zeros(n_queries, np.int64)
    limits = np.full(n_queries, np.inf)
    return Found(np.full(size, np.inf), np.full(size, NO_ROW), starts, counts, limits, k)


def within(limits: Array, room: Array | int) -> Found:
    starts = np.zeros(len(limits) + 1, np.int64)
    np.cumsum(np.broadcast_to(room, len(limits)), out=starts[1:])
    rows, counts = np.empty(starts[-1], np.int64), np.zeros(len(limits), np.int64)
    return Found(np.empty(starts[-1]), rows, starts, counts, np.array(limits, np.float64), 0)


@helper
def snap(distance: Any, grain: int) -> Any:
    """Round a distance, or a vector of them, to a multiple of ``grain`` units in the last place."""
    return reinterpret((reinterpret(distance, np.int64) + (grain >> 1)) & -grain, np.float64)


@helper
def _precedes(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return (distance < other_distance) | ((distance == other_distance) & (row < other_row))


@helper(inline=False)
def _sink(distances: Array, rows: Array, hole: Any, distance: float, row: int) -> None:
    """Fill a hole in a heap, moving farther entries up past it."""
    last = len(rows) - 1
    while 2 * hole < last:
        left, right = np.uint64(2 * hole + 1), np.uint64(min(2 * hole + 2, last))
        child = left + np.uint64(
            _precedes(distances[left], rows[left], distances[right], rows[right])
        )
        if not _precedes(distance, row, distances[child], rows[child]):
            break
        distances[np.uint64(hole)], rows[np.uint64(hole)] = distances[child], rows[child]
        hole = np.int64(child)
    distances[np.uint64(hole)], rows[np.uint64(hole)] = distance, row


@helper
def could_enter(found: Found, query: int, distance: float, row: int) -> bool:
    if found.k == 0:
        return distance <= found.limits[query]
    top = np.uint64(query * found.k)
    return _precedes(distance, row, found.distances[top], found.rows[top])


@helper
def offer(found: Found, query: int, distance: float, row: int) -> None:
    if not could_enter(found, query, distance, row):
        return
    start, stop = found.starts[query], found.starts[query + 1]
    if found.k:
        _sink(found.distances[start:stop], found.rows[start:stop], 0, distance, row)
        found.limits[query] = found.distances[start]
    else:
        place = start + found.counts[query]
        if place < stop:
            found.distances[place], found.rows[place] = distance, row
        found.counts[query] += 1


@kernel
def put_in_order(found: Found) -> None:
    """Heapsort each query's neighbours, the nearest first."""
    for query in range(len(found.limits)):
        start, stop = found.starts[query], found.starts[query + 1]
        distances, rows = found.distances[start:stop], found.rows[start:stop]
        if found.k == 0:
            for hole in range(len(rows) // 2 - 1, -1, -1):
                _sink(distances, rows, hole, distances[hole], rows[hole])
        for last in range(len(rows) - 1, 0, -1):
            distance, row = distances[last], rows[last]
            distances[last], rows[last] = distances[0], rows[0]
            _sink(distances[:last], rows[:last], 0, distance, row)
