"""Euclidean brute force: screen every pair by its sketches, and measure only the survivors.

The k-th lowest upper bound so far is the bar that a row's lower bound must pass. Rows that pass
wait in a list, because the bar keeps falling and few of them will still need measuring.
"""

from typing import NamedTuple

import numpy as np

from briskfit._core.aligned import aligned_zeros
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.lanes import LANES
from briskfit._core.simd import bitmask, load, trailing_zeros
from briskfit._core.sketch import TILE, Panels, Sketch, cutoff, doubt, floor, score_tile
from briskfit.neighbors._found import Found, offer, snap

_STRIDE = 64  # scores tested at once


class Waiting(NamedTuple):
    rows: Array  # (queries, room)
    floors: Array
    counts: Array
    ceilings: Found  # the k lowest upper bounds


def score_room(n_pairs: int) -> Array:
    """Scores for as many training rows as stay in the first-level cache, or near enough."""
    width = _STRIDE * min(8, max(1, 4096 // (n_pairs * _STRIDE)))
    return aligned_zeros((TILE, width), np.float32)


@helper
def _bar(found: Found, waiting: Waiting, query: int) -> float:
    return min(found.limits[query], waiting.ceilings.limits[query])


@helper(inline=False)
def _settle(X: Array, point: Array, grain: int, found: Found, waiting: Waiting, query: int) -> None:
    """Measure the waiting rows that are still in the running, and empty the list.

    Columns are added in order, as in the tree, so four rows go at once to keep the adder busy.
    """
    rows, bar, count = waiting.rows[query], _bar(found, waiting, query), 0
    for place in range(waiting.counts[query]):
        rows[count] = rows[place]
        count += waiting.floors[query, place] <= bar
    for place in range(0, count, 4):
        row0, row1 = X[rows[place]], X[rows[min(place + 1, count - 1)]]
        row2, row3 = X[rows[min(place + 2, count - 1)]], X[rows[min(place + 3, count - 1)]]
        sum0 = sum1 = sum2 = sum3 = 0.0
        for column in range(len(point)):
            sum0 += (row0[column] - point[column]) ** 2
            sum1 += (row1[column] - point[column]) ** 2
            sum2 += (row2[column] - point[column]) ** 2
            sum3 += (row3[column] - point[column]) ** 2
        for each in range(min(4, count - place)):
            distance = (sum0, sum1, sum2, sum3)[each]
            offer(found, query, snap(distance, grain), rows[place + each])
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
