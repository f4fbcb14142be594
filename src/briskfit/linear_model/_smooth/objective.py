"""A smooth loss summed over the rows of a design, and the penalty that goes with it."""

import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from briskfit._core import losses
from briskfit._core.inputs import compressed
from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import checkpoint
from briskfit.linear_model._smooth import passes
from briskfit.linear_model._table.design import Design
from briskfit.linear_model._table.tiles import TILE_ROWS, padded, padded_zeros


@dataclass(frozen=True)
class Penalty:
    """l1 · |w|₁ + l2 · |w|² / 2.

    With ``intercept_scaling`` s, the L2 term also covers the intercept, as the coefficient of a
    column whose value is always s. ``damping`` is no part of the objective: it shortens a Newton
    step, by a penalty on the step's size in standardised columns.
    """

    l2: float
    l1: float = 0.0
    intercept_scaling: float | None = None
    damping: float = 0.0


def sample_rows(importance: Array, size: float) -> tuple[Array, Array]:
    """Up to about ``size`` rows, drawn by importance, and factors to make them stand for all."""
    total = importance.sum() if size < np.inf else 1.0
    chosen, rate = np.empty(len(importance) + 1, np.uint32), size / total if total else 0.0
    rows = chosen[: passes.draw_rows(readonly(importance), rate, chosen)].astype(np.intp)
    return rows, 1 / np.minimum(rate * importance[rows], 1.0)


class Objective:
    """Σ weight · loss(y, x·w + b), as a function of parameters of shape (columns + 1, outputs).

    The last row holds the intercepts of the shifted design, and stays 0 unless ``intercept``.
    """

    #: Whether the design holds only a sample of the rows that `evaluate` adds up.
    is_sample = False

    def __init__(
        self,
        design: Design,
        y: Array,
        loss: int,
        intercept: bool,
        outputs: int = 1,
        epsilon: float = 0.0,
    ) -> None:
        if design.n_given < 100 * design.width:  # then passes are many, and pay for a copy
            design.order_by_rows()
        self.design = design
        self.loss = loss
        self.intercept = intercept
        self.epsilon = float(epsilon)
        self.y = readonly(y, np.float64)
        self.weights = np.broadcast_to(1.0, len(y)) if design.weights is None else design.weights
        self.outputs, self.shape = outputs, (design.width + 1, outputs)
        #: Each row's weighted derivative by each of several outputs, at the last evaluation.
        self.slopes = np.empty((outputs, len(design) * (outputs > 1)))
        self._curvatures = np.empty(len(design) if outputs == 1 else 0)
        weights = readonly(self.weights[:TILE_ROWS] if design.weights is None else self.weights)
        self.targets = passes.Targets(
            loss, self.epsilon, self.y, weights, self.slopes, self._curvatures
        )
        self.source: Any = compressed(design.X) if design.sparse else design.table()
        self._spread: Any = None

    def take(self, positions: Array, weights: Array | None = None) -> Self:
        design, y = self.design.take(positions, weights), self.y[positions]
        return type(self)(design, y, self.loss, self.intercept, self.outputs, self.epsilon)

    def on_columns(self, X: Any) -> Self:
        """The same rows, described by other columns, which are not shifted."""
        design = Design(X, self.design.weights, False, self.design.n_jobs)
        return type(self)(design, self.y, self.loss, self.intercept, self.outputs, self.epsilon)

    def spread(self) -> tuple[Array, Array]:
        self._spread = self._spread or self.design.spread(self.intercept)
        return self._spread

    def column_sizes(self) -> Array:
        """The sum of squares that goes with each row of the parameters."""
        return np.append(self.spread()[1], self.design.total_weight())

    def class_totals(self) -> Array:
        """The weight of each class, kept above 0."""
        if self.outputs == 1 and self.design.weights is None:
            totals = np.array([len(self.y) - (second := self.y.sum()), second])
        else:
            totals = np.bincount(self.y.astype(np.intp), self.design.weights, max(2, self.outputs))
        return np.maximum(totals, 1e-9 * totals.sum())

    def sample(self, size: float) -> Self:
        """About ``size`` rows that stand for all. Rare classes are drawn more often."""
        importance = self.weights
        if self.loss != losses.SQUARED_EPSILON_INSENSITIVE:
            totals = self.class_totals()
            if totals.max() > 2 * totals.min():
                importance = importance / totals[self.y.astype(np.intp)]
        rows, factors = sample_rows(importance, size)
        return self.take(rows, self.weights[rows] * factors)

    def hessian_rows(self) -> float:
        """A first sample's size. A wide one is dear, and L-BFGS makes up for a rougher one."""
        width = self.shape[0]
        return max(len(self.y) / 32, min(40.0 * width, 4000 + 2.0 * width), 2000.0)

    def work(self) -> float:
        """Nanoseconds for `evaluate`, roughly."""
        per_cell = 0.2 if self.outputs == 1 else 0.3 + padded(self.outputs) / 24
        per_cell = 1.0 + self.outputs / 2 if self.design.sparse else per_cell
        return self.design.cells * per_cell + (3 + 2 * self.outputs) * len(self.y)

    def evaluate(self, params: Array) -> tuple[float, Array]:
        """The loss and its gradient."""
        checkpoint()
        parts: dict[int, float] = {}
        one_pass = self._sparse_pass if self.design.sparse else self._dense_pass

        def add(start: int, stop: int) -> Array:
            parts[start], gradient = one_pass(params, start, stop)
            return gradient

        gradient = self.design.add_up(add, self.work(), params.size)
        if not self.intercept:
            gradient[-1] = 0
        return sum(parts[start] for start in sorted(parts)), gradient

    def _sparse_pass(self, params: Array, start: int, stop: int) -> tuple[float, Array]:
        gradient, source = np.zeros(self.shape), (self.source, self.targets)
        if self.outputs == 1:
            arrays = np.empty(32), gradient.ravel()
            return passes.sparse_pass(*source, params.ravel(), start, stop, *arrays), gradient
        more = padded_zeros(TILE_ROWS, self.outputs), gradient, passes.class_tile(self.outputs)
        return passes.sparse_classes_pass(*source, params, start, stop, *more), gradient

    def _dense_pass(self, params: Array, start: int, stop: int) -> tuple[float, Array]:
        size, source = len(params), (self.source, self.targets)
        if self.outputs == 1 and self.design.has_long_rows:
            arrays = np.zeros(16 if size < 2000 else 4), np.zeros(size)
            loss = passes.long_rows_pass(*source, params.ravel(), start, stop, *arrays)
            return loss, arrays[1][:, None]
        height = 32 if self.outputs == 1 and self.design.X.flags.c_contiguous else TILE_ROWS
        tile = padded_zeros(height, size)
        tile[:, size - 1] = 1
        if self.outputs == 1:
            vector, gradient = padded_zeros(2, size)
            vector[:size] = params[:, 0]
            loss = passes.dense_pass(*source, vector, start, stop, tile, np.empty(height), gradient)
            return loss, gradient[:size, None]
        matrix = padded_zeros(size, self.outputs)
        gradient = padded_zeros(padded(size), self.outputs)
        matrix[:size, : self.outputs] = params
        scores, by_class = padded_zeros(height, self.outputs), passes.class_tile(self.outputs)
        loss = passes.dense_classes_pass(
            *source, matrix, start, stop, tile, scores, gradient, by_class
        )
        return loss, gradient[:size, : self.outputs].copy()

    def summed_hessian(self) -> Array:
        """The Hessian at the last evaluation, where `is_sample`."""
        raise NotImplementedError

    def probabilities(self, rows: Any = slice(None)) -> Array:
        """For several classes, each one's probability at the last evaluation: (classes, rows)."""
        chances = self.slopes[:, rows] / self.weights[rows]
        chances[self.y[rows].astype(np.intp), np.arange(chances.shape[1])] += 1
        return np.clip(chances, 0, 1, out=chances)

    def curvatures(self, output: int = 0) -> Array:
        """Each row's weighted second derivative by one output, at the last evaluation."""
        if self.outputs == 1:
            return self._curvatures
        errors = np.abs(self.slopes[output])  # weight · p or weight · (1 - p)
        rest = self.weights - errors
        errors /= self.weights
        errors *= np.maximum(rest, 0, out=rest)
        return errors

    def unshift(self, params: Array, dtype: Any = np.float64) -> tuple[Array, Array]:
        """The coefficients, of shape (outputs, columns), and the intercepts, for X as it came."""
        coef = params[:-1].astype(dtype)
        return coef.T, (params[-1] - self.design.shift @ coef).astype(dtype)

    def shifted(self, coef: Array, intercept: Any) -> Array:
        params = np.empty(self.shape)
        params[:-1] = coef.T
        params[-1] = (intercept + self.design.shift @ params[:-1]) * self.intercept
        return params

    @functools.cached_property
    def _raw_intercept(self) -> Array:
        return np.append(-self.design.shift, 1.0)

    def intercept_direction(self, penalty: Penalty) -> Array | None:
        """The v for which v · params is the intercept's coefficient, if that is penalised."""
        if penalty.intercept_scaling is None or not self.intercept:
            return None
        return self._raw_intercept / penalty.intercept_scaling
