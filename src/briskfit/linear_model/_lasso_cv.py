"""The lasso and the elastic net, with the penalty chosen by cross-validation along a path."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import column_or_1d

from briskfit._core.blas import serial_blas
from briskfit._core.kernel import Array
from briskfit._core.params import ARRAY, VERBOSE, integer, one_of, real
from briskfit._core.targets import check_target, check_weights
from briskfit._core.threads import run
from briskfit.linear_model._base import LinearRegressor
from briskfit.linear_model._cross_validation import CV, CrossValidated
from briskfit.linear_model._inputs import read_features
from briskfit.linear_model._lasso import ElasticNet
from briskfit.linear_model._lasso_path import (
    alpha_grid,
    count_alphas,
    enet_path,
    lasso_path,
    penalties,
    prefer_columns,
)
from briskfit.linear_model._shared import fold_rows
from briskfit.linear_model._squares.lasso import Descent, lasso_problem
from briskfit.linear_model._squares.rows import Rows


def _held_out_errors(rows: Rows, train: Rows, test: Array, coefs: Array) -> Array:
    """The mean squared error on the test rows, for each column of ``coefs``."""
    if len(test) == 0:
        return np.full(coefs.shape[1], np.nan)
    held_out = rows.take(test)
    offsets, weights = train.means[1] - train.means[0] @ coefs, held_out.design.row_weights()
    used = np.flatnonzero(coefs.any(axis=1))

    def measure(block: Any, part: slice) -> Array:
        errors = block[:, used] @ coefs[used] + offsets - held_out.Y[part]
        return weights[part] @ np.square(errors, out=errors)

    return sum(held_out.design.map_blocks(measure)) / weights.sum()


class _PathCV(CrossValidated, LinearRegressor):
    _rules = {
        **ElasticNet._rules,
        "l1_ratio": real(0, 1, "[]") | ARRAY,
        "eps": real(0, ends="()"),
        "alphas": integer(1) | ARRAY,
        "precompute": one_of("auto") | ElasticNet._rules["precompute"],
        "max_iter": integer(1),
        "cv": CV,
        "verbose": VERBOSE,
    }

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: Any = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self._keep_params(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose the penalty, and fit to all rows. ``params`` are routed to the splitter."""
        self._check_params()
        split_params, _ = self._route(sample_weight, params)
        ratios = np.atleast_1d(getattr(self, "l1_ratio", 1.0)).astype(np.float64)
        if not (ratios.size and ratios.ndim == 1 and ((ratios >= 0) & (ratios <= 1)).all()):
            raise ValueError(f"l1_ratio must hold numbers from 0 to 1; got {ratios}.")
        X = read_features(self, X)
        y = check_target(self, y, X.shape[0], numeric=True, multi_output=True)
        if y.ndim > 1 and y.shape[1] > 1:
            name = type(self).__name__
            raise ValueError(f"y has several columns, which takes scikit-learn's MultiTask{name}.")
        y = column_or_1d(y, warn=True) if y.ndim > 1 else y
        rows = Rows.of(X, y, check_weights(sample_weight, len(y)), self.fit_intercept, self.n_jobs)
        folds = list(check_cv(self.cv).split(X, y, **split_params))
        with serial_blas:
            prefer_columns(rows, count_alphas(self.alphas) * len(ratios) * len(folds))
            grids = np.array(
                [alpha_grid(rows, self.alphas, each, self.eps, self.positive) for each in ratios]
            )
            errors = self._errors(rows, folds, ratios, grids)
            means = np.nanmean(errors, axis=2)
            best = np.unravel_index(means.argmin(), means.shape)
            self._refit(rows, grids[best], ratios[best[0]])
        self.mse_path_ = np.squeeze(errors)
        self.alphas_ = grids if isinstance(self.alphas, Integral) and len(grids) > 1 else grids[0]
        return self

    def _errors(self, rows: Rows, folds: Any, ratios: Array, grids: Array) -> Array:
        """Held-out mean squared errors, with shape (ratios, alphas, folds)."""
        rows_of = fold_rows(rows, [train for train, _ in folds])
        tests = rows.design.positions([test for _, test in folds])
        descent = Descent(self.tol, self.max_iter, self.positive)

        def measure(fold: int) -> list[Array]:
            train, errors = rows_of(fold), []
            source, (target,) = lasso_problem(train)
            for ratio, grid in zip(ratios, grids, strict=True):
                steps = [penalties(train, alpha, ratio) for alpha in grid]
                fits = descent.path(source, target, steps)
                coefs = np.array([fit.coef for fit in fits]).T
                errors.append(_held_out_errors(rows, train, tests[fold], coefs))
            if self.verbose:
                print(f"[{type(self).__name__}] fold {fold + 1} of {len(folds)} done")
            return errors

        return np.stack(run(measure, range(len(folds)), self.n_jobs), axis=-1)

    def _refit(self, rows: Rows, alpha: Any, l1_ratio: Any) -> None:
        limits: Any = {
            name: getattr(self, name) for name in ("tol", "max_iter", "positive", "n_jobs")
        }
        model = ElasticNet(alpha, l1_ratio=l1_ratio, **limits)
        model._fit_each(rows, [model])
        self.coef_, self.intercept_ = model.coef_, model.intercept_
        self.alpha_, self.dual_gap_, self.n_iter_ = alpha, model.dual_gap_, model.n_iter_
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = l1_ratio


class LassoCV(_PathCV):
    """`Lasso` with the penalty that has the least mean squared error over the folds.

    Parameters
    ----------
    alphas : int or array, default=100
        The penalties, or how many: from the least that leaves every coefficient at 0, down to
        ``eps`` times that.
    eps : float, default=1e-3
    cv : int, splitter or list of splits, default=None
        None is 5 folds.
    verbose : bool, default=False
        Print a line for each fold. The other parameters are `Lasso`'s.

    Attributes
    ----------
    alpha_ : float
    alphas_ : array
    mse_path_ : array of shape (alphas, folds)
    coef_, intercept_, dual_gap_, n_iter_ : of the final fit to all rows

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> LassoCV().fit(X, 2 * X[:, 0]).coef_.round(1)
    array([2., 0., 0.])
    """

    path = staticmethod(lasso_path)


class ElasticNetCV(_PathCV):
    """`LassoCV` for the elastic net. ``l1_ratio`` may be a list, and the best is ``l1_ratio_``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> float(ElasticNetCV(l1_ratio=[0.1, 1.0]).fit(X, 2 * X[:, 0]).l1_ratio_)
    1.0
    """

    path = staticmethod(enet_path)

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: Any = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self._keep_params(locals())
