"""Three classical optimisers, as they are taught, for comparing their loss curves.

All work on standardised columns. That is a change of variables, and leaves the optimum where it is.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize

from briskfit._core.kernel import Array
from briskfit.linear_model._smooth.objective import Objective, Penalty
from briskfit.linear_model._smooth.solver import Result, Solver, Watcher

Function = Callable[[Array], tuple[float, Array]]
_MOST_FOR_BFGS = 5000  # parameters: it keeps a matrix of their number squared


def gradient_descent(
    function: Function, point: Array, tol: float, max_iter: int, watch: Watcher
) -> tuple[Array, bool]:
    """Step against the gradient. The rate grows each time, and halves until a step pays."""
    (value, gradient), rate = function(point), 1.0
    for _ in range(max_iter):
        if np.abs(gradient).max() <= tol:
            break
        rate *= 1.5
        while True:
            trial = function(point - rate * gradient)
            if not trial[0] > value - rate / 2 * gradient @ gradient:
                break
            rate /= 2
        point, (value, gradient) = point - rate * gradient, trial
        if watch(point, value):
            return point, True
    return point, bool(np.abs(gradient).max() <= tol)


class Textbook(Solver):
    """Stops when no entry of the mean loss's gradient exceeds ``tol``."""

    def __init__(
        self, method: str, objective: Objective, tol: float, max_iter: int, start: Array | None
    ) -> None:
        super().__init__(
            objective, tol, max_iter, np.zeros(objective.shape) if start is None else start
        )
        self._method = method
        if method == "bfgs" and (count := np.prod(objective.shape)) > _MOST_FOR_BFGS:
            raise ValueError(
                f"solver='bfgs' takes up to {_MOST_FOR_BFGS} coefficients, not {count}; use 'cg'."
            )

    def minimise(self, penalty: Penalty, watch: Watcher | None = None) -> Result:
        self._begin(penalty)
        objective, origin = self.objective, self._point.params
        weight = objective.design.total_weight()
        means, squares = objective.spread()
        deviations = np.sqrt((squares + penalty.l2) / weight)[:, None]
        deviations[deviations == 0] = 1
        iterations = 0

        def params_at(point: Array) -> Array:
            step = point.reshape(objective.shape).copy()
            step[:-1] /= deviations
            step[-1] -= means @ step[:-1]
            return origin + step

        def function(point: Array) -> tuple[float, Array]:
            _, value, gradient = self._evaluate(params_at(point))
            gradient[:-1] = (gradient[:-1] - np.outer(means, gradient[-1])) / deviations
            return value / weight, gradient.ravel() / weight

        def report(point: Array, value: float) -> bool:
            nonlocal iterations
            iterations += 1
            return watch is not None and watch(params_at(point), value * weight)

        method: Any = {
            "gd": gradient_descent,
            "cg": partial(_by_scipy, "CG"),
            "bfgs": partial(_by_scipy, "BFGS"),
        }[self._method]
        point, converged = method(function, np.zeros(origin.size), self.tol, self.max_iter, report)
        self._point = self._evaluate(params_at(point))
        return Result(self._point.params, iterations, converged)


def _by_scipy(
    method: str, function: Function, point: Array, tol: float, max_iter: int, watch: Watcher
) -> tuple[Array, bool]:
    def report(intermediate_result: optimize.OptimizeResult) -> None:
        if watch(intermediate_result.x, intermediate_result.fun):
            raise StopIteration

    options = {"gtol": tol, "maxiter": max_iter}
    found = optimize.minimize(
        function, point, method=method, jac=True, callback=report, options=options
    )
    stopped, at_rounding = found.status == 99, found.status == 2 and np.abs(found.jac).max() < 1e-7
    return found.x, found.success or stopped or at_rounding
