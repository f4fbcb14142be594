"""What the solvers of a smooth loss share: the start, the line search, and the test for the end.

The end is decided by the Newton decrement, gᵀ H⁻¹ g: twice the fall in the objective that is still
to come. Unlike the size of the gradient, it does not depend on the columns' units.
"""

import dataclasses
import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import daxpy
from sklearn.exceptions import ConvergenceWarning

from briskfit._core import losses
from briskfit._core.kernel import Array
from briskfit.linear_model._smooth.objective import Objective, Penalty

#: Called after each iteration with the parameters and the objective. True stops the solver.
Watcher = Callable[[Array, float], bool]

_LOGISTIC = (losses.LOG, losses.MULTINOMIAL)
OVERHEAD = 1e5  # nanoseconds of Python per step
ROUNDING = 1e-14  # of the objective, as a share of it


class Result(NamedTuple):
    params: Array
    iterations: int
    converged: bool


def warn_unless(converged: bool, max_iter: int) -> None:
    if not converged:
        message = (
            f"The solver failed to converge in max_iter={max_iter} iterations. Raise max_iter or "
            "tol, or strengthen the penalty."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _added(target: Array, factor: float, source: Array) -> Array:
    """``target += factor * source``, without a temporary."""
    return daxpy(source.ravel(), target.ravel(), a=factor).reshape(target.shape)


class Point(NamedTuple):
    params: Array
    value: float
    gradient: Array


class Solver:
    """Remembers where it stopped, so that each penalty of a path starts from the one before."""

    def __init__(
        self, objective: Objective, tol: float, max_iter: int, start: Array | None = None
    ) -> None:
        self.objective, self.tol, self.max_iter, self._start = objective, tol, max_iter, start
        self._point: Any = None
        self._penalty, self._damping, self._undamped_at = Penalty(0.0), 0.0, np.inf
        self._sample = objective.hessian_rows()
        # A separable problem has no optimum: its loss only tends to 0.
        self._floor = 1e-3 * objective.design.total_weight() * (objective.loss in _LOGISTIC)

    @property
    def value(self) -> float:
        """The objective where it stopped."""
        return self._point.value

    def _penalise(self, point: Point, penalty: Penalty, sign: float = 1.0) -> Point:
        """Add the penalty's value and, in place, the gradient of its smooth part."""
        params, value, gradient = point
        slopes, l2 = params[:-1], sign * penalty.l2
        _added(gradient[:-1], l2, slopes)
        value += l2 / 2 * np.vdot(slopes, slopes)
        if penalty.l1:
            value += sign * penalty.l1 * np.abs(slopes).sum()
        if (direction := self.objective.intercept_direction(penalty)) is not None:
            intercept = np.vdot(direction, params)
            _added(gradient, l2 * intercept, direction)
            value += l2 / 2 * intercept**2
        return Point(params, value, gradient)

    def _evaluate(self, params: Array) -> Point:
        with np.errstate(all="ignore"):
            return self._penalise(Point(params, *self.objective.evaluate(params)), self._penalty)

    def _begin(self, penalty: Penalty) -> None:
        previous, self._penalty, self._undamped_at = self._penalty, penalty, np.inf
        if self._point is None:
            self._point = self._evaluate(self._guess() if self._start is None else self._start)
            size = float(np.vdot(self._point.gradient, self._point.gradient))
            self.objective.design.expect_finite([self._point.value, size])
        elif previous.l2 > 1e4 * penalty.l2:  # taking the old penalty away would cancel digits
            self._point = self._evaluate(self._point.params)
        else:
            self._point = self._penalise(self._penalise(self._point, previous, -1.0), penalty)

    def _guess(self) -> Array:
        """The fit to a sample of the rows if they are many, or else of the intercept alone."""
        objective, count = self.objective, len(self.objective.y)
        size = max(count / 16, 50 * math.prod(objective.shape))
        if self.max_iter and 4 * size <= count and objective.work() >= 3 * OVERHEAD:
            return type(self)(objective.sample(size), 0.005, 8).minimise(self._penalty).params
        return self._intercept_alone()

    def _intercept_alone(self) -> Array:
        objective, params = self.objective, np.zeros(self.objective.shape)
        if self.max_iter and objective.intercept and objective.loss in _LOGISTIC:
            odds = np.log(objective.class_totals())
            params[-1] = odds[1] - odds[0] if objective.outputs == 1 else odds - odds.mean()
        return params

    def _search(self, direction: Array, fall: float) -> tuple[Point | None, float]:
        """Backtrack from a whole step until the objective falls by a share of what is promised."""
        here, length = self._point, 1.0
        for _ in range(60):
            there = self._evaluate(_added(here.params.copy(), -length, direction))
            change = there.value - here.value
            if change <= -1e-4 * length * fall + ROUNDING * here.value:
                self._learn(direction, fall, length)
                return there, length
            best = length * fall / (2 * (change + length * fall))  # of the parabola, as a share
            length *= min(max(best, 0.1), 0.5) if np.isfinite(best) else 0.01
        return None, 0.0

    def _learn(self, direction: Array, fall: float, length: float) -> None:
        """A step cut short shows curvature that the Hessian missed, often that of a few outliers.

        Make up for it by damping (Levenberg and Marquardt), and by a larger sample.
        """
        if length == 1:
            self._damping *= 0.2 * (self._damping > 1e-10)
        elif length < 0.3:
            size = self.objective.column_sizes() @ np.square(direction).sum(axis=1)
            self._damping += min(fall * (1 / length - 1) / size, 1.0)
            self._sample *= 2

    def _undamp(self, goal: float) -> bool:
        """Damping may be all that makes a step small. Drop it, and say if that may help."""
        promising = self._point.value < self._undamped_at - goal
        self._damping, self._undamped_at = 0.0, self._point.value
        return promising

    def _damped(self) -> Penalty:
        return dataclasses.replace(self._penalty, damping=self._damping)

    def _share(self, exact: bool) -> float:
        """Exact steps square what is left of the decrement, so they can afford a smaller share."""
        return max(float(self.tol) ** 2 * (1 if exact else 50), 1e-22)

    def _goal(self, exact: bool) -> float:
        """The decrement that counts as none."""
        return self._share(exact) * (self._point.value + self._floor)

    def minimise(self, penalty: Penalty, watch: Watcher | None = None) -> Result:
        raise NotImplementedError
