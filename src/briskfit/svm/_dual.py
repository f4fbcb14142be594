"""Dual coordinate descent, for tables with many columns, such as text."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import checkpoint
from briskfit.linear_model._smooth.solver import Result
from briskfit.linear_model._table.design import Design
from briskfit.svm._sweeps import (
    REVIEW_PASSES,
    Loss,
    Machine,
    Point,
    Progress,
    converge,
    joint_sweep,
    share_of_pass,
)

_CELLS_PER_CALL = 1 << 28
_PLAIN_PASSES = 6  # before momentum is tried: most wide tables need little more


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

    def __init__(self, X: Any, constant: float, tol: float, key: int) -> None:
        design = Design(_without_zeros(X), None, False, 1, keep_sparse=True)
        self._source, squares = design.single_rows(np.zeros(design.width))
        self._constant, self._squares = float(constant), squares + constant**2
        self._width, self._cells = design.width, design.cells
        self._tol, self._key = float(tol), key

    def _machine(self, y: Array, costs: Array) -> Machine:
        return Machine(self._source, self._constant, self._squares, readonly(y, np.float64), costs)

    def _params(self, coef: Array) -> Array:
        params = np.atleast_2d(coef).T.copy()
        params[-1] *= self._constant
        return params

    def follower(self, y: Array, weights: Array, loss: Loss) -> Callable[[float, int], Result]:
        """A function of C and the most passes, whose fits start each from the last. C must rise."""
        point, rows = Point(np.zeros(len(y)), np.zeros(self._width + 1)), np.flatnonzero(weights)
        return lambda C, most: self._converge(
            self._machine(y, C * weights), loss, rows, point, most
        )

    def _converge(
        self, machine: Machine, loss: Loss, rows: Array, point: Point, max_iter: int
    ) -> Result:
        rows, progress = rows.copy(), Progress(len(rows), np.inf, 0.0)
        before, converged, passes = Point(np.empty(0), np.empty(0)), False, 0
        per_call = 1 + _CELLS_PER_CALL // (50 * len(rows) + self._cells)
        while passes < max_iter and not converged:
            checkpoint()
            if passes >= _PLAIN_PASSES:
                before = Point(point.duals.copy(), point.coef.copy())
            most = min(per_call, max_iter - passes, np.inf if passes else _PLAIN_PASSES)
            limits = self._tol, (self._key + (passes << 20)) % 2**62, float(most)
            count, converged, progress = converge(
                machine, loss, *limits, rows, progress, point, before
            )
            passes = min(passes + math.ceil(count), max_iter)
        return Result(self._params(point.coef), passes, converged)

    def joint_path(
        self, codes: Array, classes: int, weights: Array, Cs: list[float], max_iter: int
    ) -> list[Result]:
        """A fit of Crammer and Singer's machine, of all classes at once, for each rising C."""
        point = Point(np.zeros((len(codes), classes)), np.zeros((classes, self._width + 1)))
        rows = np.flatnonzero(weights)
        return [
            self._converge_jointly(self._machine(codes, C * weights), rows, point, max_iter)
            for C in Cs
        ]

    def _converge_jointly(
        self, machine: Machine, rows: Array, point: Point, max_iter: int
    ) -> Result:
        (duals, coef), heights = point, np.empty(len(point.coef))
        own = np.arange(len(duals)) * len(coef) + machine.y.astype(np.intp)
        passes, key, converged = 0.0, self._key % 2**62, False
        while passes < max_iter and not converged:
            checkpoint()
            count, gap = joint_sweep(machine, rows, key := key + 1, heights, duals, coef)
            goal = 5 * self._tol * (duals.take(own).sum() - np.vdot(coef, coef) / 2)
            passes, converged = passes + 1, gap <= goal
            review, last = max(goal / 2, 0.03 * gap), min(passes + REVIEW_PASSES, 0.9 * max_iter)
            while count and gap > review and passes < last and not converged:
                checkpoint()
                passes += share_of_pass(count, len(rows))
                count, gap = joint_sweep(
                    machine, rows[:count], key := key + 1, heights, duals, coef
                )
        return Result(self._params(coef), min(math.ceil(passes), max_iter), converged)
