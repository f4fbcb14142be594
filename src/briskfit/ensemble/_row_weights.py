"""AdaBoost's passes over the rows' weights."""

import numpy as np

from briskfit._core.kernel import Array, kernel

_LEAST_WEIGHT = np.finfo(np.float64).eps  # of a row, as a share of all


@kernel(reorder=True)
def mean_miss(weights: Array, misses: Array) -> float:
    missed = total = 0.0
    for row in range(len(weights)):
        missed += weights[row] * misses[row]
        total += weights[row]
    return missed / total


def boost(weights: Array, misses: Array, say: float) -> None:
    """Multiply the weights by exp(say * miss), and make them shares again.

    The factors are scaled so that none is above 1, and no weight becomes infinite.
    """
    if misses.dtype == bool:
        _scale(weights, misses, np.exp(-say))
    else:
        _scale(weights, np.exp(say * (misses - misses.max())), 0.0)


@kernel(reorder=True)
def _scale(weights: Array, factors: Array, least_factor: float) -> None:
    total = 0.0
    for row in range(len(weights)):
        weights[row] *= factors[row] if factors[row] > least_factor else least_factor
        total += weights[row]
    for row in range(len(weights)):
        share = weights[row] / total
        weights[row] = share if share > _LEAST_WEIGHT else _LEAST_WEIGHT


def as_shares(weights: Array) -> Array:
    shares = weights / weights.max()
    return np.maximum(shares / shares.sum(), _LEAST_WEIGHT)
