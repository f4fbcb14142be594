"""The passes over rows: turn gradients into pairs, divide a node, and add pairs up by bucket."""

from typing import Any

import numpy as np

from briskfit._core.kernel import Array, helper
from briskfit._core.simd import load, prefetch, store
from briskfit.ensemble._histogram._layout import GROUP, STRIDE

TILE = 256  # shards start at multiples of this
_ROWS_PER_PASS = 4096  # their cells stay in the second-level cache from one group to the next
_AHEAD = 24


@helper(reorder=True)
def largest_tile(terms: Array) -> float:
    """The largest sum of magnitudes in any tile: a bound that does not depend on the shards."""
    largest = 0.0
    for start in range(0, len(terms), TILE):
        tile, size = terms[start : start + TILE], 0.0
        for row in range(len(tile)):
            size += abs(tile[row])
        largest = max(largest, size) if size == size else np.inf
    return largest


@helper
def make_pairs(gradients: Array, hessians: Array, rules: Any, pairs: Array) -> tuple[Any, Any]:
    """Round each row to its pair, and return their sum."""
    gradient_scale, hessian_scale = rules.gradient_scale, rules.hessian_scale
    bits, gradient_sum, mass_sum = rules.count_bits, np.int64(0), np.int64(0)
    for row in range(len(gradients)):
        gradient = np.int64(gradients[row] * gradient_scale)
        mass = (np.int64(hessians[row] * hessian_scale + 0.5) << bits) + 1
        pairs[row, 0], pairs[row, 1] = gradient, mass
        gradient_sum += gradient
        mass_sum += mass
    return gradient_sum, mass_sum


@helper
def divide(codes: Array, sides: Array, rows: Array, spare: Array) -> Any:
    """Move the rows that go left to the front, in order and without a branch, and count them."""
    n_left = np.uint64(0)
    for place in range(len(rows)):
        row = rows[place]
        goes_left = sides[codes[row]]
        rows[n_left] = row
        spare[np.uint64(place) - n_left] = row
        n_left += goes_left
    right = rows[np.int64(n_left) :]
    for place in range(len(right)):
        right[place] = spare[place]
    return np.int64(n_left)


@helper
def _add_pair(tally: Array, place: int, pair: Any) -> None:
    store(tally, place, load(tally, place, 2) + pair)


@helper(inline=False)
def tally_group(
    by_row: Array, pairs: Array, rows: Array, first: int, width: int, tally: Array
) -> None:
    """Add the pairs of ``rows`` to the tallies of at most `GROUP` columns, from ``first`` on."""
    last = len(rows) - 1
    for place in range(len(rows)):
        coming = np.int64(rows[np.uint64(min(place + _AHEAD, last))])
        prefetch(by_row, coming * by_row.shape[1] + first)
        prefetch(pairs, 2 * coming)
        row = rows[place]
        pair = load(pairs, 2 * np.int64(row), 2)
        for column in range(GROUP):
            if column < width:
                code = by_row[row, np.uint64(first + column)]
                _add_pair(tally, STRIDE * column + 2 * np.int64(code), pair)


@helper
def tally_all(by_row: Array, pairs: Array, rows: Array, tally: Array) -> None:
    n_columns = by_row.shape[1]
    passes = (n_columns + GROUP - 1) // GROUP
    width = (n_columns + passes - 1) // passes
    for start in range(0, len(rows), _ROWS_PER_PASS):
        some = rows[start : start + _ROWS_PER_PASS]
        for first in range(0, n_columns, width):
            count = min(width, n_columns - first)
            tally_group(by_row, pairs, some, first, count, tally[STRIDE * first :])


@helper
def tally_wide(codes: Array, pairs: Array, rows: Array, tally: Array) -> None:
    for place in range(len(rows)):
        row = rows[place]
        _add_pair(tally, 2 * np.int64(codes[row]), load(pairs, 2 * np.int64(row), 2))


@helper
def move_tally(source: Array, target: Array, words: int) -> None:
    for word in range(words):
        target[word] += source[word]
        source[word] = 0


@helper
def accumulate(tally: Array, gradients: Array, masses: Array) -> None:
    """Turn a column's tally into running sums, and clear it."""
    gradient = mass = 0
    for bucket in range(len(gradients)):
        gradient += tally[2 * bucket]
        mass += tally[2 * bucket + 1]
        gradients[bucket], masses[bucket] = gradient, mass
    for word in range(2 * len(gradients)):
        tally[word] = 0
