"""A loss as boosting uses it: a best constant, derivatives at the current scores, and a link."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from briskfit._core import losses, multinomial
from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import blocks, run
from briskfit.ensemble._quantiles import quantile, quantiles

LOSSES = {
    "squared_error": losses.SQUARED,
    "absolute_error": losses.ABSOLUTE,
    "huber": losses.HUBER,
    "quantile": losses.QUANTILE,
    "poisson": losses.POISSON,
    "gamma": losses.GAMMA,
    "log_loss": losses.LOG,
    "exponential": losses.EXPONENTIAL,
}

_CELLS_PER_BLOCK = 1 << 15
_LONGEST_STEP = 8.0
_EPSILON = np.finfo(np.float64).eps


class Objective(NamedTuple):
    loss: int
    n_scores: int = 1
    #: The quantile to fit; for Huber's loss, the share of rows that count as inliers.
    level: float = 0.5

    @classmethod
    def named(cls, name: str, n_scores: int = 1, level: float = 0.5) -> "Objective":
        loss = LOSSES[name] if n_scores == 1 else losses.MULTINOMIAL
        return cls(loss, n_scores, float(level))

    @property
    def has_corner(self) -> bool:
        """Whether Newton's step is of no use, so that leaves are set by `Sample.best_steps`."""
        return self.loss in (losses.ABSOLUTE, losses.HUBER, losses.QUANTILE)

    @property
    def fits_least_squares(self) -> bool:
        """Whether a tree should take each row's weight for its hessian."""
        return self.loss == losses.SQUARED or self.has_corner

    @property
    def longest_step(self) -> float:
        """The most that one tree may add to a logarithm.

        Far from the optimum a hessian is nearly 0. Newton's step then overshoots, to where the
        next one is longer still.
        """
        return np.inf if self.fits_least_squares else _LONGEST_STEP

    @property
    def centre(self) -> float:
        """The quantile of the residuals that a loss with a corner aims at."""
        return self.level if self.loss == losses.QUANTILE else 0.5

    def best_constant(self, y: Array, weights: Array | None) -> Array:
        if self.has_corner:
            return np.array([quantile(y, weights, self.centre, interpolate=True)])
        if self.n_scores > 1:
            totals = np.bincount(y, weights, self.n_scores)
            return self.link(totals / totals.sum())
        return self.link(np.array([np.average(y, weights=weights)]))

    def link(self, means: Array) -> Array:
        """Raw scores for these means or probabilities, which have the classes on the last axis."""
        if self.loss in (losses.POISSON, losses.GAMMA):
            return np.log(np.maximum(means, np.finfo(np.float64).tiny))
        if self.loss not in (losses.LOG, losses.EXPONENTIAL, losses.MULTINOMIAL):
            return means
        chances = np.clip(means, _EPSILON, 1 - _EPSILON)
        if self.loss == losses.MULTINOMIAL:
            return np.log(chances) - np.log(chances).mean(axis=-1, keepdims=True)
        return np.log(chances / (1 - chances)) / (2 if self.loss == losses.EXPONENTIAL else 1)

    def means(self, raw: Array) -> Array:
        return np.exp(raw[:, 0]) if self.loss in (losses.POISSON, losses.GAMMA) else raw[:, 0]

    def chances(self, raw: Array) -> Array:
        if self.n_scores > 1:
            chances = np.array(raw, np.float64, order="C")
            multinomial.softmax(chances)
            return chances
        factor = 2.0 if self.loss == losses.EXPONENTIAL else 1.0
        return expit(raw * np.array([-factor, factor]))


class Sample:
    """Rows with their current scores. ``raw`` and the derivatives have shape (scores, rows)."""

    def __init__(
        self, objective: Objective, y: Array, weights: Array | None, raw: Array, n_jobs: int
    ) -> None:
        self.objective, self.n_jobs = objective, n_jobs
        self.weights = None if weights is None else readonly(weights)
        self._total_weight = len(y) if weights is None else weights.sum()
        self.y = readonly(y, np.float64 if objective.n_scores == 1 else np.int32)
        self.raw = np.array(np.broadcast_to(raw, (len(y), objective.n_scores)).T, order="C")
        self.gradients, self.hessians = np.empty((2, *self.raw.shape))
        if objective.fits_least_squares:
            self.hessians[0] = 1.0 if weights is None else weights
        self.parameter = objective.level  # of the loss; Huber's is set anew for each round
        self._blocks = blocks(len(y), max(1024, _CELLS_PER_BLOCK // objective.n_scores))
        self._ones = readonly(
            np.ones(len(y) if objective.n_scores > 1 else min(len(y), _CELLS_PER_BLOCK))
        )

    def evaluate(self, values: Array | None = None) -> float:
        """Fill in the weighted derivatives, and each row's loss if asked. Returns the mean loss."""
        task: Any = self._evaluate_rows
        if self.objective.n_scores > 1:
            task = self._evaluate_classes
            values = np.empty(len(self.y)) if values is None else values
        if len(self._blocks) == 1:
            return task(*self._blocks[0], values) / self._total_weight
        sums = run(lambda block: task(*block, values), self._blocks, self.n_jobs)
        return sum(sums) / self._total_weight

    def _evaluate_rows(self, start: int, stop: int, values: Array | None) -> float:
        rows, fixed = slice(start, stop), self.objective.fits_least_squares
        weights = self._ones[: stop - start] if self.weights is None else self.weights[rows]
        values = np.empty(stop - start) if values is None else values[rows]
        hessians = np.empty(stop - start) if fixed else self.hessians[0, rows]
        loss = self.objective.loss
        parameter = None if loss in (losses.SQUARED, losses.LOG) else self.parameter
        inputs = loss, parameter, self.y[rows], self.raw[0, rows], weights
        losses.evaluate_rows(*inputs, values, self.gradients[0, rows], hessians)
        return values.sum()

    def _evaluate_classes(self, start: int, stop: int, values: Array) -> float:
        weights = self._ones if self.weights is None else self.weights
        outputs = multinomial.class_scratch(self.raw), values, self.gradients, self.hessians
        multinomial.evaluate_classes(self.y, self.raw, weights, start, stop, *outputs)
        return values[start:stop].sum()

    def best_steps(self, leaves: Array, weights: Array | None, *, interpolate: bool) -> Array:
        """For a loss with a corner: by each leaf's number, the best constant to add there."""
        residuals, centre = self.y - self.raw[0], self.objective.centre
        steps = quantiles(residuals, weights, leaves, centre, interpolate=interpolate)
        if self.objective.loss == losses.HUBER:
            pulls = np.clip(residuals - steps[leaves], -self.parameter, self.parameter)
            totals = np.bincount(leaves, weights)
            pulls = np.bincount(leaves, pulls if weights is None else pulls * weights)
            steps += pulls / np.where(totals > 0, totals, 1)
        return steps
