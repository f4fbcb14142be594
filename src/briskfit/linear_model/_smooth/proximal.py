"""Minimise a smooth loss with an L1 penalty: each Newton step is a lasso problem.

With few parameters, that problem is posed on the whole Hessian. With many, it is posed on each
class's columns that are in use or want to be, or `by_columns` takes it if there is one output.
"""

import functools
import math

import numpy as np
from scipy.linalg.blas import dtrsv

from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import checkpoint, run
from briskfit.linear_model._smooth import column_kernels
from briskfit.linear_model._smooth.column_kernels import ROUGH_STEP, Model
from briskfit.linear_model._smooth.curvature import Whole
from briskfit.linear_model._smooth.objective import Objective, Penalty
from briskfit.linear_model._smooth.solver import Result, Solver, Watcher
from briskfit.linear_model._smooth.working_set import blank_model, choose_columns, copy_columns
from briskfit.linear_model._squares.columns import ColumnStore, dense_columns
from briskfit.linear_model._squares.coordinate_descent import Limits, Terms
from briskfit.linear_model._squares.lasso import Iterate
from briskfit.linear_model._table.factors import Cholesky

MOST_PARAMETERS = 600  # for which the whole Hessian is formed
_CLASS_ROUNDS = 10
_WHOLE_STEP = Limits(300, gap_share=1e-4)


def suits_whole(objective: Objective) -> bool:
    """Few sparse rows tie the columns together too loosely to be worth the whole Hessian."""
    design, size = objective.design, math.prod(objective.shape)
    loose = design.came_sparse and len(design) < size and not objective.is_sample
    return size <= MOST_PARAMETERS and not loose


class ProximalNewton(Solver):
    """The intercept is never penalised here."""

    @functools.cached_property
    def _store(self) -> ColumnStore:
        return ColumnStore(self.objective.design, centred=False)

    def minimise(self, penalty: Penalty, watch: Watcher | None = None) -> Result:
        self._begin(penalty)
        previous, whole = np.inf, self.objective.outputs == 1 or suits_whole(self.objective)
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
        terms, target = Terms(penalty.l1, penalty.l2, False), params.copy()
        store, weights = self._store, readonly(objective.weights)

        def set_up(label: int) -> tuple[Array, Model]:
            coef = params[:-1, label]
            chosen, _ = choose_columns(objective.design, coef, gradient[:-1, label], penalty.l1)
            raw = copy_columns(store, chosen)
            model = blank_model(raw, coef[chosen], len(weights), objective.intercept)
            derivatives = objective.slopes[label], objective.curvatures(label)
            column_kernels.set_up(
                raw.stored, objective.loss, *derivatives, weights, float(self._damping), model
            )
            return chosen, model

        parts = run(set_up, range(objective.outputs), objective.design.n_jobs)
        # The Hessian between the scores of two classes is -weight · p · q.
        chances, mean_change, first = objective.probabilities(), np.zeros(len(weights)), 0.0
        for _ in range(_CLASS_ROUNDS):
            moved = 0.0
            for label, (chosen, model) in enumerate(parts):
                checkpoint()
                mean_change -= chances[label] * model.change
                slopes = objective.slopes[label] - weights * chances[label] * mean_change
                level, distance, _, _ = column_kernels.improve(model, slopes, terms, ROUGH_STEP)
                mean_change += chances[label] * model.change
                target[chosen, label], moved = model.state.coef, moved + distance
                target[-1, label] += level
            if moved <= 1e-3 * (first := first or moved):
                break
        return target
