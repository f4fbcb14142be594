"""The two things that SGD does with a row: multiply it by the coefficients, and add it to them.

With eight scores, vectors run across the scores. With one, they run along the row.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from briskfit._core.kernel import Array, helper
from briskfit._core.rows import column_of
from briskfit._core.simd import (
    convert,
    lane,
    load,
    multiply_add,
    select,
    splat,
    store,
    total,
    with_lane,
)
from briskfit._core.vector_type import Vector
from briskfit.linear_model._sgd_lanes import INLINE, LANES, get, put


@helper
def _gather(columns: Array, first: int, coef: Array) -> Any:
    """The coefficients of 8 cells."""
    entries = splat(0.0, LANES)
    for each in range(LANES):
        entries = with_lane(entries, each, coef[np.uint32(columns[np.uint64(first + each)])])
    return entries


@helper
def _last_cells(cells: Array) -> Any:
    """A row's last 8 cells, with 0 for those that whole vectors from its start also cover.

    A loop over the rest would be mispredicted.
    """
    last, lanes = len(cells) - LANES, splat(0, LANES)
    for each in range(LANES):
        lanes = with_lane(lanes, each, each)
    values = convert(load(cells, last, LANES), np.float64)
    return select(lanes >= (-last & (LANES - 1)), values, splat(0.0, LANES))


@helper
def advance(at: int, by: int, stop: int) -> int:
    """A step that the compiler cannot count, and so does not unroll into hard-to-guess branches."""
    return min(at + by, stop)


@helper
def _dot_along_sparse(cells: Array, columns: Array, start: int, coef: Array) -> Any:
    at, last = 0, len(cells) - LANES
    sums = _last_cells(cells) * _gather(columns, start + last, coef)
    while at < last:
        values = convert(load(cells, at, LANES), np.float64)
        sums = multiply_add(values, _gather(columns, start + at, coef), sums)
        at = advance(at, LANES, last)
    return total(sums)


@helper
def _scatter(columns: Array, first: int, coef: Array, terms: Any) -> None:
    for each in range(LANES):
        coef[np.uint32(columns[np.uint64(first + each)])] += lane(terms, each)


@helper
def _add_along_sparse(cells: Array, columns: Array, start: int, coef: Array, factor: float) -> None:
    at, last = 0, len(cells) - LANES
    _scatter(columns, start + last, coef, _last_cells(cells) * factor)
    while at < last:
        _scatter(columns, start + at, coef, convert(load(cells, at, LANES), np.float64) * factor)
        at = advance(at, LANES, last)


def _start_dot(cells: Any, columns: Any, start: Any, coef: Any, zero: Any) -> Any:
    """For one score, vectors run along the row. Returns (cells done, their sum)."""


@overload(_start_dot, jit_options=INLINE)
def _choose_start_dot(cells: Any, columns: Any, start: Any, coef: Any, zero: Any) -> Any:
    def dense(cells: Any, columns: Any, start: Any, coef: Any, zero: Any) -> Any:
        done, even, odd = len(cells) & -LANES, splat(0.0, LANES), splat(0.0, LANES)
        for at in range(0, done, LANES):
            values = convert(load(cells, at, LANES), np.float64)
            even, odd = odd, multiply_add(values, load(coef, at, LANES), even)
        return done, total(even + odd)

    def sparse(cells: Any, columns: Any, start: Any, coef: Any, zero: Any) -> Any:
        if len(cells) < LANES:
            return 0, zero
        return len(cells), _dot_along_sparse(cells, columns, start, coef)

    def skip(cells: Any, columns: Any, start: Any, coef: Any, zero: Any) -> Any:
        return 0, zero

    return skip if isinstance(zero, Vector) else dense if columns == types.none else sparse


def _start_add(cells: Any, columns: Any, start: Any, coef: Any, factor: Any) -> Any:
    """Likewise. It must cut the row as `_start_dot` does, or loads would wait for stores."""


@overload(_start_add, jit_options=INLINE)
def _choose_start_add(cells: Any, columns: Any, start: Any, coef: Any, factor: Any) -> Any:
    def dense(cells: Any, columns: Any, start: Any, coef: Any, factor: Any) -> Any:
        done = len(cells) & -LANES
        for at in range(0, done, LANES):
            values = convert(load(cells, at, LANES), np.float64)
            store(coef, at, multiply_add(values, factor, load(coef, at, LANES)))
        return done

    def sparse(cells: Any, columns: Any, start: Any, coef: Any, factor: Any) -> Any:
        if len(cells) < LANES:
            return 0
        _add_along_sparse(cells, columns, start, coef, factor)
        return len(cells)

    def skip(cells: Any, columns: Any, start: Any, coef: Any, factor: Any) -> Any:
        return 0

    return skip if isinstance(factor, Vector) else dense if columns == types.none else sparse


@helper
def _add_term(cells: Array, columns: Any, start: int, coef: Array, index: int, sum_: Any) -> Any:
    entry = get(coef, column_of(columns, start, index), sum_)
    return multiply_add(entry, cells[np.uint64(index)], sum_)


@helper
def _add_if(
    cells: Array, columns: Any, start: int, coef: Array, index: int, done: int, sum_: Any
) -> Any:
    """`_add_term`, unless the cell is among the first ``done``."""
    cell = select(index >= done, np.float64(cells[np.uint64(index)]), 0.0)
    return multiply_add(get(coef, column_of(columns, start, index), sum_), cell, sum_)


@helper
def dot(cells: Array, columns: Any, start: int, coef: Array, zero: Any) -> Any:
    """The row times the coefficients, as four sums so that no addition waits for the last."""
    index, first = _start_dot(cells, columns, start, coef, zero)
    if index == len(cells):
        return first
    second = third = fourth = zero
    while index + 4 <= len(cells):
        first = _add_term(cells, columns, start, coef, index, first)
        second = _add_term(cells, columns, start, coef, index + 1, second)
        third = _add_term(cells, columns, start, coef, index + 2, third)
        fourth = _add_term(cells, columns, start, coef, index + 3, fourth)
        index += 4
    if columns is not None and len(cells) >= 3:  # a loop over the rest would be mispredicted
        end = len(cells) - 1
        first = _add_if(cells, columns, start, coef, end, index, first)
        second = _add_if(cells, columns, start, coef, end - 1, index, second)
        third = _add_if(cells, columns, start, coef, end - 2, index, third)
        index = len(cells)
    while index < len(cells):
        fourth = _add_term(cells, columns, start, coef, index, fourth)
        index += 1
    return (second + third) + fourth + first


@helper
def add(cells: Array, columns: Any, start: int, coef: Array, factor: Any) -> None:
    """``coef += factor * row``."""
    for index in range(_start_add(cells, columns, start, coef, factor), len(cells)):
        column, cell = column_of(columns, start, index), cells[np.uint64(index)]
        put(coef, column, multiply_add(factor, cell, get(coef, column, factor)))
