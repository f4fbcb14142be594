"""Sum a node's rows into buckets, and find the mask of those in use."""

from typing import Any

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper
from briskfit.tree._buckets import MISSING, N_BUCKETS
from briskfit.tree._growth import contract

#: Adding to one bucket row after row makes each addition wait for the last, so a large node sums
#: into copies of the table by turns.
COPIES = 4
#: Buckets from one copy to the next. Addresses a multiple of 4 KB apart would stall each other.
STRIDE = N_BUCKETS + 19
_MOST_TO_COPY = 640  # numbers in a table, or its copies would overfill the first cache

# Row b has bit b of its four words set.
_BITS = np.packbits(np.eye(N_BUCKETS, dtype=np.uint8), axis=1, bitorder="little").view("<u8")


@helper
def fill(target: Any, node: Any, rows: Array, codes: Array, n_buckets: int) -> Any:
    """Returns four words with a bit for each bucket in use.

    Codes are below ``n_buckets``, or `MISSING`.
    """
    used, width, done = simd.splat(np.uint64(0), 4), np.uint64(node.width), 0
    if len(rows) >= 32 + (8 + node.width) * n_buckets:
        stride = np.uint64(STRIDE if (4 + node.width) * n_buckets <= _MOST_TO_COPY else 0)
        for group in range(len(rows) >> 2):
            done = 4 * group
            first, second = codes[rows[done]], codes[rows[done + 1]] + stride
            third = codes[rows[done + 2]] + stride + stride
            fourth = codes[rows[done + 3]] + stride + stride + stride
            contract.add_to_bucket(target, width, done, np.uint64(first))
            contract.add_to_bucket(target, width, done + 1, second)
            contract.add_to_bucket(target, width, done + 2, third)
            contract.add_to_bucket(target, width, done + 3, fourth)
        done = len(rows) & ~3
        for index in range(n_buckets + 1):
            bucket = index if index < n_buckets else MISSING
            if stride:
                contract.merge_bucket(target, node, bucket)
            if contract.count_rows(target, node, bucket):
                used |= simd.load(_BITS, 4 * bucket, 4)
    for place in range(done, len(rows)):
        code = codes[rows[np.uint64(place)]]
        contract.add_to_bucket(target, width, place, np.uint64(code))
        used |= simd.load(_BITS, 4 * code, 4)
    return used


@helper
def merge_copies(table: Array, bucket: int, width: int) -> None:
    """Move a bucket's other copies into the first. Each holds ``width`` numbers."""
    for quad in range(width >> 2):
        at = bucket * width + 4 * quad
        total = simd.load(table, at, 4)
        for copy in range(1, COPIES):
            total += simd.load(table, at + copy * STRIDE * width, 4)
            simd.store(table, at + copy * STRIDE * width, simd.splat(table.dtype.type(0), 4))
        simd.store(table, at, total)


@helper
def merge_single(table: Array, bucket: int) -> None:
    """`merge_copies`, for a table of one number per bucket."""
    for copy in range(1, COPIES):
        other = np.uint64(bucket + copy * STRIDE)
        table[np.uint64(bucket)] += table[other]
        table[other] = 0
