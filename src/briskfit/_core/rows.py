"""Dense and sparse matrices behind one interface, for kernels that take a row at a time.

A dense matrix has None for its columns, so the compiler keeps only the code for the kind at hand.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.inputs import compressed
from briskfit._core.kernel import Array, helper, readonly


class Rows(NamedTuple):
    cells: Array
    columns: Array | None
    starts: Array | None
    width: int


def as_rows(X: Any) -> Rows:
    """``X`` is an array, which is copied unless it is in C order, or a CSR matrix."""
    if isinstance(X, np.ndarray):
        return Rows(readonly(X).ravel(), None, None, X.shape[1])
    return Rows(*compressed(X), X.shape[1])


@helper
def span(starts: Any, width: int, row: int) -> Any:
    """Where a row starts and stops among the cells."""
    if starts is None:
        return row * width, (row + 1) * width
    return starts[row], starts[row + 1]


@helper
def column_of(columns: Any, start: int, index: int) -> Any:
    """The column of a row's cell number ``index``."""
    if columns is None:
        return np.uint64(index)
    return np.uint64(columns[np.uint64(start + index)])


def aligned_zeros(size: int, dtype: Any) -> Array:
    """Zeros that start on a cache line, so that no vector of them straddles two."""
    spare = np.zeros(size + 64, dtype)
    return spare[-spare.ctypes.data % 64 // spare.itemsize :][:size]
