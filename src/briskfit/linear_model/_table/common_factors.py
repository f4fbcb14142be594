"""The few directions in which many columns of a dense table move together.

They are what makes a gradient method slow on correlated columns. A few rows show roughly where they
lie, and one product with the table sharpens that (Nyström's approximation).
"""

import numpy as np

from briskfit._core.kernel import Array
from briskfit.linear_model._table.design import Design
from briskfit.linear_model._table.factors import Cholesky

_MOST_FACTORS = 32
_CELLS_PER_PRODUCT = 1 << 15


def loadings(design: Design, means: Array, squares: Array) -> Array:
    """L, of shape (columns, factors): the correlation matrix is about L Lᵀ plus a diagonal.

    ``means`` and ``squares`` are the design's `spread`.
    """
    if design.sparse or min(design.width, len(design)) < 32:
        return np.empty((design.width, 0))
    scales = 1 / np.sqrt(np.where(squares > 0, squares, np.inf))
    rough = np.hstack([_probe(design, means, scales), _outsized(design, squares)])
    if not rough.size:
        return rough
    rough *= scales[:, None]
    products, own = _multiply_scatter(_spaced(design, 2 * design.width + 200), means, rough)
    products /= np.sqrt(np.where(own > 0, own, np.inf))[:, None]
    within = rough.T @ (products * np.sqrt(own)[:, None])
    return products @ Cholesky.damped(within, 1e-9).inverse_root()


def _probe(design: Design, means: Array, scales: Array) -> Array:
    """The factors' directions among the standardised columns, roughly."""
    cosines = _directions(design, 16, means, scales)[1]
    by_chance = 1 / design.width + 1 / len(design) ** 2  # a squared cosine; centring adds to it
    if np.vdot(cosines, cosines) < len(cosines) + 2 * cosines.size * by_chance:
        return np.empty((design.width, 0))
    return _strongest(*_directions(design, min(max(len(design) // 8, 16), 64), means, scales))


def _outsized(design: Design, squares: Array) -> Array:
    """The directions of the columns whose spread is far above the others', if they are few.

    Steps on standardised columns stray along a dependence between columns of unlike spread, where
    only a penalty pulls them back. As factors, such columns have their dependences known.
    """
    middle = len(squares) // 2
    found = np.flatnonzero(squares > 3 * np.partition(squares, middle)[middle])
    few = len(found) <= _MOST_FACTORS and len(design) > design.width
    return np.equal.outer(np.arange(design.width), found[: len(found) * few]).astype(np.float64)


def _spaced(design: Design, count: int) -> Design:
    count = min(count, len(design))
    return design if count == len(design) else design.take(np.arange(count) * len(design) // count)


def _directions(design: Design, count: int, means: Array, scales: Array) -> tuple[Array, Array]:
    """Some standardised rows, brought to length 1, and the cosines between them."""
    rows = _spaced(design, count).shifted_by(means).block(0, count)
    rows *= scales
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows) + 1e-300)[:, None]
    return rows, rows @ rows.T


def _strongest(rows: Array, cosines: Array) -> Array:
    """The directions whose variance stands clear of what independent columns show by chance."""
    count, width = rows.shape
    values, vectors = np.linalg.eigh(cosines)
    typical = max(values[-min(count, width) // 2], 1e-6)
    edge = typical * (1 + np.sqrt(min(count / width, width / count))) ** 2  # Marchenko and Pastur
    strong = min(np.count_nonzero(values > 1.5 * edge), _MOST_FACTORS)
    return rows.T @ vectors[:, count - strong :]


def _multiply_scatter(design: Design, means: Array, vectors: Array) -> tuple[Array, Array]:
    """S · vectors and the diagonal of S, for the weighted scatter matrix S about ``means``."""
    weights, height = design.row_weights(), max(16, _CELLS_PER_PRODUCT // design.width)
    design = design.shifted_by(means)

    def add(start: int, stop: int) -> Array:
        sums = np.zeros((vectors.shape[1] + 1, design.width))
        for first in range(start, stop, height):
            last = min(first + height, stop)
            block = design.block(first, last)
            sums[:-1] += ((block @ vectors).T * weights[first:last]) @ block
            sums[-1] += weights[first:last] @ np.square(block, out=block)
        return sums

    sums = design.add_up(add, design.cells * (1 + vectors.shape[1] / 10), vectors.size)
    return sums[:-1].T, sums[-1]
