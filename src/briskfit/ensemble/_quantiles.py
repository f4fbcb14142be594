"""Weighted quantiles, of all rows or leaf by leaf, in linear time."""

import numpy as np

from briskfit._core.kernel import Array, helper, kernel, readonly
from briskfit._core.random import below
from briskfit._core.simd import select


def quantiles(
    values: Array, weights: Array | None, groups: Array, level: float, *, interpolate: bool
) -> Array:
    """The quantile of ``values`` in each of ``groups``, and 0 for a group without weight.

    It is the lowest value that, with those below it, holds ``level`` of the weight. With
    ``interpolate`` it is NumPy's default instead, where a weight counts as repeated rows.
    """
    unit = 0.0 if not interpolate else 1.0 if weights is None else min(1.0, weights.min())
    weights = np.ones(len(values)) if weights is None else weights
    sizes = np.bincount(groups)
    found, scratch = np.zeros(len(sizes)), np.empty((2, len(values)))
    arrays = readonly(values, np.float64), readonly(weights), readonly(groups, np.int32)
    _fill_quantiles(*arrays, sizes.cumsum() - sizes, float(level), float(unit), scratch, found)
    return found


def quantile(values: Array, weights: Array | None, level: float, *, interpolate: bool) -> float:
    everyone = np.zeros(len(values), np.int32)
    return quantiles(values, weights, everyone, level, interpolate=interpolate)[0]


@helper(reorder=True)
def _weigh_around(values: Array, weights: Array, pivot: float) -> tuple[float, float, int]:
    """The weight below the pivot, the weight up to and including it, and the number above it."""
    under, up_to, n_above = 0.0, 0.0, 0
    for row in range(len(values)):
        under += select(values[row] < pivot, weights[row], 0.0)
        up_to += select(values[row] <= pivot, weights[row], 0.0)
        n_above += values[row] > pivot
    return under, up_to, n_above


@helper
def _select(values: Array, weights: Array, target: float, gap: float) -> tuple[float, float]:
    """The values at which the running weight reaches ``target`` and ``target + gap``.

    The second is the first or the next one up. Both arrays are overwritten.
    """
    following = np.inf
    while True:
        pivot = values[below(0, len(values), len(values))]
        under, up_to, n_above = _weigh_around(values, weights, pivot)
        lower = under > 0 and target <= under
        if not lower and (target <= up_to or n_above == 0):
            break
        kept = np.uint64(0)
        for row in range(len(values)):
            value = values[row]
            values[kept], weights[kept] = value, weights[row]
            kept += np.uint64(select(lower, value < pivot, value > pivot))
        values, weights = values[: np.int64(kept)], weights[: np.int64(kept)]
        following, target = (pivot, target) if lower else (following, target - up_to)
    for row in range(len(values)):
        if pivot < values[row] < following:
            following = values[row]
    return pivot, pivot if target + gap <= up_to or following == np.inf else following


@kernel
def _fill_quantiles(
    values: Array,
    weights: Array,
    groups: Array,
    places: Array,
    level: float,
    unit: float,
    scratch: Array,
    found: Array,
) -> None:
    for row in range(len(values)):
        place = places[groups[row]]
        scratch[0, place], scratch[1, place] = values[row], weights[row]
        places[groups[row]] += 1
        found[groups[row]] += weights[row]
    for group in range(len(found)):
        start, stop, total = places[group - 1] if group else 0, places[group], found[group]
        if total > 0:
            target, share = level * total, 0.0
            if unit:
                rank = level * (total / unit - 1)
                target, share = (np.floor(rank) + 0.5) * unit, rank - np.floor(rank)
            low, high = _select(scratch[0][start:stop], scratch[1][start:stop], target, unit)
            found[group] = low + share * (high - low)
