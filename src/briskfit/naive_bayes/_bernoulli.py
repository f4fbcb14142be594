"""Naive Bayes for presence and absence."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from briskfit._core.estimator import expect_array
from briskfit._core.kernel import Array
from briskfit._core.rows import repeats_a_cell
from briskfit._core.threads import run
from briskfit.naive_bayes._base import Labels, Scorer, slices
from briskfit.naive_bayes._counts import Counts
from briskfit.naive_bayes._discrete import log_shares
from briskfit.naive_bayes._kernels import AS_IS, INFINITE, MISSING, NAN
from briskfit.naive_bayes._linear import by_columns, class_sums, multiplier


class BernoulliNB(Counts):
    """Naive Bayes for yes-or-no features, in which a feature's absence is evidence too.

    Its other parameters and attributes are those of `MultinomialNB`.

    Parameters
    ----------
    binarize : float or None, default=0.0
        A value above this is a yes. With None, the values must already lie from 0 to 1.

    Attributes
    ----------
    missing_count_ : ndarray of shape (n_classes, n_features) or None
        The weight of the missing cells, if there were any.

    Examples
    --------
    >>> model = BernoulliNB().fit([[1, 0], [0, 1]], ["tea", "coffee"])
    >>> model.predict_proba([[1, 0], [1, float("nan")]]).round(2)
    array([[0.2 , 0.8 ],
           [0.33, 0.67]])
    """

    _takes_negatives = True
    missing_count_: Array | None

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    @property
    def _threshold(self) -> float:  # type: ignore[override]
        return AS_IS if self.binarize is None else float(self.binarize)

    def _needs_no_sorting(self, X: Any) -> bool:
        return not repeats_a_cell(X)

    def _tally_missing(self, X: Any, labels: Labels, first: bool) -> None:
        missing = None if X is None else class_sums(X, labels, MISSING, self.n_jobs)[0]
        before = None if first else self.missing_count_
        self.missing_count_ = missing if before is None else missing + before

    def _log_probabilities(self, alpha: Array) -> Array:
        def compute(columns: slice) -> Array:
            seen = self.class_count_[:, None]
            if self.missing_count_ is not None:
                seen = np.maximum(seen - self.missing_count_[:, columns], 0)
            counts = self.feature_count_[:, columns]
            if self.binarize is None and ((counts < 0) | (counts > seen * (1 + 1e-9))).any():
                raise ValueError("With binarize=None, every value in X must lie from 0 to 1.")
            extra = alpha[columns] if np.ndim(self.alpha) else alpha[0]  # one total per class
            logs = log_shares(counts + extra, seen + 2 * extra, 2)
            return np.minimum(logs, 0, out=logs)  # rounding must not lift a probability above 1

        return by_columns(self.feature_count_.shape, compute, self.n_jobs)

    def _linear_scorer(self, X: Any, table: Array, part: Callable[[Array], Array]) -> Scorer:
        """Start from the score of a row of noes, and add the difference that each yes makes."""
        gains = np.empty(table.shape)

        def fill(features: slice) -> Array:
            noes = part(_log_complement(table[features]))
            with np.errstate(invalid="ignore"):
                np.subtract(part(table[features]), noes, out=gains[features])
            return np.einsum("ij->j", noes)

        start = sum(run(fill, slices(len(table), 8 * table.shape[1]), self.n_jobs))
        yeses = multiplier(X, self._threshold, gains)
        missing = functools.cache(lambda: multiplier(X, MISSING, part(_log_complement(table))))

        def score(rows: slice) -> Array:
            scores, met = yeses(rows)
            self._refuse(X, met & INFINITE)
            return scores + (start - missing()(rows)[0] if met & NAN else start)

        return score

    def _check_state(self) -> None:
        super()._check_state()
        if self.missing_count_ is not None:
            expect_array(
                "missing_count_", self.missing_count_, np.floating, *self.feature_count_.shape
            )


def _log_complement(logs: Array) -> Array:
    """``log(1 - p)`` from ``log p``."""
    rest = np.exp(logs)
    with np.errstate(divide="ignore"):
        return np.log(np.subtract(1, rest, out=rest), out=rest)
