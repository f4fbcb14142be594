"""Logistic regression."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.callback import with_callbacks
from sklearn.utils.metadata_routing import MetadataRouter

from briskfit._core.batches import as_batches
from briskfit._core.blas import serial_blas
from briskfit._core.estimator import expect_array
from briskfit._core.kernel import Array
from briskfit._core.params import BOOLEAN, NONE, real
from briskfit._core.sharing import Candidate, SharedFit, SharesWork
from briskfit._core.targets import weigh_classes
from briskfit.linear_model._base import warn_outdated
from briskfit.linear_model._inputs import read_labelled
from briskfit.linear_model._logistic_base import TEXTBOOK, UNSET, Logistic
from briskfit.linear_model._logistic_progress import Progress
from briskfit.linear_model._shared import LinearFits, variants
from briskfit.linear_model._smooth.curvature import standard_errors
from briskfit.linear_model._smooth.objective import Objective, Penalty
from briskfit.linear_model._smooth.solver import Result, warn_unless
from briskfit.linear_model._summary import Summary, summarise
from briskfit.linear_model._summed import summed_objective

_MOST_TO_SUMMARISE = 500  # coefficients


class LogisticRegression(SharesWork, Logistic):
    """Logistic regression for two classes, and softmax regression for more.

    Minimises Σ weight · log loss + (l1_ratio · |w|₁ + (1 - l1_ratio) · |w|² / 2) / C. The columns
    need no scaling for the solver's sake, though the penalty still depends on their units.

    Parameters
    ----------
    C : float, default=1.0
        The inverse of the penalty's strength. ``numpy.inf`` is no penalty.
    alpha : float, default=1.0
        The strength itself, 1 / C. Give one of the two.
    l1_ratio : float, default=0.0
        0 is an L2 penalty and 1 an L1 penalty.
    penalty : {"l1", "l2", "elasticnet", None}, optional
        A deprecated spelling, which overrules ``l1_ratio``.
    solver : str, default="lbfgs"
        All of scikit-learn's names run one Newton method and take any penalty. "liblinear" also
        penalises the intercept, and takes two classes only. "gd" (gradient descent), "cg"
        (conjugate gradient) and "bfgs" are those textbook methods, and leave a ``loss_curve_``.
    tol : float, default=1e-4
        Stop when the objective can fall by no more than about ``tol``² of itself. The textbook
        solvers stop when the mean gradient, on standardised columns, is below ``tol``.
    max_iter : int, default=100
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1
        For "liblinear": the intercept is penalised as the coefficient of a column of this value.
    class_weight : dict or "balanced", default=None
    warm_start : bool, default=False
        Start from the last fit's coefficients.
    verbose : int, default=0
        Print the objective after each iteration.
    dual, random_state
        These choose among routes to one answer, and the route is chosen by the data.
    n_jobs : int, default=None
        Threads. None is all of them.

    Attributes
    ----------
    classes_ : array
    coef_ : array of shape (1, columns) for two classes, or (classes, columns)
    intercept_ : array of shape (1,) or (classes,)
    n_iter_ : array of shape (1,)
    loss_curve_ : list of float
        For the textbook solvers: the objective per unit of weight, after each iteration.

    Examples
    --------
    >>> X, y = [[0, 1e9], [0, 2e9], [5, 1e9], [5, 3e9]], [0, 0, 1, 1]
    >>> LogisticRegression().fit(X, y).predict(X)
    array([0, 0, 1, 1])
    """

    _rules = {
        **Logistic._rules,
        "C": real(0, ends="(]"),
        "alpha": real(0),
        "l1_ratio": NONE | real(0, 1, "[]"),
        "warm_start": BOOLEAN,
    }

    def __init__(
        self,
        penalty: str | None = UNSET,
        *,
        C: float = 1.0,
        alpha: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit. A ``ConvergenceWarning`` says if the optimum was not reached."""
        self._check_params()
        penalty = self._own_penalty()
        objective = self._read(X, y, bool(penalty.l1), sample_weight)
        with serial_blas:
            solver = self._solver(objective, penalty, self._start(objective, penalty))
            progress = Progress(self, X, y, sample_weight, objective)
            self._keep(objective, penalty, progress.follow(solver, penalty))
        if self.solver in TEXTBOOK:
            self.loss_curve_ = progress.curve
        progress.finish()
        return self

    def _own_penalty(self) -> Penalty:
        if self.C != 1 and self.alpha != 1:
            raise ValueError("C is 1 / alpha, so give only one of them.")
        if self.l1_ratio is None:
            warn_outdated("'l1_ratio=None'", "1.8", "give l1_ratio=0")
        if self.penalty is None and self.alpha / self.C not in (0, 1):
            warnings.warn("With penalty=None, neither C nor l1_ratio has any effect.", stacklevel=4)
        if self.penalty in ("l1", "l2") and self.l1_ratio not in (None, self.penalty == "l1"):
            message = (
                f"l1_ratio={self.l1_ratio} is overruled by penalty={self.penalty!r}; only "
                "'elasticnet' uses it."
            )
            warnings.warn(message, stacklevel=4)
        return self._penalty(self.alpha / self.C, self.l1_ratio)

    def _read(self, X: Any, y: Any, with_l1: bool, sample_weight: Any = None) -> Objective:
        if batches := as_batches(X, y, sample_weight):
            return summed_objective(self, batches, with_l1)
        X, codes, weights = read_labelled(self, X, y, sample_weight)
        weights = weigh_classes(self.class_weight, self.classes_, codes, weights)
        return self._objective(X, codes, weights, with_l1)

    def _start(self, objective: Objective, penalty: Penalty) -> Array | None:
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        coef = self.coef_.toarray() if sp.issparse(self.coef_) else np.asarray(self.coef_)
        shape = (objective.outputs, self.n_features_in_)
        if coef.shape != shape or np.shape(self.intercept_) != shape[:1]:
            raise ValueError(
                f"warm_start needs coef_ of shape {shape}, not {coef.shape}, and its intercept_."
            )
        if objective.design.width > shape[1]:
            coef = np.column_stack([coef, self.intercept_ / self.intercept_scaling])
        start = objective.shifted(coef, self.intercept_)
        if objective.outputs > 1 and not penalty.l1:
            start -= start.mean(axis=1, keepdims=True)
        return start

    def _keep(self, objective: Objective, penalty: Penalty, result: Result) -> None:
        warn_unless(result.converged, self.max_iter)
        for name in ("loss_curve_", "_standard_errors"):
            self.__dict__.pop(name, None)
        self.__dict__.update(self._attributes(objective, result.params))
        self.n_iter_, self.solver_ = np.array([result.iterations], np.int32), self.solver
        if not (penalty.l1 or penalty.l2) and result.params.size <= _MOST_TO_SUMMARISE:
            self._standard_errors = standard_errors(objective, result.params)

    def _shared_params(self, params: Mapping[str, Any]) -> frozenset[str]:
        if params["solver"] in TEXTBOOK or params["verbose"] or hasattr(self, "_skl_callbacks"):
            return frozenset()
        return frozenset(
            {"C", "alpha"} | ({"l1_ratio"} if params["solver"] != "liblinear" else set())
        )

    def _fit_shared(
        self, X: Any, y: Any, candidates: Sequence[Candidate], **fit_params: Any
    ) -> SharedFit:
        """Follow the path from the strongest penalty to the weakest."""
        template = clone(self)
        penalties = [model._own_penalty() for model in variants(template, candidates)]
        objective = template._read(X, y, any(each.l1 for each in penalties), **fit_params)
        models = variants(template, candidates)
        with serial_blas:
            for model, penalty, result in zip(
                models, penalties, template._follow(objective, penalties), strict=True
            ):
                model._keep(objective, penalty, result)
        return LinearFits(candidates, models)

    def summary(self, level: float = 0.95) -> Summary:
        """Each coefficient by name, with its standard error, Wald test and confidence interval.

        Only for a model without a penalty. With more than two classes, the coefficients shown are
        each class's less the first class's. A weight counts as that many rows.

        >>> X, y = [[0], [0], [0], [1], [1], [1]], [0, 0, 1, 0, 1, 1]
        >>> model = LogisticRegression(C=np.inf).fit(X, y)
        >>> model.summary().standard_error.round(3).tolist()
        [1.225, 1.732]
        """
        self._require("coef_")
        if not hasattr(self, "_standard_errors"):
            raise ValueError(
                f"summary() needs a model of up to {_MOST_TO_SUMMARISE} coefficients, fitted "
                "without a penalty (C=numpy.inf): a penalty biases the tests."
            )
        coef = self.coef_.toarray() if sp.issparse(self.coef_) else self.coef_
        table = np.column_stack([coef, self.intercept_])
        table = table if len(table) == 1 else table[1:] - table[0]
        return summarise(self, table, self._standard_errors, list(self.classes_[1:]), np.inf, level)

    def _check_state(self) -> None:
        super()._check_state()
        if hasattr(self, "_standard_errors"):
            shape = len(self.classes_) - 1, self.n_features_in_ + 1
            expect_array("the standard errors", self._standard_errors, np.floating, *shape)

    def get_metadata_routing(self) -> Any:
        """What ``fit`` and ``score`` ask for and, from scikit-learn 1.10 on, what callbacks do."""
        if not hasattr(self, "_add_callback_routing"):
            return super().get_metadata_routing()
        return self._add_callback_routing(MetadataRouter(owner=self).add_self_request(self))
