"""Where every search puts its neighbours, so that all of them rank and break ties alike.

Distances here are *reduced*: anything that rises with the true distance, such as its square.
Neighbours are ordered by (distance, row number).
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.aligned import aligned_zeros
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.lanes import slide
from briskfit._core.simd import load, maximum, minimum, reinterpret, select, splat, store

NO_ROW = 2**31 - 1

_SHORT = 256  # up to this many entries, a pass in vectors beats a heap


class Found(NamedTuple):
    """The neighbours of a block of queries. Query q owns ``starts[q]:starts[q + 1]``.

    With ``k`` above 0, that range holds the k nearest so far, the farthest first: as a falling
    list padded to whole vectors or, for a large k, as a heap.

    With ``k`` of 0, rows within a fixed limit are counted, and listed as far as there is room.
    """

    distances: Array
    rows: Array
    starts: Array
    counts: Array
    limits: Array  # no row farther than this can be a neighbour
    k: int


def nearest(n_queries: int, k: int) -> Found:
    room = -(-k // 8) * 8 if k <= _SHORT else k
    distances = aligned_zeros((n_queries, room), np.float64)
    rows = aligned_zeros((n_queries, room), np.int64)
    distances[:, :k], distances[:, k:], rows[:] = np.inf, -np.inf, NO_ROW
    starts, counts = np.arange(0, rows.size + 1, room), np.zeros(n_queries, np.int64)
    return Found(distances.ravel(), rows.ravel(), starts, counts, distances[:, 0].copy(), k)


def ranked(found: Found) -> tuple[Array, Array]:
    """The k distances and rows of each query, the nearest first."""
    if found.k > _SHORT:
        put_in_order(found)
    columns = slice(None) if found.k > _SHORT else slice(found.k - 1, None, -1)
    shape = len(found.limits), -1
    return found.distances.reshape(shape)[:, columns], found.rows.reshape(shape)[:, columns]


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
def _precedes(distance: Any, row: Any, other_distance: Any, other_row: Any) -> Any:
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
    top = np.uint64(found.starts[query])
    return _precedes(distance, row, found.distances[top], found.rows[top])


@helper
def _insert(distances: Array, rows: Array, distance: float, row: int) -> None:
    """Slide the entries that the new one precedes towards the top, 8 at a time, with no branch."""
    new, new_row = splat(distance, 8), splat(row, 8)
    own, own_rows = load(distances, 0, 8), load(rows, 0, 8)
    for at in range(0, len(rows), 8):
        more, more_rows = splat(-np.inf, 8), new_row
        if at + 8 < len(rows):
            more, more_rows = load(distances, at + 8, 8), load(rows, at + 8, 8)
        after, after_rows = slide(own, more), slide(own_rows, more_rows)
        enters = _precedes(new, new_row, own, own_rows)
        passes = _precedes(new, new_row, after, after_rows)
        store(distances, at, minimum(own, maximum(new, after)))
        store(rows, at, select(passes, after_rows, select(enters, new_row, own_rows)))
        own, own_rows = more, more_rows


@helper
def offer(found: Found, query: int, distance: float, row: int) -> None:
    start, stop = found.starts[query], found.starts[query + 1]
    if found.k:
        distances, rows = found.distances[start:stop], found.rows[start:stop]
        if found.k <= _SHORT:
            _insert(distances, rows, distance, row)
        elif _precedes(distance, row, distances[0], rows[0]):
            _sink(distances, rows, 0, distance, row)
        found.limits[query] = distances[0]
    elif distance <= found.limits[query]:
        place = start + found.counts[query]
        if place < stop:
            found.distances[place], found.rows[place] = distance, row
        found.counts[query] += 1


@helper
def _rank_by_counting(distances: Array, rows: Array, spare: Array, spare_rows: Array) -> None:
    """Quadratic, but in vectors and free of branches, which wins on short lists."""
    for place in range(len(rows)):
        spare[place], spare_rows[place] = distances[place], rows[place]
    for place in range(len(rows)):
        distance, row, rank = spare[place], spare_rows[place], 0
        for other in range(len(rows)):
            rank += _precedes(spare[other], spare_rows[other], distance, row)
        distances[rank], rows[rank] = distance, row


@kernel
def _sort(found: Found, spare: Array, spare_rows: Array) -> None:
    for query in range(len(found.limits)):
        start, stop = found.starts[query], found.starts[query + 1]
        distances, rows = found.distances[start:stop], found.rows[start:stop]
        if len(rows) <= len(spare):
            _rank_by_counting(distances, rows, spare, spare_rows)
        else:
            for hole in range(len(rows) // 2 - 1, -1, -1):
                _sink(distances, rows, hole, distances[hole], rows[hole])
            for last in range(len(rows) - 1, 0, -1):
                distance, row = distances[last], rows[last]
                distances[last], rows[last] = distances[0], rows[0]
                _sink(distances[:last], rows[:last], 0, distance, row)


def put_in_order(found: Found) -> None:
    """Sort each query's neighbours, the nearest first."""
    _sort(found, np.empty(_SHORT), np.empty(_SHORT, np.int64))


def put_in_row_order(found: Found) -> None:
    keys = np.repeat(np.arange(len(found.counts)) << 31, found.counts) | found.rows
    spare_bits = int(found.counts.max()).bit_length()
    if len(found.counts).bit_length() + 31 + spare_bits < 64:
        # Sorting keys that carry their own places is much faster than argsort.
        firsts = np.repeat(found.starts[:-1], found.counts)
        keys = np.sort(keys << spare_bits | (np.arange(len(keys)) - firsts))
        order = firsts + (keys & ((1 << spare_bits) - 1))
    else:
        order = np.argsort(keys)
    found.distances[:], found.rows[:] = found.distances[order], found.rows[order]
