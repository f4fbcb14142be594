"""The logistic objective over rows in batches.

The loss, its gradient and the whole Hessian are exact sums, a pass each, so the ordinary solvers
reach the in-memory optimum. A sample in memory gives them a start, and the cheaper Hessians.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from briskfit._core import passes
from briskfit._core.batches import Batch, Batches
from briskfit._core.blas import serial_blas
from briskfit._core.kernel import Array
from briskfit.linear_model._smooth.curvature import Whole
from briskfit.linear_model._smooth.objective import Objective
from briskfit.linear_model._smooth.proximal import MOST_PARAMETERS

_LOADING = 4.0  # nanoseconds per cell, roughly


class _Part:
    """One batch's objective, which has a shift of its own, seen from the common ``shift``."""

    def __init__(self, build: Callable[..., Objective], shift: Array, batch: Batch) -> None:
        self._objective = build(*batch)
        self._gap = self._objective.design.shift - shift

    def evaluate(self, params: Array) -> tuple[float, Array]:
        own = params.copy()
        own[-1] += self._gap @ params[:-1]
        loss, gradient = self._objective.evaluate(own)
        gradient[:-1] += np.outer(self._gap, gradient[-1])
        return loss, gradient

    def hessian(self, params: Array) -> tuple[Array]:
        self.evaluate(params)
        whole = Whole(self._objective)
        whole.measure(np.inf)
        blocks = whole.matrix().reshape(2 * params.shape)
        for view in blocks, blocks.transpose(2, 3, 0, 1):
            view[:-1] += np.multiply.outer(self._gap, view[-1])
        return (blocks.reshape(params.size, -1),)

    def powers(self, _: None) -> tuple[Array, Array]:
        """Σ weight · x and Σ weight · x², for each column."""
        (means, squares), weight = self._objective.spread(), self._objective.design.total_weight()
        means = means + self._gap
        return weight * means, squares + weight * means**2


def _visit(build: Any, shift: Array, method: Any, params: Any, batch: Batch) -> Any:
    with serial_blas, np.errstate(all="ignore"):
        return method(_Part(build, shift, batch), params)


class _Summed(Objective):
    is_sample = True

    def __init__(self, build: Callable[..., Objective], batches: Batches) -> None:
        self._sample = build(*passes.sample(batches, 0))
        vars(self).update(vars(self._sample))
        self._build, self._batches = build, batches

    def _add_up(self, method: Any, params: Array | None) -> Any:
        totals = None
        for part in self._batches.map(
            partial(_visit, self._build, self.design.shift, method, params)
        ):
            totals = part if totals is None else tuple(map(np.add, totals, part))
        return totals

    def evaluate(self, params: Array) -> tuple[float, Array]:
        super().evaluate(params)  # for the sample's curvatures
        self._params = params.copy()
        return self._add_up(_Part.evaluate, params)

    def summed_hessian(self) -> Array:
        return self._add_up(_Part.hessian, self._params)[0]

    def spread(self) -> tuple[Array, Array]:
        if self._spread is None:
            sums, squares = self._add_up(_Part.powers, None)
            means = sums / self.design.total_weight()
            self._spread = means, np.maximum(squares - means * sums, 0)
        return self._spread

    def sample(self, size: float) -> Any:
        return self._sample

    def work(self) -> float:
        return super().work() + _LOADING * self.design.cells


def summed_objective(model: Any, batches: Batches, with_l1: bool) -> Objective:
    """Sets ``classes_``."""
    rows = passes.checked(model, batches, numeric=False, sparse="csr")
    census, builder = passes.count_classes(model, batches), clone(model)
    if len(census.classes) < 2:
        raise ValueError(
            f"At least 2 classes are needed; y has only one class, {census.classes[0]}."
        )
    model.classes_ = builder.classes_ = census.classes
    build = partial(builder._objective, with_l1=with_l1)
    objective = _Summed(build, census.encode(rows, model.class_weight))
    if with_l1 and np.prod(objective.shape) > MOST_PARAMETERS:
        raise ValueError(
            f"On rows in batches, an L1 penalty (l1_ratio) serves up to {MOST_PARAMETERS} "
            "coefficients. SGDClassifier takes any number."
        )
    return objective
