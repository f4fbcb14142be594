"""Turn each cell into the rank of its value, or of its range, among the training rows."""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import run

_CELLS_WORTH_THREADS = 50_000


class Coded(NamedTuple):
    """Where a code may stand for a range, those of all columns lie end to end in ``ranges``."""

    X: Array
    codes: Array  # uint32, columns by rows
    missing: Array  # per column, the code of a missing cell: one more than any other
    ranges: Array | None  # per code, the least and the greatest value; NaN if missing

    def limits(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        """The least and the greatest value that share the code of each of these cells."""
        if self.ranges is None:
            cells = self.X[rows, columns].astype(np.float64)
            return cells, cells
        starts = (self.missing + 1).cumsum() - (self.missing + 1)
        lowest, highest = self.ranges[starts[columns] + self.codes[columns, rows]].T
        return lowest, highest


def threads_for(n_cells: int, n_jobs: int | None) -> int | None:
    return n_jobs if n_cells >= _CELLS_WORTH_THREADS else 1


def code_columns(
    X: Array, weights: Array, numeric: Array, n_bins: int | None, n_jobs: int | None
) -> Coded:
    """With ``n_bins``, each numeric column is cut into at most so many ranges."""
    codes = np.empty(X.shape[::-1], np.uint32)
    missing = np.empty(len(codes), np.int64)

    def code(column: int) -> Array | None:
        ranks = codes[column]
        lowest = highest = values = _rank(X[:, column], ranks)
        if n_bins and numeric[column] and len(values) > n_bins:
            lasts = _ends_of_ranges(np.bincount(ranks, weights)[: len(values)], n_bins)
            ranks[:] = np.searchsorted(lasts, np.arange(len(values) + 1))[ranks]
            lowest, highest = values[np.append(0, lasts[:-1] + 1)], values[lasts]
        missing[column] = len(lowest)
        return np.vstack([np.column_stack([lowest, highest]), [np.nan] * 2]) if n_bins else None

    ranges: Any = run(code, range(len(codes)), threads_for(X.size, n_jobs))
    return Coded(X, readonly(codes), missing, np.concatenate(ranges) if n_bins else None)


def _rank(cells: Array, ranks: Array) -> Array:
    """Fill in ``ranks``, and return the distinct values. `np.unique` takes twice the memory."""
    order = cells.argsort()
    cells = cells[order]
    is_new = np.append(True, (cells[1:] != cells[:-1]) & ~np.isnan(cells[:-1]))
    ranks[order] = is_new.cumsum(dtype=np.uint32) - 1
    del order
    return cells[is_new & ~np.isnan(cells)]


def _ends_of_ranges(weights: Array, n_bins: int) -> Array:
    """The last value of each range, given the weights of the sorted values.

    Each range takes an equal share of what is left, so a very common value uses up only one.
    """
    running, lasts, taken = weights.cumsum(), [-1], 0.0
    for remaining in range(n_bins, 0, -1):
        wanted = taken + (running[-1] - taken) / remaining
        last = int(np.searchsorted(running, wanted * (1 - 1e-12)))
        lasts.append(min(max(last, lasts[-1] + 1), len(weights) - remaining))
        taken = running[lasts[-1]]
    return np.array([*lasts[1:-1], len(weights) - 1])
