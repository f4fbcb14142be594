"""Ridge regression, and the classifier that regresses on ±1."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils import column_or_1d
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import type_of_target

from briskfit._core.batches import as_batches
from briskfit._core.blas import serial_blas
from briskfit._core.kernel import Array
from briskfit._core.params import (
    ARRAY,
    BOOLEAN,
    CLASS_WEIGHT,
    N_JOBS,
    NONE,
    RANDOM_STATE,
    integer,
    one_of,
    real,
)
from briskfit._core.sharing import SharedFit
from briskfit._core.targets import check_target, check_weights, encode_labels, weigh_classes
from briskfit.linear_model._base import LinearClassifier, LinearModel, LinearRegressor, labels_from
from briskfit.linear_model._digest import digest_rows
from briskfit.linear_model._inputs import read_features, read_rows
from briskfit.linear_model._shared import SharesRows
from briskfit.linear_model._squares.lasso import Descent, lasso_problem
from briskfit.linear_model._squares.least_squares import Solution, solve, solve_positive
from briskfit.linear_model._squares.rows import Rows

_ITERATIVE = ("auto", "lsqr", "sag", "saga")  # the solvers for which n_iter_ is not None


class _Ridge(SharesRows, LinearModel):
    _rules = {
        "alpha": real(0) | ARRAY,
        "fit_intercept": BOOLEAN,
        "copy_X": BOOLEAN,
        "max_iter": NONE | integer(1),
        "tol": real(0),
        "class_weight": CLASS_WEIGHT,
        "solver": one_of("svd", "cholesky", "sparse_cg", "lbfgs", *_ITERATIVE),
        "positive": BOOLEAN,
        "random_state": RANDOM_STATE,
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to one target or several."""
        self._check_params()
        batches = as_batches(X, y, sample_weight)
        rows = digest_rows(self, batches) if batches else self._read(X, y, sample_weight)
        with serial_blas:
            self._fit_each(rows, [self])
        return self

    def _shared_params(self, params: Mapping[str, Any]) -> frozenset[str]:
        return frozenset({"alpha", "solver", "positive", "tol", "max_iter"})

    def _fit_each(self, rows: Rows, models: Sequence[Any]) -> None:
        for model in models:
            coef, steps = model._solve_targets(rows)
            model.coef_, model.intercept_ = rows.attributes(coef, flat=coef.shape[1] == 1)
            model.n_iter_ = steps if model.solver in _ITERATIVE else None
            automatic = "sparse_cg" if rows.design.came_sparse else "cholesky"
            automatic = "lbfgs" if model.positive else automatic
            model.solver_ = automatic if model.solver == "auto" else model.solver

    def _solve_targets(self, rows: Rows) -> tuple[Array, Array]:
        alphas, targets = np.ravel(self.alpha).astype(np.float64), rows.Y.shape[1]
        if len(alphas) not in (1, targets):
            raise ValueError(
                f"alpha has {len(alphas)} values for {targets} targets; give one, or one for each."
            )
        if not ((alphas >= 0) & (alphas < np.inf)).all():
            raise ValueError(f"Every alpha must be finite and at least 0; got {self.alpha}.")
        if len(alphas) == 1:
            parts = [self._solve(rows, alphas[0])]
        else:
            parts = [self._solve(rows.target(index), each) for index, each in enumerate(alphas)]
        steps = [np.ones(p.coef.shape[1], np.int32) if p.steps is None else p.steps for p in parts]
        return np.hstack([part.coef for part in parts]), np.concatenate(steps)

    def _solve(self, rows: Rows, alpha: float) -> Solution:
        if not self.positive:
            return solve(rows, alpha, self.tol, self.max_iter)
        if rows.narrow:
            return solve_positive(rows, alpha)
        descent = Descent(self.tol**2, self.max_iter or 1000, positive=True)
        columns, targets = lasso_problem(rows)
        fits = [descent.path(columns, target, [(0.0, alpha)])[0] for target in targets]
        return Solution(np.column_stack([fit.coef for fit in fits]))


class Ridge(_Ridge, LinearRegressor):
    """Minimise Σ weight · (y - x·w - b)² + alpha · |w|².

    Parameters
    ----------
    alpha : float or array of shape (targets,), default=1.0
        The strength of the penalty.
    fit_intercept : bool, default=True
    copy_X : bool, default=True
        X is never changed, whatever this says.
    max_iter : int, default=None
    tol : float, default=1e-4
        Limits on the iterative solvers, which serve sparse input of more than 1,000 columns and
        wide input with ``positive=True``. All else is solved to about eight digits or more.
    solver : str, default="auto"
        Any of scikit-learn's names. They share one answer, so the route is chosen by the data.
    positive : bool, default=False
        Keep every coefficient at 0 or above.
    random_state : int, default=None
        No route is random.
    n_jobs : int, default=None
        Threads. None is all of them.

    Attributes
    ----------
    coef_ : array of shape (columns,) or (targets, columns)
    intercept_ : float or array of shape (targets,)
    n_iter_ : array of shape (targets,) for "auto", "lsqr", "sag" and "saga", otherwise None
    solver_ : str

    Examples
    --------
    >>> Ridge(alpha=2.0).fit([[0], [1], [2]], [0, 2, 4]).coef_.round(6)
    array([1.])
    """

    def _read(self, X: Any, y: Any, sample_weight: Any = None) -> Rows:
        return read_rows(self, X, y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class SignClassifier(LinearClassifier):
    """A classifier that regresses on +1 for a class and -1 for the rest."""

    class_weight: Any
    fit_intercept: bool

    def _read(self, X: Any, y: Any, sample_weight: Any = None) -> Rows:
        return self._read_labels(X, y, sample_weight)[0]

    def _read_labels(self, X: Any, y: Any, sample_weight: Any) -> tuple[Rows, Array]:
        X = read_features(self, X)
        y = check_target(self, y, X.shape[0], numeric=False, multi_output=True)
        weights = check_weights(sample_weight, len(y))
        self._multilabel = y.ndim == 2 and y.shape[1] > 1
        if self._multilabel:
            if type_of_target(y) != "multilabel-indicator":
                raise ValueError("Unknown label type: with several columns, y must hold 0 and 1.")
            self.classes_, chosen = np.arange(y.shape[1]), y > 0
            if self.class_weight:
                factors = compute_sample_weight(self.class_weight, y)
                weights = factors if weights is None else factors * weights
        else:
            y = y if y.ndim == 1 else column_or_1d(y, warn=True)
            self.classes_, codes = encode_labels(y)
            weights = weigh_classes(self.class_weight, self.classes_, codes, weights)
            count = len(self.classes_)
            chosen = codes[:, None] == (np.arange(count) if count > 2 else 1)
        return Rows.of(X, 2.0 * chosen - 1, weights, self.fit_intercept, self.n_jobs), y

    def predict(self, X: Any) -> Array:
        """The class with the highest score or, with several labels, 1 for each score above 0."""
        self._require("coef_")
        return self._decide(self.decision_function(X))

    def _decide(self, scores: Array) -> Array:
        if getattr(self, "_multilabel", False):
            return (scores > 0).astype(int)
        return labels_from(scores, self.classes_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class RidgeClassifier(SignClassifier, _Ridge):
    """`Ridge` on targets of +1 for a class and -1 for the rest. y may hold several labels.

    Parameters
    ----------
    class_weight : dict or "balanced", default=None
        A factor on the weight of each class's rows. The other parameters are `Ridge`'s.

    Examples
    --------
    >>> RidgeClassifier().fit([[0], [1], [4], [5]], ["low", "low", "high", "high"]).predict([[3]])
    array(['high'], dtype='<U4')
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        class_weight: Any = None,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def _share_folds(
        self, X: Any, y: Any, folds: Any, candidates: Any, **fit_params: Any
    ) -> Callable[[int], SharedFit] | None:
        """Only if every fold sees every class, and weighs it alike."""
        if isinstance(self.class_weight, str) or sp.issparse(y) or np.ndim(y) != 1:
            return None
        classes, codes = encode_labels(np.asarray(y))
        if not all(np.bincount(codes[train], minlength=len(classes)).all() for train, _ in folds):
            return None
        return super()._share_folds(X, y, folds, candidates, **fit_params)
