"""What both logistic estimators share: the problem and the predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import log_expit, log_softmax
from sklearn.callback import CallbackSupportMixin

from briskfit._core import losses
from briskfit._core.kernel import Array
from briskfit._core.params import (
    BOOLEAN,
    CLASS_WEIGHT,
    N_JOBS,
    NONE,
    RANDOM_STATE,
    VERBOSE,
    integer,
    one_of,
    real,
)
from briskfit.linear_model._base import (
    LinearClassifier,
    SparseCoefficients,
    one_against_rest_probabilities,
    softmax,
    warn_outdated,
)
from briskfit.linear_model._smooth.objective import Objective, Penalty
from briskfit.linear_model._smooth.routes import follow_path, solver_for
from briskfit.linear_model._smooth.solver import Result, Solver
from briskfit.linear_model._smooth.textbook import Textbook
from briskfit.linear_model._table.design import Design, with_constant

TEXTBOOK = ("gd", "cg", "bfgs")
_NEWTON = (
    "auto",
    "lbfgs",
    "liblinear",
    "newton-cd",
    "newton-cd-gram",
    "newton-cg",
    "newton-cholesky",
    "sag",
    "saga",
)
UNSET = "deprecated"  # scikit-learn's marker for a parameter that was not given


class Logistic(CallbackSupportMixin, LinearClassifier, SparseCoefficients):
    _rules = {
        "penalty": NONE | one_of("l1", "l2", "elasticnet", UNSET),
        "dual": BOOLEAN,
        "tol": real(0),
        "fit_intercept": BOOLEAN,
        "intercept_scaling": real(0, ends="()"),
        "class_weight": CLASS_WEIGHT,
        "random_state": RANDOM_STATE,
        "solver": one_of(*_NEWTON, *TEXTBOOK),
        "max_iter": integer(0),
        "verbose": VERBOSE,
        "n_jobs": N_JOBS,
    }

    penalty: str | None
    tol: float
    fit_intercept: bool
    intercept_scaling: float
    solver: str
    max_iter: int

    def _check_params(self) -> None:
        super()._check_params()
        if self.penalty != UNSET:
            warn_outdated("'penalty'", "1.8", "give the share of L1 as a ratio, or an infinite C")

    def _penalty(self, strength: float, l1_ratio: float | None) -> Penalty:
        """``penalty``, where it is given, overrules the ratio."""
        if self.penalty == "elasticnet" and l1_ratio is None:
            raise ValueError("penalty='elasticnet' needs an l1_ratio.")
        ratio = {"l1": 1.0, "l2": 0.0}.get(self.penalty or "", l1_ratio or 0.0)
        strength = 0.0 if self.penalty is None else float(strength)
        if self.solver in TEXTBOOK and strength * ratio:
            raise ValueError(
                f"solver={self.solver!r} cannot fit an L1 penalty; use the default solver."
            )
        scaling = self.intercept_scaling if self.solver == "liblinear" and not ratio else None
        return Penalty(strength * (1 - ratio), strength * float(ratio), scaling)

    def _objective(self, X: Any, codes: Array, weights: Array | None, with_l1: bool) -> Objective:
        count, intercept = len(self.classes_), self.fit_intercept
        if self.solver == "liblinear":
            if count > 2:
                raise ValueError(
                    f"y has {count} classes, and solver='liblinear' takes two. Use another "
                    "solver, or OneVsRestClassifier."
                )
            if with_l1 and intercept:
                X, intercept = with_constant(X, self.intercept_scaling), False
        design = Design(X, weights, intercept, self.n_jobs)
        if count == 2:
            return Objective(design, codes[design.kept], losses.LOG, intercept)
        return Objective(design, codes[design.kept], losses.MULTINOMIAL, intercept, count)

    def _solver(self, objective: Objective, penalty: Penalty, start: Array | None = None) -> Solver:
        if self.solver in TEXTBOOK:
            return Textbook(self.solver, objective, self.tol, self.max_iter, start)
        return solver_for(objective, penalty, self.tol, self.max_iter, start)

    def _follow(self, objective: Objective, penalties: Sequence[Penalty]) -> list[Result]:
        return follow_path(penalties, lambda penalty: self._solver(objective, penalty))

    def _attributes(self, objective: Objective, params: Array) -> dict[str, Array]:
        """``coef_`` and ``intercept_``, in the type of X unless the solver is "liblinear"."""
        dtype = np.float64 if self.solver == "liblinear" else objective.design.dtype
        coef, intercept = objective.unshift(params, dtype)
        if coef.shape[1] > self.n_features_in_:
            coef, intercept = coef[:, :-1], coef[:, -1] * self.intercept_scaling
        if len(coef) > 1:
            intercept -= intercept.mean()
        return {"coef_": coef, "intercept_": intercept}

    def _probabilities(self, scores: Array) -> Array:
        return one_against_rest_probabilities(scores) if scores.ndim == 1 else softmax(scores)

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability: the sigmoid of one score, or the softmax of several."""
        return self._probabilities(self.decision_function(X))

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, finite even where that underflows."""
        scores = self.decision_function(X)
        return (
            log_softmax(scores, 1)
            if scores.ndim == 2
            else log_expit(np.column_stack([-scores, scores]))
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.solver != "liblinear"
        return tags
