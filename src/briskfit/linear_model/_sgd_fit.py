"""The fit that ``SGDClassifier``, ``SGDRegressor`` and ``Perceptron`` share."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from briskfit._core import losses, passes
from briskfit._core.batches import Batch, Batches
from briskfit._core.epochs import fit_in_epochs
from briskfit._core.estimator import expect_array
from briskfit._core.kernel import Array, readonly
from briskfit._core.online import encode_among, hold_out, weighty_rows
from briskfit._core.params import (
    BOOLEAN,
    N_JOBS,
    NONE,
    RANDOM_STATE,
    VERBOSE,
    integer,
    one_of,
    real,
)
from briskfit._core.random import key_from
from briskfit.linear_model._base import SparseCoefficients
from briskfit.linear_model._sgd_columns import UsedColumns, used_columns
from briskfit.linear_model._sgd_descent import Descent, Start, Weights
from briskfit.linear_model._sgd_start import as_weights, is_zero, working_copy
from briskfit.linear_model._sgd_state import SCHEDULES, Plan
from briskfit.linear_model._sgd_units import Units, choose_units

REGRESSION_LOSSES = {
    "squared_error": losses.SQUARED,
    "huber": losses.HUBER,
    "epsilon_insensitive": losses.EPSILON_INSENSITIVE,
    "squared_epsilon_insensitive": losses.SQUARED_EPSILON_INSENSITIVE,
}
MARGIN_LOSSES = {
    "hinge": losses.HINGE,
    "squared_hinge": losses.SQUARED_HINGE,
    "perceptron": losses.PERCEPTRON,
    "log_loss": losses.LOG,
    "modified_huber": losses.MODIFIED_HUBER,
}
#: The losses whose slope has no bound, so that too long a step makes the next one longer.
_CURVATURES = {"squared_error": 1.0, "squared_epsilon_insensitive": 2.0, "squared_hinge": 2.0}
_SPARSE_INTERCEPT_RATE = 0.01  # the intercept is in every row, and a sparse column in few


class StochasticDescent(SparseCoefficients):
    _rules = {
        "penalty": one_of("l2", "l1", "elasticnet") | NONE,
        "alpha": real(0),
        "l1_ratio": real(0, 1, "[]") | NONE,
        "fit_intercept": BOOLEAN,
        "max_iter": integer(1),
        "tol": real(0) | NONE,
        "shuffle": BOOLEAN,
        "verbose": VERBOSE,
        "epsilon": real(0),
        "random_state": RANDOM_STATE,
        "learning_rate": one_of(*SCHEDULES),
        "eta0": real(0, ends="()"),
        "power_t": real(ends="()"),
        "early_stopping": BOOLEAN,
        "validation_fraction": real(0, 1, "()"),
        "n_iter_no_change": integer(1),
        "warm_start": BOOLEAN,
        "average": BOOLEAN | integer(1),
        "standardize": one_of("auto") | BOOLEAN,
        "n_jobs": N_JOBS,
    }
    _default_eta0: ClassVar[float] = 0.01
    #: Under ``standardize="auto"``, the largest root mean square of a column that is left alone.
    _largest_column: ClassVar[float] = 4.0

    loss: str
    penalty: str | None
    alpha: float
    l1_ratio: Any
    fit_intercept: bool
    max_iter: int
    tol: float | None
    shuffle: bool
    verbose: int
    epsilon: float
    random_state: Any
    learning_rate: str
    eta0: float
    power_t: float
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    warm_start: bool
    average: int
    standardize: Any
    t_: float

    def _check_settings(self, *, partial: bool, passive_aggressive_loss: str) -> None:
        self._check_params()
        if partial and self.early_stopping:
            raise ValueError("partial_fit holds out no rows, so it needs early_stopping=False.")
        if self.learning_rate == "optimal" and self.alpha == 0:
            raise ValueError("alpha must be > 0: learning_rate='optimal' divides by it.")
        if self.learning_rate in ("pa1", "pa2") and self.loss != passive_aggressive_loss:
            raise ValueError(
                f"learning_rate={self.learning_rate!r} needs loss={passive_aggressive_loss!r}."
            )
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("penalty='elasticnet' needs an l1_ratio.")
        if self.power_t < 0:
            message = "A negative power_t makes the steps grow, and is deprecated."
            warnings.warn(message, FutureWarning, stacklevel=3)

    def _start(self, shape: tuple[int, int], coef: Any, intercept: Any, partial: bool) -> Weights:
        """The first iterate. Its ``coef`` may be the caller's array, or the last fit's."""
        if hasattr(self, "coef_") and (partial or self.warm_start):
            if partial and hasattr(self, "_iterate"):
                coef, intercept = self._iterate
            coef = self.coef_ if coef is None else coef
            intercept = self.intercept_ if intercept is None else intercept
        return Weights(
            as_weights("coef", coef, shape),
            as_weights("intercept", intercept, shape[:1]).astype(float),
        )

    def _plan(self, X: Any, units: Units) -> Plan:
        intercept_rate = _SPARSE_INTERCEPT_RATE if sp.issparse(X) and not units.scaling else 1.0
        share = {"l2": 0, "l1": 1, "elasticnet": self.l1_ratio, None: 0}[self.penalty]
        strength = self.alpha if self.penalty else 0
        decaying = self.learning_rate in ("optimal", "invscaling")
        return Plan(
            loss=(REGRESSION_LOSSES | MARGIN_LOSSES)[self.loss],
            epsilon=float(self.epsilon),
            miss=0.0 if self.loss in MARGIN_LOSSES else -1.0,
            l1=float(strength * share),
            l2=float(strength * (1 - share)),
            schedule=SCHEDULES.index(self.learning_rate),
            alpha=float(self.alpha),
            power=float(self.power_t),
            boost=float(units.boost),
            ceiling=np.inf,
            intercept_rate=intercept_rate if self.fit_intercept else 0.0,
            curvature=_CURVATURES.get(self.loss, 0.0) if decaying else 0.0,
            average_from=float(self.average or np.inf),
            shuffle=bool(self.shuffle),
            tol=-1.0 if self.tol is None else float(self.tol),
            patience=int(self.n_iter_no_change),
            validated=bool(self.early_stopping),
        )

    def _fit_scores(
        self,
        X: Any,
        y: Array,
        labels: Sequence[int],
        weights: tuple[Any, Any],
        start: Weights,
        partial: bool,
    ) -> tuple[Array, Array]:
        """Fit a score for each label, or for -1 a regression. Returns (coef, intercept).

        ``weights`` are the rows' weights in the scores of other classes, and in that of their own.
        """
        others, own = weights
        rows, held = weighty_rows(len(y), own), None
        if self.early_stopping:
            strata = y if labels[0] >= 0 else None
            rows, held = hold_out(rows, strata, self.validation_fraction, self.random_state)
            rows.sort()
        X = X if sp.issparse(X) else readonly(X)
        units = choose_units(self, X, y if labels[0] < 0 else None, rows, own, partial)
        if units.intercept and is_zero(start.coef) and not start.intercept.any():
            start.intercept.fill(units.intercept)
        plan, t = self._plan(X, units), getattr(self, "t_", 1.0) if partial else 1.0
        # Bottou's schedule starts with a step as long as a typical coefficient.
        eta = self.alpha**-0.25 if self.learning_rate == "optimal" else self.eta0
        clock = Start(t, eta, key_from(self.random_state), 1 if partial else int(self.max_iter))

        def descend(table: Any, scaling: Any, coef: Array) -> tuple[int, Weights, Weights]:
            descent = Descent(table, y, others, own, rows, held, scaling, plan, self.verbose)
            return descent.fit(labels, start._replace(coef=coef), clock, self.n_jobs)

        # Under several epochs, or a report of one, every coefficient counts in the objective.
        if used := used_columns(X, start.coef, partial and not (units.scaling or self.verbose)):
            few = used.table, used.of_scaling(units.scaling), used.of_coef(start.coef)
            n_iter, last, means = descend(*few)
            last, means = self._restore_columns(used, start.coef, last, means)
        else:
            n_iter, last, means = descend(X, units.scaling, working_copy(start.coef))
        if not partial and self.tol is not None and n_iter == self.max_iter:
            message = (
                f"{type(self).__name__} used all max_iter={self.max_iter} epochs without "
                "converging. Raise max_iter."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        last_t = t + n_iter * len(rows)
        if self.average and t > self.average:
            means = self._blend(means, (t - self.average) / (last_t - self.average))
        self._keep("_moments", units.moments)
        self._keep("_iterate", tuple(last) if self.average else None)
        self.t_, self.n_iter_ = last_t, n_iter
        return means.coef.astype(X.dtype, copy=False), means.intercept.astype(X.dtype)

    def _restore_columns(
        self, used: UsedColumns, start: Array, last: Weights, means: Weights
    ) -> tuple[Weights, Weights]:
        """A stream's iterate changes in place, since a copy would cost more than the batch."""
        in_place = start.flags.writeable
        if self.average:
            means = means._replace(coef=used.restore(means.coef, start).astype(float, copy=False))
            in_place &= hasattr(self, "_iterate")  # `_blend` has yet to read ``coef_``
        last = last._replace(coef=used.restore(last.coef, start, in_place=in_place))
        return last, means if self.average else last

    def _fit_batches(self, batches: Batches, coef: Any, intercept: Any) -> Self:
        passes.refuse(self, coef_init=coef is not None, intercept_init=intercept is not None)
        fit_in_epochs(self, batches, StochasticDescent._mean_loss)
        return self

    def _mean_loss(self, batch: Batch) -> float:
        """Over the rows, and over the scores if there are several."""
        plan, scores = self._plan(batch.X, Units()), self._scores(batch.X)
        scores = scores.reshape(batch.n_rows, -1)
        targets = batch.y
        if (classes := getattr(self, "classes_", None)) is not None:
            labels = np.arange(len(classes)) if len(classes) > 2 else 1
            targets = np.where(encode_among(batch.y, classes)[:, None] == labels, 1, plan.miss)
        values = np.empty(scores.shape)
        pairs = readonly(targets.ravel(), float), readonly(scores.ravel(), float)
        losses.evaluate_rows(plan.loss, plan.epsilon, *pairs, None, values.ravel(), None, None)
        return float(np.average(values.mean(axis=1), weights=batch.weights))

    def _blend(self, means: Weights, share: float) -> Weights:
        """The mean over this call's steps and the earlier ones, which have this share."""
        coef = self.coef_.toarray() if sp.issparse(self.coef_) else self.coef_
        for found, earlier in zip(means, (coef, self.intercept_), strict=True):
            found *= 1 - share
            found += share * earlier
        return means

    def _keep(self, name: str, value: Any) -> None:
        """Store what a later ``partial_fit`` needs, or forget it."""
        if value is not None:
            setattr(self, name, value)
        elif hasattr(self, name):
            delattr(self, name)

    def _check_state(self) -> None:
        super()._check_state()
        if hasattr(self, "_moments"):
            expect_array("_moments", self._moments, np.float64, 3, self.n_features_in_)
