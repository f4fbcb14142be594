"""Additive smoothing and class priors, for the models that count."""

import warnings
from typing import Any

import numpy as np

from briskfit._core import params
from briskfit._core.estimator import expect_array
from briskfit._core.inputs import check_finite
from briskfit._core.kernel import Array
from briskfit.naive_bayes._base import Tallied, check_priors, log
from briskfit.naive_bayes._kernels import INFINITE, NEGATIVE

_LEAST_ALPHA = 1e-10


def log_shares(counts: Array, totals: Array, n_outcomes: int) -> Array:
    """``log(counts / totals)``, in place. Where a total is 0, outcomes are equally likely."""
    if not totals.max() < np.inf:
        raise ValueError("The sums of the counts overflow; rescale X or the weights.")
    if not totals.all():
        counts += totals == 0
        totals = np.where(totals == 0, n_outcomes, totals)
    with np.errstate(divide="ignore"):
        np.log(counts, out=counts)
    counts -= np.log(totals)
    return counts


class Discrete(Tallied):
    _rules = {
        "alpha": params.real(0) | params.ARRAY,
        "force_alpha": params.BOOLEAN,
        "fit_prior": params.BOOLEAN,
        "class_prior": params.ARRAY | params.NONE,
        "norm": params.BOOLEAN,
        "binarize": params.real(0) | params.NONE,
        "min_categories": params.integer(1) | params.ARRAY | params.NONE,
        "n_jobs": params.N_JOBS,
    }
    _smoothing = frozenset({"alpha", "force_alpha", "fit_prior", "class_prior", "norm"})
    _takes_negatives = False

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def _check_alpha(self) -> Any:
        """The smoothing to use: one number, or one for each feature."""
        alpha = np.asarray(self.alpha, np.float64)
        if alpha.ndim and alpha.shape != (self.n_features_in_,):
            raise ValueError(
                f"alpha needs one value, or one for each of {self.n_features_in_} features; its "
                f"shape is {alpha.shape}."
            )
        if not 0 <= alpha.min() <= alpha.max() < np.inf:
            raise ValueError("alpha must be finite and not negative.")
        if alpha.min() < _LEAST_ALPHA and not self.force_alpha:
            warnings.warn(
                f"alpha is raised to {_LEAST_ALPHA:.1e}, because force_alpha=False.",
                stacklevel=4,
            )
            return np.maximum(alpha, _LEAST_ALPHA)
        return alpha[()]

    def _estimate_prior(self) -> None:
        n_classes = len(self.classes_)
        if self.class_prior is not None:
            prior = check_priors(self.class_prior, n_classes, sum_to_one=False)
        else:
            sizes = self.class_count_ if self.fit_prior else np.ones(n_classes)
            prior = sizes / sizes.sum()
        self.class_log_prior_ = log(prior)

    def _log_prior(self) -> Array:
        return self.class_log_prior_

    def _refuse(self, X: Any, met: int) -> None:
        """Raise for what a kernel has met in ``X`` that this model cannot take."""
        if met & INFINITE:
            check_finite(self, X, allow_nan=True)
        if met & NEGATIVE and not self._takes_negatives:
            raise ValueError(
                f"Negative values in data: {type(self).__name__} takes counts or category numbers."
            )

    def _check_state(self) -> None:
        super()._check_state()
        expect_array("class_log_prior_", self.class_log_prior_, np.floating, len(self.classes_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        tags.input_tags.positive_only = not self._takes_negatives
        return tags
