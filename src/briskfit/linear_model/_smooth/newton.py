"""Minimise a smooth loss with an L2 penalty: Newton's method, with the Hessian that it can afford.

Every gradient is exact. One *iteration* builds an approximate Hessian and takes the quasi-Newton
(L-BFGS) steps that it serves: a single one if it is cheap, more if it cost many passes. A better
kind of approximation is bought only when the passes already spent would have paid for it, and so
would those that seem still to come.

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
from briskfit.linear_model._smooth.curvature import Diagonal, PerClass, Whole
from briskfit.linear_model._smooth.dual_start import dual_start, slows_dual, suits_dual
from briskfit.linear_model._smooth.objective import Objective, Penalty
from briskfit.linear_model._smooth.recent_steps import Inverse, RecentSteps
from briskfit.linear_model._smooth.small_newton import Limits
from briskfit.linear_model._smooth.small_sparse import MOST_WORK

#: Called after each iteration with the parameters and the objective. True stops the solver.
Watcher = Callable[[Array, float], bool]

_LOGISTIC = (losses.LOG, losses.MULTINOMIAL)
_STEPS_PER_ITERATION, _MOST_STEPS = 8, 25  # at a cheap Hessian, usually; and at any
_MOST_SMALL_STEPS = 50
_OVERHEAD = 1e5  # nanoseconds of Python per step
_ROUNDING = 1e-14  # of the objective, as a share of it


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


def _steps_to_come(falls: list[float], goal: float) -> float:
    """If the decrement went on shrinking as it has since the second of these steps."""
    if len(falls) < 3 or not 0 < goal < falls[-1] < falls[1]:
        return np.inf
    return (len(falls) - 2) * math.log(falls[-1] / goal) / math.log(falls[1] / falls[-1])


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
        if self.max_iter and 4 * size <= count and objective.work() >= 3 * _OVERHEAD:
            return type(self)(objective.sample(size), 0.03, 8).minimise(self._penalty).params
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
            if change <= -1e-4 * length * fall + _ROUNDING * here.value:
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
            self._damping *= 0.2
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


class Newton(Solver):
    def __init__(
        self, objective: Objective, tol: float, max_iter: int, start: Array | None = None
    ) -> None:
        super().__init__(objective, tol, max_iter, start)
        self._ladder: list[Any] = [kind(objective) for kind in (Diagonal, PerClass, Whole)]
        self._pass_work = objective.work() + 20.0 * math.prod(objective.shape) + _OVERHEAD / 2
        self._passes, self._to_come = 0, np.inf  # those made, and a guess at those left
        self._by_dual = start is None and max_iter > 0 and suits_dual(objective)
        self._hessian: Any = None
        self._earlier: tuple[Array, int] | None = None  # where the last fit began, and `_passes`

    def _price(self, hessian: Any) -> float:
        """In passes."""
        return hessian.work(self._sample) / self._pass_work

    def _renew(self) -> None:
        budget = min(max(4, 2 * self._passes), self._to_come / 2)
        affordable = [each for each in self._ladder if self._price(each) <= budget]
        if self._hessian is None or self._hessian in affordable:
            self._hessian = affordable[-1]
        if self._hessian.work(np.inf) < 2 * _OVERHEAD:
            self._sample = np.inf
        self._hessian.measure(self._sample)

    def _lead_on(self) -> None:
        """On a path whose last fit was hard, repeat its move if that is a better start.

        Where the classes separate, the coefficients grow evenly with log C.
        """
        here, earlier = self._point, self._earlier
        self._earlier = here.params, self._passes
        if earlier is not None and self._passes - earlier[1] >= _STEPS_PER_ITERATION:
            there = self._evaluate(2 * here.params - earlier[0])
            self._point = there if there.value < here.value else self._evaluate(here.params)

    def _minimise_small(self, penalty: Penalty) -> Result | None:
        """The whole fit in one kernel, if its steps are cheaper than Python and all goes well."""
        objective = self.objective
        size, outputs = self.objective.shape
        rows = len(self.objective.y)
        if outputs > 1 or objective.design.sparse or objective.is_sample or self._point is not None:
            return None
        sample = max(rows / 8, 60.0 * size, 1500.0)
        # Under the squared hinge, most rows soon have no curvature.
        hessian_work = self._ladder[-1].work(sample) * (3 if objective.loss == losses.LOG else 0.7)
        if max(objective.work(), hessian_work) > 4 * _OVERHEAD:
            return None
        most = min(int(self.max_iter), _MOST_SMALL_STEPS)
        limits = Limits(self._share(False), self._share(True), self._floor, most, sample)
        start = self._intercept_alone() if self._start is None else self._start
        if self._start is None and (stride := int(rows / sample)) > 2:
            rough = limits._replace(exact_share=0.01)
            params, iterations = objective.descend(penalty, start, rough, stride)
            start = params if iterations else start
        params, iterations = objective.descend(penalty, start, limits)
        self._start = params if iterations else self._start
        return Result(params, iterations, True) if iterations else None

    def _minimise_small_sparse(self, penalty: Penalty) -> Result | None:
        """Likewise, from the present point, for as long as a few Hessians would have taken."""
        objective, diagonal, work = self.objective, self._ladder[0], self.objective.work()
        plain = objective.outputs == 1 and not (objective.is_sample or objective.design.shift.any())
        if not (objective.design.sparse and plain and penalty.l2 and work < MOST_WORK):
            return None
        diagonal.measure(self._sample)
        affordable = (20 * _OVERHEAD + 3 * self._ladder[-1].work(self._sample)) / work
        most = int(min(affordable, _STEPS_PER_ITERATION * min(self.max_iter, 30)))
        limits = Limits(self._share(False), 0.0, self._floor, most, 0.0)
        params, steps, done = objective.descend_sparse(
            penalty, self._point.params, limits, diagonal.scales(penalty)
        )
        self._point, self._start, self._passes = None, params, self._passes + steps
        if not done:
            self._begin(penalty)
        return Result(params, -(-steps // _STEPS_PER_ITERATION), True) if done else None

    def minimise(self, penalty: Penalty, watch: Watcher | None = None) -> Result:
        if watch is None and (result := self._minimise_small(penalty)):
            return result
        if (
            self._by_dual
            and penalty.l2
            and not slows_dual(self._ladder[0].loadings, self.objective)
        ):
            limits = self._share(exact=False), self._floor
            start, self._by_dual = dual_start(self.objective, penalty, *limits)
            if start is not None:
                self._point, self._start = None, start
        self._begin(penalty)
        self._lead_on()
        if watch is None and (result := self._minimise_small_sparse(penalty)):
            return result
        memory = RecentSteps(self._point.params.size)
        for iteration in range(1, self.max_iter + 1):
            if iteration > 1 or self._hessian is None or self._price(self._hessian) < 1:
                previous = self._hessian
                self._renew()
                if self._hessian.faithful or self._hessian is not previous:
                    memory.clear()
            params, converged = self._take_steps(self._hessian.inverse(self._damped()), memory)
            stopped = watch is not None and watch(params, self._point.value)
            if converged is not None or stopped:
                return Result(params, iteration, bool(converged or stopped))
        return Result(self._point.params, self.max_iter, False)

    def _take_steps(self, inverse: Inverse, memory: RecentSteps) -> tuple[Array, bool | None]:
        """Step while the Hessian serves. The second result is None if there is more to do."""
        faithful, price = self._hessian.faithful, self._price(self._hessian)
        sampled = faithful and self._sample < len(self.objective.y)
        cheap, previous = faithful and not sampled and price < 2, np.inf
        damped = self._damping and not isinstance(self._hessian, Diagonal)
        worth, falls = price if faithful else max(price, _STEPS_PER_ITERATION), []
        for count in range(_MOST_STEPS):
            here = self._point
            direction = memory.direction(here.gradient, inverse)
            fall = float(np.vdot(direction, here.gradient))
            self.objective.design.expect_finite(fall)
            goal = self._goal(exact=faithful and not sampled)
            if min(abs(fall), here.value) <= goal:
                if damped and self._undamp(goal):
                    break
                # A step this small needs no checking, unless it is the loss that has vanished.
                return here.params - direction * (here.value > goal), True
            falls.append(fall)
            self._to_come = _steps_to_come(falls, goal)
            slow = fall > 0.02 * previous
            if count >= worth and slow:
                if fall < 0.01 * here.value:  # near the optimum, so the sample is to blame
                    self._sample *= 2
                break
            there, length = self._search(direction, fall) if fall > 0 else (None, 0.0)
            if there is None:
                restart = bool(memory)
                memory.clear()
                return here.params, None if restart else False
            self._point, self._passes, previous = there, self._passes + 1, fall
            if not damped and fall <= _ROUNDING * here.value and there.value >= here.value:
                return there.params, True
            if cheap:
                break
            direction *= -length
            memory.add(direction, there.gradient - here.gradient, None if faithful else inverse)
        return self._point.params, None
