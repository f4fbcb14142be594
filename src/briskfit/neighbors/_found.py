"""Where every search puts its neighbours, so that all of them rank and break ties alike.

Distances here are *reduced*: anything that rises with the true distance, such as its square.
Neighbours are ordered by (distance, row number).
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.aligned import aligned_zeros
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import load, maximum, minimum, reinterpret, select, slide, splat, store
from briskfit.neighbors._ranking import COUNTED, precedes, select_nearest, sort

NO_ROW = 2**31 - 1

_SHORT = 80  # up to this k, it pays to keep a list in order


class Found(NamedTuple):
    """The neighbours of a block of queries. Query q owns ``starts[q]:starts[q + 1]``.

    With a small ``k``, that range holds the k nearest so far, the farthest first, padded to whole
    vectors. With a large one, ``counts`` entries gather in no order, and whenever the range is full
    they are cut to the k nearest, of which the last is the farthest.

    With ``k`` of 0, rows within a fixed limit are counted, and listed as far as there is room.
    """

    distances: Array
    rows: Array
    starts: Array
    counts: Array
    limits: Array  # no row farther than this can be a neighbour
    k: int
    exact: bool = True  # if not, an upper bound may stand for a distance within the limit


def nearest(n_queries: int, k: int) -> Found:
    room = -(-k // 8) * 8 if k <= _SHORT else 2 * k
    distances = aligned_zeros((n_queries, room), np.float64)
    rows = aligned_zeros((n_queries, room), np.int64)
    distances[:, :k], distances[:, k:], rows[:] = np.inf, -np.inf, NO_ROW
    starts, counts = np.arange(0, rows.size + 1, room), np.zeros(n_queries, np.int64)
    return Found(distances.ravel(), rows.ravel(), starts, counts, distances[:, 0].copy(), k)


def ranked(found: Found) -> tuple[Array, Array]:
    """The k distances and rows of each query, the nearest first."""
    if found.k > _SHORT:
        put_in_order(found)
    columns = slice(found.k) if found.k > _SHORT else slice(found.k - 1, None, -1)
    shape = len(found.limits), -1
    return found.distances.reshape(shape)[:, columns], found.rows.reshape(shape)[:, columns]


def within(limits: Array, room: Array | int, exact: bool = True) -> Found:
    starts = np.zeros(len(limits) + 1, np.int64)
    np.cumsum(np.broadcast_to(room, len(limits)), out=starts[1:])
    rows, counts = np.empty(starts[-1], np.int64), np.zeros(len(limits), np.int64)
    return Found(np.empty(starts[-1]), rows, starts, counts, np.array(limits, np.float64), 0, exact)


def some_of(found: Found, queries: slice) -> Found:
    """A view of the lists of a run of the queries."""
    first, last, _ = queries.indices(len(found.limits))
    starts = found.starts[first : last + 1]
    own = slice(starts[0], starts[-1])
    lists = found.distances[own], found.rows[own], starts - starts[0]
    return Found(*lists, found.counts[queries], found.limits[queries], found.k, found.exact)


def filled(found: Found) -> tuple[Array, Array]:
    """The distances and rows within a radius, without the room that they did not need."""
    ends = found.counts.cumsum()
    places = np.arange(ends[-1]) + np.repeat(found.starts[:-1] + found.counts - ends, found.counts)
    return found.distances[places], found.rows[places]


@helper
def snap(distance: Any, grain: int) -> Any:
    """Round a distance, or a vector of them, to a multiple of ``grain`` units in the last place."""
    return reinterpret((reinterpret(distance, np.int64) + (grain >> 1)) & -grain, np.float64)


@helper
def could_enter(found: Found, query: int, distance: float, row: int) -> bool:
    if found.k == 0:
        return distance <= found.limits[query]
    top = np.uint64(found.starts[query] + (found.k - 1 if found.k > _SHORT else 0))
    return precedes(distance, row, found.distances[top], found.rows[top])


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
        enters = precedes(new, new_row, own, own_rows)
        passes = precedes(new, new_row, after, after_rows)
        store(distances, at, minimum(own, maximum(new, after)))
        store(rows, at, select(passes, after_rows, select(enters, new_row, own_rows)))
        own, own_rows = more, more_rows


@helper(inline=False)
def _keep_nearest(distances: Array, rows: Array, k: int) -> float:
    select_nearest(distances, rows, k)
    return distances[k - 1]


@helper
def tighten(found: Found, query: int) -> None:
    """Cut a long list down to its k nearest, and lower the limit to match."""
    if _SHORT < found.k <= found.counts[query]:
        own = slice(found.starts[query], found.starts[query] + found.counts[query])
        found.limits[query] = _keep_nearest(found.distances[own], found.rows[own], found.k)
        found.counts[query] = found.k


@helper
def offer(found: Found, query: int, distance: float, row: int) -> None:
    start, stop = found.starts[query], found.starts[query + 1]
    if found.k > _SHORT:
        if could_enter(found, query, distance, row):
            place = start + found.counts[query]
            found.distances[place], found.rows[place] = distance, row
            found.counts[query] += 1
            if found.counts[query] == found.k or place + 1 == stop:
                tighten(found, query)
    elif found.k:
        _insert(found.distances[start:stop], found.rows[start:stop], distance, row)
        found.limits[query] = found.distances[start]
    elif distance <= found.limits[query]:
        place = start + found.counts[query]
        if place < stop:
            found.distances[place], found.rows[place] = distance, row
        found.counts[query] += 1


@kernel
def _sort(found: Found, spare: Array, spare_rows: Array, stops: Array) -> None:
    for query in range(len(found.limits)):
        tighten(found, query)
        own = slice(found.starts[query], found.starts[query] + found.counts[query])
        sort(found.distances[own], found.rows[own], spare, spare_rows, stops)


def put_in_order(found: Found) -> None:
    """Sort each query's neighbours, the nearest first. Those of a radius must have had room."""
    stops = np.empty(found.counts.max() + 1, np.int64)
    _sort(found, np.empty(COUNTED), np.empty(COUNTED, np.int64), stops)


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
