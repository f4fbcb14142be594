"""Sum up many sparse columns (words, or thousands of categories) by what they say of the target.

Each term has a smoothed mean of the target over the rows that hold it, measured from the overall
mean: as a log ratio per class, or as a difference for numbers. A row scores the weighted mean of
its terms. For one category per row this is target encoding, and for words it is naive Bayes.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

_FOLDS = 5
_MOST_CLASSES = 32  # the commonest get a score each


class Outcomes:
    """The target as columns to be averaged: itself, or an indicator for each common class."""

    def __init__(self, y: NDArray[Any], classes: bool) -> None:
        self.classes = classes
        if classes:
            _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
            common = np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else _MOST_CLASSES]
            self.columns = codes[:, None] == common
        else:
            self.columns = (np.asarray(y, np.float64)[:, None] - np.mean(y)) / (np.std(y) or 1.0)

    def effects(self, terms: Any, smoothing: float, rows: Any = slice(None)) -> NDArray[Any]:
        """One row per term and one column per outcome, learned from ``rows``."""
        terms, outcomes = terms[rows], self.columns[rows].astype(np.float64)
        count = len(outcomes)
        overall = (outcomes.sum(axis=0) + 0.5 * self.classes) / (count + 1)
        weights = terms.T @ np.ones((count, 1))
        means = (terms.T @ outcomes + smoothing * overall) / (weights + smoothing)
        return (_logit(means) - _logit(overall) if self.classes else means - overall).astype("f4")

    def scores_out_of_fold(self, terms: Any, smoothing: float, twins: NDArray[Any]) -> NDArray[Any]:
        """Scores of training rows, each from effects that never saw that row or its ``twins``."""
        folds = np.random.default_rng(0).permutation(twins.max() + 1)[twins] % _FOLDS
        result = np.empty(self.columns.shape)
        for fold in range(_FOLDS):
            inside = folds == fold
            result[inside] = scores(terms[inside], self.effects(terms, smoothing, ~inside))
        return result


def _logit(share: NDArray[Any]) -> NDArray[Any]:
    return np.log(share) - np.log1p(-share)


def scores(terms: sp.csr_array, effects: NDArray[Any]) -> NDArray[Any]:
    weights = terms @ np.ones((terms.shape[1], 1))
    return (terms @ effects) / np.where(weights > 0, weights, 1.0)
