"""Dual coordinate descent, for tables with many columns, such as text."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import checkpoint
from briskfit.linear_model._smooth.newton import Result
from briskfit.linear_model._table.design import Design
from briskfit.svm._sweeps import Loss, Machine, Point, Progress, converge, joint_sweep

_CELLS_PER_CALL = 1 << 28
_PLAIN_SWEEPS = 8  # before momentum is tried: most wide tables need little more


def _without_zeros(X: Any) -> Any:
    """A sparse matrix in place of an array that is mostly zeros."""
    if sp.issparse(X):
        return X
    sample = X[:: -(-len(X) // 16)]
    if 4 * np.count_nonzero(sample) > sample.size:
        return X
    stored = X != 0
    columns = np.broadcast_to(np.arange(X.shape[1], dtype=np.int32), X.shape)
    starts = np.append(0, np.count_nonzero(stored, axis=1).cumsum())
    return sp.csr_array((X[stored], columns[stored], starts), X.shape)


class Dual:
    """The rows of X, and a column of ``constant`` for the intercept.

    Results hold parameters as `Objective` does: shape (columns + 1, outputs), the intercept last.
    """

    def __init__(self, X: Any, constant: float, tol: float, max_iter: int, key: int) -> None:
        design = Design(_without_zeros(X), None, False, 1, keep_sparse=True)
        self._source, squares = design.single_rows(np.zeros(design.width))
        self._constant, self._squares = float(constant), squares + constant**2
        self._width, self._cells = design.width, design.cells
        self._tol, self._max_iter, self._key = float(tol), max_iter, key

    def _machine(self, y: Array, costs: Array) -> Machine:
        return Machine(self._source, self._constant, self._squares, readonly(y, np.float64), costs)

    def _params(self, coef: Array) -> Array:
        params = np.atleast_2d(coef).T.copy()
        params[-1] *= self._constant
        return params

    def path(
        self, y: Array, weights: Array, Cs: list[float], squared: bool, epsilon: float | None
    ) -> list[Result]:
        """A fit for each of the rising ``Cs``. With no ``epsilon``, y is ±1, for a hinge loss."""
        point = Point(np.zeros(len(y)), np.zeros(self._width + 1))
        loss, rows = Loss(squared, epsilon is None, float(epsilon or 0)), np.flatnonzero(weights)
        return [self._converge(self._machine(y, C * weights), loss, rows, point) for C in Cs]

    def _converge(self, machine: Machine, loss: Loss, rows: Array, point: Point) -> Result:
        active, progress = rows.copy(), Progress(len(rows), np.inf, 0.0)
        before, converged, sweeps = Point(np.empty(0), np.empty(0)), False, 0
        per_call = 1 + _CELLS_PER_CALL // (50 * len(rows) + self._cells)
        while sweeps < self._max_iter and not converged:
            checkpoint()
            if sweeps >= _PLAIN_SWEEPS:
                before = Point(point.duals.copy(), point.coef.copy())
            most = min(per_call, self._max_iter - sweeps, np.inf if sweeps else _PLAIN_SWEEPS)
            limits = self._tol, (self._key + sweeps) % 2**62, int(most)
            count, converged, progress = converge(
                machine, loss, *limits, rows, active, progress, point, before
            )
            sweeps += count
        return Result(self._params(point.coef), sweeps, converged)

    def joint_path(
        self, codes: Array, classes: int, weights: Array, Cs: list[float]
    ) -> list[Result]:
        """The same for Crammer and Singer's machine, which fits all classes at once."""
        duals, coef = np.zeros((len(codes), classes)), np.zeros((classes, self._width + 1))
        order, heights, results = np.flatnonzero(weights), np.empty(classes), []
        for C in Cs:
            machine, converged, sweeps = self._machine(codes, C * weights), False, 0
            while sweeps < self._max_iter and not converged:
                checkpoint()
                sweeps += 1
                gap = joint_sweep(
                    machine, order, (self._key + sweeps) % 2**63, heights, duals, coef
                )
                value = duals[order, codes[order]].sum() - np.vdot(coef, coef) / 2
                converged = gap <= 10 * self._tol * value
            results.append(Result(self._params(coef), sweeps, converged))
        return results
