"""Losses with a corner, on a table of few columns, by a primal-dual interior-point method.

The problem is θᵀPθ / 2 + Σ cost · max(0, threshold - sign · score). A hinge has one such *side* per
row, and the epsilon-insensitive loss two. Each side has

    excess - room = threshold - sign · score,    excess, room ≥ 0,    dual in [0, 1],

and at the optimum dual · room = (1 - dual) · excess = 0. Mehrotra's method drives those products
down together by Newton steps. A step costs one weighted Gram matrix, some twenty are enough, and
the columns' units do not matter.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.threads import checkpoint
from briskfit.linear_model._base import multiply
from briskfit.linear_model._design import Design
from briskfit.linear_model._factors import solver_with_outer
from briskfit.linear_model._newton import Result


class _State(NamedTuple):
    """The variables, or a step in them. ``rest`` is 1 - dual, kept apart for its small values."""

    params: Array
    dual: Array
    rest: Array
    room: Array
    excess: Array

    def moved(self, step: "_State", length: float) -> "_State":
        return _State(*(here + length * change for here, change in zip(self, step, strict=True)))

    def reach(self, step: "_State") -> float:
        """How far along the step the bounded variables stay positive."""
        fastest = min(
            (change / here).min() for here, change in zip(self[1:], step[1:], strict=True)
        )
        return -1 / fastest if fastest < 0 else np.inf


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

    def minimise(self, C: float, tol: float, max_iter: int) -> Result:
        costs, thresholds = C * self._design.row_weights(), self._thresholds
        size = np.average(np.abs(thresholds).mean(axis=0), weights=costs) or 1.0
        half, excess = np.full(thresholds.shape, 0.5), np.maximum(thresholds, 0) + size
        state = _State(np.zeros(len(self._slopes)), half, half, excess - thresholds, excess)
        imbalance = 1.0  # what is left of the first violation of P θ = Σ cost · dual · sign · x
        for iteration in range(1, max_iter + 1):
            checkpoint()
            state, length = self._step(state, costs)
            imbalance *= 1 - length
            penalty = self._slopes @ state.params**2 + (self._direction @ state.params) ** 2
            value = penalty / 2 + (state.excess @ costs).sum()
            allowed = max(0.01 * tol, 1e-11)
            gap = _gap(state, costs)
            if gap <= allowed * value + 1e-14 * size * costs.sum() and imbalance <= allowed:
                return Result(state.params[:, None], iteration, True)
        return Result(state.params[:, None], max_iter, False)

    def _step(self, state: _State, costs: Array) -> tuple[_State, float]:
        _, dual, rest, room, excess = state
        give = 1 / (excess / rest + room / dual)
        gram = self._design.reweighed(give.sum(axis=0) * costs).gram()
        self._design.expect_finite(gram)
        if not self._intercept:
            gram[-1], gram[:, -1] = 0, 0
        solve = solver_with_outer(gram + np.diag(self._slopes), self._direction)

        def newton(room_goal: Any, excess_goal: Any) -> _State:
            """The step that would take room and excess there if the duals stood still."""
            push = (room_goal - room) - (excess_goal - excess)
            pulls = (self._signs * (dual + give * push)).sum(axis=0) * costs
            right = np.append(self._X.T @ pulls, pulls.sum() * self._intercept)
            params = solve(right - self._penalty_gradient(state.params))
            scores = multiply(self._X, params[:-1], self._design.n_jobs) + params[-1]
            change = give * (push - self._signs * scores)
            by_room, by_excess = room * (1 + change / dual), excess * (1 - change / rest)
            return _State(params, change, -change, room_goal - by_room, excess_goal - by_excess)

        trial, gap = newton(0.0, 0.0), _gap(state, costs)
        hoped = _gap(state.moved(trial, min(state.reach(trial), 1)), costs)
        centre = (hoped / gap) ** 3 * gap / (2 * len(dual) * costs.sum())
        step = newton(
            (centre - trial.dual * trial.room) / dual, (centre - trial.rest * trial.excess) / rest
        )
        length = min(0.995 * state.reach(step), 1.0)
        return state.moved(step, length), length


def _gap(state: _State, costs: Array) -> float:
    return ((state.dual * state.room + state.rest * state.excess) @ costs).sum()
