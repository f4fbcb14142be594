"""The change between the user's units and the standardised ones in which a network may train."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.scaling import Scaling


class Units(NamedTuple):
    """Only the first and last layers' weights differ, and the objective by a constant factor.

    Weights come as one matrix per layer, with the intercepts as its last row.
    """

    columns: Scaling | None = None
    target_mean: Any = 0.0
    target_scale: float = 1.0  # one for all outputs, so that none gains on another

    def features(self, X: Any) -> Any:
        return X if self.columns is None else self.columns.apply(X)

    def targets(self, y: Array) -> Array:
        return (y - self.target_mean) / self.target_scale

    def inward(self, coefs: Sequence[Array], intercepts: Sequence[Array]) -> list[Array]:
        coefs, intercepts = list(coefs), list(intercepts)
        if self.columns is not None:
            coef, intercepts[0] = self.columns.inward(coefs[0].T, intercepts[0])
            coefs[0] = coef.T
        coefs[-1], intercepts[-1] = coefs[-1] / self.target_scale, self.targets(intercepts[-1])
        return [np.vstack(pair) for pair in zip(coefs, intercepts, strict=True)]

    def outward(self, matrices: Sequence[Array], dtype: Any) -> tuple[list[Array], list[Array]]:
        """(coefs, intercepts), as new arrays."""
        coefs, intercepts = [each[:-1] for each in matrices], [each[-1] for each in matrices]
        coefs[-1] = coefs[-1] * self.target_scale
        intercepts[-1] = intercepts[-1] * self.target_scale + self.target_mean
        if self.columns is not None:
            coef, intercepts[0] = self.columns.outward(coefs[0].T, intercepts[0])
            coefs[0] = coef.T
        coefs = [np.array(each, dtype, order="C") for each in coefs]
        return coefs, [each.astype(dtype) for each in intercepts]

    def penalties(self, alpha: float, matrices: Sequence[Array]) -> list[Array]:
        """For each row of weights, the alpha that penalises it as in the user's units."""
        alphas = [np.full(len(matrix), alpha / self.target_scale**2) for matrix in matrices]
        alphas[-1].fill(alpha)
        if self.columns is not None:
            alphas[0][:-1] /= self.columns.scale**2
        for each in alphas:
            each[-1] = 0
        return alphas
