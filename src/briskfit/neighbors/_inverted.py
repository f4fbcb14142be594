"""Search sparse rows through an inverted index, under the Euclidean or the Manhattan norm.

A distance is size(x) + size(y) - 2 overlap(x, y), and only shared columns add to the overlap. That
form can cancel, so it serves as a bound, and rows that pass it are measured column by column. In a
wide table, where that is slow, it stands as the distance unless it has cancelled.
"""

import numpy as np

from briskfit._core.inputs import Compressed
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import prefetch
from briskfit.neighbors._found import Found, could_enter, offer, snap, tighten

_DOUBT = 1e-9  # covers the rounding of sums of millions of terms
_LEAST_KEPT = 2**-8  # of the sizes: a difference that keeps this share has lost under 3 digits
_WIDEST_MEASURED = 128


@helper
def _term(gap: float, squared: bool) -> float:
    return gap * gap if squared else abs(gap)


@kernel
def row_sizes(rows: Compressed, squared: bool, sizes: Array) -> None:
    for row in range(len(sizes)):
        size = 0.0
        for value in rows.data[rows.indptr[row] : rows.indptr[row + 1]]:
            size += _term(value, squared)
        sizes[row] = size


@helper
def _distance(left: Compressed, row: int, right: Compressed, other: int, squared: bool) -> float:
    """Adds the columns in order, so that it equals the distance between the dense rows."""
    at, stop = left.indptr[row], left.indptr[row + 1]
    place, end = right.indptr[other], right.indptr[other + 1]
    total = 0.0
    while at < stop and place < end:  # which row has the next column is too random to branch on
        ours, theirs = left.indices[np.uint64(at)], right.indices[np.uint64(place)]
        gap = right.data[np.uint64(place)] * (theirs <= ours)
        total += _term(gap - left.data[np.uint64(at)] * (ours <= theirs), squared)
        at += ours <= theirs
        place += theirs <= ours
    for value in right.data[place:end]:
        total += _term(value, squared)
    for value in left.data[at:stop]:
        total += _term(value, squared)
    return total


@helper
def _add_overlaps(values: Array, rows: Array, own: float, squared: bool, overlaps: Array) -> None:
    if squared:
        for place in range(len(rows)):
            overlaps[np.uint32(rows[place])] += own * values[place]
    else:
        sign = np.sign(own)
        for place in range(len(rows)):
            overlaps[np.uint32(rows[place])] += min(abs(own), max(sign * values[place], 0.0))


@helper
def _fetch(columns: Compressed, wanted: Array, place: int) -> None:
    """Ask for the first cells of a coming column, and for where a later one starts."""
    prefetch(columns.indptr, wanted[min(place + 8, len(wanted) - 1)])
    start = columns.indptr[wanted[min(place + 4, len(wanted) - 1)]]
    for line in range(2):
        prefetch(columns.indices, start + 16 * line)
    for line in range(4):
        prefetch(columns.data, start + 8 * line)


@kernel
def search_inverted(
    rows: Compressed, columns: Compressed, sizes: Array, squared: bool, grain: int,
    queries: Compressed, query_sizes: Array, found: Found, ceilings: Found, overlaps: Array,
) -> None:  # fmt: skip
    """``ceilings`` collects upper bounds, so that few rows of a narrow table are measured."""
    wide = len(columns.indptr) - 1 > _WIDEST_MEASURED
    for query in range(len(query_sizes)):
        for row in range(len(overlaps)):
            overlaps[row] = 0.0
        for place in range(queries.indptr[query], queries.indptr[query + 1]):
            _fetch(columns, queries.indices, place)
            column = queries.indices[place]
            start, stop = columns.indptr[column], columns.indptr[column + 1]
            values, owners = columns.data[start:stop], columns.indices[start:stop]
            _add_overlaps(values, owners, queries.data[place], squared, overlaps)
        size, bar, estimates = query_sizes[query], ceilings.limits[query], overlaps
        for row in range(len(sizes)):
            estimates[row] = size + sizes[row] - 2 * overlaps[row]
        for row in range(len(sizes) if found.k and not wide else 0):
            if estimates[row] < bar:
                offer(ceilings, query, estimates[row] + _DOUBT * (size + sizes[row]), row)
                bar = ceilings.limits[query]
        tighten(ceilings, query)
        bar = ceilings.limits[query]
        for row in range(len(sizes)):
            distance, both = estimates[row], size + sizes[row]
            if distance - _DOUBT * both <= bar:
                if not (wide and distance >= _LEAST_KEPT * both):
                    distance = _distance(rows, row, queries, query, squared)
                if could_enter(found, query, snap(distance, grain), row):
                    offer(found, query, snap(distance, grain), row)
                    bar = min(bar, found.limits[query])
