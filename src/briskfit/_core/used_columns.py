"""Find the columns that a sparse table uses, when they are few, as a hashed table's are."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from briskfit._core.kernel import Array, kernel, readonly
from briskfit._core.simd import count_ones, trailing_zeros

_NARROW = 1 << 13  # columns


class Used(NamedTuple):
    numbers: Array  # of the columns, rising
    places: Array  # for each stored cell, its column's place among them

    def table(self, X: Any, spare: int = 0) -> Any:
        """``X`` with only these columns, and then some ``spare`` empty ones."""
        shape = X.shape[0], len(self.numbers) + spare
        return sp.csr_array((X.data, self.places, X.indptr), shape)


def few_used(X: Any) -> Used | None:
    """None unless ``X`` is a wide CSR matrix, and at most half of its columns have cells."""
    if not sp.issparse(X) or X.shape[1] <= max(_NARROW, X.nnz // 4) or not X.nnz:
        return None
    columns, marks = readonly(X.indices, np.int32), np.zeros(X.shape[1] // 64 + 1, np.uint64)
    count = _mark(columns, marks)
    if 2 * count > X.shape[1]:
        return None
    used = Used(np.empty(count, np.intp), np.empty(len(columns), np.int32))
    _renumber(columns, marks, np.empty(len(marks), np.int32), *used)
    return used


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
