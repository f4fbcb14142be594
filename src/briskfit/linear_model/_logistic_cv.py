"""Logistic regression with its penalty chosen by cross-validation along a path."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
import sklearn
from sklearn.callback import with_callbacks
from sklearn.model_selection import check_cv
from sklearn.utils import metadata_routing

from briskfit._core.blas import serial_blas
from briskfit._core.inputs import check_finite
from briskfit._core.kernel import Array
from briskfit._core.params import ARRAY, BOOLEAN, NONE, integer
from briskfit._core.targets import weigh_classes
from briskfit._core.threads import run
from briskfit.linear_model._cross_validation import (
    CV,
    SCORING,
    CrossValidated,
    rows_of_params,
    weighted_scorer,
)
from briskfit.linear_model._inputs import read_labelled
from briskfit.linear_model._logistic import LogisticRegression
from briskfit.linear_model._logistic_base import UNSET, Logistic
from briskfit.linear_model._logistic_progress import Progress
from briskfit.linear_model._smooth.objective import Objective, Penalty
from briskfit.linear_model._smooth.solver import warn_unless

_NEED_EVERY_CLASS = ("neg_log_loss", "neg_brier_score", "d2_log_loss_score", "d2_brier_score")


class LogisticRegressionCV(CrossValidated, Logistic):
    """`LogisticRegression` with the penalty that scores best over the folds.

    Parameters
    ----------
    Cs : int or array, default=10
        The values of C, or how many, spread evenly in logarithm from 1e-4 to 1e4.
    alphas : int or array, default=10
        The same as values of 1 / C. Give one of the two.
    l1_ratios : array, default=None
        None is an L2 penalty.
    cv : int, splitter or list of splits, default=None
        None is 5 stratified folds.
    scoring : str or callable, default=None
        None is accuracy. `score` uses it too.
    refit : bool, default=True
        Fit to all rows with the best penalty. Otherwise, average each fold's best model.
    use_legacy_attributes : bool, default=None
        Lay out the attributes by class, as scikit-learn 1.9 does. None follows the installed
        version. The other parameters are `LogisticRegression`'s.

    Attributes
    ----------
    C_, alpha_, l1_ratio_ : float
    Cs_, alphas_, l1_ratios_ : array
    scores_, n_iter_ : array of shape (folds, l1_ratios, Cs)
    coefs_paths_ : array of shape (folds, l1_ratios, Cs, outputs, columns + 1)

    Examples
    --------
    >>> X, y = np.arange(20.0)[:, None], np.arange(20) > 9
    >>> LogisticRegressionCV(Cs=[0.1, 1.0], cv=2).fit(X, y).predict([[3], [17]])
    array([False,  True])
    """

    __metadata_request__score = {"sample_weight": metadata_routing.UNUSED}
    _rules = {
        **Logistic._rules,
        "Cs": integer(1) | ARRAY,
        "alphas": integer(1) | ARRAY,
        "l1_ratios": NONE | ARRAY,
        "cv": CV,
        "scoring": SCORING,
        "refit": BOOLEAN,
        "use_legacy_attributes": NONE | BOOLEAN,
    }

    def __init__(
        self,
        *,
        Cs: Any = 10,
        alphas: Any = 10,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = UNSET,
        scoring: Any = None,
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool | None = None,
    ) -> None:
        self._keep_params(locals())

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose the penalty and fit. ``params`` are routed to the splitter and the scorer.

        Callbacks see the iterations of the final fit to all rows.
        """
        self._check_params()
        split_params, score_params = self._route(sample_weight, params)
        penalties = self._make_grid()
        X, codes, weights = read_labelled(self, X, y, sample_weight)
        check_finite(self, X)
        labels = self.classes_[codes]
        weights = weigh_classes(self.class_weight, self.classes_, codes, weights)
        objective = self._objective(X, codes, weights, any(each.l1 for each in penalties))
        folds = list(check_cv(self.cv, labels, classifier=True).split(X, labels, **split_params))
        trains = objective.design.positions([train for train, _ in folds])
        progress = Progress(self, X, y, sample_weight, objective)
        with serial_blas:
            paths = run(
                lambda train: self._follow(objective.take(train), penalties), trains, self.n_jobs
            )
            warn_unless(all(fit.converged for path in paths for fit in path), self.max_iter)
            fitted = [[self._attributes(objective, fit.params) for fit in path] for path in paths]
            scores = np.array(
                [
                    self._score_fold(
                        models,
                        X[test],
                        codes[test],
                        rows_of_params(score_params, test, len(labels)),
                    )
                    for models, (_, test) in zip(fitted, folds, strict=True)
                ]
            )
            self._choose(objective, penalties, paths, scores, progress)
        self._record(fitted, scores, np.array([[fit.iterations for fit in path] for path in paths]))
        progress.finish()
        return self

    def _make_grid(self) -> list[Penalty]:
        """The penalties, by ratio and then by strength. Sets the attributes that list them."""
        given = [not (isinstance(each, Integral) and each == 10) for each in (self.Cs, self.alphas)]
        if all(given):
            raise ValueError("You must set either 'alphas' or 'Cs', but not both.")
        values = self.alphas if given[1] else self.Cs
        with np.errstate(divide="ignore"):
            if isinstance(values, Integral):
                self.Cs_ = np.logspace(-4, 4, int(values))
            else:
                self.Cs_ = np.array(values, np.float64) ** (-1 if given[1] else 1)
            self.alphas_ = 1 / self.Cs_
        if self.Cs_.ndim != 1 or not (self.Cs_.size and (self.Cs_ > 0).all()):
            raise ValueError(
                f"Cs must be a list of numbers above 0, and alphas of 0 or more; got {values}."
            )
        listed = self.l1_ratios is not None and self.penalty not in ("l1", "l2")
        self.l1_ratios_ = ratios = np.array(
            self.l1_ratios if listed else [self.penalty == "l1"], np.float64
        )
        missing = self.penalty == "elasticnet" and not listed
        if (
            missing
            or ratios.ndim != 1
            or not (ratios.size and ((ratios >= 0) & (ratios <= 1)).all())
        ):
            raise ValueError(f"l1_ratios must list shares from 0 to 1; got {self.l1_ratios}.")
        return [self._penalty(alpha, ratio) for ratio in ratios for alpha in self.alphas_]

    def _score_fold(
        self, fitted: list[dict[str, Array]], X: Any, codes: Array, params: Any
    ) -> list[float]:
        """A named score sees class numbers, so that the last class is the positive one."""
        model, scorer, scores = LogisticRegression(n_jobs=self.n_jobs), self._scorer(), []
        model.classes_ = self.classes_ if callable(self.scoring) else np.arange(len(self.classes_))
        model.n_features_in_ = self.n_features_in_
        absent = np.flatnonzero(np.bincount(codes, minlength=len(self.classes_)) == 0)
        if len(absent) and self.scoring in _NEED_EVERY_CLASS:  # show each in a row of weight 0
            weights = params.get("sample_weight", np.ones(len(codes)))
            params = {"sample_weight": np.pad(weights, (0, len(absent)))}
            X, codes = X[np.pad(np.arange(len(codes)), (0, len(absent)))], np.append(codes, absent)
            scorer = weighted_scorer(self.scoring)
        y = model.classes_[codes]
        for attributes in fitted:
            model.__dict__.update(attributes)
            if self.scoring is None:
                right = model.predict(X) == y
                scores.append(np.average(right, weights=params.get("sample_weight")))
            else:
                scores.append(scorer(model, X, y, **params))
        if self.verbose:
            print(f"[LogisticRegressionCV] scored a fold; its best is {max(scores):.4g}")
        return scores

    def _choose(
        self,
        objective: Objective,
        penalties: list[Penalty],
        paths: Any,
        scores: Array,
        progress: Progress,
    ) -> None:
        # Ties, which rounding must not break, go to the earliest C and then to the earliest ratio.
        order = np.arange(len(penalties)).reshape(len(self.l1_ratios_), -1).T.ravel()
        scores = np.where(np.isnan(scores), -np.inf, scores)[:, order]
        scores = np.tile(scores.sum(axis=0), (len(paths), 1)) if self.refit else scores
        top = scores.max(axis=1, keepdims=True)
        best = order[np.isclose(scores, top, rtol=1e-10, atol=0).argmax(axis=1)]
        params = np.mean(
            [path[index].params for path, index in zip(paths, best, strict=True)], axis=0
        )
        if self.refit:
            penalty, best = penalties[best[0]], best[:1]
            params, _, converged = progress.follow(
                self._solver(objective, penalty, params), penalty
            )
            warn_unless(converged, self.max_iter)
        self.__dict__.update(self._attributes(objective, params))
        ratio, strength = np.divmod(best, len(self.Cs_))
        self.C_: Any = float(self.Cs_[strength].mean())
        self.alpha_: Any = float(self.alphas_[strength].mean())
        self.l1_ratio_: Any = float(self.l1_ratios_[ratio].mean())
        self.solver_ = self.solver

    def _record(self, fitted: Any, scores: Array, iterations: Array) -> None:
        shape = (len(scores), len(self.l1_ratios_), len(self.Cs_))
        tables = np.array(
            [[np.column_stack(list(each.values())) for each in path] for path in fitted]
        )
        tables = tables[..., : self.n_features_in_ + self.fit_intercept]
        self.coefs_paths_: Any = tables.reshape(shape + tables.shape[2:])
        self.scores_: Any = scores.reshape(shape)
        self.n_iter_ = iterations.astype(np.int32).reshape(shape)
        legacy = self.use_legacy_attributes
        if legacy is None and (legacy := sklearn.__version__.startswith("1.9.")):
            message = (
                "scores_, coefs_paths_, n_iter_ and C_ get another layout once scikit-learn 1.10 "
                "is installed. Set use_legacy_attributes to True or False to keep one layout."
            )
            warnings.warn(message, FutureWarning, stacklevel=4)
        if legacy:
            self._lay_out_by_class()

    def _lay_out_by_class(self) -> None:
        def arrange(array: Array) -> Array:
            return array[:, 0] if self.l1_ratios is None else array.swapaxes(1, 2)

        labels = self.classes_[-len(self.coef_) :].tolist()
        self.scores_ = {label: arrange(self.scores_) for label in labels}
        self.coefs_paths_ = {
            label: arrange(self.coefs_paths_[..., n, :]) for n, label in enumerate(labels)
        }
        self.n_iter_ = arrange(self.n_iter_)[None]
        for name in ("C_", "alpha_", "l1_ratio_"):
            setattr(self, name, np.full(len(labels), getattr(self, name)))

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """The score named by ``scoring``."""
        return self._scorer()(self, X, y, **self._route(sample_weight, params, "score")[1])

    def get_metadata_routing(self) -> Any:
        """The splitter, the scorer and, from scikit-learn 1.10 on, the callbacks."""
        router = super().get_metadata_routing()
        routes_callbacks = hasattr(self, "_add_callback_routing")
        return self._add_callback_routing(router) if routes_callbacks else router

    def _scoring_methods(self) -> Any:
        return super()._scoring_methods().add(caller="score", callee="score")
