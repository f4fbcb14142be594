"""Naive Bayes for counts, as of words. The log-likelihood is linear in a row."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import kl_div

from briskfit._core.estimator import expect_array
from briskfit._core.inputs import check_columns, check_features, check_sparse
from briskfit._core.kernel import Array
from briskfit.naive_bayes._base import NUMBER_TYPES, Labels, Scorer, log
from briskfit.naive_bayes._discrete import Discrete, log_shares
from briskfit.naive_bayes._kernels import AS_IS, INFINITE, NAN
from briskfit.naive_bayes._linear import by_columns, class_sums, multiplier


class Counts(Discrete):
    feature_count_: Array
    feature_log_prob_: Array
    _threshold = AS_IS

    def _check_X(self, X: Any, reset: bool) -> Any:
        is_csr = sp.issparse(X) and X.format == "csr" and X.ndim == 2 and min(X.shape) > 0
        if is_csr and X.dtype in NUMBER_TYPES and self._needs_no_sorting(check_sparse(X)):
            return check_columns(self, X, reset=reset)
        return check_features(self, X, reset=reset, dtypes=NUMBER_TYPES, sparse="csr", finite=False)

    def _needs_no_sorting(self, X: Any) -> bool:
        """Sums don't mind the order of a row's entries, or a cell that is stored in two parts."""
        return True

    def _tally(self, X: Any, labels: Labels, first: bool) -> None:
        counts, met = class_sums(X, labels, self._threshold, self.n_jobs)
        self._refuse(X, met)
        if met & NAN or first:
            self._tally_missing(X if met & NAN else None, labels, first)
        self.feature_count_ = counts if first else np.add(counts, self.feature_count_, out=counts)

    def _tally_missing(self, X: Any, labels: Labels, first: bool) -> None:
        """A missing count adds nothing to any sum, just as a count of 0."""

    def _estimate(self) -> None:
        alpha = np.broadcast_to(self._check_alpha(), self.n_features_in_)
        self._estimate_prior()
        self.feature_log_prob_ = self._log_probabilities(alpha)

    def _log_probabilities(self, alpha: Array) -> Array:
        counts = self.feature_count_
        totals = counts.sum(axis=1, keepdims=True) + alpha.sum()
        return by_columns(
            counts.shape,
            lambda columns: log_shares(counts[:, columns] + alpha[columns], totals, len(alpha)),
            self.n_jobs,
        )

    def _scorer(self, X: Any) -> Scorer:
        table = np.asarray(self.feature_log_prob_, np.float64)
        expect_array("feature_log_prob_", table, np.float64, len(self.classes_), X.shape[1])
        plainly = self._linear_scorer(X, table.T, np.asarray)
        finite, signs = (
            functools.cache(functools.partial(self._linear_scorer, X, table.T, part))
            for part in (_finite_part, _infinite_signs)
        )

        def score(rows: slice) -> Array:
            """Without smoothing a log may be infinite, and then 0 × infinity must count as 0."""
            with np.errstate(invalid="ignore"):
                scores = plainly(rows)
            if np.isnan(scores).any():
                scores, infinite = finite()(rows), signs()(rows)
                scores[infinite != 0] = infinite[infinite != 0] * np.inf
            return scores

        return score

    def _linear_scorer(self, X: Any, table: Array, part: Callable[[Array], Array]) -> Scorer:
        """Scores from a table of features × classes, with ``part(logs)`` in place of all logs."""
        multiply = multiplier(X, self._threshold, part(table))

        def score(rows: slice) -> Array:
            scores, met = multiply(rows)
            self._refuse(X, met & INFINITE)
            return scores

        return score

    def _rates(self) -> Array:
        """Each feature's probability in each class."""
        return np.exp(self.feature_log_prob_)

    def _evidence(self, others: Array) -> Array:
        own = self._rates()
        rest = others @ own
        return np.where(own > rest, kl_div(own, rest), 0)

    def _check_state(self) -> None:
        super()._check_state()
        for name in "feature_count_", "feature_log_prob_":
            shape = len(self.classes_), self.n_features_in_
            expect_array(name, getattr(self, name), np.floating, *shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class MultinomialNB(Counts):
    """Naive Bayes for counts: each class has its own probability for each word.

    Parameters
    ----------
    alpha : float or array of shape (n_features,), default=1.0
        Added to every count; 1 is Laplace's smoothing and 0 is none.
    force_alpha : bool, default=True
        If False, an ``alpha`` below 1e-10 is raised to that, with a warning.
    fit_prior : bool, default=True
        Take the classes' probabilities from the data; otherwise they are equal.
    class_prior : array of shape (n_classes,) or None, default=None
        The classes' probabilities, in place of either.
    n_jobs : int or None, default=None
        Threads; None is all cores.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : ndarray of shape (n_classes,)
        The labels, the weight of their rows, and their log probabilities.
    feature_count_, feature_log_prob_ : ndarray of shape (n_classes, n_features)
        Each feature's count and log probability in each class.

    Examples
    --------
    >>> model = MultinomialNB().fit([[3, 0], [0, 3]], ["tea", "coffee"])
    >>> model.predict_proba([[1, 0]]).round(2)
    array([[0.2, 0.8]])
    """


class ComplementNB(Counts):
    """Naive Bayes for counts that picks the class whose *other* classes fit a row worst.

    It suits classes of very different sizes. Its parameters and attributes are those of
    `MultinomialNB`, but the priors matter only when there is one class.

    Parameters
    ----------
    norm : bool, default=False
        Scale each class's weights to a sum of 1.

    Attributes
    ----------
    feature_all_ : ndarray of shape (n_features,)
        Each feature's count over all classes.

    Examples
    --------
    >>> ComplementNB().fit([[3, 0], [0, 3]], ["tea", "coffee"]).predict([[2, 1]]).tolist()
    ['tea']
    """

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        norm: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def _log_probabilities(self, alpha: Array) -> Array:
        counts = self.feature_count_
        self.feature_all_ = overall = counts.sum(axis=0)
        sizes = counts.sum(axis=1, keepdims=True)
        totals = sizes.sum() - sizes + alpha.sum()

        def weights(columns: slice) -> Array:
            others = overall[columns] - counts[:, columns]
            others += alpha[columns]
            return np.negative(log_shares(others, totals, len(alpha)), out=others)

        table = by_columns(counts.shape, weights, self.n_jobs)
        if self.norm:
            sums = table.sum(axis=1, keepdims=True)
            if np.isinf(sums).any():
                raise ValueError("With norm=True, a count of 0 needs an alpha above 0.")
            table /= np.where(sums > 0, sums, 1)
        return table

    def _log_prior(self) -> Array:
        """No class is favoured, but one that has no rows is never chosen."""
        return self.class_log_prior_ if len(self.classes_) == 1 else log(np.sign(self.class_count_))

    def _rates(self) -> Array:
        alpha = np.broadcast_to(self._check_alpha(), self.n_features_in_)
        return np.exp(super()._log_probabilities(alpha))


def _finite_part(logs: Array) -> Array:
    return np.where(np.isinf(logs), 0, logs)


def _infinite_signs(logs: Array) -> Array:
    return np.isinf(logs) * np.sign(logs)
