"""A hidden Markov model that emits normally distributed vectors."""

from typing import Any

import numpy as np
from sklearn.utils import check_array, check_random_state

from briskfit._core import params as rules
from briskfit._core.inputs import check_finite
from briskfit._core.kernel import Array, readonly
from briskfit.cluster._k_means import KMeans
from briskfit.hmm._base import PRIOR, HiddenMarkovModel
from briskfit.hmm._inference import Emissions
from briskfit.hmm._monitor import ConvergenceMonitor
from briskfit.hmm._normals import cholesky, normals

_DIAGONAL = ("diag", "spherical")
_COVARIANCE_RULE = {"covariance_type": rules.one_of(*_DIAGONAL, "full", "tied")}
_CLUSTERED_ROWS_PER_STATE = 2000


class GaussianHMM(HiddenMarkovModel):
    """A hidden Markov model whose observations are normally distributed in each state.

    The parameters and attributes that are not listed here are those of `CategoricalHMM`.

    Parameters
    ----------
    covariance_type : {"diag", "spherical", "full", "tied"}, default="diag"
        Each state has a variance per column, one variance, or a matrix; or all share one matrix.
    min_covar : float, default=0.001
        Added to the starting variances.
    means_prior, means_weight : float or array, default=0
        The centre of the prior on the means, and its weight in steps.
    covars_prior, covars_weight : float or array, default=0.01 and 1
        The scale and the degrees of freedom of the prior on the covariances.
    params, init_params : str, default="stmc"
        What `fit` updates, and what it first sets afresh: start, transitions, means, covariances.

    Attributes
    ----------
    means_ : ndarray of shape (n_components, n_features)
    covars_ : ndarray of shape (n_components, n_features, n_features)
        Read as full matrices. Assigned in the shape of ``covariance_type``: (n_components,
        n_features), (n_components,), full matrices, or one matrix.

    Examples
    --------
    >>> X = [[0.1], [-0.2], [0.1], [9.9], [10.2], [9.9], [0.0]]
    >>> model = GaussianHMM(2, random_state=0).fit(X)
    >>> model.means_[model.predict(X), 0].round().astype(int).tolist()
    [0, 0, 0, 10, 10, 10, 0]
    """

    _rules = {
        **HiddenMarkovModel._rules,
        **_COVARIANCE_RULE,
        "min_covar": rules.real(0),
        **dict.fromkeys(["means_prior", "means_weight", "covars_prior", "covars_weight"], PRIOR),
    }
    _attributes = {**HiddenMarkovModel._attributes, "m": "means_", "c": "_covars_"}
    means_: Array

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "diag",
        min_covar: float = 0.001,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        means_prior: Any = 0,
        means_weight: Any = 0,
        covars_prior: Any = 0.01,
        covars_weight: Any = 1,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 0.01,
        verbose: bool = False,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str = "log",
        *,
        n_init: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())
        self.monitor_ = ConvergenceMonitor(tol, n_iter, verbose)

    @property
    def covars_(self) -> Array:
        """Each state's covariance matrix."""
        if self.covariance_type == "full":
            return self._covars_
        covars = self._state_covars()
        return covars.copy() if covars.ndim == 3 else covars[:, :, None] * np.eye(covars.shape[1])

    @covars_.setter
    def covars_(self, covars: Any) -> None:
        covars, kind = np.array(covars, np.float64), self.covariance_type
        if kind == "spherical" and covars.ndim > 2 and covars.size == len(covars):
            covars = covars.ravel()
        if covars.ndim not in {"spherical": (1, 2), "diag": (2,), "tied": (2,)}.get(kind, (3,)):
            raise ValueError(f"{kind!r} covars cannot have the shape {covars.shape}.")
        if kind in _DIAGONAL:
            if not (covars > 0).all():
                raise ValueError(f"Every variance in {kind!r} covars_ must be above 0.")
        elif not (np.allclose(covars, covars.mT) and (np.linalg.eigvalsh(covars) > 0).all()):
            raise ValueError(
                f"Each matrix in {kind!r} covars_ must be symmetric and positive definite."
            )
        self._covars_ = covars

    def _state_covars(self) -> Array:
        """A row of variances, or a matrix, for each state."""
        size, width = self.n_components, np.shape(self.means_)[-1]
        covars, kind = self._covars_, self.covariance_type
        shapes: dict[str, list[tuple[int, ...]]] = {
            "spherical": [(size,), (size, 1), (size, width)],
            "diag": [(size, width), (size, 1), (1, width)],
            "tied": [(width, width)],
            "full": [(size, width, width)],
        }
        if covars.shape not in shapes[kind]:
            raise ValueError(
                f"With covariance_type={kind!r}, covars_ needs the shape {shapes[kind][0]}, not "
                f"{covars.shape}."
            )
        if kind in _DIAGONAL:
            return np.broadcast_to(covars.reshape(len(covars), -1), (size, width))
        return np.broadcast_to(covars, (size, width, width))

    def _check_X(self, X: Any, fitting: bool) -> Array:
        if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f"):
            X = check_array(X, ensure_all_finite=False, input_name="X")
        X = readonly(X, np.float64)
        check_finite(self, X)
        keeps_means = hasattr(self, "means_") and not (fitting and "m" in self.init_params)
        if keeps_means and X.shape[1:] != (wanted := np.shape(self.means_)[1:]):
            raise ValueError(f"X has {X.shape[1]} features, but a row of means_ has {wanted}.")
        return X

    def _init_emissions(self, X: Array, letters: set[str], seed: Any, attempt: int | None) -> None:
        size, kind = self.n_components, self.covariance_type
        if "m" in letters:
            if attempt is None:
                self.means_ = np.tile(X.mean(axis=0), (size, 1))
            else:
                self.means_ = self._cluster(X, seed, attempt)
        if "c" in letters:
            gaps, ridge = X - X[0], self.min_covar * np.eye(X.shape[1])
            gaps -= np.einsum("ij->j", gaps) / len(X)
            matrix = gaps.T @ gaps / max(1, len(X) - 1) + ridge
            shared = {"spherical": matrix.mean(), "diag": matrix.diagonal()}.get(kind, matrix)
            self._covars_ = matrix if kind == "tied" else np.array([shared] * size)

    def _prepare_to_count(self, X: Array, states: Array) -> None:
        """Squares are summed around the old means, so each moves to a step of its own state."""
        if "m" in self.params:
            steps = np.full(self.n_components, -1)
            steps[states] = np.arange(len(states))
            self.means_ = np.where(steps[:, None] >= 0, X[steps], self.means_)

    def _cluster(self, X: Array, seed: Any, attempt: int) -> Array:
        """Starting means. Restarts take a single run of k-means each, so that they differ."""
        if len(X) > (enough := _CLUSTERED_ROWS_PER_STATE * int(self.n_components)):
            X = X[check_random_state(seed).randint(len(X), size=enough)]
        runs = 1 if attempt else 10
        clusters = KMeans(self.n_components, n_init=runs, random_state=seed, n_jobs=self.n_jobs)
        return clusters.fit(X).cluster_centers_

    def _check_emissions(self) -> None:
        self.means_ = np.asarray(self.means_, np.float64)
        if self.means_.ndim != 2 or len(self.means_) != self.n_components or not self.means_.size:
            raise ValueError(f"means_ must have a row for each of the {self.n_components} states.")
        rules.check_values(type(self).__name__, vars(self), _COVARIANCE_RULE)
        self.n_features = self.means_.shape[1]
        self._check_finite()

    def _check_finite(self) -> None:
        if not (np.isfinite(self.means_).all() and np.isfinite(self._state_covars()).all()):
            raise ValueError("means_ and covars_ must be finite. If X is huge, rescale it.")

    def _emissions(self, X: Array) -> Emissions:
        covars = self._state_covars()
        return normals(X, self.means_, covars[:1] if self.covariance_type == "tied" else covars)

    def _update_emissions(self, sums: Array) -> None:
        """The sums are of gaps from the old means, so that an offset in X costs no digits."""
        width, old_means = self.n_features, self.means_
        weights, gaps, products = sums[:1].T, sums[1 : 1 + width].T, sums[1 + width :].T
        shifts = np.zeros_like(old_means)
        if "m" in self.params:
            pulled = gaps + self.means_weight * (self.means_prior - old_means)
            mass = weights + self.means_weight
            np.divide(pulled, mass, out=shifts, where=mass > 0)
            self.means_ = old_means + shifts
        if "c" in self.params:
            self._update_covars(weights, gaps, products, shifts)
        self._check_finite()

    def _update_covars(self, weights: Array, gaps: Array, products: Array, shifts: Array) -> None:
        """A state that is never visited keeps its covariance."""
        kind, width, before = self.covariance_type, self.n_features, self._state_covars()
        pulls = np.sqrt(self.means_weight, dtype=np.float64) * (self.means_ - self.means_prior)
        if kind in _DIAGONAL:
            scatter = np.maximum(products - 2 * shifts * gaps + weights * shifts**2, 0) + pulls**2
            mass = np.maximum(weights + np.maximum(np.subtract(self.covars_weight, 1), 0), 1e-5)
            covars = np.where(weights > 0, (self.covars_prior + scatter) / mass, before)
            self._covars_ = covars if kind == "diag" else covars.mean(axis=1)
            return
        scatter, (rows, columns) = np.empty(before.shape), np.tril_indices(width)
        scatter[:, rows, columns] = scatter[:, columns, rows] = products
        cross, weights = _outer(shifts, gaps), weights[:, :, None]
        scatter += weights * _outer(shifts, shifts) - (cross + cross.mT) + _outer(pulls, pulls)
        extra = np.maximum(np.subtract(self.covars_weight, width), 0)
        if kind == "tied":
            self._covars_ = (self.covars_prior + scatter.sum(axis=0)) / (extra + weights.sum())
        else:
            covars = (self.covars_prior + scatter) / np.maximum(extra + weights, 1e-5)
            self._covars_ = np.where(weights > 0, covars, before)

    def _draw(self, states: Array, random: np.random.RandomState) -> Array:
        X = random.standard_normal((len(states), self.n_features))
        for state, factor in enumerate(cholesky(self.covars_)):
            X[states == state] = self.means_[state] + X[states == state] @ factor.T
        return X

    def _free_parameters(self) -> dict[str, int]:
        size, width = self.n_components, self.n_features
        triangle = width * (width + 1) // 2
        covars = {
            "spherical": size,
            "diag": size * width,
            "full": size * triangle,
            "tied": triangle,
        }
        return {**super()._free_parameters(), "m": size * width, "c": covars[self.covariance_type]}


def _outer(left: Array, right: Array) -> Array:
    return left[:, :, None] * right[:, None, :]
