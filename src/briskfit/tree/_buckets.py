"""Cut a column into at most 255 buckets of nearly equal weight, plus one for the missing."""

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, kernel

N_BUCKETS = 256
MISSING = N_BUCKETS - 1

_SAMPLE_ROWS = 20_000


def bucket_column(
    column: Array,
    codes: Array,
    low: Array,
    high: Array,
    limit: int = MISSING,
    weights: Array | None = None,
) -> None:
    """Give each cell its bucket, and each bucket its lowest and highest value.

    ``column`` is contiguous ``float64``. With at most ``limit`` distinct values each has its own
    bucket. Unused buckets have a ``low`` of infinity.
    """
    step = len(column) // _SAMPLE_ROWS | 1
    tops = np.empty(N_BUCKETS)
    few = _choose_tops(*_sort_sample(column, weights, step), limit, tops)
    assign_buckets(column, tops, codes, low, high)
    if few and step > 1 and (low < high).any():  # the sample missed some values
        _choose_tops(*_sort_sample(column, weights, 1), limit, tops)
        assign_buckets(column, tops, codes, low, high)


def bucket_columns(columns: Array, weights: Array | None) -> tuple[Array, Array]:
    """`bucket_column` for each row of ``columns``: the codes, and the lows and then the highs."""
    codes, limits = np.empty(columns.shape, np.uint8), np.empty((len(columns), 2 * N_BUCKETS))
    if columns.shape[1] < N_BUCKETS or (weights is None and columns.shape[1] < _SAMPLE_ROWS):
        before = np.arange(columns.shape[1] + 1.0)  # weights don't matter to so few values
        _bucket_each(columns, np.sort(columns), before, np.empty(N_BUCKETS), codes, limits)
    else:
        for at, column in enumerate(columns):
            low, high = limits[at].reshape(2, -1)
            bucket_column(column, codes[at], low, high, weights=weights)
    return codes, limits


@kernel
def _bucket_each(
    columns: Array, ordered: Array, before: Array, tops: Array, codes: Array, limits: Array
) -> None:
    for at in range(len(columns)):
        _choose_tops(ordered[at], before, np.int64(MISSING), tops)
        assign_buckets(columns[at], tops, codes[at], limits[at][:N_BUCKETS], limits[at][N_BUCKETS:])


def _sort_sample(column: Array, weights: Array | None, step: int) -> tuple[Array, Array]:
    """Every ``step``-th cell in order, and the weight that lies before each place."""
    sample = column[::step]
    if weights is None:
        return np.sort(sample), np.arange(len(sample) + 1.0)
    order = np.argsort(sample)
    return sample[order], np.append(0.0, weights[::step][order].cumsum())


@kernel
def _choose_tops(ordered: Array, before: Array, limit: int, tops: Array) -> bool:
    """Find each bucket's upper limit. Say whether every value has a bucket to itself."""
    size = len(ordered)
    while size and np.isnan(ordered[size - 1]):
        size -= 1
    steps = 0
    for place in range(1, size):
        steps += ordered[place] != ordered[place - 1]
    few = steps < limit
    used, start, run_start = 0, 0, 0
    for place in range(1, size):
        if ordered[place] != ordered[place - 1]:
            share = (before[size] - before[start]) / (limit - used)
            common = before[place] - before[run_start] >= share
            if common and run_start > start and used < limit - 1:
                tops[used] = ordered[run_start - 1]  # a common value is not mixed with others
                used, start = used + 1, run_start
            full = before[place] - before[start] >= share
            if (steps < limit - used or full) and used < limit - 1:
                tops[used] = ordered[place - 1]
                used, start = used + 1, place
            steps, run_start = steps - 1, place
    for bucket in range(used, N_BUCKETS):
        tops[bucket] = np.inf
    return few


@kernel
def assign_buckets(column: Array, tops: Array, codes: Array, low: Array, high: Array) -> None:
    """Count the tops below each cell: among every sixteenth, and then among one run of 16."""
    coarse = simd.splat(0.0, 16)
    for run in range(16):
        coarse = simd.with_lane(coarse, run, tops[16 * run + 15])
    for bucket in range(N_BUCKETS):
        low[bucket], high[bucket] = np.inf, -np.inf
    for row in range(len(column)):
        cell = column[row]
        first = 16 * simd.count_ones(simd.bitmask(coarse < cell))
        code = first + simd.count_ones(simd.bitmask(simd.load(tops, first, 16) < cell))
        codes[row] = code if cell == cell else MISSING
    for row in range(len(column)):
        cell, code = column[row], codes[row]
        if cell < low[code]:
            low[code] = cell
        if cell > high[code]:
            high[code] = cell
