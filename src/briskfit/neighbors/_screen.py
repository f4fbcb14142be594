"""Euclidean brute force: screen every pair by its sketches, and measure only the survivors.

The k-th lowest upper bound so far is the bar that a row's lower bound must pass. Rows that pass
wait in a list, because the bar keeps falling and few of them will still need measuring.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.aligned import aligned_zeros
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.lanes import LANES
from briskfit._core.simd import (
    bitmask,
    convert,
    lane,
    load,
    splat,
    store,
    trailing_zeros,
    with_lane,
)
from briskfit._core.sketch import TILE, Panels, Sketch, cutoff, doubt, floor, score_tile
from briskfit.neighbors._found import Found, offer, snap

_STRIDE = 64  # scores tested at once


class Waiting(NamedTuple):
    rows: Array  # (queries, room)
    floors: Array
    counts: Array
    ceilings: Found  # the k lowest upper bounds
    terms: Array  # scratch for 8 columns of 8 rows


def score_room(n_pairs: int) -> Array:
    """Scores for as many training rows as stay in the first-level cache, or near enough."""
    width = _STRIDE * min(8, max(1, 4096 // (n_pairs * _STRIDE)))
    return aligned_zeros((TILE, width), np.float32)


@helper
def _bar(found: Found, waiting: Waiting, query: int) -> float:
    return min(found.limits[query], waiting.ceilings.limits[query])


@helper
def _measure_eight(X: Array, rows: Array, point: Array, terms: Array) -> Any:
    """The squared distances to the first 8 rows, a lane each. The last repeats if need be.

    Columns are added in order, as in the tree, so squares taken along the rows are summed across.
    """
    sums, width, last = splat(0.0, 8), len(point), len(rows) - 1
    for column in range(0, width - 7, 8):
        own = load(point, column, 8)
        for each in range(8):
            gaps = convert(load(X, rows[min(each, last)] * width + column, 8), np.float64) - own
            store(terms, 8 * each, gaps * gaps)
        for offset in range(8):
            across = sums
            for each in range(8):
                across = with_lane(across, each, terms[8 * each + offset])
            sums = sums + across
    for column in range(width & -8, width):
        gaps = sums
        for each in range(8):
            gaps = with_lane(
                gaps, each, X[np.uint64(rows[min(each, last)]), column] - point[column]
            )
        sums = sums + gaps * gaps
    return sums


@helper(inline=False)
def _settle(X: Array, point: Array, grain: int, found: Found, waiting: Waiting, query: int) -> None:
    """Measure the waiting rows that are still in the running, and empty the list."""
    rows, bar, count = waiting.rows[query], _bar(found, waiting, query), 0
    for place in range(waiting.counts[query]):
        rows[count] = rows[place]
        count += waiting.floors[query, place] <= bar
    for place in range(0, count, 8):
        distances = snap(_measure_eight(X, rows[place:count], point, waiting.terms), grain)
        for each in range(min(8, count - place)):
            offer(found, query, lane(distances, each), rows[place + each])
    waiting.counts[query] = 0


@kernel
def screen(
    X: Array, others: Panels, grain: int, queries: Array, sketches: Sketch, found: Found,
    waiting: Waiting, numbers: Array, scores: Array,
) -> None:  # fmt: skip
    """Search for every query. ``numbers`` counts them, and ``scores`` is from `score_room`."""
    span = scores.shape[1] // LANES
    for first in range(0, len(others.codes), span):
        last = min(first + span, len(others.codes))
        size = min((last - first) * LANES, len(X) - first * LANES)
        for tile in range(0, len(queries), TILE):
            score_tile(sketches, numbers[tile:], others, first, last, scores)
            for query in range(tile, min(tile + TILE, len(queries))):
                length, own = sketches.lengths[query], scores[query - tile]
                highest = cutoff(others, length, _bar(found, waiting, query))
                for at in range(0, size, _STRIDE):
                    passed = bitmask(load(own, at, _STRIDE) <= highest)
                    while passed:
                        place = at + trailing_zeros(passed)
                        passed &= passed - np.uint64(1)
                        if place >= size or own[place] > highest:
                            continue
                        row, count = first * LANES + place, waiting.counts[query]
                        waiting.rows[query, count] = row
                        waiting.floors[query, count] = bound = floor(others, length, own[place])
                        waiting.counts[query] = count + 1
                        if found.k:
                            bound += doubt(others, length, others.lengths[row])
                            offer(waiting.ceilings, query, bound, row)
                        if count + 1 == waiting.rows.shape[1]:
                            _settle(X, queries[query], grain, found, waiting, query)
                        highest = cutoff(others, length, _bar(found, waiting, query))
    for query in range(len(queries)):
        _settle(X, queries[query], grain, found, waiting, query)
