"""Kernels for a wide table in C order, which read it in place, four rows at a time.

A long row fills the vectors by itself, and copying it to a tile would take longer than the sums.
"""

from typing import Any

import numpy as np

from briskfit._core.kernel import Array, helper, kernel
from briskfit.linear_model._table.tiles import Table

SHORTEST = 96  # columns


@helper
def _start(table: Table, row: int) -> Any:
    return np.uint64(np.int64(table.rows[row]) * table.row_step)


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
def _four_cells(table: Table, starts: Any, column: int) -> Any:
    """A function of its own, so that a sum that may be reordered cannot split a difference."""
    cells, at, shift = table.cells, np.uint64(column), table.shift[column]
    return (
        cells[starts[0] + at] - shift,
        cells[starts[1] + at] - shift,
        cells[starts[2] + at] - shift,
        cells[starts[3] + at] - shift,
    )


@helper(inline=False, reorder=True)
def add_and_score(
    table: Table, first: int, ahead: int, stop: int, params: Array, values: Array, sums: Array
) -> None:
    """Add four rows from ``first``, times ``values``, to ``sums``. Then ``values`` are the scores
    of the four from ``ahead``.

    The rows that are added are in the cache, so that work is done while the others arrive.
    """
    old, new = _four_rows(table, first, stop), _four_rows(table, ahead, stop)
    by0, by1, by2, by3 = values[0], values[1], values[2], values[3]
    sum0 = sum1 = sum2 = sum3 = 0.0
    for column in range(len(table.shift)):
        factor = params[column]
        cell0, cell1, cell2, cell3 = _four_cells(table, new, column)
        sum0, sum1 = sum0 + factor * cell0, sum1 + factor * cell1
        sum2, sum3 = sum2 + factor * cell2, sum3 + factor * cell3
        cell0, cell1, cell2, cell3 = _four_cells(table, old, column)
        sums[column] += by0 * cell0 + by1 * cell1 + by2 * cell2 + by3 * cell3
    sums[-1] += by0 + by1 + by2 + by3
    level = params[-1]
    values[0], values[1] = sum0 + level, sum1 + level
    values[2], values[3] = sum2 + level, sum3 + level


@kernel(reorder=True)
def add_powers(table: Table, weights: Array, start: int, stop: int, sums: Array) -> None:
    """Add each column's weighted sum to ``sums[0]``, and its sum of squares to ``sums[1]``."""
    totals, squares = sums[0], sums[1]
    for first in range(start, stop, 4):
        rows, by0 = _four_rows(table, first, stop), weights[first]
        by1 = weights[first + 1] if first + 1 < stop else 0.0
        by2 = weights[first + 2] if first + 2 < stop else 0.0
        by3 = weights[first + 3] if first + 3 < stop else 0.0
        for column in range(len(table.shift)):
            cell0, cell1, cell2, cell3 = _four_cells(table, rows, column)
            totals[column] += by0 * cell0 + by1 * cell1 + by2 * cell2 + by3 * cell3
            squares[column] += by0 * cell0**2 + by1 * cell1**2 + by2 * cell2**2 + by3 * cell3**2
