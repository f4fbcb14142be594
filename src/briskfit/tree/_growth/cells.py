"""Read single cells of the user's matrix where it lies, whatever its type and layout."""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper, kernel


class Cells(NamedTuple):
    """One of ``doubles`` and ``singles`` is empty. So is ``indptr``, unless the matrix is CSR."""

    doubles: Array
    singles: Array
    row_step: int
    column_step: int
    indices: Array
    indptr: Array


@helper
def read_cell(cells: Cells, row: Any, column: int) -> float:
    at = np.int64(row) * cells.row_step + column * cells.column_step
    if len(cells.indptr):
        at, length = cells.indptr[row], cells.indptr[row + 1] - cells.indptr[row]
        while length > 1:
            half = length >> 1
            at += half * (cells.indices[at + half] <= column)
            length -= half
        if not length or cells.indices[at] != column:
            return 0.0
    return cells.doubles[np.uint64(at)] if len(cells.doubles) else cells.singles[np.uint64(at)]


@helper
def read_rows(cells: Cells, rows: Array, column: int, values: Array) -> Any:
    """Copy some cells of a column. Returns the lowest, the highest and whether any is missing."""
    lowest, highest, missing = np.inf, -np.inf, False
    for place in range(len(rows)):
        cell = values[place] = read_cell(cells, rows[place], column)
        lowest, highest = cell if cell < lowest else lowest, cell if cell > highest else highest
        missing |= cell != cell
    return lowest, highest, missing


@helper
def mark_by_value(cells: Cells, node: Any, rows: Array, marks: Array) -> None:
    for place in range(len(rows)):
        cell = read_cell(cells, rows[place], node.feature)
        marks[rows[place]] = (cell <= node.threshold) | ((cell != cell) & (node.missing_left != 0))


@kernel
def read_columns(cells: Cells, first: int, out: Array) -> None:
    """Copy neighbouring dense columns into the rows of ``out``, fetching each cache line once."""
    for start in range(0, out.shape[1], 256):
        for column in range(len(out)):
            part = out[column][start : start + 256]
            at = np.uint64(start * cells.row_step + (first + column) * cells.column_step)
            for row in range(len(part)):
                part[row] = cells.doubles[at] if len(cells.doubles) else cells.singles[at]
                at += np.uint64(cells.row_step)
