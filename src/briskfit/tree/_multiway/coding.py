"""Turn each cell into the rank of its value, or of its range, among the training rows."""

from typing import NamedTuple

import numpy as np

from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import run

_CELLS_WORTH_THREADS = 50_000


class Coded(NamedTuple):
    """The codes of all columns are laid end to end in ``lowest`` and ``highest``."""

    codes: Array  # uint32, columns by rows
    missing: Array  # per column, the code of a missing cell: one more than any other
    starts: Array  # per column, where its codes start
    lowest: Array  # per code, the least and the greatest value that it stands for; NaN if missing
    highest: Array


def threads_for(n_cells: int, n_jobs: int | None) -> int | None:
    return n_jobs if n_cells >= _CELLS_WORTH_THREADS else 1


def code_columns(
    X: Array, weights: Array, numeric: Array, n_bins: int | None, n_jobs: int | None
) -> Coded:
    """With ``n_bins``, each numeric column is cut into at most so many ranges."""
    codes = np.empty(X.shape[::-1], np.uint32)

    def code(column: int) -> tuple[Array, Array]:
        values, ranks = np.unique(X[:, column], return_inverse=True)
        lowest = highest = values = values[~np.isnan(values)]
        if n_bins and numeric[column] and len(values) > n_bins:
            lasts = _ends_of_ranges(np.bincount(ranks, weights)[: len(values)], n_bins)
            ranks = np.searchsorted(lasts, np.arange(len(values) + 1))[ranks]
            lowest, highest = values[np.append(0, lasts[:-1] + 1)], values[lasts]
        codes[column] = ranks
        return np.append(lowest, np.nan), np.append(highest, np.nan)

    lowest, highest = zip(*run(code, range(len(codes)), threads_for(X.size, n_jobs)), strict=True)
    sizes = np.array([len(each) for each in lowest])
    ends = np.concatenate(lowest), np.concatenate(highest)
    return Coded(readonly(codes), sizes - 1, sizes.cumsum() - sizes, *ends)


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
