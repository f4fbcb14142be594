"""The k-means kernels that read sparse rows, in time that grows with their stored cells alone.

Centres come *turned*, one row for each column. A squared distance is the sum over a row's stored
columns, plus the rest of the centre's squared length. That rest is a difference of large numbers,
so both are carried in two floats, and it is exact where the expanded form cancels.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from briskfit._core.inputs import Compressed
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import (
    bitmask,
    lane,
    load,
    maximum,
    multiply_add,
    prefetch,
    select,
    splat,
    store,
    with_lane,
)
from briskfit.cluster._bounds import Assignment, record

_DOUBT = 1e-10  # the expanded form's error, relative to the squared lengths
_NOISE = 1e-30  # the same for a sum in two floats
_LOOK_AHEAD = 24
_TURNED_AT_ONCE = 128  # columns


class Turned(NamedTuple):
    cells: Array  # (columns, centres), padded to a multiple of 8 centres
    squares: Array  # each centre's squared length
    remainders: Array  # what rounding took from it


@helper
def _add_exactly(total: Any, remainder: Any, term: Any) -> tuple[Any, Any]:
    """Knuth's two-sum."""
    result = total + term
    part = result - total
    return result, remainder + ((total - (result - part)) + (term - part))


@kernel
def turn(centres: Array, first: int, cells: Array, sums: Array) -> None:
    """Fill ``cells`` from column ``first`` on. It and ``sums`` start as zeros.

    The two rows of ``sums`` get each centre's squares and their remainder.
    """
    width = cells.shape[1]
    for start in range(0, len(cells), _TURNED_AT_ONCE):
        part = cells[start : start + _TURNED_AT_ONCE]
        for centre in range(len(centres)):
            source = centres[centre, first + start :]
            for column in range(len(part)):
                part[column, centre] = source[column]
        for at in range(0, width, 8):
            total, remainder = load(sums, at, 8), load(sums, width + at, 8)
            for column in range(len(part)):
                own = load(part, column * width + at, 8)
                total, remainder = _add_exactly(total, remainder, own * own)
            store(sums, at, total)
            store(sums, width + at, remainder)


@kernel(reorder=True)
def square_the_rest(centres: Array, unused: Array, squares: Array) -> None:
    """Each centre's squared length in the columns that ``unused`` marks."""
    for centre in range(len(centres)):
        total = 0.0
        for column in range(len(unused)):
            total += centres[centre, column] * centres[centre, column] * unused[column]
        squares[centre] = total


def join_sums(parts: list[Array]) -> tuple[Array, Array]:
    """The squares and remainders of whole centres, from the ``sums`` of blocks of columns."""
    total, remainder = parts[0]
    for squares, rest in parts[1:]:
        total, remainder = _add_exactly(total, remainder + rest, squares)
    return total, remainder


@helper(inline=False)
def _squared_distance(X: Compressed, row: int, turned: Turned, centre: int) -> float:
    stored, rest, remainder = 0.0, turned.squares[centre], turned.remainders[centre]
    for place in range(X.indptr[row], X.indptr[row + 1]):
        cell = turned.cells[X.indices[place], centre]
        stored += (X.data[place] - cell) ** 2
        rest, remainder = _add_exactly(rest, remainder, -(cell**2))
    rest += remainder
    return stored + (rest if rest > _NOISE * turned.squares[centre] else 0.0)


@helper
def _add_term(cells: Array, entry: int, coming: int, value: float, dots: Any) -> Any:
    prefetch(cells, coming)
    return multiply_add(load(cells, entry, 8), value, dots)


@helper
def _fill_floors(X: Compressed, row: int, turned: Turned, floors: Array) -> float:
    """Bound the row's squared distance to each centre from below, and return its squared length."""
    start, stop, square = X.indptr[row], X.indptr[row + 1], 0.0
    values, columns, width = X.data[start:stop], X.indices[start:stop], turned.cells.shape[1]
    for at in range(0, len(floors), 32):  # so that a column's lines are read together
        count = min(32, len(floors) - at)
        first = second = third = fourth = splat(0.0, 8)
        square = 0.0
        for place in range(len(values)):
            coming = X.indices[np.uint64(min(start + place + _LOOK_AHEAD, len(X.indices) - 1))]
            coming, entry, value = coming * width + at, columns[place] * width + at, values[place]
            square += value * value
            first = _add_term(turned.cells, entry, coming, value, first)
            if count > 8:
                second = _add_term(turned.cells, entry + 8, coming + 8, value, second)
            if count > 16:
                third = _add_term(turned.cells, entry + 16, coming + 16, value, third)
            if count > 24:
                fourth = _add_term(turned.cells, entry + 24, coming + 24, value, fourth)
        for each in range(count):
            if each and not each & 7:
                first, second, third = second, third, fourth
            size = square + turned.squares[at + each]
            floors[at + each] = (1 - _DOUBT) * size - 2 * lane(first, each & 7)
    return square


@kernel
def assign(X: Compressed, turned: Turned, picks: Array, state: Assignment, floors: Array) -> int:
    moved = 0
    for row in picks:
        square = _fill_floors(X, row, turned, floors)
        best, near, far = 0, np.inf, np.inf
        for centre in range(len(floors)):
            best = select(floors[centre] < near, centre, best)
            near, far = min(near, floors[centre]), min(far, max(near, floors[centre]))
        near += 2 * _DOUBT * (square + turned.squares[best])
        if far <= near:
            bar, near, far = near, np.inf, np.inf
            for centre in range(len(floors)):
                found = floors[centre]
                if found <= bar:
                    found = _squared_distance(X, row, turned, centre)
                best = centre if found < near else best
                near, far = min(near, found), min(far, max(near, found))
        moved = record(state, row, best, near, far, picks, moved)
    return moved


@kernel
def measure(X: Compressed, turned: Turned, picks: Array, labels: Array, squares: Array) -> None:
    for place in range(len(picks)):
        squares[place] = _squared_distance(X, picks[place], turned, np.int64(labels[place]))


@helper
def _refine(
    X: Compressed, row: int, turned: Turned, centre: int, floor: float, own: float
) -> float:
    """The squared distance behind a floor, measured afresh if the expanded form lost digits."""
    size = own + turned.squares[centre]
    if floor > 0.01 * size:
        return floor + _DOUBT * size
    return _squared_distance(X, row, turned, centre)


@kernel
def measure_all(X: Compressed, turned: Turned, picks: Array, distances: Array) -> None:
    for row in picks:
        own = distances[row]
        square = _fill_floors(X, row, turned, own)
        for centre in range(len(own)):
            own[centre] = math.sqrt(_refine(X, row, turned, centre, own[centre], square))


@kernel
def add_rows(X: Compressed, picks: Array, labels: Array, weights: Array, sums: Array) -> None:
    for place in range(len(picks)):
        row, own = picks[place], sums[labels[place]]
        for cell in range(X.indptr[row], X.indptr[row + 1]):
            own[np.uint32(X.indices[cell])] += weights[place] * X.data[cell]


@kernel
def try_centres(
    X: Compressed, turned: Turned, picks: Array, closest: Array, weights: Array, gains: Array,
    wins: Array,
) -> None:  # fmt: skip
    """There are 8 centres at most, so each has a lane."""
    squares = splat(np.inf, 8)
    least = most = zero = splat(0.0, 8)
    for trial in range(len(turned.squares)):
        squares = with_lane(squares, trial, turned.squares[trial])
    for row in picks:
        start, stop, dots, square = X.indptr[row], X.indptr[row + 1], zero, 0.0
        values, columns = X.data[start:stop], X.indices[start:stop]
        for place in range(len(values)):
            dots = multiply_add(load(turned.cells, 8 * columns[place], 8), values[place], dots)
            square += values[place] * values[place]
        sizes = squares + square
        gain = dots * 2.0 - sizes * (1 - _DOUBT) + closest[row]
        least += maximum(gain - sizes * (2 * _DOUBT), zero) * weights[row]
        most += maximum(gain, zero) * weights[row]
        wins[row] = bitmask(gain > zero)
    store(gains, 0, least)
    store(gains, 8, most)
