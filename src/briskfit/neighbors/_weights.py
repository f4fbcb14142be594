"""How much each neighbour counts."""

from typing import Any

import numpy as np

from briskfit._core.kernel import Array, readonly
from briskfit.neighbors._index import Neighbours

EQUAL = readonly(np.empty(0))


def depends_on_k(weights: Any) -> bool:
    """Whether a neighbour's weight can change when more neighbours are taken."""
    return weights not in (None, "uniform", "distance")


def weigh(neighbours: Neighbours, weights: Any, *, ragged: bool) -> Array:
    """A weight for each neighbour, or an empty array if all are equal."""
    distances, _, starts = neighbours
    if weights in (None, "uniform") or not len(distances):
        return EQUAL
    if callable(weights):
        return _call(weights, neighbours, ragged)
    sizes = np.diff(starts)
    # Relative to the nearest neighbour, or to the farthest, so that no scale overflows.
    ends = starts[:-1] if weights == "distance" else starts[1:] - 1
    units = np.repeat(distances.take(ends, mode="clip"), sizes)
    small, large = (units, distances) if weights == "distance" else (distances, units)
    ratios = np.divide(small, large, out=np.ones(len(units)), where=small != large)
    return readonly(ratios if weights == "distance" else np.exp(-2 * ratios**2))


def _call(function: Any, neighbours: Neighbours, ragged: bool) -> Array:
    distances, n_queries = neighbours.distances.copy(), len(neighbours.starts) - 1
    if ragged:
        weights = np.concatenate(list(function(neighbours.split(distances))))
    else:
        weights = np.ravel(function(distances.reshape(n_queries, -1)))
    weights = readonly(weights, np.float64)
    if weights.shape != distances.shape or not (weights > -np.inf).all():
        raise ValueError("The weights function must give one number for each distance, never NaN.")
    owners, infinite = neighbours.owners(), weights == np.inf
    if infinite.any():  # such as 1 / 0: those neighbours take the whole vote
        weights = readonly(np.where(np.bincount(owners, infinite)[owners], infinite, weights))
    totals = np.bincount(owners, weights, n_queries)
    if (totals[np.diff(neighbours.starts) > 0] == 0).any():
        raise ValueError("The weights function gives every neighbour of some row a weight of zero.")
    return weights
