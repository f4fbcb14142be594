"""Dual coordinate descent, for tables with many columns, such as text."""

import numpy as np
from sklearn.utils.extmath import row_norms

from briskfit._core.inputs import Compressed, compressed
from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import checkpoint
from briskfit.linear_model._design import Design
from briskfit.linear_model._newton import Result
from briskfit.svm._sweeps import Machine, converge, joint_sweep

_CELLS_PER_CALL = 1 << 24


def _dense_rows(X: Array) -> Compressed:
    """The rows without their zeros if those are most cells, or else whole and with no indices."""
    stored = X != 0
    if 4 * np.count_nonzero(stored) > X.size:
        starts = np.arange(len(X) + 1) * X.shape[1]
        return Compressed(readonly(X).ravel(), readonly((), np.int32), readonly(starts, np.int64))
    columns = np.broadcast_to(np.arange(X.shape[1], dtype=np.int32), X.shape)
    starts = np.append(0, np.count_nonzero(stored, axis=1).cumsum())
    return Compressed(readonly(X[stored]), readonly(columns[stored]), readonly(starts, np.int64))


class Dual:
    """The rows of an unshifted design, and a column of ``constant`` for the intercept.

    Results hold parameters as `Objective` does: shape (columns + 1, outputs), the intercept last.
    """

    def __init__(
        self, design: Design, constant: float, tol: float, max_iter: int, key: int
    ) -> None:
        X = design.block(0, len(design))
        self._matrix = compressed(X) if design.sparse else _dense_rows(X)
        self._constant, self._width = float(constant), design.width
        self._squares = row_norms(X, squared=True) + constant**2
        design.expect_finite(self._squares)
        self._tol, self._max_iter, self._key = tol, max_iter, key

    def _machine(self, y: Array, costs: Array) -> Machine:
        return Machine(self._matrix, self._constant, self._squares, readonly(y, np.float64), costs)

    def _params(self, coef: Array) -> Array:
        params = np.atleast_2d(coef).T.copy()
        params[-1] *= self._constant
        return params

    def path(
        self, y: Array, weights: Array, Cs: list[float], squared: bool, epsilon: float | None
    ) -> list[Result]:
        """A fit for each of the rising ``Cs``. With no ``epsilon``, y is ±1, for a hinge loss."""
        duals, coef, results = np.zeros(len(y)), np.zeros(self._width + 1), []
        rows, loss = np.flatnonzero(weights), (squared, epsilon is None, float(epsilon or 0))
        per_call = 1 + _CELLS_PER_CALL // (len(y) + len(self._matrix.data))
        for C in Cs:
            machine = self._machine(y, C * weights)
            active, progress, converged, sweeps = rows.copy(), (len(rows), np.inf, 0.0), False, 0
            while sweeps < self._max_iter and not converged:
                checkpoint()
                keys = (self._key + sweeps) % 2**62, int(min(per_call, self._max_iter - sweeps))
                count, converged, progress = converge(
                    machine, loss, float(self._tol), *keys, rows, active, progress, duals, coef
                )
                sweeps += count
            results.append(Result(self._params(coef), sweeps, converged))
        return results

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
