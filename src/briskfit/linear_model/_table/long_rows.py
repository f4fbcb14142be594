"""Kernels for a wide table in C order, which read it in place, four rows at a time.

A long row fills the vectors by itself, and copying it to a tile would take longer than the sums.
"""

from typing import Any

import numpy as np

from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import convert, load, multiply_add, prefetch, splat, total
from briskfit.linear_model._table.tiles import LANES, Table, add_to

SHORTEST = 96  # columns


@helper
def _start(table: Table, row: int) -> Any:
    return np.int64(table.rows[row]) * table.row_step


@helper
def _four_rows(table: Table, first: int, stop: int) -> Any:
    """Where each starts. The last row stands in for any from ``stop`` on."""
    last = stop - 1
    return (
        _start(table, min(first, last)),
        _start(table, min(first + 1, last)),
        _start(table, min(first + 2, last)),
        _start(table, min(first + 3, last)),
    )


@helper
def _four_vectors(table: Table, starts: Any, column: int) -> Any:
    cells, shift = table.cells, load(table.shift, column, LANES)
    return (
        convert(load(cells, starts[0] + column, LANES), np.float64) - shift,
        convert(load(cells, starts[1] + column, LANES), np.float64) - shift,
        convert(load(cells, starts[2] + column, LANES), np.float64) - shift,
        convert(load(cells, starts[3] + column, LANES), np.float64) - shift,
    )


@helper
def _lead(table: Table) -> int:
    """How many rows ahead to start loading."""
    return 8 if len(table.shift) < 256 else 4


@helper
def _fetch(table: Table, starts: Any, column: int) -> None:
    for start in starts:
        prefetch(table.cells, start + column)


@helper
def _combine(vectors: Any, factors: Any) -> Any:
    first = multiply_add(vectors[0], factors[0], vectors[1] * factors[1])
    return first + multiply_add(vectors[2], factors[2], vectors[3] * factors[3])


@helper(inline=False)
def add_and_score(
    table: Table, first: int, ahead: int, stop: int, params: Array, values: Array, sums: Array
) -> None:
    """Add four rows from ``first``, times ``values``, to ``sums``, and score four from ``ahead``.

    The scores replace ``values``. The rows that are added are in the cache, so that work is done
    while the others arrive.
    """
    old, new = _four_rows(table, first, stop), _four_rows(table, ahead, stop)
    later, width = _four_rows(table, ahead + _lead(table), stop), len(table.shift)
    factors = values[0], values[1], values[2], values[3]
    sum0 = sum1 = sum2 = sum3 = splat(0.0, LANES)
    for column in range(0, width - LANES + 1, LANES):
        _fetch(table, later, column)
        cells, coef = _four_vectors(table, new, column), load(params, column, LANES)
        sum0, sum1 = multiply_add(cells[0], coef, sum0), multiply_add(cells[1], coef, sum1)
        sum2, sum3 = multiply_add(cells[2], coef, sum2), multiply_add(cells[3], coef, sum3)
        add_to(sums, column, _combine(_four_vectors(table, old, column), factors))
    scores = total(sum0), total(sum1), total(sum2), total(sum3)
    for row in range(4):
        score = scores[row] + params[width]
        for column in range(width - width % LANES, width):
            score += (table.cells[new[row] + column] - table.shift[column]) * params[column]
            sums[column] += (table.cells[old[row] + column] - table.shift[column]) * factors[row]
        sums[width] += factors[row]
        values[row] = score


@helper
def _weight(weights: Array, row: int, stop: int) -> float:
    return weights[row] if row < stop else 0.0


@kernel
def add_powers(table: Table, weights: Array, start: int, stop: int, sums: Array) -> None:
    """Add each column's weighted sum to ``sums[0]``, and its sum of squares to ``sums[1]``."""
    width = len(table.shift)
    for first in range(start, stop, 4):
        rows, later = _four_rows(table, first, stop), _four_rows(table, first + _lead(table), stop)
        factors = (
            weights[first],
            _weight(weights, first + 1, stop),
            _weight(weights, first + 2, stop),
            _weight(weights, first + 3, stop),
        )
        for column in range(0, width - LANES + 1, LANES):
            _fetch(table, later, column)
            cell0, cell1, cell2, cell3 = cells = _four_vectors(table, rows, column)
            squares = cell0 * cell0, cell1 * cell1, cell2 * cell2, cell3 * cell3
            add_to(sums[0], column, _combine(cells, factors))
            add_to(sums[1], column, _combine(squares, factors))
        for row in range(4):
            for column in range(width - width % LANES, width):
                cell = table.cells[rows[row] + column] - table.shift[column]
                sums[0, column] += factors[row] * cell
                sums[1, column] += factors[row] * cell * cell
