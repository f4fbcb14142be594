"""Search sparse rows through an inverted index, under the Euclidean or the Manhattan norm.

A distance is size(x) + size(y) - 2 overlap(x, y), and only shared columns add to the overlap. That
form cancels, so it serves as a bound; rows that pass it are measured column by column.
"""

import numpy as np

from briskfit._core.inputs import Compressed
from briskfit._core.kernel import Array, helper, kernel
from briskfit.neighbors._found import Found, offer, snap

_SHRINK = 1 - 1e-9  # covers the rounding of sums of millions of terms
_DOUBT = 1 / _SHRINK**2 - 1


@helper
def _term(gap: float, squared: bool) -> float:
    return gap * gap if squared else abs(gap)


@kernel
def row_sizes(rows: Compressed, squared: bool, sizes: Array) -> None:
    for row in range(len(sizes)):
        size = 0.0
        for value in rows.data[rows.indptr[row] : rows.indptr[row + 1]]:
            size += _term(value, squared)
        sizes[row] = size * _SHRINK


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
def _prove_order(ceilings: Found, query: int, floors: Array, found: Found) -> bool:
    """If the bounds alone settle the k nearest rows and their order, take them from ``ceilings``.

    That is so when no row's range of distances meets another's.
    """
    first, passed = ceilings.starts[query], 0
    for row in range(len(floors)):
        passed += floors[row] <= ceilings.limits[query]
    if passed != found.k:
        return False
    for place in range(first, first + found.k - 1):
        if floors[ceilings.rows[place]] <= ceilings.distances[place + 1]:
            return False
    for place in range(first, first + found.k):
        found.distances[place], found.rows[place] = ceilings.distances[place], ceilings.rows[place]
    found.limits[query] = ceilings.limits[query]
    return True


@kernel
def search_inverted(
    rows: Compressed, columns: Compressed, sizes: Array, squared: bool, grain: int,
    queries: Compressed, query_sizes: Array, found: Found, ceilings: Found, floors: Array,
    rows_only: bool,
) -> None:  # fmt: skip
    """``ceilings`` collects upper bounds, so that little more than k rows are measured.

    With ``rows_only``, a bound stands in for a distance wherever it gives the same rows.
    """
    overlaps = floors
    for query in range(len(query_sizes)):
        for row in range(len(overlaps)):
            overlaps[row] = 0.0
        for place in range(queries.indptr[query], queries.indptr[query + 1]):
            column = queries.indices[place]
            start, stop = columns.indptr[column], columns.indptr[column + 1]
            values, owners = columns.data[start:stop], columns.indices[start:stop]
            _add_overlaps(values, owners, queries.data[place], squared, overlaps)
        size, bar = query_sizes[query], ceilings.limits[query]
        for row in range(len(sizes)):
            floors[row] = size + sizes[row] - 2 * overlaps[row]
        for row in range(len(sizes) if found.k else 0):
            bound = floors[row] + _DOUBT * (size + sizes[row])
            if bound < bar:
                offer(ceilings, query, bound, row)
                bar = ceilings.limits[query]
        if rows_only and found.k and _prove_order(ceilings, query, floors, found):
            continue
        for row in range(len(sizes)):
            if floors[row] <= bar:
                distance = floors[row] + _DOUBT * (size + sizes[row])
                if not rows_only or found.k or distance > bar:
                    distance = snap(_distance(rows, row, queries, query, squared), grain)
                offer(found, query, distance, row)
