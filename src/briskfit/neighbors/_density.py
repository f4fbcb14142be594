"""Kernel density from the neighbours near enough to matter."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.integrate import quad

from briskfit._core.kernel import Array
from briskfit._core.threads import blocks
from briskfit.neighbors._index import Index

# Kernels that end at one bandwidth, as functions of distance / bandwidth.
_COMPACT: dict[str, Callable[[Any], Any]] = {
    "tophat": np.ones_like,
    "epanechnikov": lambda u: 1 - u**2,
    "linear": lambda u: 1 - u,
    "cosine": lambda u: np.cos(np.pi / 2 * u),
}
# The p of the kernels exp(-u^p / p).
_DECAYS = {"gaussian": 2, "exponential": 1}
_PAIRS_PER_BLOCK = 1 << 23


def _log_volume(kernel: str, width: int) -> float:
    """The kernel's integral over space: the unit sphere's area times that of K(u) u^(width - 1)."""
    sphere = math.log(2) + width / 2 * math.log(math.pi) - math.lgamma(width / 2)
    if power := _DECAYS.get(kernel):
        return sphere + (width / power - 1) * math.log(power) + math.lgamma(width / power)
    return sphere + math.log(quad(lambda u: _COMPACT[kernel](u) * u ** (width - 1), 0, 1)[0])


def log_density(
    index: Index, queries: Array, weights: Array, bandwidth: float, kernel: str, rtol: float
) -> Array:
    if kernel not in _COMPACT and kernel not in _DECAYS:
        raise ValueError(f"kernel must be one of {[*_DECAYS, *_COMPACT]}; got {kernel!r}.")
    if not 0 < bandwidth < np.inf:
        raise ValueError(f"The bandwidth must be positive and finite; got {bandwidth}.")
    logs = [
        _log_sums(index, queries[start:stop], weights, bandwidth, kernel, rtol)
        for start, stop in blocks(len(queries), _PAIRS_PER_BLOCK // len(weights))
    ]
    width = queries.shape[1]
    return np.concatenate(logs) - _log_volume(kernel, width) - width * math.log(bandwidth)


@np.errstate(divide="ignore")
def _log_sums(
    index: Index, queries: Array, weights: Array, bandwidth: float, kernel: str, rtol: float
) -> Array:
    if power := _DECAYS.get(kernel):
        # Beyond the reach, all the rows together add less than rtol of the nearest one's term.
        distances, rows = index.nearest(queries, 1, None)
        peaks = (distances[:, 0] / bandwidth) ** power / power
        drops = np.log(weights.sum() / weights[rows[:, 0]] / np.clip(rtol, 1e-16, 0.1))
        reach = bandwidth * (power * (peaks + drops)) ** (1 / power) * (1 + 1e-12)
        found = index.within(queries, reach, None, by=None)
        terms = np.exp(peaks[found.owners()] - (found.distances / bandwidth) ** power / power)
    else:
        found = index.within(queries, np.nextafter(bandwidth, 0), None, by=None)
        peaks, terms = np.zeros(1), _COMPACT[kernel](found.distances / bandwidth)
    return np.log(np.bincount(found.owners(), terms * weights[found.rows], len(queries))) - peaks
