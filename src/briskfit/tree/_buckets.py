"""Cut a column into at most 255 buckets of nearly equal weight, plus one for the missing."""

from typing import Any

import numpy as np

from briskfit._core.kernel import Array, kernel
from briskfit._core.simd import select

N_BUCKETS = 256
MISSING = N_BUCKETS - 1

_SAMPLE_ROWS = 20_000


def bucket_column(column: Array, codes: Array, low: Array, high: Array) -> None:
    """Give each cell its bucket, and each bucket its lowest and highest value.

    ``column`` is contiguous ``float64``. With at most 255 distinct values each has its own bucket.
    Unused buckets have a ``low`` of infinity.
    """
    step = len(column) // _SAMPLE_ROWS | 1
    tops = np.empty(N_BUCKETS)
    few = _choose_tops(np.sort(column[::step]), tops)
    _assign(column, tops, codes, low, high)
    if few and step > 1 and (low < high).any():  # the sample missed some values
        _choose_tops(np.sort(column), tops)
        _assign(column, tops, codes, low, high)


@kernel
def _choose_tops(ordered: Array, tops: Array) -> bool:
    """Find each bucket's upper limit. Say whether every value has a bucket to itself."""
    size = len(ordered)
    while size and np.isnan(ordered[size - 1]):
        size -= 1
    steps = 0
    for place in range(1, size):
        steps += ordered[place] != ordered[place - 1]
    few = steps < MISSING
    used, start, run_start = 0, 0, 0
    for place in range(1, size):
        if ordered[place] != ordered[place - 1]:
            share = (size - start) / (MISSING - used)
            if place - run_start >= share and run_start > start and used < MISSING - 1:
                tops[used] = ordered[run_start - 1]  # a common value is not mixed with others
                used, start = used + 1, run_start
            if (steps < MISSING - used or place - start >= share) and used < MISSING - 1:
                tops[used] = ordered[place - 1]
                used, start = used + 1, place
            steps, run_start = steps - 1, place
    for bucket in range(used, N_BUCKETS):
        tops[bucket] = np.inf
    return few


@kernel
def _assign(column: Array, tops: Array, codes: Array, low: Array, high: Array) -> None:
    for bucket in range(N_BUCKETS):
        low[bucket], high[bucket] = np.inf, -np.inf
    for row in range(len(column)):
        cell = column[row]
        code: Any = np.uint64(0)
        for shift in range(8):
            half = np.uint64(128 >> shift)
            code += select(tops[code + half - np.uint64(1)] < cell, half, np.uint64(0))
        code = select(cell == cell, code, np.uint64(MISSING))
        codes[row] = code
        low[code] = cell if cell < low[code] else low[code]
        high[code] = cell if cell > high[code] else high[code]
