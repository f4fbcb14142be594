"""Naive Bayes for measurements."""

from typing import Any

import numpy as np

from briskfit._core import params
from briskfit._core.estimator import expect_array
from briskfit._core.inputs import check_finite
from briskfit._core.kernel import Array, readonly
from briskfit.naive_bayes._base import Labels, Scorer, Tallied, check_priors, log, tally_dense
from briskfit.naive_bayes._kernels import add_moments, gaussian_scores

_TINY = np.finfo(np.float64).tiny


def _pool(moments: Array) -> Array:
    """Merge groups along axis 1 of (weight, mean, sum of squared gaps, least, greatest)."""
    weights, means, squares, lows, highs = moments
    weight = weights.sum(axis=0)
    origin = np.take_along_axis(means, weights.argmax(axis=0)[None], axis=0)[0]
    gaps = np.where(weights > 0, means - origin, 0)
    shift = (weights * gaps).sum(axis=0) / np.where(weight > 0, weight, 1)
    scatter = squares + weights * (gaps - shift) ** 2
    low, high = np.where(weights > 0, lows, origin), np.where(weights > 0, highs, origin)
    return np.array(
        [weight, origin + shift, scatter.sum(axis=0), low.min(axis=0), high.max(axis=0)]
    )


def _centred(sums: Array) -> Array:
    weight, origin, gaps, squares, low, high = sums
    shift = gaps / np.where(weight > 0, weight, 1)
    scatter = np.maximum(squares - gaps * shift, 0)
    return np.array([weight, origin + shift, scatter, origin + low, origin + high])


class GaussianNB(Tallied):
    """Naive Bayes in which each column is normally distributed within each class.

    Parameters
    ----------
    priors : array of shape (n_classes,) or None, default=None
        The classes' probabilities; None takes them from the data.
    var_smoothing : float, default=1e-9
        This share of a column's overall variance is added to its variance in every class. A class
        in which the column is constant gets the square root of this share or, if that is more,
        this share of half the column's range, squared.
    n_jobs : int or None, default=None
        Threads; None is all cores.

    Attributes
    ----------
    classes_, class_count_, class_prior_ : ndarray of shape (n_classes,)
        The labels, the weight of their rows, and their probabilities.
    theta_, var_ : ndarray of shape (n_classes, n_features)
        Means and variances.
    epsilon_ : ndarray of shape (n_features,)
        Each column's share of its overall variance.

    Examples
    --------
    >>> model = GaussianNB().fit([[0, 5], [1, 6], [10, 5], [11, 6]], ["low", "low", "high", "high"])
    >>> model.predict([[9, float("nan")]]).tolist()
    ['high']
    """

    _rules = {
        "priors": params.ARRAY | params.NONE,
        "var_smoothing": params.real(0),
        "n_jobs": params.N_JOBS,
    }
    _smoothing = frozenset({"priors", "var_smoothing"})
    _moments: Array

    def __init__(
        self, *, priors: Any = None, var_smoothing: float = 1e-9, n_jobs: int | None = None
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.n_jobs = n_jobs

    def _tally(self, X: Array, labels: Labels, first: bool) -> None:
        shape = (6, labels.n_classes, X.shape[1])
        parts, _ = tally_dense(X, labels, shape, add_moments, self.n_jobs)
        with np.errstate(over="ignore", invalid="ignore"):
            groups = [*map(_centred, parts), *([] if first else [self._moments])]
            moments = groups[0] if len(groups) == 1 else _pool(np.stack(groups, axis=1))
            overall = _pool(moments)
        underflows = (overall[3] < overall[4]) & (overall[2] < _TINY * overall[0])
        usable = np.isfinite(overall).all(axis=0) & ~underflows
        if not usable.all():
            check_finite(self, X, allow_nan=True)
            raise ValueError(
                f"The variance of column {usable.argmin()} is out of range; rescale it."
            )
        self._moments = moments

    def _estimate(self) -> None:
        if self.priors is None:
            self.class_prior_ = self.class_count_ / self.class_count_.sum()
        else:
            self.class_prior_ = check_priors(self.priors, len(self.classes_), sum_to_one=True)
        overall = _pool(self._moments)
        spread = overall[2] / np.where(overall[0] > 0, overall[0], 1)
        # A class that has no value in a column takes the column's overall distribution.
        moments = np.where(self._moments[0] > 0, self._moments, overall[:, None])
        weights, means, squares = moments[:3]
        self.epsilon_ = self.var_smoothing * np.where(spread > 0, spread, 1)
        self.theta_ = means
        # Where a class is constant, the floor is all its variance, and one stray cell would
        # overrule every other column. So it is wider, the more so if the column seldom varies.
        half_range = (overall[4] - overall[3]) / 2
        widest = np.maximum(self.var_smoothing**0.5 * spread, self.var_smoothing * half_range**2)
        variances = squares / np.where(weights > 0, weights, 1) + self.epsilon_
        self.var_ = np.where(squares > 0, variances, np.maximum(variances, widest))

    def _log_prior(self) -> Array:
        return log(self.class_prior_)

    def _variances(self) -> Array:
        return np.maximum(self.var_, _TINY, dtype=np.float64)

    def _scorer(self, X: Array) -> Scorer:
        means, variances = readonly(self.theta_, np.float64), readonly(self._variances())
        for name, array in ("theta_", means), ("var_", variances):
            expect_array(name, array, np.float64, len(self.classes_), X.shape[1])
        # A column that was constant favours no class, and its huge terms would drown the others.
        varies = ((means != means[0]) | (self.var_ != getattr(self, "epsilon_", 0))).any(axis=0)
        scales = varies * np.sqrt(0.5 / variances)
        peaks = varies * -0.5 * np.log(2 * np.pi * variances)

        def score(rows: slice) -> Array:
            block = readonly(X[rows], np.float64)
            scores = np.empty((len(block), len(means)))
            gaussian_scores(block, means, scales, peaks, scores)
            if not np.isfinite(scores).all():
                check_finite(self, block, allow_nan=True)
            return scores

        return score

    def _evidence(self, others: Array) -> Array:
        variances, means = self._variances(), self.theta_ - self.theta_[0]
        centres = others @ means
        spreads = np.array(
            [shares @ (variances + (means - centres[at]) ** 2) for at, shares in enumerate(others)]
        )
        ratios = variances / spreads
        return (ratios - 1 - np.log(ratios) + (means - centres) ** 2 / spreads) / 2

    def _check_state(self) -> None:
        super()._check_state()
        shape = len(self.classes_), self.n_features_in_
        expect_array("theta_", self.theta_, np.floating, *shape)
        expect_array("var_", self.var_, np.floating, *shape)
        expect_array("_moments", self._moments, np.floating, 5, *shape)
        expect_array("class_prior_", self.class_prior_, np.floating, shape[0])
