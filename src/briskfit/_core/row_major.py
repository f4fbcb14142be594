"""Take rows in C order from a table that may be stored by columns, as a data frame's is."""

import numpy as np

from briskfit._core.kernel import Array, kernel, readonly

_ROWS_PER_TILE = 16  # a cache line or two of each column


def take_block(X: Array, start: int, stop: int) -> Array:
    """``readonly(X[start:stop], np.float64)``."""
    by_columns = X.flags.f_contiguous and not X.flags.c_contiguous
    if not by_columns or X.dtype not in (np.float64, np.float32):
        return readonly(X[start:stop], np.float64)
    out = np.empty(X[start:stop].shape)
    _turn(readonly(X.T), start, out)
    return readonly(out)


@kernel
def _turn(columns: Array, start: int, out: Array) -> None:
    for first in range(0, len(out), _ROWS_PER_TILE):
        height = min(_ROWS_PER_TILE, len(out) - first)
        for column in range(len(columns)):
            for row in range(height):
                cell = columns[np.uint64(column), np.uint64(start + first + row)]
                out[np.uint64(first + row), np.uint64(column)] = cell
