"""Minimise a smooth loss of one output with an L1 penalty, on a growing set of columns.

Each round chooses columns by the whole gradient, and a kernel takes Newton steps on their copies.
Where its coordinate descent is too slow, as on columns that nearly coincide, the set's whole
Hessian takes over.
"""

import numpy as np
import scipy.sparse as sp

from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import checkpoint
from briskfit.linear_model._smooth import column_kernels
from briskfit.linear_model._smooth.curvature import Whole
from briskfit.linear_model._smooth.objective import Objective, Penalty
from briskfit.linear_model._smooth.proximal import MOST_PARAMETERS, ProximalNewton, suits_whole
from briskfit.linear_model._smooth.solver import Result, Solver, Watcher
from briskfit.linear_model._smooth.working_set import blank_model, choose_columns, copy_columns
from briskfit.linear_model._squares.columns import ColumnStore
from briskfit.linear_model._squares.coordinate_descent import Columns, Terms
from briskfit.linear_model._table.design import gram_work
from briskfit.linear_model._table.factors import factor_work

_FEW_CELLS = 1 << 17  # for which all columns are copied at once
_MOST_FOR_HESSIAN = 1500  # columns
_PATIENCE = 30  # steps of the kernel
_LONGEST_CALL = 3e8  # nanoseconds


def _pass_work(rows: int, cells: int, sparse: bool) -> float:
    """Nanoseconds for a sweep of coordinate descent, roughly."""
    return (1.0 if sparse else 0.25) * cells + 3 * rows


def _hessian_work(step: float, width: int) -> float:
    """Nanoseconds for a fit by the whole Hessian, which takes ``step`` to make and factorise."""
    return 8 * (step + 10 * width**2 + 2e5)


def suits_columns(objective: Objective) -> bool:
    design = objective.design
    if objective.outputs > 1 or objective.is_sample:
        return False
    step = Whole(objective).work(objective.hessian_rows()) + objective.work()
    sweeps = 150 * _pass_work(len(design), design.cells, design.sparse)
    return not suits_whole(objective) or sweeps < _hessian_work(step, design.width)


class ColumnNewton(Solver):
    """The intercept is never penalised here."""

    def __init__(
        self, objective: Objective, tol: float, max_iter: int, start: Array | None = None
    ) -> None:
        super().__init__(objective, tol, max_iter, start)
        self._store = ColumnStore(objective.design, centred=False)
        self._params = (self._intercept_alone() if start is None else start)[:, 0].copy()

    def minimise(self, penalty: Penalty, watch: Watcher | None = None) -> Result:
        design, params = self.objective.design, self._params
        self._penalty, self._steps, self._work = penalty, 0, 0.0
        chosen, enough, converged = np.arange(design.width), 0.0, False
        while True:
            if design.cells > _FEW_CELLS:
                chosen, enough, wanted_outside = self._choose(chosen)
                converged &= not wanted_outside
            if converged or self._steps == self.max_iter:
                return Result(params[:, None].copy(), self._steps, converged)
            places, most = np.append(chosen, -1), 1 if watch else self.max_iter - self._steps
            own = params[places]
            steps, value, converged = self._improve(chosen, own, most, enough)
            params[places], self._steps = own, self._steps + steps
            stopped = watch is not None and watch(params[:, None].copy(), value)
            if stopped or (converged and steps == 1 and enough < 0.1):
                return Result(params[:, None].copy(), self._steps, True)

    def _choose(self, before: Array) -> tuple[Array, float, bool]:
        """The columns, how far to go on them, and whether any wants in that was not ``before``."""
        design, l1 = self.objective.design, self._penalty.l1
        value, gradient = self.objective.evaluate(self._params[:, None])
        design.expect_finite([value, np.vdot(gradient, gradient)])
        pulls = gradient[:-1, 0]
        chosen, complete = choose_columns(design, self._params[:-1], pulls, l1)
        pulls[before] = 0
        outside = bool(np.abs(pulls).max() > l1)
        return chosen, 0.01 * outside if complete else 0.2, outside

    def _improve(
        self, chosen: Array, own: Array, most: int, enough: float
    ) -> tuple[int, float, bool]:
        """Move ``own``. Returns the steps, the objective, and whether these columns are done."""
        checkpoint()
        objective, design, count = self.objective, self.objective.design, len(chosen)
        raw = copy_columns(self._store, chosen)
        shape, budget = (len(design), len(raw.stored.data), design.sparse), _LONGEST_CALL
        if count <= _MOST_FOR_HESSIAN:
            left = 2 * _hessian_work(gram_work(*shape) + factor_work(count), count) - self._work
            if left <= 0 or self._steps >= _PATIENCE:
                return self._improve_by_hessian(raw, own, most)
            most, budget = min(most, _PATIENCE - self._steps), min(budget, left)
        gap = max(self.tol / 10, 1e-12) if count <= MOST_PARAMETERS else np.inf
        fall, passes = max(self._share(exact=False), 1e-15), budget / _pass_work(*shape)
        ends = column_kernels.Ends(fall, float(gap), self._floor, enough, int(most), passes)
        weights, rows = readonly(objective.weights), np.empty((2, len(design)))
        fit = column_kernels.Fit(raw.stored, objective.targets, weights, own, *rows)
        model = blank_model(raw, own[:-1], len(design), objective.intercept)
        terms = Terms(self._penalty.l1, self._penalty.l2, False)
        steps, passes, value, converged = column_kernels.iterate(fit, model, terms, ends)
        design.expect_finite(value)
        self._work += passes * _pass_work(*shape)
        return steps, value, converged

    def _improve_by_hessian(self, raw: Columns, own: Array, most: int) -> tuple[int, float, bool]:
        shape = len(self.objective.y), len(own) - 1
        sparse = self.objective.design.sparse
        X = sp.csc_array(raw.stored, shape) if sparse else raw.stored.data.reshape(shape[::-1]).T
        solver = ProximalNewton(self.objective.on_columns(X), self.tol, most, own[:, None].copy())
        params, steps, converged = solver.minimise(self._penalty)
        own[:] = params[:, 0]
        return steps, solver.value, converged
