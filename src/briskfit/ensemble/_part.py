"""Some of boosting's rows, with their targets and weights."""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.random import shuffle


class Part(NamedTuple):
    """Rows to train on or to validate with. ``rows`` picks them from ``X``, unless it is None."""

    X: Any
    rows: Array | None
    y: Array
    weights: Array | None

    def take(self, chosen: Array) -> "Part":
        rows = chosen if self.rows is None else self.rows[chosen]
        weights = None if self.weights is None else self.weights[chosen]
        return Part(self.X, rows, self.y[chosen], weights)

    def weighty(self) -> "Part":
        """Without the rows of weight 0, and without weights if the others are all 1."""
        if self.weights is None:
            return self
        part = self if self.weights.all() else self.take(np.flatnonzero(self.weights))
        return part._replace(weights=None) if np.all(part.weights == 1) else part

    def gathered(self) -> "Part":
        return self if self.rows is None else self._replace(X=self.X[self.rows], rows=None)

    def draw(self, size: float, key: int, *, stratify: bool) -> Array:
        """A mask of a share, or a number, of random rows that leaves each class at least one."""
        n_rows = len(self.y)
        strata = self.y if stratify else np.zeros(n_rows, np.int32)
        sizes = np.bincount(strata)
        wanted = sizes * (size / n_rows if isinstance(size, int | np.integer) else size)
        for rounding in (np.round, np.ceil):
            quotas = np.minimum(rounding(wanted), sizes - 1).astype(int)
            if quotas.max() > 0:
                break
        order = np.arange(n_rows)
        shuffle(order, key)
        order = order[np.argsort(strata[order].astype(np.min_scalar_type(len(sizes))), stable=True)]
        drawn = np.zeros(n_rows, bool)
        for start, quota in zip(sizes.cumsum() - sizes, quotas, strict=True):
            drawn[order[start : start + max(quota, 0)]] = True
        return drawn
