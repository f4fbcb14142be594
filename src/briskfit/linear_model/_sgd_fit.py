"""The fit that ``SGDClassifier``, ``SGDRegressor`` and ``Perceptron`` share."""

import warnings
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from briskfit._core import losses
from briskfit._core.estimator import expect_array
from briskfit._core.kernel import Array, readonly
from briskfit._core.online import accuracy, hold_out, r_squared, weighty_rows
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
from briskfit._core.rows import Rows, as_rows
from briskfit._core.scaling import (
    Scaling,
    choose_scaling,
    is_large,
    measure,
    weights_or_empty,
)
from briskfit._core.threads import checkpoint, run
from briskfit.linear_model._base import SparseCoefficients, multiply
from briskfit.linear_model._sgd_steps import PROGRESS, SCHEDULES, Model, Plan, descend, judge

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
_UNBOUNDED_SLOPES = ("squared_error", "squared_epsilon_insensitive", "squared_hinge")
_SPARSE_INTERCEPT_RATE = 0.01  # the intercept is in every row, and a sparse column in few
_CELLS_PER_CALL = 1 << 26
_CELLS_WORTH_A_THREAD = 1 << 16
_NOTHING = np.empty(0)


class _Problem(NamedTuple):
    """The data as the kernel sees it: standardised, if at all, and split."""

    X: Rows
    targets: Array
    rows: Array
    held_X: Any  # in the original units; None without early stopping
    held_rows: Array
    scaling: Scaling | None
    leverage: Array
    budget: int


class Task(NamedTuple):
    """One score to fit: a class against the rest, or -1 for regression."""

    label: int
    weights: Array | None
    own_weights: Array | None = None  # if given, these hold for the rows of the class itself

    def row_weights(self, targets: Array) -> Array | None:
        if self.own_weights is None or self.own_weights is self.weights:
            return self.weights
        others = 1.0 if self.weights is None else self.weights
        return np.where(targets == self.label, self.own_weights, others)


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
            raise ValueError("early_stopping should be False with partial_fit.")
        if self.learning_rate == "optimal" and self.alpha == 0:
            raise ValueError("alpha must be > 0: learning_rate='optimal' divides by it.")
        if self.learning_rate in ("pa1", "pa2") and self.loss != passive_aggressive_loss:
            raise ValueError(
                f"learning_rate={self.learning_rate!r} needs loss={passive_aggressive_loss!r}."
            )
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("l1_ratio must be set when penalty is 'elasticnet'.")
        if self.power_t < 0:
            message = "Negative values for `power_t` are deprecated: they make the steps grow."
            warnings.warn(message, FutureWarning, stacklevel=3)

    def _start(self, shape: tuple[int, int], coef: Any, intercept: Any, partial: bool) -> Array:
        """The first iterate, one row per score, with the intercept as the last column."""
        if hasattr(self, "coef_") and (partial or self.warm_start):
            if partial and hasattr(self, "_iterate"):
                coef, intercept = self._iterate[:, :-1], self._iterate[:, -1]
            coef = self.coef_ if coef is None else coef
            intercept = self.intercept_ if intercept is None else intercept
        start = np.zeros((shape[0], shape[1] + 1))
        for name, given, place in (
            ("coef", coef, start[:, :-1]),
            ("intercept", intercept, start[:, -1]),
        ):
            if given is not None:
                given = np.asarray(given.toarray() if sp.issparse(given) else given, float)
                if given.shape != place.shape and (shape[0] > 1 or given.size != place.size):
                    raise ValueError(
                        f"Provided {name}_init does not match dataset: its shape is "
                        f"{given.shape}, not {place.shape}."
                    )
                place[...] = given.reshape(place.shape)
        return start

    def _column_moments(self, X: Any, rows: Array, weights: Any, partial: bool) -> Array | None:
        """The columns' moments if they are to be standardised."""
        earlier = getattr(self, "_moments", None) if partial else None
        if self.standardize != "auto":
            return measure(X, rows, weights, earlier) if self.standardize else None
        chosen_rate = self.learning_rate != "optimal" and self.eta0 != self._default_eta0
        if chosen_rate or self.learning_rate in ("pa1", "pa2"):
            return None
        return self._moments_if_unscaled(X, rows, weights, earlier, partial)

    def _moments_if_unscaled(
        self, X: Any, rows: Array, weights: Any, earlier: Any, partial: bool
    ) -> Array | None:
        """A stream that has once been standardised stays so."""
        if earlier is None and sp.issparse(X):
            peak = max(X.data.max(initial=0), -X.data.min(initial=0))
            if peak <= self._largest_column:
                return None
        moments = measure(X, rows, weights, earlier)
        return moments if earlier is not None or is_large(moments, self._largest_column) else None

    def _least_scale(self, X: Any, moments: Array, partial: bool) -> Any:
        return 1.0

    def _adapt_to_targets(self, y: Array, rows: Array, weights: Any) -> tuple[float, float]:
        """For standardised columns: the first intercept, and a factor for every rate."""
        return 0.0, 1.0

    def _plan(self, intercept_rate: float, boost: float) -> Plan:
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
            boost=float(boost),
            intercept_rate=intercept_rate if self.fit_intercept else 0.0,
            guarded=decaying and self.loss in _UNBOUNDED_SLOPES,
            average_from=float(self.average or np.inf),
            shuffle=bool(self.shuffle),
            total_weight=0.0,
            tol=-1.0 if self.tol is None else float(self.tol),
            patience=int(self.n_iter_no_change),
            validated=bool(self.early_stopping),
        )

    def _fit_scores(
        self, X: Any, y: Array, tasks: list[Task], weights: Any, start: Array, partial: bool
    ) -> tuple[Array, Array]:
        """Fit each task's score, and return the coefficients and intercepts.

        ``y`` holds class numbers or targets, and rows with ``weights`` of zero are left out.
        """
        rows = held = weighty_rows(len(y), weights)
        if self.early_stopping:
            strata = y if tasks[0].label >= 0 else None
            rows, held = hold_out(rows, strata, self.validation_fraction, self.random_state)
            rows.sort()
        X = X if sp.issparse(X) else readonly(X)
        moments = self._column_moments(X, rows, weights, partial)
        scaling, rate, boost = None, _SPARSE_INTERCEPT_RATE if sp.issparse(X) else 1.0, 1.0
        if moments is not None:
            floor = self._least_scale(X, moments, partial)
            scaling = choose_scaling(X, rows, moments, centre=self.fit_intercept, floor=floor)
            centre, boost = self._adapt_to_targets(y, rows, weights)
            if self.fit_intercept and not start.any():
                start[:, -1] = centre
            start = np.column_stack(scaling.inward(start[:, :-1], start[:, -1]))
            rate = 1.0
        problem = self._pose(X, y, rows, held, scaling)
        plan, key = self._plan(rate, boost), key_from(self.random_state)
        t = getattr(self, "t_", 1.0) if partial else 1.0
        sums = np.zeros_like(start if self.average else start[:, :0])

        def fit_one(index: int) -> int:
            progress = np.zeros(1, PROGRESS)
            progress[0]["t"], progress[0]["key"] = t, key ^ (index << 32)
            epochs = 1 if partial else int(self.max_iter)
            return self._descend(
                problem, tasks[index], plan, progress, start[index], sums[index], epochs
            )

        small = problem.X.cells.size * (1 if partial else 8) < _CELLS_WORTH_A_THREAD
        n_iter = max(run(fit_one, range(len(tasks)), 1 if small else self.n_jobs))
        if not partial and self.tol is not None and n_iter == self.max_iter:
            message = (
                f"{type(self).__name__} used all max_iter={self.max_iter} epochs without "
                "converging. Raise max_iter."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        final = self._conclude(start, sums, scaling, moments, t, t + n_iter * len(rows))
        self.n_iter_ = n_iter
        return np.ascontiguousarray(final[:, :-1], X.dtype), final[:, -1].astype(X.dtype)

    def _pose(self, X: Any, y: Array, rows: Array, held: Array, scaling: Any) -> _Problem:
        held_X = X[held] if self.early_stopping else None
        cells = as_rows(X if scaling is None else scaling.apply(X))
        leverage = _NOTHING if scaling is None else 1 / scaling.scale
        budget = 1 + _CELLS_PER_CALL // (16 + cells.cells.size // len(y))
        return _Problem(cells, readonly(y, float), rows, held_X, held, scaling, leverage, budget)

    def _descend(
        self,
        problem: _Problem,
        task: Task,
        plan: Plan,
        progress: Array,
        iterate: Array,
        sums: Array,
        epochs: int,
    ) -> int:
        """Move ``iterate`` in place, add its averaged steps to ``sums``, and count the epochs."""
        state, order, rates = progress[0], problem.rows.copy(), np.empty(256)
        task = Task(task.label, task.row_weights(problem.targets))
        total = len(order) if task.weights is None else task.weights[order].sum()
        plan, weights = plan._replace(total_weight=float(total)), weights_or_empty(task.weights)
        paid = np.zeros(problem.X.width) if plan.l1 else _NOTHING
        model = Model(iterate[:-1], sums[:-1], paid, problem.leverage)
        # Bottou's schedule starts with a step as long as a typical coefficient.
        state["eta"] = self.alpha**-0.25 if self.learning_rate == "optimal" else self.eta0
        state["intercept"], state["scale"], state["best"] = iterate[-1], 1, np.inf
        while state["epochs"] < epochs and not state["converged"]:
            checkpoint()
            last = int(state["epochs"]) + 1 if self.early_stopping or self.verbose else epochs
            data = problem.X, problem.targets, task.label, weights
            descend(*data, order, rates, plan, model, progress, problem.budget, last)
            iterate[-1] = state["intercept"]
            if not (np.isfinite(state["objective"]) and np.isfinite(iterate).all()):
                raise ValueError(
                    f"Floating-point under-/overflow occurred at epoch #{state['epochs']}. Lower "
                    "eta0, set standardize=True, or rescale the target."
                )
            if self.verbose and not state["position"]:
                print(f"-- Epoch {state['epochs']}, objective {state['objective']:.6f}")
            if self.early_stopping and not state["position"]:
                judge(-_validate(problem, task, iterate), plan, state)
        sums[-1:] = state["intercept_sum"]
        return int(state["epochs"])

    def _conclude(
        self,
        iterate: Array,
        sums: Array,
        scaling: Scaling | None,
        moments: Array | None,
        first_t: float,
        t: float,
    ) -> Array:
        """Store what a later ``partial_fit`` needs, and return the last or the average iterate."""

        def restore(weights: Array) -> Array:
            if scaling is None:
                return weights
            return np.column_stack(scaling.outward(weights[:, :-1], weights[:, -1]))

        final = iterate = restore(iterate)
        if self.average and t > self.average:
            total, earlier = restore(sums), max(0.0, first_t - self.average)
            if earlier:
                coef = self.coef_.toarray() if sp.issparse(self.coef_) else self.coef_
                total += earlier * np.column_stack([np.atleast_2d(coef), self.intercept_])
            final = total / (t - self.average)
        for name, value in ("_moments", moments), ("_iterate", iterate if self.average else None):
            self.__dict__.pop(name, None)
            if value is not None:
                setattr(self, name, value)
        self.t_ = t
        return final

    def _check_state(self) -> None:
        super()._check_state()
        if hasattr(self, "_moments"):
            expect_array("_moments", self._moments, np.float64, 3, self.n_features_in_)
        if hasattr(self, "_iterate"):
            expect_array("_iterate", self._iterate, np.float64, None, self.n_features_in_ + 1)


def _validate(problem: _Problem, task: Task, iterate: Array) -> float:
    """Accuracy, or R², on the held-out rows."""
    X, scaling = problem.held_X, problem.scaling
    coef, intercept = iterate[None, :-1], iterate[-1:]
    if scaling is not None:
        coef, intercept = scaling.outward(coef, intercept)
    scores, y = multiply(X, coef[0], 1) + intercept, problem.targets[problem.held_rows]
    weights = None if task.weights is None else task.weights[problem.held_rows]
    if task.label < 0:
        return r_squared(y, scores, weights)
    return accuracy(y == task.label, scores > 0, weights)
