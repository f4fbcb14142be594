"""What every user of distances needs: rows on a safe scale, and an origin among them."""

from typing import Any

import numpy as np

from briskfit._core.inputs import check_finite
from briskfit._core.kernel import Array, kernel, readonly
from briskfit._core.simd import reinterpret
from briskfit._core.threads import blocks, run

_LARGEST, _SMALLEST = 1e140, 1e-120
_CELLS_PER_BLOCK = 1 << 19
_ORIGIN_SAMPLE = 63


@kernel
def _largest_size(cells: Array) -> float:
    """The largest absolute value. Compared as bits, NaN is above infinity, and so is found too."""
    largest = 0
    for index in range(len(cells)):
        largest = max(largest, reinterpret(abs(np.float64(cells[index])), np.int64))
    return reinterpret(largest, np.float64)


def check_scale(owner: Any, X: Any, *, reference: bool) -> None:
    """Raise unless ``X`` is finite, and the squares of its differences fit in ``float64``.

    Only a ``reference``, the rows that others are measured against, can be too small.
    """
    cells = readonly((X if isinstance(X, np.ndarray) else X.data).ravel("K"))
    if len(cells) <= _CELLS_PER_BLOCK:
        size = _largest_size(cells)
    else:
        parts = [cells[start:stop] for start, stop in blocks(len(cells), _CELLS_PER_BLOCK)]
        size = np.max(run(_largest_size, parts, getattr(owner, "n_jobs", None)))
    if not size <= _LARGEST or (reference and 0 < size < _SMALLEST):
        check_finite(owner, X)
        raise ValueError(
            f"The largest value in X has size {size:.3g}. Distances can be computed only if that "
            f"is from {_SMALLEST:g} to {_LARGEST:g}: rescale X."
        )


def middle(X: Array) -> Array:
    """Each column's median over a few rows: an origin that no outlier can drag away."""
    sample = X[:: -(-len(X) // _ORIGIN_SAMPLE)]
    return readonly(np.sort(sample, axis=0)[len(sample) // 2], np.float64)
