"""Minimise a smooth loss with an L1 penalty: each Newton step is a lasso problem."""

from typing import Any

import numpy as np
from scipy.linalg.blas import dtrsv

from briskfit._core import losses
from briskfit._core.kernel import Array
from briskfit._core.threads import run
from briskfit.linear_model._smooth.curvature import Whole
from briskfit.linear_model._smooth.newton import Result, Solver, Watcher
from briskfit.linear_model._smooth.objective import Penalty
from briskfit.linear_model._squares.columns import ColumnStore, dense_columns, most_wanted
from briskfit.linear_model._squares.coordinate_descent import Limits, Terms
from briskfit.linear_model._squares.lasso import Iterate
from briskfit.linear_model._table.factors import Cholesky

MOST_PARAMETERS = 600  # for which the whole Hessian is formed
_CLASS_ROUNDS = 10
_WHOLE_STEP = Limits(300, gap_share=1e-4)
_OUTPUT_STEP = Limits(40, gap_share=0.01, gain_share=0.03)


class ProximalNewton(Solver):
    """The intercept is never penalised here."""

    _store: Any = None

    def minimise(self, penalty: Penalty, watch: Watcher | None = None) -> Result:
        if self._point is None:
            self.objective.record_slopes()
        self._begin(penalty)
        previous, whole = np.inf, self._suits_whole_steps()
        for iteration in range(1, self.max_iter + 1):
            here = self._point
            target = self._whole_step(self._damped()) if whole else self._class_steps(penalty)
            growth = (np.abs(target[:-1]) - np.abs(here.params[:-1])).sum()
            direction = here.params - target
            fall = float(np.vdot(direction, here.gradient) - penalty.l1 * growth)
            self.objective.design.expect_finite(fall)
            goal = max(self._goal(exact=whole), 1e-15 * here.value)
            converged = fall <= goal
            if converged and self._damping and self._undamp(goal):
                converged, target = False, here.params
            elif not converged:
                there, _ = self._search(direction, fall)
                if there is None:
                    return Result(here.params, iteration, False)
                self._point, target = there, there.params
            if 0.02 * previous < fall < 0.01 * here.value:
                self._sample *= 4
            previous = fall
            if (watch is not None and watch(target, self._point.value)) or converged:
                return Result(target, iteration, True)
        return Result(self._point.params, self.max_iter, False)

    def _suits_whole_steps(self) -> bool:
        """Few sparse rows tie the columns together too loosely to be worth the whole Hessian."""
        design, size = self.objective.design, self._point.params.size
        loose = design.came_sparse and len(design) < size and not self.objective.is_sample
        return size <= MOST_PARAMETERS and not loose

    def _whole_step(self, penalty: Penalty) -> Array:
        """With H = RᵀR, the quadratic model is |r - R · step|² / 2, where Rᵀ r = -gradient."""
        hessian, (params, _, gradient) = Whole(self.objective), self._point
        hessian.measure(self._sample)
        # Only the parameters that are in use or want to be. With the intercepts first, the rest of
        # R is the problem without them.
        wanted = (params != 0) | (np.abs(gradient) > penalty.l1)
        wanted[-1] = wanted[0] = True
        order, free = np.flatnonzero(wanted)[::-1], self.objective.outputs
        factor = Cholesky.damped(hessian.penalised(penalty).take(order, 0).take(order, 1))
        root, start = factor.root(), params.take(order)
        residual = dtrsv(root, -gradient.take(order), trans=1)
        columns = dense_columns(root[free:, free:].T)
        slopes = Iterate(columns, start[free:].copy(), residual[free:].copy())
        slopes.minimise(Terms(penalty.l1, 0.0, False), _WHOLE_STEP)
        left = residual[:free] - root[:free, free:] @ (slopes.coef - start[free:])
        target = np.zeros(params.shape)
        target.flat[order] = np.append(start[:free] + dtrsv(root[:free, :free], left), slopes.coef)
        return target

    def _class_steps(self, penalty: Penalty) -> Array:
        """Reweighted least squares for one output at a time, given the steps of the others."""
        objective, (params, _, gradient) = self.objective, self._point
        self._store = self._store or ColumnStore(objective.design, objective.intercept)
        weights = np.array([objective.curvatures(each) for each in range(objective.outputs)])
        weights += (self._damping + 1e-10) * objective.weights
        if objective.loss != losses.SQUARED_HINGE:
            # Far on the wrong side the log loss has no curvature, and would ask for a huge step.
            np.maximum(weights, np.abs(objective.slopes) / 4, out=weights)
        parts = run(
            lambda k: _OutputStep(self._store, params[:, k], gradient[:-1, k], weights[k], penalty),
            range(objective.outputs),
            objective.design.n_jobs,
        )
        if len(parts) == 1:
            parts[0].improve(objective.slopes[0])
            return parts[0].target()[:, None]
        # The Hessian between the scores of two classes is -weight · p · q.
        chances, mean_change, first = objective.probabilities(), np.zeros(len(objective.y)), 0.0
        for _ in range(_CLASS_ROUNDS):
            moved = 0.0
            for part, chance, slopes in zip(parts, chances, objective.slopes, strict=True):
                mean_change -= chance * part.change
                moved += part.improve(slopes - objective.weights * chance * mean_change)
                mean_change += chance * part.change
            if moved <= 1e-3 * (first := first or moved):
                break
        return np.column_stack([part.target() for part in parts])


class _OutputStep:
    """A step in one output's parameters, on the columns that are in use or want to be."""

    def __init__(
        self, store: ColumnStore, params: Array, gradient: Array, weights: Array, penalty: Penalty
    ) -> None:
        used, excess = np.flatnonzero(params[:-1] != 0), np.abs(gradient) - penalty.l1
        excess[used] = 0
        self._chosen = np.append(used, most_wanted(excess, max(500, len(used))))
        columns, self._means = store.gather(self._chosen, weights)
        self._iterate = Iterate(columns, params[self._chosen], np.empty(len(weights)))
        self._params, self._weights, self._roots = params, weights, np.sqrt(weights)
        self._penalty, self._centred, self._level = penalty, store.centred, 0.0
        #: In each row's score.
        self.change = np.zeros(len(weights))

    def improve(self, slopes: Array) -> float:
        """Descend on the quadratic model with these first slopes. Returns how far it went."""
        slopes, residual = slopes + self._weights * self.change, self._iterate.residual
        level = -slopes.sum() / self._weights.sum() * self._centred
        residual[:] = before = -(slopes + level * self._weights) / self._roots
        self._iterate.minimise(Terms(self._penalty.l1, self._penalty.l2, False), _OUTPUT_STEP)
        more = level + (before - residual) / self._roots
        self.change += more
        self._level += level
        return self._weights @ more**2

    def target(self) -> Array:
        params, coef = self._params.copy(), self._iterate.coef
        params[-1] += self._level - self._means @ (coef - params[self._chosen])
        params[self._chosen] = coef
        return params
