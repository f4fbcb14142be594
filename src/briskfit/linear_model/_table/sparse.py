"""Arithmetic on the rows of a CSR matrix, or the columns of a CSC one, in any order of indices."""

import numpy as np

from briskfit._core.inputs import Compressed
from briskfit._core.kernel import Array, helper, kernel


@helper
def _term(matrix: Compressed, cell: int, vector: Array) -> float:
    at = np.uint64(cell)
    return matrix.data[at] * vector[np.uint32(matrix.indices[at])]


@helper
def dot(matrix: Compressed, row: int, vector: Array) -> float:
    """In two sums, so that each addition need not wait for the last."""
    start, stop = matrix.indptr[row], matrix.indptr[row + 1]
    even = odd = 0.0
    for cell in range(start, stop - 1, 2):
        even += _term(matrix, cell, vector)
        odd += _term(matrix, cell + 1, vector)
    return even + odd + (_term(matrix, stop - 1, vector) if (stop - start) & 1 else 0.0)


@helper
def add_row(matrix: Compressed, row: int, factor: float, vector: Array) -> None:
    for cell in range(np.uint64(matrix.indptr[row]), np.uint64(matrix.indptr[row + 1])):
        vector[np.uint32(matrix.indices[cell])] += factor * matrix.data[cell]


@kernel
def score_unchecked(
    data: Array, indices: Array, indptr: Array, coef: Array, intercept: float, scores: Array
) -> bool:
    """Score the rows of a matrix that may be unsound. False if it is, or a score is not finite.

    Checking on the way costs less than SciPy's product alone.
    """
    if len(indptr) != len(scores) + 1 or indptr[0] != 0 or len(indices) != len(data):
        return False
    lowest = highest = indices.dtype.type(0)
    for cell in range(len(indices)):
        lowest, highest = min(lowest, indices[cell]), max(highest, indices[cell])
    if lowest < 0 or highest >= len(coef):
        return False
    for row in range(len(scores)):
        if not indptr[row] <= indptr[row + 1] <= len(data):
            return False
        scores[row] = dot(Compressed(data, indices, indptr), row, coef) + intercept
        if not abs(scores[row]) < np.inf:
            return False
    return True


@kernel
def add_normal_product(
    matrix: Compressed,
    weights: Array,
    vector: Array,
    offset: float,
    start: int,
    stop: int,
    out: Array,
) -> None:
    """Add Xᵀ diag(weights) (X vector - offset) to ``out``."""
    for row in range(start, stop):
        add_row(matrix, row, weights[row] * (dot(matrix, row, vector) - offset), out)


@kernel
def add_powers(matrix: Compressed, weights: Array, sums: Array) -> None:
    """Add each column's weighted sum and sum of squares to its row of ``sums``."""
    for row in range(len(weights)):
        for cell in range(np.uint64(matrix.indptr[row]), np.uint64(matrix.indptr[row + 1])):
            column, value = np.uint32(matrix.indices[cell]), matrix.data[cell]
            sums[column, 0] += weights[row] * value
            sums[column, 1] += weights[row] * value * value


@kernel
def transpose_some(matrix: Compressed, slots: Array, cursors: Array, out: Compressed) -> None:
    """Copy column j's cells to ``out``, from the place ``cursors[slots[j]]`` on.

    To spare a branch, columns that are not wanted have slot 0, whose cursor stays on a spare cell.
    """
    for row in range(len(matrix.indptr) - 1):
        for cell in range(np.uint64(matrix.indptr[row]), np.uint64(matrix.indptr[row + 1])):
            slot = slots[np.uint32(matrix.indices[cell])]
            at = np.uint64(cursors[slot])
            out.data[at], out.indices[at] = matrix.data[cell], row
            cursors[slot] += slot != 0


@kernel
def count_cells(indices: Array, counts: Array) -> None:
    for column in indices:
        counts[np.uint32(column)] += 1


@kernel
def scale_rows(
    matrix: Compressed, chosen: Array, roots: Array, out: Compressed, sums: Array, squares: Array
) -> None:
    """Copy the chosen rows, each cell times the root at its index, to where ``out.indptr`` says.

    Note each row's weighted sum and square.
    """
    for at in range(len(chosen)):
        source, target = np.uint64(matrix.indptr[chosen[at]]), np.uint64(out.indptr[at])
        total = square = 0.0
        for cell in range(np.uint64(out.indptr[at + 1] - out.indptr[at])):
            index = matrix.indices[source + cell]
            value = matrix.data[source + cell] * roots[np.uint32(index)]
            out.data[target + cell], out.indices[target + cell] = value, index
            total += value * roots[np.uint32(index)]
            square += value * value
        sums[at], squares[at] = total, square


@kernel
def add_gram(
    matrix: Compressed, extra: Array, weights: Array, start: int, stop: int, gram: Array
) -> None:
    """Add Zᵀ diag(weights) Z, for Z = [X, extra], to a lower triangle. Indices must be sorted."""
    width = len(gram) - extra.shape[1]
    for row in range(start, stop):
        weight = weights[row] if len(weights) else 1.0
        columns = matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]
        values = matrix.data[matrix.indptr[row] : matrix.indptr[row + 1]]
        for cell in range(len(columns)):
            sums, factor = gram[columns[cell]], weight * values[cell]
            for other in range(cell + 1):
                sums[np.uint32(columns[other])] += factor * values[other]
        for cell in range(extra.shape[1]):
            sums, factor = gram[width + cell], weight * extra[row, cell]
            for other in range(len(columns)):
                sums[np.uint32(columns[other])] += factor * values[other]
            for other in range(cell + 1):
                sums[width + other] += factor * extra[row, other]


@kernel
def merge_lone_columns(
    matrix: Compressed, uses: Array, owners: Array, shares: Array, merged: Compressed
) -> int:
    """Give each row one column for all that it alone uses, and return the new number of columns.

    Old column j is ``shares[j]`` times new column ``owners[j]``, which starts as -1.
    """
    for cell in range(matrix.indptr[-1]):
        column = np.uint32(matrix.indices[cell])
        uses[column] = min(uses[column] + 1, 2)
    count = filled = 0
    for row in range(len(matrix.indptr) - 1):
        cells, square = range(matrix.indptr[row], matrix.indptr[row + 1]), 0.0
        for cell in cells:
            column, value = np.uint32(matrix.indices[cell]), matrix.data[cell]
            if uses[column] == 1:
                square += value * value
                continue
            if owners[column] < 0:
                owners[column], shares[column] = count, 1.0
                count += 1
            merged.data[filled], merged.indices[filled] = value, owners[column]
            filled += 1
        if square > 0:
            length = np.sqrt(square)
            for cell in cells:
                column = np.uint32(matrix.indices[cell])
                if uses[column] == 1:
                    owners[column], shares[column] = count, matrix.data[cell] / length
            merged.data[filled], merged.indices[filled] = length, count
            filled, count = filled + 1, count + 1
        merged.indptr[row + 1] = filled
    return count
