"""Likelihoods and expected counts of the emissions. The last axis of a table is the state."""

import numpy as np

from briskfit._core.kernel import Array, kernel
from briskfit._core.simd import lane, load, maximum, multiply_add, splat, store
from briskfit.hmm._recursions import LANES

_LEAST_LOG = -690.0  # below the floor of the forward pass, and still quick to exponentiate


@kernel
def subtract_largest(logs: Array, offsets: Array) -> None:
    """Move each row's largest log into ``offsets``, so that the rest can be exponentiated."""
    width = logs.shape[1]
    for row in range(len(logs)):
        tops = splat(-np.inf, LANES)
        for first in range(0, width, LANES):
            tops = maximum(tops, load(logs, row * width + first, LANES))
        top = max(max(lane(tops, 0), lane(tops, 1)), max(lane(tops, 2), lane(tops, 3)))
        offsets[row] = top
        for first in range(0, width, LANES):
            gaps = load(logs, row * width + first, LANES) - top
            store(logs, row * width + first, maximum(gaps, _LEAST_LOG))


@kernel
def count_symbols(symbols: Array, posteriors: Array, counts: Array) -> None:
    width = counts.shape[1]
    for step in range(len(symbols)):
        for first in range(0, width, LANES):
            at = symbols[step] * width + first
            chances = load(posteriors, step * width + first, LANES)
            store(counts, at, load(counts, at, LANES) + chances)


@kernel
def gaussian_logs(
    X: Array, means: Array, whiteners: Array, peaks: Array, gaps: Array, out: Array
) -> None:
    """``peak - |L (x - mean)|²``. ``whiteners`` is L's diagonal, or lower triangle by rows."""
    n_features, width = means.shape
    full = len(whiteners) > n_features
    for step in range(len(X)):
        for first in range(0, width, LANES):
            distance, entry = splat(0.0, LANES), first
            for feature in range(n_features):
                gap = splat(X[step, feature], LANES) - load(means, feature * width + first, LANES)
                white = splat(0.0, LANES)
                if full:
                    store(gaps, feature * LANES, gap)
                    for other in range(feature):
                        factor = load(whiteners, entry, LANES)
                        white = multiply_add(load(gaps, other * LANES, LANES), factor, white)
                        entry += width
                white = multiply_add(gap, load(whiteners, entry, LANES), white)
                distance = multiply_add(white, white, distance)
                entry += width
            logs = load(peaks, first, LANES) - distance
            store(out, step * width + first, maximum(logs, -np.inf))  # an overflow's NaN goes


@kernel
def add_moments(X: Array, means: Array, posteriors: Array, gaps: Array, sums: Array) -> None:
    """The rows of ``sums``: the weight, the gaps from ``means``, and the gaps' products.

    Products are laid out as the whiteners of `gaussian_logs` are.
    """
    n_features, width = means.shape
    full = len(sums) > 1 + 2 * n_features
    for step in range(len(X)):
        for first in range(0, width, LANES):
            weight = load(posteriors, step * width + first, LANES)
            store(sums, first, load(sums, first, LANES) + weight)
            entry = (1 + n_features) * width + first
            for feature in range(n_features):
                gap = splat(X[step, feature], LANES) - load(means, feature * width + first, LANES)
                weighted, at = gap * weight, (1 + feature) * width + first
                store(sums, at, load(sums, at, LANES) + weighted)
                store(gaps, feature * LANES, gap)
                for other in range(0 if full else feature, feature + 1):
                    partner = load(gaps, other * LANES, LANES)
                    store(sums, entry, multiply_add(weighted, partner, load(sums, entry, LANES)))
                    entry += width
