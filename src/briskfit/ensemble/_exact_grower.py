"""The rounds of classic gradient boosting: exact regression trees, on columns sorted once."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from briskfit._core import losses
from briskfit._core.kernel import Array
from briskfit._core.random import shuffle, subkey
from briskfit._core.spares import Spares
from briskfit._core.threads import run
from briskfit.ensemble._objective import Sample
from briskfit.ensemble._quantiles import quantile
from briskfit.ensemble._regrower import Regrower, SortedOnce
from briskfit.tree._estimators import DecisionTreeRegressor
from briskfit.tree._growth.contract import SQUARED
from briskfit.tree._growth.targets import Target
from briskfit.tree._trees import Trees

_LARGEST_GRADIENT = 1e100  # the tree squares sums of them
_LEAST_HESSIAN = 1e-150  # per unit of weight; below it a leaf takes no step
_CELLS_PER_THREAD = 5000


def _new_grower(table: SortedOnce, template: DecisionTreeRegressor, sample: Sample) -> Regrower:
    threads = sample.n_jobs if len(sample.raw) == 1 else 1
    return Regrower(table, template, Target(np.zeros((len(sample.y), 1)), SQUARED), threads)


class ExactGrower:
    """Fits a tree to the gradients by least squares, and then gives each leaf its best step.

    ``sample`` is unweighted, since the weights of a round depend on the rows drawn for it.
    """

    def __init__(
        self,
        model: Any,
        template: DecisionTreeRegressor,
        table: SortedOnce,
        sample: Sample,
        weights: Array,
    ) -> None:
        self.template, self.table, self.sample = template, table, sample
        self.key, self.learning_rate = model._key, model.learning_rate
        self.n_drawn = max(1, int(model.subsample * len(weights)))
        self.weights = self.drawn_weights = weights
        self.row_losses = np.empty(len(weights))
        new_grower = partial(_new_grower, table, template, sample)
        self.first = new_grower()
        self.growers = Spares(new_grower, self.first)
        self.grown: list[Trees] = []

    def during(self, rounds: Callable[[], None]) -> None:
        self.first.during(rounds)

    def begin_round(self, number: int) -> None:
        """Draw the round's rows and, for Huber's loss, find where it turns linear."""
        sample = self.sample
        if self.n_drawn < len(self.weights):
            rows = np.arange(len(self.weights))
            shuffle(rows, subkey(subkey(self.key, -2), number))
            self.drawn_weights = self.weights.copy()
            self.drawn_weights[rows[self.n_drawn :]] = 0
        if sample.objective.loss == losses.HUBER:
            errors, level = abs(sample.y - sample.raw[0]), sample.objective.level
            sample.parameter = quantile(errors, self.weights, level, interpolate=False)
            sample.evaluate(self.row_losses)

    def grow(self, number: int) -> None:
        n_scores, cells = len(self.sample.raw), self.table.X.size
        numbers = range(number * n_scores, (number + 1) * n_scores)
        if n_scores > 1 and cells >= _CELLS_PER_THREAD:
            self.grown += run(self._grow_tree, numbers, self.sample.n_jobs)
        else:
            self.grown += map(self._grow_tree, numbers)
        self.sample.evaluate(self.row_losses)

    def _grow_tree(self, number: int) -> Trees:
        sample, score = self.sample, number % len(self.sample.raw)
        descent = -sample.gradients[score]
        if not abs(descent).max() <= _LARGEST_GRADIENT:
            raise ValueError("The gradients overflowed. Lower learning_rate, or rescale y.")
        with self.growers.borrow() as grower:
            tree, leaves = grower.grow(subkey(self.key, number), self.drawn_weights, descent)
        values, longest = tree.value[:, 0], sample.objective.longest_step
        if sample.objective.has_corner:
            steps = sample.best_steps(leaves, self.drawn_weights, interpolate=False)
            np.copyto(values, steps, where=tree.splits["jump"] == 0)
        elif sample.objective.loss != losses.SQUARED:
            self._take_newton_steps(tree, leaves, sample.hessians[score])
        np.clip(values * self.learning_rate, -longest, longest, out=values)
        sample.raw[score] += values[leaves]
        return tree

    def _take_newton_steps(self, tree: Trees, leaves: Array, hessians: Array) -> None:
        """Divide each leaf's mean gradient by its mean hessian (Friedman, 2001)."""
        means = np.bincount(leaves, self.drawn_weights * hessians) / tree.weight
        n_scores = len(self.sample.raw)
        damping = (n_scores - 1) / n_scores or 1.0
        factors = damping / np.where(means > _LEAST_HESSIAN, means, np.inf)
        tree.value[:, 0] *= np.where(tree.splits["jump"], 1.0, factors)

    def trees(self, first: int = 0) -> Trees:
        return Trees.join(self.grown[first:])
