"""Leave out of a sparse fit the columns that no row has, as most of a hashed table's are.

Steps only shrink such a column's coefficients, all by one factor. So a single empty column stands
in for them all: it starts at 1 and ends as that factor.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from briskfit._core.kernel import Array, kernel, readonly
from briskfit._core.scaling import Scaling
from briskfit._core.simd import count_ones, trailing_zeros

_NARROW = 1 << 13  # columns


class UsedColumns(NamedTuple):
    table: Any  # of these columns, and last the empty one
    numbers: Array
    from_zero: bool  # whether every coefficient starts at 0

    def of_scaling(self, scaling: Scaling | None) -> Scaling | None:
        if scaling is None:
            return None
        offset, scale = (each[self.numbers] for each in scaling)
        return Scaling(np.append(offset, 0.0), np.append(scale, 1.0))

    def of_coef(self, coef: Array) -> Array:
        few = np.zeros((len(coef), len(self.numbers) + 1))
        if not self.from_zero:
            few[:, :-1], few[:, -1] = coef.take(self.numbers, axis=1), 1
        return few

    def restore(self, few: Array, start: Array, *, in_place: bool = False) -> Array:
        """All the coefficients, from those that the fit found and those that it started with."""
        coef: Any
        if self.from_zero:
            coef = np.zeros(start.shape)
        else:
            factors = few[:, -1:].astype(start.dtype)
            coef = np.multiply(start, factors, out=start if in_place else None)
        for whole, found in zip(coef, few, strict=True):
            whole[self.numbers] = found[:-1]
        return coef


def is_zero(coef: Array) -> bool:
    """A broadcast number need not be read in every place."""
    return not (coef if any(coef.strides) else coef.flat[0]).any()


def used_columns(X: Any, coef: Array, shrinks_alike: bool) -> UsedColumns | None:
    """None if it would not pay, or if the others' coefficients matter in more than one factor."""
    if not sp.issparse(X) or X.shape[1] <= max(_NARROW, X.nnz // 4):
        return None
    columns, marks = readonly(X.indices, np.int32), np.zeros(X.shape[1] // 64 + 1, np.uint64)
    count = _mark(columns, marks)
    if 2 * count > X.shape[1] or (not shrinks_alike and not is_zero(coef)):
        return None
    numbers, places = np.empty(count, np.intp), np.empty(len(columns), np.int32)
    _renumber(columns, marks, np.empty(len(marks), np.int32), numbers, places)
    table = sp.csr_array((X.data, places, X.indptr), (X.shape[0], count + 1))
    return UsedColumns(table, numbers, not shrinks_alike)


@kernel
def _mark(columns: Array, marks: Array) -> int:
    """Set a bit for each column that is used, and count them."""
    for column in columns:
        marks[np.uint32(column >> 6)] |= np.uint64(1) << np.uint64(column & 63)
    count = 0
    for word in marks:
        count += count_ones(word)
    return count


@kernel
def _renumber(columns: Array, marks: Array, before: Array, numbers: Array, places: Array) -> None:
    """List the marked columns in ``numbers``, and give each cell its column's place there."""
    count, one = 0, np.uint64(1)
    for at in range(len(marks)):
        before[at], word = count, marks[at]
        while word:
            numbers[count] = 64 * at + trailing_zeros(word)
            count, word = count + 1, word & (word - one)
    for cell in range(len(columns)):
        own, lower = np.uint32(columns[cell] >> 6), (one << np.uint64(columns[cell] & 63)) - one
        places[cell] = before[own] + count_ones(marks[own] & lower)
