"""Arithmetic on one row of a dense table or a CSR matrix, for solvers that visit rows in turn."""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.inputs import Compressed
from briskfit._core.kernel import Array, generic, helper, kernel
from briskfit._core.simd import convert, load, multiply_add, prefetch, splat, store, total
from briskfit.linear_model._table import sparse
from briskfit.linear_model._table.tiles import LANES, inner

_FETCHED = 96  # cells at the start of a row; the processor follows from there by itself


class Dense(NamedTuple):
    cells: Array  # in C order
    width: int
    rows: Array  # those that take part
    shift: Array  # taken from each; empty for zeros, which spares a third of the loads


@generic
def dot(source: Any, row: int, vector: Array) -> Any:
    """The row times the first entries of ``vector``."""


@generic
def add_row(source: Any, row: int, factor: float, vector: Array) -> None:
    """Add a multiple of the row to the first entries of ``vector``."""


@generic
def add_then_dot(source: Any, rows: tuple[int, int, int], factor: float, vector: Array) -> Any:
    """`add_row` for the first of three rows and `dot` for the second, while the third is loaded."""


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


@add_then_dot.case(Compressed)
@helper
def _add_then_dot_sparse(matrix: Compressed, rows: Any, factor: float, vector: Array) -> float:
    _fetch_sparse(matrix, rows[2])
    sparse.add_row(matrix, rows[0], factor, vector)
    return sparse.dot(matrix, rows[1], vector)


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
def _start(table: Dense, row: int) -> Any:
    return np.int64(table.rows[row]) * table.width


@helper
def _shifted(table: Dense, cells: Array, column: int) -> float:
    """A function of its own, so that a sum that may be reordered cannot split it."""
    return cells[column] - table.shift[column] if len(table.shift) else np.float64(cells[column])


@dot.case(Dense)
@helper(inline=False, reorder=True)
def _dot_dense(table: Dense, row: int, vector: Array) -> float:
    cells, result = table.cells[_start(table, row) :], 0.0
    for column in range(table.width):
        result += _shifted(table, cells, column) * vector[column]
    return result


@add_row.case(Dense)
@helper(inline=False)
def _add_dense(table: Dense, row: int, factor: float, vector: Array) -> None:
    cells = table.cells[_start(table, row) :]
    for column in range(table.width):
        vector[column] += factor * _shifted(table, cells, column)


@helper
def _shifted_lanes(table: Dense, start: int, column: int) -> Any:
    cells = convert(load(table.cells, start + column, LANES), np.float64)
    return cells - load(table.shift, column, LANES) if len(table.shift) else cells


@add_then_dot.case(Dense)
@helper(inline=False)
def _add_then_dot_dense(table: Dense, rows: Any, factor: float, vector: Array) -> float:
    old, new, later = _start(table, rows[0]), _start(table, rows[1]), _start(table, rows[2])
    sums, rest, whole = splat(0.0, LANES), 0.0, table.width // LANES * LANES
    for column in range(0, whole, LANES):
        prefetch(table.cells, later + column)
        moved = multiply_add(
            _shifted_lanes(table, old, column), factor, load(vector, column, LANES)
        )
        store(vector, column, moved)
        sums = multiply_add(_shifted_lanes(table, new, column), moved, sums)
    for column in range(whole, table.width):
        vector[column] += factor * _shifted(table, table.cells[old:], column)
        rest += _shifted(table, table.cells[new:], column) * vector[column]
    return total(sums) + rest


@fetch.case(Dense)
@helper
def _fetch_dense(table: Dense, row: int) -> None:
    for offset in range(0, min(table.width, _FETCHED), 8):
        prefetch(table.cells, _start(table, row) + offset)


@_square.case(Dense)
@helper(reorder=True)
def _square_dense(table: Dense, row: int) -> float:
    cells, result = table.cells[_start(table, row) :], 0.0
    for column in range(table.width):
        result += _shifted(table, cells, column) ** 2
    return result
