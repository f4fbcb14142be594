"""Which solver fits a linear support vector machine, for a rising list of C."""

import dataclasses
import functools
from typing import Any

import numpy as np

from briskfit._core import losses
from briskfit._core.kernel import Array
from briskfit.linear_model._smooth.objective import Objective, Penalty
from briskfit.linear_model._smooth.routes import solver_for
from briskfit.linear_model._smooth.solver import Result
from briskfit.linear_model._table.design import Design, with_constant
from briskfit.svm._dual import Dual
from briskfit.svm._interior import InteriorPoint, interior_work
from briskfit.svm._sweeps import Loss

_FEW_COLUMNS = 64  # for which a Gram matrix per step is cheap even beside sweeps over few rows
_WIDEST_GRAM = 2500
_PATIENCE = 200  # dual passes on a wide table, after which Newton's method is likely to be faster


@dataclasses.dataclass
class Machines:
    """Fits machines that differ in their targets and weights to one table.

    Results hold parameters of shape (columns + 1, outputs) for X as it came, the intercept last.
    """

    X: Any
    scaling: float | None  # of the intercept, if there is one
    squared: bool
    l1: bool
    tol: float
    max_iter: int
    key: int
    n_jobs: int | None

    def __post_init__(self) -> None:
        self._constant_column = self.l1 and self.scaling is not None
        if self._constant_column:
            self.X = with_constant(self.X, self.scaling or 0)
        self._has_primal = self.squared or self.X.shape[1] <= _WIDEST_GRAM

    @functools.cached_property
    def _dual(self) -> Dual:
        return Dual(self.X, self.scaling or 0, self.tol, self.key)

    @functools.cached_property
    def _mean_square(self) -> float:
        """Of the rows with their constant, roughly."""
        rows = self.X.shape[0]
        dense = isinstance(self.X, np.ndarray)
        cells = self.X[:: -(-rows // 64)] if dense else self.X.data
        square = float(np.vdot(cells, cells)) / (len(cells) if dense else rows)
        return square + (self.scaling or 0) ** 2

    def _dual_passes(self, cost: float, sides: int) -> int:
        """How many to try before a primal method takes over, if the dual is likely to win at all.

        With few rows to a column it needs few. Otherwise it needs more as a row's dual, going from
        bound to bound, moves the row's own score further. ``cost`` is C in units of the targets.
        """
        (rows, width), dense = self.X.shape, isinstance(self.X, np.ndarray)
        wide = width > max(_FEW_COLUMNS, rows / (2 if dense else 4))
        if self.l1:
            return 0
        if not self._has_primal:
            return self.max_iter
        if self.squared:
            return _PATIENCE * (wide or (not dense and width > _WIDEST_GRAM))
        one_pass = 35 * rows + (0.4 if dense else 1.2) * self.X.size
        affordable = int(interior_work(self.X, sides) / one_pass)
        if wide:
            return max(affordable, _PATIENCE)
        needed = 10 + 8 * sides**1.5 * np.sqrt(cost * self._mean_square)
        return 2 * affordable if needed < affordable else 0

    def path(
        self, y: Array, weights: Array | None, Cs: list[float], epsilon: float | None = None
    ) -> list[Result]:
        """With no ``epsilon`` this is classification, and y is true for the class."""
        costs = np.ones(len(y)) if weights is None else weights
        unit, sides = (1.0, 1) if epsilon is None else (np.abs(y - y.mean()).mean() or 1.0, 2)
        found: list[Result] = []
        for C in Cs:
            most = min(self._dual_passes(C * costs.mean() / unit, sides), self.max_iter)
            if not most and self._has_primal:
                break
            if not found:
                loss = Loss(self.squared, epsilon is None, float(epsilon or 0))
                follow = self._dual.follower(2.0 * y - 1 if epsilon is None else y, costs, loss)
            result = follow(C, most)
            if not result.converged and self._has_primal:
                break
            found.append(result)
        left = Cs[len(found) :]
        return found + self._primal(y, weights, left, epsilon) if left else found

    def joint_path(
        self, codes: Array, classes: int, weights: Array | None, Cs: list[float]
    ) -> list[Result]:
        """Crammer and Singer's machine."""
        costs = np.ones(len(codes)) if weights is None else weights
        if classes == 2:  # then w₁ = -w₀, and their difference is a plain machine at twice the C
            return dataclasses.replace(self, squared=False).path(
                codes, weights, [2 * C for C in Cs]
            )
        return self._dual.joint_path(codes, classes, costs, Cs, self.max_iter)

    def _primal(
        self, y: Array, weights: Array | None, Cs: list[float], epsilon: float | None
    ) -> list[Result]:
        intercept = self.scaling is not None and not self.l1
        design = Design(self.X, weights, intercept, self.n_jobs)
        y = y[design.kept]
        if self.squared:
            loss = losses.SQUARED_HINGE if epsilon is None else losses.SQUARED_EPSILON_INSENSITIVE
            objective = Objective(design, y, loss, intercept, epsilon=epsilon or 0.0)
            penalties = [
                Penalty(0.0, 1 / C) if self.l1 else Penalty(1 / C, 0.0, self.scaling) for C in Cs
            ]
            solver = solver_for(objective, penalties[0], self.tol, self.max_iter)
            results = [solver.minimise(penalty) for penalty in penalties]
        else:
            signs = 2.0 * y[None] - 1 if epsilon is None else np.array([[1.0], [-1.0]])
            thresholds = np.ones(1) if epsilon is None else signs * y - epsilon
            method = InteriorPoint(design, signs, thresholds, self.scaling)
            results = [method.minimise(C, self.tol, self.max_iter) for C in Cs]
        return [
            result._replace(params=self._for_raw_rows(design, result.params)) for result in results
        ]

    def _for_raw_rows(self, design: Design, params: Array) -> Array:
        if self._constant_column:
            return np.vstack([params[:-2], params[-2] * self.scaling])
        return np.vstack([params[:-1], params[-1] - design.shift @ params[:-1]])
