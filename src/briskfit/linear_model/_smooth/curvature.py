"""Approximations to the inverse Hessian, from the cheapest to the best.

Each is built from the curvatures at the last evaluation. Where rows are many, a sample stands for
them: drawn in proportion to curvature, it is spent on the rows near the decision boundary.
"""

import functools

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.threads import run
from briskfit.linear_model._smooth.class_hessian import pair_work, spread_pairs, sum_pairs
from briskfit.linear_model._smooth.objective import Objective, Penalty, sample_rows
from briskfit.linear_model._smooth.passes import scale_centred
from briskfit.linear_model._smooth.recent_steps import Inverse
from briskfit.linear_model._table.common_factors import loadings
from briskfit.linear_model._table.design import Design
from briskfit.linear_model._table.factors import (
    Cholesky,
    Spectrum,
    factor_work,
    plus_outer,
    solver_with_outer,
)

_LARGEST_MATRIX = 2500**2  # numbers
_WIDEST_WHOLE = 200  # columns


def _weighted_gram(design: Design, curvatures: Array, size: float) -> Array:
    # Where a row costs much, those of next to no curvature are thinned even if all would fit.
    thinned = size < len(design) or design.width > _WIDEST_WHOLE
    rows, weights = sample_rows(curvatures, size if thinned else np.inf)
    weights *= curvatures[rows]
    return design.take(rows, weights).gram() if len(rows) else np.zeros((design.width + 1,) * 2)


def _penalised(hessian: Array, objective: Objective, penalty: Penalty) -> Array:
    """Add the L2 penalty's, in place, to a Hessian whose last rows belong to intercepts."""
    slopes = len(hessian) // objective.shape[0] * objective.design.width
    hessian.flat[: slopes * len(hessian) : len(hessian) + 1] += penalty.l2
    if penalty.damping:
        sizes = objective.column_sizes().repeat(len(hessian) // objective.shape[0])
        hessian.flat[:: len(hessian) + 1] += penalty.damping * sizes
    if not objective.intercept:
        hessian[slopes:], hessian[:, slopes:] = 0, 0
    return hessian


class Diagonal:
    """The columns' spreads and common factors, times the mean curvature.

    Centring makes it blind to offsets.
    """

    #: Whether it is the Hessian itself, up to sampling, so that its steps need no rescaling.
    faithful = False

    def __init__(self, objective: Objective) -> None:
        self.objective = objective

    @functools.cached_property
    def loadings(self) -> Array:
        return loadings(self.objective.design, *self.objective.spread())

    def work(self, size: float) -> float:
        """Nanoseconds to build it from ``size`` rows, roughly; infinite if it would not fit."""
        return 0.0

    def measure(self, size: float) -> None:
        objective = self.objective
        self._total = max(
            sum(objective.curvatures(each).sum() for each in range(objective.outputs))
            / objective.outputs,
            1e-12 * objective.design.total_weight(),
        )

    def _stiffness(self, penalty: Penalty) -> Array:
        """The loss's mean curvature along each column."""
        design = self.objective.design
        # In text, rare words share few rows, and evening out their curvature does harm.
        share = 0.03 if design.sparse and penalty.l2 else 1.0
        return self.objective.spread()[1] * (share * self._total / design.total_weight())

    def scales(self, penalty: Penalty) -> Array:
        """The inverse of the diagonal that the common factors leave, for centred columns."""
        stiffness = self._stiffness(penalty)
        if self.loadings.size:
            stiffness *= np.maximum(1 - np.square(self.loadings).sum(axis=1), 1e-5)
        stiffness += penalty.l2
        level = self.objective.intercept / self._total
        return np.append(1 / np.where(stiffness > 0, stiffness, np.inf), level)

    def inverse(self, penalty: Penalty) -> Inverse:
        means, scales, relief = self.objective.spread()[0], self.scales(penalty), None
        if self.loadings.size:
            common = self.loadings * np.sqrt(self._stiffness(penalty))[:, None]
            relief = _woodbury(scales[:-1], common, means)

        def apply(gradient: Array) -> Array:
            step = np.empty(gradient.shape)
            scale_centred(gradient, means, scales, step)
            if relief is not None:
                step -= relief @ (relief.T @ gradient)
            return step

        if (direction := self.objective.intercept_direction(penalty)) is not None:
            return plus_outer(apply, np.sqrt(penalty.l2) * direction[:, None])
        return apply


def _woodbury(scales: Array, common: Array, means: Array) -> Array:
    """The R for which adding ``common commonᵀ`` to a diagonal takes R Rᵀ from its inverse.

    That inverse is ``scales``. The last row of R is the intercept's, which undoes the centring.
    """
    scaled = common * scales[:, None]
    relief = scaled @ Cholesky.damped(np.eye(common.shape[1]) + common.T @ scaled).inverse_root()
    return np.vstack([relief, -means @ relief])


class PerClass:
    """Each class's own block of the Hessian."""

    faithful = False

    def __init__(self, objective: Objective) -> None:
        self.objective = objective

    def work(self, size: float) -> float:
        design, (width, classes) = self.objective.design, self.objective.shape
        if classes == 1 or classes * width**2 > 3 * _LARGEST_MATRIX:
            return np.inf
        return classes * (design.gram_work() * min(size / 2 / len(design), 1) + factor_work(width))

    def measure(self, size: float) -> None:
        objective, design = self.objective, self.objective.design
        self._blocks = run(
            lambda each: _weighted_gram(design, objective.curvatures(each), size / 2),
            range(objective.outputs),
            design.n_jobs,
        )

    def inverse(self, penalty: Penalty) -> Inverse:
        def factorise(block: Array) -> Cholesky:
            return Cholesky.damped(_penalised(block.copy(), self.objective, penalty))

        factors = run(factorise, self._blocks, self.objective.design.n_jobs)

        def apply(gradient: Array) -> Array:
            pairs = zip(factors, gradient.T, strict=True)
            step = np.column_stack([factor.solve(column) for factor, column in pairs])
            return step - step.mean(axis=1, keepdims=True)  # the loss ignores the mean over classes

        return apply


class Whole:
    """The Hessian, with parameters in the order of ``params.ravel()``."""

    faithful = True

    def __init__(self, objective: Objective) -> None:
        self.objective = objective

    def work(self, size: float) -> float:
        design, (width, classes) = self.objective.design, self.objective.shape
        count, rows = width * classes, min(size, len(design))
        if count**2 > _LARGEST_MATRIX:
            return np.inf
        if classes == 1:
            return design.gram_work() * rows / len(design) + factor_work(count)
        return pair_work(rows, width, classes) + factor_work(count)

    def measure(self, size: float) -> None:
        objective = self.objective
        self._sums = np.empty(0)  # makes room for the new ones
        if objective.is_sample:
            self._sums = objective.summed_hessian()
        elif objective.outputs == 1:
            self._sums = _weighted_gram(objective.design, objective.curvatures(), size)
        elif size < len(objective.y):
            errors = objective.slopes.min(axis=0)  # -weight · (1 - p), for the row's own class
            rows, factors = sample_rows(np.negative(errors, out=errors), size)
            self._sums = sum_pairs(objective, rows, objective.weights[rows] * factors)
        else:
            self._sums = sum_pairs(objective, np.arange(len(objective.y)), objective.weights.copy())

    def matrix(self) -> Array:
        """A new array."""
        if self.objective.is_sample or self.objective.outputs == 1:
            return self._sums.copy()
        return spread_pairs(self._sums, *self.objective.shape)

    def penalised(self, penalty: Penalty) -> Array:
        hessian = _penalised(self.matrix(), self.objective, penalty)
        width, classes = self.objective.shape
        if classes > 1:
            # Adding one number to a column's coefficient in every class changes no probability.
            # Give those directions a curvature, but for where an L1 penalty has a use for them.
            columns = np.arange(width - 1 if penalty.l1 else 0, width)
            stiffness = hessian.diagonal().reshape(width, classes).mean(axis=1) / classes
            hessian.reshape(width, classes, width, classes)[columns, :, columns] += stiffness[
                columns, None, None
            ]
        return hessian

    def inverse(self, penalty: Penalty) -> Inverse:
        hessian, direction = self.penalised(penalty), self.objective.intercept_direction(penalty)
        if direction is None:
            factor = Cholesky(hessian, 1e-12, overwrite=True)
            solve: Inverse = (
                Cholesky.damped(self.penalised(penalty)) if factor.failed else factor
            ).solve
        else:
            solve = solver_with_outer(hessian, np.sqrt(penalty.l2) * direction)
        return lambda gradient: solve(gradient.ravel()).reshape(gradient.shape)


def standard_errors(objective: Objective, params: Array) -> Array:
    """Of an unpenalised model, from the inverse of its exact Hessian.

    There is a row for each class after the first, which is held at 0, with the intercept last.
    """
    objective.evaluate(params)
    whole, (width, classes) = Whole(objective), objective.shape
    whole.measure(np.inf)
    free, outputs = slice(classes > 1, None), max(classes - 1, 1)
    hessian = _penalised(whole.matrix(), objective, Penalty(0.0)).reshape(
        width, classes, width, classes
    )
    spectrum = Spectrum.of_gram(hessian[:, free, :, free].reshape(width * outputs, -1), 1e13)
    spectrum.blur = 1e-6
    root = spectrum.inverse_root().reshape(width, outputs, -1)
    root[-1] -= np.tensordot(objective.design.shift, root[:-1], 1)
    errors = np.linalg.norm(root, axis=2)
    unknown = spectrum.dependent().reshape(width, outputs)
    unknown[-1] |= (unknown[:-1] & (objective.design.shift != 0)[:, None]).any(axis=0)
    return np.where(unknown, np.nan, errors).T
