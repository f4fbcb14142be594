"""Dense and sparse matrices behind one interface, for kernels that take a row at a time.

A dense matrix has None for its columns, so the compiler keeps only the code for the kind at hand.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from briskfit._core.inputs import (
    FLOATS,
    check_columns,
    check_features,
    check_finite,
    check_sparse,
    compressed,
)
from briskfit._core.kernel import Array, helper, kernel, readonly


class Rows(NamedTuple):
    cells: Array
    columns: Array | None
    starts: Array | None
    width: int


def check_rows(estimator: Any, X: Any, *, reset: bool) -> Any:
    """`check_features`, for a learner that takes a sparse row's cells in any order.

    Text vectorizers leave them unsorted, and sorting can cost more than the fit.
    """
    if sp.issparse(X) and X.format == "csr" and X.ndim == 2 and all(X.shape) and X.dtype in FLOATS:
        check_sparse(X)
        if X.nnz == len(X.data) and not repeats_a_cell(X):
            check_finite(estimator, check_columns(estimator, X, reset=reset))
            return X
    return check_features(estimator, X, reset=reset, sparse="csr")


def repeats_a_cell(X: Any) -> bool:
    """Whether any row of a sound CSR matrix has two cells in one column."""
    if X.has_canonical_format:
        return False
    _, columns, starts = compressed(X)
    return _repeats(columns, starts, np.zeros(X.shape[1], np.int32))


@kernel
def _repeats(columns: Array, starts: Array, last_seen: Array) -> bool:
    found = False
    for row in range(1, len(starts)):
        for column in columns[starts[row - 1] : starts[row]]:
            found |= last_seen[np.uint64(column)] == row
            last_seen[np.uint64(column)] = row
    return found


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
