"""The multinomial loss's Hessian: Σ weight · (x xᵀ) ⊗ (diag(p) - p pᵀ).

An entry depends on a pair of columns and a pair of classes, in either order. So all are in one
product, of each row's pairs of columns with its pairs of chances, a quarter of the Hessian's size.
"""

import numpy as np

from briskfit._core.kernel import Array, kernel, readonly
from briskfit.linear_model._smooth.objective import Objective

_CELLS_PER_PRODUCT = 1 << 15


@kernel
def _multiply_pairs(rows: Array, factors: Array, products: Array) -> None:
    """Each row's factor times its entries i and j, for j ≤ i, in the order of `_pair_numbers`."""
    for row in range(len(rows)):
        values = rows[row]
        for first in range(len(values)):
            target, scale = products[row][first * (first + 1) // 2 :], factors[row] * values[first]
            for second in range(first + 1):
                target[second] = scale * values[second]


def _pairs(count: int) -> int:
    return count * (count + 1) // 2


def _pair_numbers(count: int) -> Array:
    numbers = np.arange(count)
    high, low = np.maximum.outer(numbers, numbers), np.minimum.outer(numbers, numbers)
    return high * (high + 1) // 2 + low


def pair_work(rows: float, width: int, classes: int) -> float:
    """Nanoseconds for `sum_pairs`, roughly."""
    return rows * (_pairs(width) * (0.5 + 0.04 * _pairs(classes)) + _pairs(classes) + 50)


def sum_pairs(objective: Objective, rows: Array, weights: Array) -> Array:
    """Σ weight · xᵢ · xⱼ · p · q at the last evaluation, by pair of classes and pair of columns."""
    (width, classes), design = objective.shape, objective.design.take(rows)
    shape = _pairs(classes), _pairs(width)
    height = max(32, _CELLS_PER_PRODUCT // sum(shape))

    def add(start: int, stop: int) -> Array:
        sums, most = np.zeros(shape), min(height, stop - start)
        of_classes, of_columns = (np.empty((most, size)) for size in shape)
        X, ones = np.ones((most, width)), np.ones(most)
        for first in range(start, stop, height):
            count = min(height, stop - first)
            part, block = slice(first, first + count), design.block(first, first + count)
            X[:count, :-1] = block.toarray() if design.sparse else block
            _multiply_pairs(readonly(X[:count]), ones, of_columns)
            chances = readonly(objective.probabilities(rows[part]).T)
            _multiply_pairs(chances, weights[part], of_classes)
            sums += of_classes[:count].T @ of_columns[:count]
        return sums

    if not len(rows):
        return np.zeros(shape)
    return design.add_up(add, pair_work(len(rows), width, classes), shape[0] * shape[1])


def spread_pairs(sums: Array, width: int, classes: int) -> Array:
    """The Hessian from `sum_pairs`, with parameters in the order of ``params.ravel()``."""
    blocks, columns = np.empty((width, classes, width, classes)), _pair_numbers(width)
    for label, numbers in enumerate(_pair_numbers(classes)):
        # A class's own block is minus the sum of those with the others, so 1 - p never cancels.
        own = -sums[numbers]
        own[label] = 0
        own[label] = -own.sum(axis=0)
        blocks[:, label] = own.T[columns]
    return blocks.reshape(width * classes, -1)
