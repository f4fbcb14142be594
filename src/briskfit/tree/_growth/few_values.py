"""Give each value of a column a bucket of its own, if they are few. Hashing spares the sort."""

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper, kernel
from briskfit.tree._buckets import MISSING, N_BUCKETS

_SLOT_BITS = 12
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


def bucket_few_values(columns: Array) -> tuple[Array, Array, Array]:
    """The codes and limits of `bucket_columns`, and each column's number of values, or -1."""
    codes, limits = np.empty(columns.shape, np.uint8), np.empty((len(columns), 2 * N_BUCKETS))
    sizes, slots = np.empty(len(columns), np.int64), np.empty(1 << _SLOT_BITS, np.uint8)
    _bucket_each(columns, slots, np.empty(N_BUCKETS), codes, limits, sizes)
    return codes, limits, sizes


@kernel
def _bucket_each(
    columns: Array, slots: Array, values: Array, codes: Array, limits: Array, sizes: Array
) -> None:
    for at in range(len(columns)):
        sizes[at] = size = _number_values(columns[at], slots, values, codes[at])
        if size < 0:
            continue
        ranks, own_codes = slots, codes[at]
        ranks[MISSING], limits[at, MISSING] = MISSING, np.inf
        for number in range(size):
            rank = 0
            for other in range(size):
                rank += values[other] < values[number]
            ranks[number] = rank
            limits[at, rank] = limits[at, N_BUCKETS + rank] = values[number]
        for row in range(len(own_codes)):
            own_codes[row] = ranks[own_codes[row]]


@helper
def _number_values(column: Array, slots: Array, values: Array, numbers: Array) -> int:
    """Number the values as they come. Returns their count, or -1 on finding too many."""
    for place in range(len(slots)):
        slots[place] = MISSING
    count, values[MISSING] = 0, np.nan
    for row in range(len(column)):
        cell = column[row] + 0.0  # so that -0 is 0
        bits = simd.reinterpret(cell, np.uint64)
        slot = (bits ^ bits >> np.uint64(32)) * _SPREAD >> np.uint64(64 - _SLOT_BITS)
        while values[slots[slot]] != cell and cell == cell:
            if slots[slot] != MISSING:
                slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
            elif count == MISSING:
                return -1
            else:
                slots[slot], values[count], count = count, cell, count + 1
        numbers[row] = slots[slot] if cell == cell else MISSING
    return count
