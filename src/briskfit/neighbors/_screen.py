"""Euclidean brute force: screen every pair by its sketches, and measure only the survivors.

The k-th lowest upper bound so far is the bar that a row's lower bound must pass. Rows that pass
wait in a list, because the bar keeps falling and few of them will still need measuring.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.aligned import aligned_zeros
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import (
    LANES,
    bitmask,
    convert,
    load,
    splat,
    store,
    trailing_zeros,
    with_lane,
)
from briskfit._core.sketch import TILE, Panels, Sketch, cutoff, doubt, floor, score_tile
from briskfit.neighbors._across import add_across
from briskfit.neighbors._found import Found, offer, snap, tighten

_STRIDE = 64  # scores tested at once
_CACHED_CELLS = 1 << 16


class Waiting(NamedTuple):
    rows: Array  # (queries, room), where room is a multiple of 8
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


@helper
def _squares(X: Array, row: int, column: int, own: Any) -> Any:
    gaps = convert(load(X, row * X.shape[1] + column, 8), np.float64) - own
    return gaps * gaps


@helper
def _add_squares(X: Array, rows: Array, point: Array, start: int, stop: int, sums: Any) -> Any:
    """Add some columns' part of the squared distances to the first 8 rows, a lane each.

    The last row repeats if need be. Columns are added in order, as in the tree, so squares taken
    along the rows are summed across.
    """
    last = len(rows) - 1
    for column in range(start, stop - 7, 8):
        own = load(point, column, 8)
        terms = (
            _squares(X, rows[0], column, own),
            _squares(X, rows[min(1, last)], column, own),
            _squares(X, rows[min(2, last)], column, own),
            _squares(X, rows[min(3, last)], column, own),
            _squares(X, rows[min(4, last)], column, own),
            _squares(X, rows[min(5, last)], column, own),
            _squares(X, rows[min(6, last)], column, own),
            _squares(X, rows[min(7, last)], column, own),
        )
        sums = add_across(sums, terms)
    for column in range(stop & -8, stop):
        gaps = sums
        for each in range(8):
            gaps = with_lane(
                gaps, each, X[np.uint64(rows[min(each, last)]), column] - point[column]
            )
        sums = sums + gaps * gaps
    return sums


@helper
def _drop_beaten(found: Found, waiting: Waiting, query: int) -> None:
    """Keep the rows that are still in the running. Their floors become sums, from 0."""
    tighten(waiting.ceilings, query)
    rows, floors, bar, count = (
        waiting.rows[query],
        waiting.floors[query],
        _bar(found, waiting, query),
        0,
    )
    for place in range(waiting.counts[query]):
        rows[count] = rows[place]
        count += floors[place] <= bar
    for place in range(0, count, 8):
        store(floors, place, splat(0.0, 8))
    waiting.counts[query] = count


@helper(inline=False)
def _settle(
    X: Array, queries: Array, grain: int, found: Found, waiting: Waiting, first: int, last: int
) -> None:
    """Measure the rows that wait for these queries, and empty their lists."""
    pairs = 0
    for query in range(first, last):
        _drop_beaten(found, waiting, query)
        pairs += waiting.counts[query]
    # Where rows are read again and again, take as many columns at a time as stay in the cache.
    band = (_CACHED_CELLS // len(X)) & -8
    band = band if band >= 32 and pairs > 2 * len(X) else X.shape[1]
    for start in range(0, X.shape[1], band):
        stop = min(start + band, X.shape[1])
        for query in range(first, last):
            rows, sums = waiting.rows[query, : waiting.counts[query]], waiting.floors[query]
            for place in range(0, len(rows), 8):
                so_far = load(sums, place, 8)
                so_far = _add_squares(X, rows[place:], queries[query], start, stop, so_far)
                store(sums, place, so_far)
    for query in range(first, last):
        for place in range(waiting.counts[query]):
            distance = snap(waiting.floors[query, place], grain)
            if distance <= found.limits[query]:
                offer(found, query, distance, waiting.rows[query, place])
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
                        bound = floor(others, length, own[place])
                        ceiling = bound + doubt(others, length, others.lengths[row])
                        if not found.exact and ceiling <= found.limits[query]:
                            offer(found, query, ceiling, row)
                            continue
                        waiting.rows[query, count], waiting.floors[query, count] = row, bound
                        waiting.counts[query] = count + 1
                        if found.k and ceiling < waiting.ceilings.limits[query]:
                            offer(waiting.ceilings, query, ceiling, row)
                        if count + 1 == waiting.rows.shape[1]:
                            _settle(X, queries, grain, found, waiting, query, query + 1)
                        highest = cutoff(others, length, _bar(found, waiting, query))
    _settle(X, queries, grain, found, waiting, 0, len(queries))
