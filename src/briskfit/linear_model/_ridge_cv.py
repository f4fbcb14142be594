"""Ridge with its penalty chosen by cross-validation."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing, check_scalar, indexable

from briskfit._core.blas import serial_blas
from briskfit._core.kernel import Array
from briskfit._core.params import ARRAY, BOOLEAN, CLASS_WEIGHT, N_JOBS, NONE, one_of, real
from briskfit._core.targets import check_target
from briskfit._core.threads import run
from briskfit.linear_model._base import LinearModel, LinearRegressor, warn_outdated
from briskfit.linear_model._cross_validation import CV, SCORING, CrossValidated, rows_of_params
from briskfit.linear_model._inputs import read_rows
from briskfit.linear_model._ridge import Ridge, RidgeClassifier, SignClassifier
from briskfit.linear_model._squares.leave_one_out import leave_one_out
from briskfit.linear_model._squares.rows import Rows


class _Echo(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that are already made: they are passed in as X."""

    def predict(self, scores: Array) -> Array:
        return scores


class _ClassEcho(ClassifierMixin, BaseEstimator):
    def __init__(self, model: Any) -> None:
        self.model, self.classes_ = model, model.classes_

    def decision_function(self, scores: Array) -> Array:
        return scores

    def predict(self, scores: Array) -> Array:
        return self.model._decide(scores)


class _RidgeCV(CrossValidated, LinearModel):
    _rules = {
        "alphas": ARRAY | real(0, ends="()"),
        "fit_intercept": BOOLEAN,
        "scoring": SCORING,
        "cv": CV,
        "gcv_mode": NONE | one_of("auto", "svd", "eigen"),
        "class_weight": CLASS_WEIGHT,
        "store_cv_results": BOOLEAN,
        "alpha_per_target": BOOLEAN,
        "n_jobs": N_JOBS,
    }

    alphas: Any
    store_cv_results: bool

    def _plain(self) -> Any:
        """The estimator whose penalty is to be chosen."""
        raise NotImplementedError

    def _read_labels(self, X: Any, y: Any, sample_weight: Any) -> tuple[Rows, Array]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose ``alpha_``, and fit. ``params`` are routed to the splitter and scorer."""
        self._check_params()
        split_params, score_params = self._route(sample_weight, params)
        alphas = self._check_alphas()
        rows, labels = self._read_labels(X, y, sample_weight)
        with serial_blas:
            if self.cv is None:
                if rows.design.came_sparse and getattr(self, "gcv_mode", None) == "svd":
                    warn_outdated("gcv_mode='svd' on sparse X", "1.9", "leave gcv_mode unset")
                scores = self._score_rows(rows, labels, alphas, score_params)
            else:
                folds = list(
                    check_cv(self.cv, labels, classifier=is_classifier(self)).split(
                        X, labels, **split_params
                    )
                )
                scores = self._score_folds(X, labels, sample_weight, folds, alphas, score_params)
            best = np.where(np.isnan(scores), -np.inf, scores).argmax(axis=0)
            self.alpha_, self.best_score_ = alphas[best], np.fmax.reduce(scores)
            model = self._plain().set_params(alpha=self.alpha_)
            model._fit_each(rows, [model])
        self.coef_, self.intercept_ = model.coef_, model.intercept_
        return self

    def _check_alphas(self) -> Array:
        ends = "neither" if self.cv is None else "left"
        alphas = [self.alphas] if np.ndim(self.alphas) == 0 else list(self.alphas)
        if not alphas:
            raise ValueError("alphas is empty; give at least one penalty.")
        for index, alpha in enumerate(alphas):
            check_scalar(alpha, f"alphas[{index}]", Real, min_val=0.0, include_boundaries=ends)
        for name in ("store_cv_results", "alpha_per_target"):
            if self.cv is not None and getattr(self, name, False):
                raise ValueError(f"cv!=None and {name}=True are incompatible")
        return np.array(alphas, np.float64)

    def _score_rows(self, rows: Rows, labels: Array, alphas: Array, params: Any) -> Array:
        """Each penalty's leave-one-out score or, if each target has its own, their scores."""
        separate = getattr(self, "alpha_per_target", False) and rows.Y.shape[1] > 1
        kept, weights = rows.design.kept, rows.design.row_weights()
        errors = leave_one_out(rows, alphas)  # (rows, targets, alphas)
        if self.scoring is None:
            results = np.square(errors, out=errors)
            results *= weights[:, None, None]
            scores = -results.mean(axis=0).T if separate else -results.mean(axis=0).mean(axis=0)
        else:
            results = (rows.Y + rows.origin)[:, :, None] - errors
            params = rows_of_params(params, np.arange(len(labels))[kept], len(labels))
            scores = np.array(
                [
                    self._judge(each, labels[kept], separate, params)
                    for each in results.transpose(2, 0, 1)
                ]
            )
        if self.store_cv_results:
            self.cv_results_ = np.zeros((len(labels), *results.shape[1:]), rows.design.dtype)
            self.cv_results_[kept] = results
            self.cv_results_ = self.cv_results_[:, 0] if rows.flat else self.cv_results_
        return scores

    def _judge(self, predictions: Array, y: Array, separate: bool, params: Any) -> Any:
        scorer = self._scorer()
        echo = _ClassEcho(self) if is_classifier(self) else _Echo()
        if separate:
            pairs = zip(predictions.T, y.T, strict=True)
            return [scorer(echo, *pair, **params) for pair in pairs]
        return scorer(
            echo,
            predictions[:, 0] if y.ndim == 1 == predictions.shape[1] else predictions,
            y,
            **params,
        )

    def _score_folds(
        self, X: Any, y: Array, sample_weight: Any, folds: Any, alphas: Array, params: Any
    ) -> Array:
        (X,), plain = indexable(X), self._plain()
        candidates = [{"alpha": alpha} for alpha in alphas]
        given = (
            {}
            if sample_weight is None
            else {"sample_weight": np.broadcast_to(sample_weight, len(y))}
        )
        shared = plain._share_folds(X, y, folds, candidates, **given)
        scorer = self._scorer()

        def fit(fold: int) -> Any:
            if shared is not None:
                return shared(fold)
            train = folds[fold][0]
            own = rows_of_params(given, train, len(y))
            return plain._fit_shared(_safe_indexing(X, train), y[train], candidates, **own)

        scores = []
        for fits, (_, test) in zip(run(fit, range(len(folds)), self.n_jobs), folds, strict=True):
            held_out, own = (_safe_indexing(X, test), y[test]), rows_of_params(params, test, len(y))
            scores.append([scorer(fits.model(n), *held_out, **own) for n in range(len(alphas))])
        return np.mean(scores, axis=0)


class RidgeCV(_RidgeCV, LinearRegressor):
    """`Ridge` with the best of several penalties, by default under exact leave-one-out.

    Parameters
    ----------
    alphas : array, default=(0.1, 1.0, 10.0)
    fit_intercept : bool, default=True
    scoring : str or callable, default=None
        None is squared error under leave-one-out, and R² under folds.
    cv : int, splitter or list of splits, default=None
        None leaves out one row at a time, at the cost of about one fit.
    gcv_mode : {"auto", "svd", "eigen"}, default=None
        They share one answer, so the route is chosen by the data.
    store_cv_results : bool, default=False
        Keep each row's left-out squared error (its prediction, under ``scoring``).
    alpha_per_target : bool, default=False
    n_jobs : int, default=None

    Attributes
    ----------
    alpha_, best_score_ : float or array of shape (targets,)
    cv_results_ : array of shape (rows, alphas) or (rows, targets, alphas)
    coef_, intercept_ : as in `Ridge`

    Examples
    --------
    >>> float(RidgeCV().fit([[0], [1], [2], [3]], [0, 1, 2, 3]).alpha_)
    0.1
    """

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def _plain(self) -> Ridge:
        return Ridge(fit_intercept=self.fit_intercept, tol=1e-8, n_jobs=self.n_jobs)

    def _read_labels(self, X: Any, y: Any, sample_weight: Any) -> tuple[Rows, Array]:
        rows = read_rows(self, X, y, sample_weight)
        return rows, check_target(self, y, rows.design.n_given, numeric=True, multi_output=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class RidgeClassifierCV(SignClassifier, _RidgeCV):
    """`RidgeClassifier` with the best of several penalties.

    The parameters are those of `RidgeCV`, and ``class_weight``. Under folds, the default score is
    accuracy.

    Examples
    --------
    >>> RidgeClassifierCV().fit([[0], [1], [4], [5]], [0, 0, 1, 1]).predict([[3]])
    array([1])
    """

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        class_weight: Any = None,
        store_cv_results: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def _plain(self) -> RidgeClassifier:
        return RidgeClassifier(
            fit_intercept=self.fit_intercept,
            tol=1e-8,
            class_weight=self.class_weight,
            n_jobs=self.n_jobs,
        )
