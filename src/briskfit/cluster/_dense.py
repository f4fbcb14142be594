"""The k-means kernels that read dense rows. `_sparse` has their twins."""

import math
from typing import Any

import numpy as np

from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import (
    LANES,
    bitmask,
    convert,
    lane,
    load,
    maximum,
    minimum,
    multiply_add,
    prefetch,
    select,
    smallest,
    splat,
    store,
    total,
    trailing_zeros,
    with_lane,
)
from briskfit._core.sketch import TILE, Panels, Sketch, cutoff, doubt, floor, score_tile
from briskfit.cluster._bounds import Assignment, record


@helper
def squared_distance(row: Array, centre: Array) -> float:
    """Summed in a fixed order, so that a pair gives the same bits in every kernel."""
    whole, result = len(row) & -8, 0.0
    if whole:
        sums = splat(0.0, 8)
        for column in range(0, whole, 8):
            gaps = convert(load(row, column, 8), np.float64) - load(centre, column, 8)
            sums = multiply_add(gaps, gaps, sums)
        result = total(sums)
    for column in range(whole, len(row)):
        result += (row[np.uint64(column)] - centre[np.uint64(column)]) ** 2
    return result


@helper
def _two_lowest(scores: Array, numbers: Any) -> tuple[int, float, float]:
    """Where the lowest score is, that score, and the next lowest."""
    lowest, seconds = load(scores, 0, LANES), splat(np.float32(np.inf), LANES)
    starts = splat(np.int32(0), LANES)
    for at in range(LANES, len(scores), LANES):
        more = load(scores, at, LANES)
        starts = select(more < lowest, splat(np.int32(at), LANES), starts)
        seconds, lowest = minimum(seconds, maximum(lowest, more)), minimum(lowest, more)
    least = smallest(lowest)
    each = trailing_zeros(bitmask(lowest == least))
    return lane(starts, each) + each, least, smallest(select(numbers == each, seconds, lowest))


@helper(inline=False)
def _decide(row: Array, centres: Array, scores: Array, highest: float) -> tuple[int, float, float]:
    """Measure the centres that score ``highest`` or less: the nearest, and two least squares."""
    best, least, second = 0, np.inf, np.inf
    for at in range(0, len(scores), LANES):
        passed = bitmask(load(scores, at, LANES) <= highest)
        while passed:
            centre = at + trailing_zeros(passed)
            passed &= passed - np.uint64(1)
            square = squared_distance(row, centres[centre])
            best = centre if square < least else best
            least, second = min(least, square), min(second, max(least, square))
    return best, least, second


@kernel
def assign(
    X: Array, sketches: Sketch, centres: Array, panels: Panels, picks: Array, state: Assignment,
    scores: Array, lane_numbers: Array,
) -> int:  # fmt: skip
    """Give each of ``picks`` its nearest centre. See `record` for the result."""
    numbers, moved = load(lane_numbers, 0, LANES), 0
    for tile in range(0, len(picks), TILE):
        for row in picks[tile + 2 * TILE : tile + 3 * TILE]:
            prefetch(sketches.codes, row * sketches.codes.shape[1])
            prefetch(sketches.lengths, row)
        score_tile(sketches, picks[tile:], panels, 0, len(panels.codes), scores)
        for slot in range(min(TILE, len(picks) - tile)):
            row = np.uint64(picks[np.uint64(tile + slot)])
            length = sketches.lengths[row]
            best, lowest, runner_up = _two_lowest(scores[slot], numbers)
            margin = doubt(panels, length, panels.lengths[np.uint64(best)])
            near, far = floor(panels, length, lowest) + margin, floor(panels, length, runner_up)
            if far <= near:
                # Twice the doubt, so that the centres left out keep a useful lower bound.
                bar = near + margin
                best, near, far = _decide(
                    X[row], centres, scores[slot], cutoff(panels, length, bar)
                )
                far = min(far, bar)
            moved = record(state, row, best, near, far, picks, moved)
    return moved


@helper
def _prefetch_row(X: Array, picks: Array, place: int) -> None:
    start = picks[np.uint64(min(place, len(picks) - 1))] * X.shape[1]
    for column in range(0, min(X.shape[1], 64), 8):
        prefetch(X, start + column)


@kernel
def measure(X: Array, centres: Array, picks: Array, labels: Array, squares: Array) -> None:
    """The squared distance from each pick to the centre with its label."""
    for place in range(len(picks)):
        _prefetch_row(X, picks, place + 8)
        squares[place] = squared_distance(X[picks[place]], centres[labels[place]])


@helper
def _add_square(sums: Any, cells: Any, value: float) -> Any:
    gaps = cells - value
    return multiply_add(gaps, gaps, sums)


@kernel
def measure_all(X: Array, turned: Array, distances: Array, squares: Array) -> None:
    """Four rows against `LANES` centres at a time. ``turned`` has a column for each centre."""
    width, last = turned.shape[1], len(X) - 1
    for first in range(0, len(X), 4):
        row0, row1 = X[first], X[min(first + 1, last)]
        row2, row3 = X[min(first + 2, last)], X[min(first + 3, last)]
        for at in range(0, width, LANES):
            sum0 = sum1 = sum2 = sum3 = splat(0.0, LANES)
            for column in range(len(turned)):
                cells = load(turned, column * width + at, LANES)
                sum0 = _add_square(sum0, cells, row0[column])
                sum1 = _add_square(sum1, cells, row1[column])
                sum2 = _add_square(sum2, cells, row2[column])
                sum3 = _add_square(sum3, cells, row3[column])
            store(squares, at, sum0)
            store(squares, at + width, sum1)
            store(squares, at + 2 * width, sum2)
            store(squares, at + 3 * width, sum3)
        for slot in range(min(4, len(X) - first)):
            own, line = squares[slot], distances[first + slot]
            for centre in range(len(line)):
                line[centre] = math.sqrt(own[centre])


@kernel
def add_rows(
    X: Array, origin: Array, picks: Array, labels: Array, weights: Array, sums: Array
) -> None:
    """Add each pick, as seen from the origin and times its weight, to the sum with its label."""
    for place in range(len(picks)):
        _prefetch_row(X, picks, place + 8)
        row, own, weight = X[picks[place]], sums[labels[place]], weights[place]
        for column in range(len(origin)):
            own[column] += weight * (row[column] - origin[column])


@kernel
def try_centres(
    sketches: Sketch, panels: Panels, picks: Array, closest: Array, weights: Array, gains: Array,
    wins: Array, scores: Array,
) -> None:  # fmt: skip
    """See `Rows.try_centres`. Each lane serves one centre."""
    lengths = zero = least = most = splat(0.0, 8)
    for trial in range(len(panels.lengths)):
        lengths = with_lane(lengths, trial, panels.lengths[trial])
    for tile in range(0, len(picks), TILE):
        score_tile(sketches, picks[tile:], panels, 0, 1, scores)
        for slot in range(min(TILE, len(picks) - tile)):
            row = np.uint64(picks[np.uint64(tile + slot)])
            length, own = sketches.lengths[row], convert(load(scores[slot], 0, 8), np.float64)
            gain = splat(closest[row], 8) - floor(panels, length, own)
            most = most + maximum(gain, zero) * weights[row]
            least = least + maximum(gain - doubt(panels, length, lengths), zero) * weights[row]
            wins[row] = bitmask(gain > zero)
    store(gains, 0, least)
    store(gains, 8, most)
