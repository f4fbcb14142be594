"""Draw a tree's rows with replacement, as a count per row. The tree's seed decides the draw."""

import numpy as np

from briskfit._core.kernel import Array, kernel, readonly
from briskfit._core.random import derive, uniform


class Bootstrap:
    """``n_draws`` draws among ``n_rows`` rows, each as likely as its weight."""

    def __init__(self, n_rows: int, n_draws: int, weights: Array | None) -> None:
        self.n_rows, self.n_draws = n_rows, n_draws
        # Row r owns the stretch of [0, n_rows) below ends[r]. The search for a draw starts from
        # the owner of the whole number below it.
        self._ends, self._owners = np.empty(0), np.empty(0, np.intp)
        if weights is not None and weights.min() < weights.max():
            self._ends = weights.cumsum() * (n_rows / weights.sum())
            self._ends[-1] = np.inf
            self._owners = np.searchsorted(self._ends, np.arange(n_rows), "right")

    def counts(self, seeds: Array) -> Array:
        """For each seed and row, how often the row is drawn."""
        counts = np.zeros((len(seeds), self.n_rows))
        _draw(readonly(seeds, np.int64), self.n_draws, self._ends, self._owners, counts)
        return counts


@kernel
def _draw(seeds: Array, n_draws: int, ends: Array, owners: Array, counts: Array) -> None:
    for tree in range(len(seeds)):
        key = derive(seeds[tree], 1)
        for draw in range(n_draws):
            point = uniform(key, draw) * counts.shape[1]
            row = np.int64(point)
            if len(ends):
                row = owners[row]
                while ends[row] <= point:
                    row += 1
            counts[tree, np.uint64(row)] += 1
