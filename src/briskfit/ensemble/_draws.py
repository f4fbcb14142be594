"""How many rows to draw; and bagging's draws of rows or columns, which a key can repeat."""

import warnings
from numbers import Integral

import numpy as np

from briskfit._core.estimator import Storable, expect, expect_array
from briskfit._core.kernel import Array
from briskfit.ensemble._bootstrap import Bootstrap

MOST_DRAWS_PER_ROW = 10_000


def count_draws(max_samples: float | None, n_rows: int, total_weight: float) -> int:
    """``max_samples`` as a count. A float is a share of the weight, and None is one per row."""
    if max_samples is None or isinstance(max_samples, Integral):
        return n_rows if max_samples is None else int(max_samples)
    draws = max(1, int(max_samples * total_weight))
    if draws < max(10, n_rows ** (1 / 3)):
        warnings.warn(
            f"max_samples={max_samples} of a total weight of {total_weight:g} draws only {draws} "
            "rows; give a count instead.",
            stacklevel=4,
        )
    return draws


class Draws(Storable):
    """``size`` draws, or that share of the total weight, among the rows that have any."""

    def __init__(
        self, n_rows: int, weights: Array | None, size: float | None, *, replace: bool
    ) -> None:
        self.n_rows, self.replace = n_rows, bool(replace)
        self.weights = None if weights is None else weights.copy()
        n_weighty = n_rows if weights is None else int(np.count_nonzero(weights))
        self.size = count_draws(size, n_weighty, n_rows if weights is None else weights.sum())
        if weights is not None and not replace:
            message = (
                "Draws without replacement follow sample_weight only roughly; set bootstrap=True."
            )
            warnings.warn(message, stacklevel=3)
        if self.size > (most := n_weighty * (MOST_DRAWS_PER_ROW if replace else 1)):
            how = "with" if replace else "without"
            raise ValueError(
                f"max_samples comes to {self.size} draws, but must be <= {most} to sample "
                f"{n_weighty} rows {how} replacement."
            )

    def counts(self, key: int) -> Array:
        """How often each row is drawn."""
        kept = np.arange(self.n_rows) if self.weights is None else np.flatnonzero(self.weights)
        weights = None if self.weights is None else self.weights[kept]
        counts = np.zeros(self.n_rows)
        if self.replace:
            counts[kept] = Bootstrap(len(kept), self.size, weights).counts(np.array([key]))[0]
        elif self.size == len(kept):
            counts[kept] = 1
        else:  # the first to ring among exponential clocks (Efraimidis and Spirakis, 2006)
            clocks = np.random.default_rng(key % 2**63).exponential(size=len(kept))
            clocks /= 1 if weights is None else weights
            counts[kept[np.argpartition(clocks, self.size)[: self.size]]] = 1
        return counts

    def rows(self, key: int) -> Array:
        """The drawn rows, in ascending order."""
        return np.arange(self.n_rows).repeat(self.counts(key).astype(np.intp))

    def _check_state(self) -> None:
        expect(0 < self.size <= MOST_DRAWS_PER_ROW * self.n_rows < 2**45, "the draws are wrong")
        if self.weights is not None:
            expect_array("row weights", self.weights, np.float64, self.n_rows)
            sound = self.weights.min() >= 0 and 0 < self.weights.sum() < np.inf
            expect(sound, "a row's weight is out of range")
