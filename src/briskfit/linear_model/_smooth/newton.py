"""Minimise a smooth loss with an L2 penalty: Newton's method, with the Hessian that it can afford.

Every gradient is exact. One *iteration* builds an approximate Hessian and takes the quasi-Newton
(L-BFGS) steps that it serves: a single one if it is cheap, more if it cost many passes. A better
kind of approximation is bought only when the passes already spent, and those that seem still to
come, would have paid for much of it.
"""

import math
from typing import Any

import numpy as np

from briskfit._core import losses
from briskfit._core.kernel import Array
from briskfit.linear_model._smooth import small_fits
from briskfit.linear_model._smooth.curvature import Diagonal, PerClass, Whole
from briskfit.linear_model._smooth.dual_start import dual_start, slows_dual, suits_dual
from briskfit.linear_model._smooth.objective import Objective, Penalty
from briskfit.linear_model._smooth.recent_steps import Inverse, RecentSteps
from briskfit.linear_model._smooth.small_newton import Limits
from briskfit.linear_model._smooth.small_sparse import DOUBT, MOST_WORK
from briskfit.linear_model._smooth.solver import OVERHEAD, ROUNDING, Result, Solver, Watcher

_STEPS_PER_ITERATION = 8  # before a Hessian that is not faithful is made again
_MOST_STEPS = 25  # per iteration
_MOST_SMALL_STEPS = 50


def _steps_to_come(falls: list[float], goal: float) -> float:
    """If the decrement went on shrinking as it has since the second of these steps."""
    if len(falls) < 3 or not 0 < goal < falls[-1] < falls[1]:
        return np.inf
    return (len(falls) - 2) * math.log(falls[-1] / goal) / math.log(falls[1] / falls[-1])


class Newton(Solver):
    def __init__(
        self, objective: Objective, tol: float, max_iter: int, start: Array | None = None
    ) -> None:
        super().__init__(objective, tol, max_iter, start)
        self._ladder: list[Any] = [kind(objective) for kind in (Diagonal, PerClass, Whole)]
        self._pass_work = objective.work() + 20.0 * math.prod(objective.shape) + OVERHEAD / 2
        self._passes, self._to_come = 0, np.inf  # those made, and a guess at those left
        self._by_dual = start is None and max_iter > 0 and suits_dual(objective)
        self._hessian: Any = None
        self._earlier: tuple[Array, int] | None = None  # where the last fit began, and `_passes`

    def _price(self, hessian: Any) -> float:
        """In passes."""
        return hessian.work(self._sample) / self._pass_work

    def _renew(self) -> None:
        spent = self._passes * (2 if self._to_come < np.inf else 1)
        budget = min(max(4, spent), self._to_come / 2)
        affordable = [each for each in self._ladder if self._price(each) <= budget]
        if self._hessian is None or self._hessian in affordable:
            self._hessian = affordable[-1]
        if self._hessian.work(np.inf) < 2 * OVERHEAD:
            self._sample = np.inf
        self._hessian.measure(self._sample)

    def _start_by_dual(self, penalty: Penalty) -> None:
        self._by_dual = not slows_dual(self._ladder[0].loadings, self.objective)
        if self._by_dual:
            limits = self._share(exact=False), self._floor
            start, self._by_dual = dual_start(self.objective, penalty, *limits)
            if start is not None:
                self._point, self._start = None, start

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
        if max(objective.work(), hessian_work) > 4 * OVERHEAD:
            return None
        most = min(int(self.max_iter), _MOST_SMALL_STEPS)
        limits = Limits(self._share(False), self._share(True), self._floor, most, sample)
        start = self._intercept_alone() if self._start is None else self._start
        if self._start is None and (stride := int(rows / sample)) > 2:
            rough = limits._replace(exact_share=0.01)
            params, iterations = small_fits.dense(objective, penalty, start, rough, stride)
            start = params if iterations else start
        params, iterations = small_fits.dense(objective, penalty, start, limits)
        self._start = params if iterations else self._start
        return Result(params, iterations, True) if iterations else None

    def _minimise_small_sparse(self, penalty: Penalty) -> Result | None:
        """Likewise, from the present point, for as long as a few Hessians would have taken."""
        objective, diagonal, work = self.objective, self._ladder[0], self.objective.work()
        plain = objective.outputs == 1 and not (objective.is_sample or objective.design.shift.any())
        if not (objective.design.sparse and plain and penalty.l2 and work < MOST_WORK):
            return None
        diagonal.measure(self._sample)
        affordable = (20 * OVERHEAD + 3 * self._ladder[-1].work(self._sample)) / work
        most = int(min(affordable, _STEPS_PER_ITERATION * min(self.max_iter, 30)))
        limits = Limits(self._share(False), 0.0, self._floor, most, 0.0)
        params, steps, done = small_fits.sparse(
            objective, penalty, self._point.params, limits, diagonal.scales(penalty)
        )
        self._point, self._start, self._passes = None, params, self._passes + steps
        if not done:
            self._begin(penalty)
        return Result(params, -(-steps // _STEPS_PER_ITERATION), True) if done else None

    def minimise(self, penalty: Penalty, watch: Watcher | None = None) -> Result:
        if watch is None and (result := self._minimise_small(penalty)):
            return result
        if self._by_dual and penalty.l2:
            self._start_by_dual(penalty)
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

    def _may_hide(self, fall: float) -> bool:
        """Whether a rough Hessian may overlook this much, where only the penalty curves.

        That is along collinear columns, where its steps leave some small share of the coefficients.
        """
        (params, _, gradient), l2 = self._point, self._penalty.l2
        stray = 0.02 * l2 * np.vdot(params[:-1], params[:-1])
        return bool(stray > fall and np.vdot(gradient, gradient) > l2 * fall)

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
            if fall <= goal and not (faithful or self._by_dual) and self._may_hide(DOUBT * goal):
                goal /= 100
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
            if not damped and fall <= ROUNDING * here.value and there.value >= here.value:
                return there.params, True
            if cheap:
                break
            gradients = here.gradient, there.gradient
            memory.add(direction, length, gradients, None if faithful else inverse)
        return self._point.params, None
