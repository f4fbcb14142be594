"""Standardised coordinates for gradient descent.

No one step size suits columns of very different sizes. So a learner may descend on
``(X - offset) / scale``, with its penalty converted so that the objective stays what it was, and
convert the weights back at the end. The user sees only the original units.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from briskfit._core.kernel import Array, kernel, readonly
from briskfit._core.rows import Rows, as_rows, column_of, span


@kernel
def _add_up(X: Rows, rows: Array, weights: Array, shift: Array, sums: Array) -> float:
    """Per column, add up the weight of stored cells and their first and second powers."""
    stored, first, second, total = sums[0], sums[1], sums[2], 0.0
    for row in rows:
        start, stop = span(X.starts, X.width, row)
        cells, weight = X.cells[start:stop], weights[row] if len(weights) else 1.0
        total += weight
        for index in range(len(cells)):
            column = column_of(X.columns, start, index)
            distance = cells[index] - shift[column]
            stored[column] += weight
            first[column] += weight * distance
            second[column] += weight * distance * distance
    return total


def measure(X: Any, rows: Array, weights: Array | None, earlier: Array | None = None) -> Array:
    """The moments of each column over ``rows``, and over an ``earlier`` batch if there was one.

    They come as three rows: total weight, mean and variance.
    """
    top = X[rows[0] : rows[0] + 1]
    shift = np.array(top.toarray() if sp.issparse(top) else top, float).ravel()
    sums = np.zeros((3, X.shape[1]))
    total = _add_up(as_rows(X), readonly(rows), weights_or_empty(weights), shift, sums)
    with np.errstate(all="ignore"):
        absent = (total - sums[0]) * shift
        gap = (sums[1] - absent) / total
        mean, variance = shift + gap, np.maximum((sums[2] + absent * shift) / total - gap**2, 0)
        if earlier is not None:
            share, gap = earlier[0] / (earlier[0] + total), earlier[1] - mean
            variance += share * (earlier[2] - variance + (1 - share) * gap**2)
            mean, total = mean + share * gap, total + earlier[0]
        usable = np.isfinite(variance + mean**2)
    if not usable.all():
        raise ValueError(
            f"Column {usable.argmin()} holds values too large to square in float64. Rescale it, "
            "with MinMaxScaler for example."
        )
    sums[0], sums[1], sums[2] = total, mean, variance
    return sums


def weights_or_empty(weights: Array | None) -> Array:
    return readonly(np.empty(0) if weights is None else weights)


def is_large(moments: Array, limit: float) -> bool:
    """Whether some column's root mean square exceeds ``limit``."""
    return bool((np.hypot(moments[1], np.sqrt(moments[2])) > limit).any())


class Scaling(NamedTuple):
    offset: Array
    scale: Array

    def apply(self, X: Any) -> Any:
        """A standardised copy of an array or a CSR matrix."""
        if sp.issparse(X):
            cells = (X.data - self.offset[X.indices]) / self.scale[X.indices]
            return sp.csr_array((cells.astype(X.dtype, copy=False), X.indices, X.indptr), X.shape)
        result = np.subtract(X, self.offset.astype(X.dtype), order="C")
        result *= (1 / self.scale).astype(X.dtype)
        return result

    def inward(self, coef: Array, intercept: Array) -> tuple[Array, Array]:
        """Weights of shape (outputs, columns) as they are for standardised columns."""
        return coef * self.scale, intercept + (coef * self.offset).sum(axis=1)

    def outward(self, coef: Array, intercept: Array) -> tuple[Array, Array]:
        """The inverse of `inward`."""
        coef = coef / self.scale
        return coef, intercept - (coef * self.offset).sum(axis=1)


def choose_scaling(
    X: Any, rows: Array, moments: Array, *, centre: bool = True, floor: Any = 1.0
) -> Scaling:
    """Centre each column if that is allowed and fills no empty cell, and divide it by its spread.

    No column is divided by less than ``floor``. Only ``rows`` keep their meaning.
    """
    _, mean, variance = moments
    centred: Any = centre
    if centre and sp.issparse(X):
        indices = X.indices if len(rows) == X.shape[0] else X[rows].indices
        centred = np.bincount(indices, minlength=X.shape[1]) == len(rows)
    offset = np.where(centred, mean, 0).astype(X.dtype).astype(float)
    spread = np.where(variance > 0, np.hypot(mean - offset, np.sqrt(variance)), abs(mean))
    return Scaling(offset, np.maximum(spread, floor))
