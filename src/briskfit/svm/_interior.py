"""Losses with a corner, on a table of few columns, by a primal-dual interior-point method.

The problem is θᵀPθ / 2 + Σ cost · max(0, threshold - sign · score). A hinge has one such *side* per
row, and the epsilon-insensitive loss two. Each side has

    excess - room = threshold - sign · score,    excess, room ≥ 0,    dual in [0, 1],

and at the optimum dual · room = (1 - dual) · excess = 0. Mehrotra's method drives those products
down together by Newton steps. A step costs one weighted Gram matrix, some twenty are enough, and
the columns' units do not matter.
"""

from typing import Any

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.threads import checkpoint
from briskfit.linear_model._base import multiply
from briskfit.linear_model._smooth.solver import Result
from briskfit.linear_model._table.design import Design, gram_work
from briskfit.linear_model._table.factors import factor_work, solver_with_outer
from briskfit.svm import _barrier

_SMALL_GRAM = 2e6  # rows · columns², below which Python would be most of a step


def interior_work(X: Any, sides: int) -> float:
    """Nanoseconds for a whole fit, roughly."""
    (rows, width), sparse = X.shape, not isinstance(X, np.ndarray)
    python = 1.5e5 * (sparse or rows * width**2 > _SMALL_GRAM)
    return 15 * (gram_work(rows, X.size, sparse) + factor_work(width) + 30 * sides * rows + python)


class InteriorPoint:
    """``signs`` and ``thresholds`` broadcast to (sides, rows). ``scaling`` is the intercept's."""

    def __init__(
        self, design: Design, signs: Array, thresholds: Array, scaling: float | None
    ) -> None:
        self._design, self._X = design, design.block(0, len(design))
        self._signs, self._thresholds = np.broadcast_arrays(signs, thresholds)
        self._intercept = scaling is not None
        # P = diag(slopes) + v vᵀ, where v · θ is the coefficient of the intercept's column.
        self._slopes = np.append(np.ones(design.width), 0)
        self._direction = np.append(-design.shift, 1) / (scaling or np.inf)

    def _penalty_gradient(self, params: Array) -> Array:
        return self._slopes * params + self._direction * (self._direction @ params)

    def _start(self, C: float, tol: float) -> tuple[_barrier.Sides, _barrier.Limits]:
        costs, thresholds = C * self._design.row_weights(), self._thresholds
        size = np.abs(thresholds).sum(axis=0) @ costs / (len(thresholds) * costs.sum()) or 1.0
        space = np.zeros((12, *thresholds.shape))
        state, step, goals, give, signs = space[:4], space[4:8], space[8:10], *space[10:]
        state[:2], state[3], signs[:] = 0.5, np.maximum(thresholds, 0) + size, self._signs
        state[2] = state[3] - thresholds
        limits = _barrier.Limits(max(0.01 * float(tol), 1e-11), 1e-14 * size * costs.sum())
        return _barrier.Sides(signs, costs, state, step, give, goals), limits

    def minimise(self, C: float, tol: float, max_iter: int) -> Result:
        (sides, limits), params = self._start(C, tol), np.zeros(len(self._slopes))
        # The imbalance is what is left of the first violation of P θ = Σ cost · dual · sign · x.
        iterations, imbalance = 0, 1.0
        if not self._design.sparse and len(self._design) * len(params) ** 2 <= _SMALL_GRAM:
            iterations, imbalance = self._iterate_small(sides, limits, min(max_iter, 100), params)
        while not _barrier.has_converged(sides, params, self._direction, imbalance, limits):
            if iterations == max_iter:
                return Result(params[:, None], max_iter, False)
            checkpoint()
            imbalance *= 1 - self._step(sides, params)
            iterations += 1
        return Result(params[:, None], iterations, True)

    def _iterate_small(
        self, sides: _barrier.Sides, limits: _barrier.Limits, most: int, params: Array
    ) -> tuple[int, float]:
        rows, width = self._X.shape
        columns = np.ones((width + self._intercept, rows))
        columns[:width] = self._X.T
        scratch = np.zeros((len(params) + 1, len(params))), np.empty((2, rows))
        return _barrier.iterate_small(
            sides, columns, self._direction, limits, int(most), params, *scratch
        )

    def _step(self, sides: _barrier.Sides, params: Array) -> float:
        """Take a step, and return the share of it that the bounds allowed."""
        weights, pulls = np.empty((2, len(self._design)))
        _barrier.begin_step(sides, weights)
        gram = self._design.reweighed(weights).gram()
        self._design.expect_finite(gram)
        if not self._intercept:
            gram[-1], gram[:, -1] = 0, 0
        solve = solver_with_outer(gram + np.diag(self._slopes), self._direction)

        def newton() -> tuple[Array, float]:
            _barrier.find_pulls(sides, pulls)
            right = np.append(self._X.T @ pulls, pulls.sum() * self._intercept)
            change = solve(right - self._penalty_gradient(params))
            scores = multiply(self._X, change[:-1], self._design.n_jobs) + change[-1]
            return change, _barrier.complete_step(sides, scores)

        _barrier.correct_goals(sides, newton()[1])
        change, reach = newton()
        return _barrier.take_step(sides, reach, params, change)
