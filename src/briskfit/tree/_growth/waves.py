"""Find the columns along which the target varies within the buckets, so that they hide something.

There, a row's target is more like that of the next row in the column than like that of any other
row in its bucket.
"""

import numpy as np

from briskfit._core.kernel import Array
from briskfit.tree._buckets import N_BUCKETS
from briskfit.tree._growth.targets import Target

_FEW_ROWS = 4000  # with fewer, no swing within a bucket has the rows to stand out from noise
_STANDARD_ERRORS = 4


def varies_within_buckets(column: Array, codes: Array, n_buckets: int, target: Target) -> bool:
    """Judged by every eighth bucket, and the outermost ones."""
    if len(column) < _FEW_ROWS:
        return False
    sampled = np.zeros(N_BUCKETS, bool)
    sampled[:n_buckets:8] = sampled[:2] = sampled[max(n_buckets - 2, 0) : n_buckets] = True
    rows = np.flatnonzero(sampled.take(codes))
    rows = rows[column[rows].argsort()]
    x, y, own = column[rows], target.y[rows], codes[rows]
    sizes = np.bincount(own)
    size, start = sizes[own], (sizes.cumsum() - sizes)[own]
    places = np.arange(len(rows)) - start
    shifts = 1 + (np.random.default_rng(0).random(len(rows)) * (size - 1)).astype(int)
    near, far = start + (places + 1) % size, start + (places + shifts) % size

    def unlikeness(others: Array) -> Array:
        return (y != y[others] if target.n_classes > 1 else abs(y - y[others])).sum(axis=1)

    excess = (unlikeness(far) - unlikeness(near))[(x < x[near]) & (x != x[far])]
    return bool(excess.sum() > _STANDARD_ERRORS * np.sqrt(np.square(excess).sum()))
