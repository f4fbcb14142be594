"""Sum up many sparse columns (words, or thousands of categories) by what they say of the target.

Each term has a smoothed mean of the target over the rows that hold it, measured from the overall
mean: as a log ratio per class, or as a difference for numbers. A row scores the weighted mean of
its terms. For one category per row this is target encoding, and for words it is naive Bayes.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

FOLDS = 5
_MOST_CLASSES = 32  # the commonest get a score each
_FEWEST_VALUES, _ROWS_PER_VALUE, _MOST_TESTED = 64, 5, 3
_LEAST_JUMPS = 0.03  # of the target's variance


class Outcomes:
    """The target as columns to be averaged: itself, or an indicator for each common class."""

    def __init__(self, y: NDArray[Any], classes: bool) -> None:
        self.classes = classes
        if classes:
            labels, counts = np.unique(y, return_counts=True)
            common = np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else _MOST_CLASSES]
            self._common = labels[common]
        else:
            self._mean, self._deviation = np.mean(y), np.std(y) or 1.0
        self.columns = self.of(y)

    def of(self, y: NDArray[Any]) -> NDArray[Any]:
        """The same columns for any targets."""
        if self.classes:
            return y[:, None] == self._common
        return (np.asarray(y, np.float64)[:, None] - self._mean) / self._deviation

    def learn(self, terms: Any, smoothing: float, folds: NDArray[Any]) -> tuple[Any, Any]:
        """Effects, by term and outcome, and each row's scores from the other folds' effects."""
        insides = [np.flatnonzero(folds == fold) for fold in range(FOLDS)]
        parts = [terms[inside] for inside in insides]
        outcomes = np.column_stack([self.columns, np.ones(len(folds))])
        sums = [part.T @ outcomes[inside] for part, inside in zip(parts, insides, strict=True)]
        whole, totals = sum(sums), outcomes.sum(axis=0)
        result = np.empty(self.columns.shape)
        for inside, part, own in zip(insides, parts, sums, strict=True):
            others = totals - outcomes[inside].sum(axis=0)
            result[inside] = scores(part, self.effects(whole - own, others, smoothing))
        return self.effects(whole, totals, smoothing), result

    def jump_between(self, values: NDArray[Any]) -> bool:
        """Whether the target differs beyond chance from each value to the next.

        It does for shops' numbers, and not for ages. By chance, each squared step averages 1.
        """
        known = np.isfinite(values)
        _, codes, counts = np.unique(values[known], return_inverse=True, return_counts=True)
        if not _FEWEST_VALUES < len(counts) < len(codes) / _ROWS_PER_VALUE:
            return False
        outcomes = self.columns[known, :_MOST_TESTED].astype(np.float64)
        means = np.transpose([np.bincount(codes, each) / counts for each in outcomes.T])
        chance = np.outer(1 / counts[1:] + 1 / counts[:-1], outcomes.var(axis=0) + 1e-12)
        steps = (np.diff(means, axis=0) ** 2 / chance).mean(axis=1)
        worthwhile = _LEAST_JUMPS * len(codes) / len(counts)
        return bool(steps.mean() - 1 > max(worthwhile, 4 * steps.std() / len(steps) ** 0.5))

    def effects(self, sums: Any, totals: NDArray[Any], smoothing: float) -> NDArray[Any]:
        """From sums of the outcomes by term and in all. The last outcome is always 1."""
        overall = (totals[:-1] + 0.5 * self.classes) / (totals[-1] + 1)
        means = (sums[:, :-1] + smoothing * overall) / (sums[:, -1:] + smoothing)
        return (_logit(means) - _logit(overall) if self.classes else means - overall).astype("f4")


def _logit(share: NDArray[Any]) -> NDArray[Any]:
    return np.log(share) - np.log1p(-share)


def scores(terms: sp.csr_array, effects: NDArray[Any]) -> NDArray[Any]:
    weights = terms @ np.ones((terms.shape[1], 1))
    return (terms @ effects) / np.where(weights > 0, weights, 1.0)


def inner_folds(twins: NDArray[Any]) -> NDArray[Any]:
    """A fold for each row. Rows with the same number in ``twins`` share one."""
    return np.random.default_rng(0).permutation(twins.max() + 1)[twins] % FOLDS
