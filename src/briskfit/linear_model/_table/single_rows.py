"""Arithmetic on one row of a dense `Table` or a CSR matrix, for solvers that visit rows in turn."""

from typing import Any

import numpy as np

from briskfit._core.inputs import Compressed
from briskfit._core.kernel import Array, generic, helper, kernel
from briskfit._core.simd import prefetch
from briskfit.linear_model._table import sparse
from briskfit.linear_model._table.tiles import Table, inner

_FETCHED = 96  # cells at the start of a row; the processor follows from there by itself


@generic
def dot(source: Any, row: int, vector: Array) -> Any:
    """The row times the first entries of ``vector``."""


@generic
def add_row(source: Any, row: int, factor: float, vector: Array) -> None:
    """Add a multiple of the row to the first entries of ``vector``."""


@generic
def fetch(source: Any, row: int) -> None:
    """Start loading a row that will soon be visited."""


@generic
def _square(source: Any, row: int) -> Any:
    """The row times itself."""


@kernel
def find_squares(source: Any, squares: Array) -> None:
    for row in range(len(squares)):
        squares[row] = _square(source, row)


@helper
def momentum_after(streak: int) -> float:
    """Nesterov's, after this many sweeps in a row that gained. Shuffled sweeps need a cap on it."""
    return min(streak / (streak + 3), 0.95)


dot.case(Compressed)(sparse.dot)
add_row.case(Compressed)(sparse.add_row)


@fetch.case(Compressed)
@helper
def _fetch_sparse(matrix: Compressed, row: int) -> None:
    start = matrix.indptr[row]
    for offset in range(0, min(matrix.indptr[row + 1] - start, _FETCHED), 8):
        prefetch(matrix.data, start + offset)
        prefetch(matrix.indices, start + offset)


@_square.case(Compressed)
@helper
def _square_sparse(matrix: Compressed, row: int) -> float:
    values = matrix.data[matrix.indptr[row] : matrix.indptr[row + 1]]
    return inner(values, values, len(values))


@helper
def _start(table: Table, row: int) -> Any:
    """The table must be in C order."""
    return np.int64(table.rows[row]) * table.row_step


@dot.case(Table)
@helper(inline=False, reorder=True)
def _dot_dense(table: Table, row: int, vector: Array) -> float:
    cells, total = table.cells[_start(table, row) :], 0.0
    for column in range(len(table.shift)):
        total += _shifted(cells[column], table.shift[column]) * vector[column]
    return total


@add_row.case(Table)
@helper(inline=False)
def _add_dense(table: Table, row: int, factor: float, vector: Array) -> None:
    cells = table.cells[_start(table, row) :]
    for column in range(len(table.shift)):
        vector[column] += factor * (cells[column] - table.shift[column])


@fetch.case(Table)
@helper
def _fetch_dense(table: Table, row: int) -> None:
    for offset in range(0, min(len(table.shift), _FETCHED), 8):
        prefetch(table.cells, _start(table, row) + offset)


@_square.case(Table)
@helper(reorder=True)
def _square_dense(table: Table, row: int) -> float:
    cells, total = table.cells[_start(table, row) :], 0.0
    for column in range(len(table.shift)):
        total += _shifted(cells[column], table.shift[column]) ** 2
    return total


@helper
def _shifted(cell: float, shift: float) -> float:
    """A function of its own, so that a sum that may be reordered cannot split it."""
    return cell - shift
