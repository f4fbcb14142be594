"""Search a column by summing a node's rows into its buckets.

A mask of the buckets in use spares a small node the other 250.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper
from briskfit._core.partial import gather
from briskfit.tree._buckets import MISSING, N_BUCKETS
from briskfit.tree._growth import contract
from briskfit.tree._growth.blocks import count_blocks, read_block
from briskfit.tree._growth.histogram import fill


class Bucketed(NamedTuple):
    codes: Array  # per feature and row
    limits: Array  # per feature: each bucket's lowest value, then each bucket's highest
    sizes: Array  # per feature: its number of buckets


@contract.search.case(Bucketed)
@helper
def _search(columns: Bucketed, target: Any, rules: Any, node: Any, rows: Array) -> Any:
    used = fill(target, node, rows, columns.codes[node.trying], columns.sizes[node.trying])
    scan(target, rules, node, used, columns.limits[node.trying])
    return count_buckets(used) > 1


@helper
def count_buckets(mask: Any) -> int:
    count = 0
    for word in range(4):
        count += simd.count_ones(simd.lane(mask, word))
    return count


@helper
def scan(target: Any, rules: Any, node: Any, used: Any, limits: Array) -> bool:
    """Offer the gaps between buckets, with the missing on the right and then on the left."""
    missing = np.int64(simd.lane(used, 3) >> np.uint64(63))
    best_below, best_above, best_side = 0, -1, 0
    for side in range(missing + 1):
        left, below = contract.empty_side(target, node), -1
        if side:
            left = contract.add_bucket(target, node, left, MISSING, True)
        for word in range(4):
            bits = simd.lane(used, word)
            while bits:
                bucket = 64 * word + simd.trailing_zeros(bits)
                bits &= bits - np.uint64(1)
                if contract.consider(target, rules, node, left):
                    best_below, best_above, best_side = below, bucket, side
                left = contract.add_bucket(target, node, left, bucket, side == missing)
                below = bucket
    if best_above < 0:
        return False
    node.cut = best_below
    highest = limits[N_BUCKETS + best_below] if best_below >= 0 else -np.inf
    node.threshold = contract.between(highest, limits[best_above])
    if missing:
        node.missing_left = best_side
    return True


@contract.mark_left.case(Bucketed)
@helper
def _mark_left(columns: Bucketed, node: Any, rows: Array, marks: Array) -> None:
    # Adding 1 turns the missing bucket, the last, into the first.
    codes, turn = columns.codes[node.feature], node.missing_left
    cut = node.cut + turn
    for block in range(count_blocks(rows)):
        marks[block] = simd.bitmask(gather(codes, read_block(rows, block)) + turn <= cut)
