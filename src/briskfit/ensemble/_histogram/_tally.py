"""The passes over rows: turn gradients into pairs, divide a node, and add pairs up by bucket."""

from typing import Any

import numpy as np

from briskfit._core.kernel import Array, helper
from briskfit._core.simd import load, prefetch, select, store
from briskfit.ensemble._histogram._layout import GROUP, STRIDE

TILE = 256  # shards start at multiples of this
_ROWS_PER_PASS = 4096  # their cells stay in the second-level cache from one group to the next
_AHEAD = 24
_COARSE = 1024  # a packed gradient below this has fewer than three digits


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
    always_counts = 1 - rules.skip_weightless
    bits, gradient_sum, mass_sum = rules.count_bits, np.int64(0), np.int64(0)
    for row in range(len(gradients)):
        gradient = np.int64(gradients[row] * gradient_scale)
        weighty = np.int64(hessians[row] > 0)
        hessian = max(np.int64(hessians[row] * hessian_scale + 0.5), weighty)
        mass = (hessian << bits) + (weighty | always_counts)
        pairs[2 * row], pairs[2 * row + 1] = gradient, mass
        gradient_sum += gradient
        mass_sum += mass
    return gradient_sum, mass_sum


@helper
def pack(gradients: Array, rules: Any, words: Array) -> tuple[Any, int]:
    """Round each row to one word. Returns the gradients' sum, and how many became coarse."""
    scale, bits, gradient_sum, coarse = rules.gradient_scale, rules.count_bits, np.int64(0), 0
    for row in range(len(gradients)):
        gradient = np.int64(np.rint(gradients[row] * scale))
        words[row] = (gradient << bits) + 1
        gradient_sum += gradient
        coarse += (abs(gradient) < _COARSE) & (gradients[row] != 0)
    return gradient_sum, coarse


@helper
def divide(codes: Array, sides: Array, order: Array, start: int, stop: int, spare: int) -> Any:
    """Move the rows that go left to the front, in order, and return where the others start.

    Those wait meanwhile from ``spare`` on, so that each row takes one store and no branch.
    """
    rows, left, right = order[start:stop], np.uint64(start), np.uint64(spare)
    for place in range(len(rows)):
        row = rows[place]
        goes_left = np.uint64(sides[codes[row]])
        order[select(goes_left != np.uint64(0), left, right)] = row
        left, right = left + goes_left, right + (goes_left ^ np.uint64(1))
    others, waiting = order[np.int64(left) : stop], order[spare:]
    for place in range(len(others)):
        others[place] = waiting[place]
    return np.int64(left)


@helper
def _add_pair(tally: Array, place: int, pair: Any) -> None:
    store(tally, place, load(tally, place, 2) + pair)


@helper(inline=False)
def tally_columns(
    by_row: Array, pairs: Array, packed: int, rows: Array, begin: int, end: int, tally: Array
) -> None:
    """Add ``rows`` to the tallies of the columns from ``begin`` to ``end``."""
    n_columns, last = by_row.shape[1], len(rows) - 1
    for start in range(0, len(rows), _ROWS_PER_PASS):
        for first in range(begin, end, GROUP):
            width, own = min(GROUP, end - first), tally[STRIDE * (first - begin) :]
            for place in range(start, min(start + _ROWS_PER_PASS, len(rows))):
                coming = np.int64(rows[np.uint64(min(place + _AHEAD, last))])
                prefetch(by_row, coming * n_columns + first)
                prefetch(by_row, coming * n_columns + first + width - 1)
                prefetch(pairs, coming * (2 - packed))
                row = rows[np.uint64(place)]
                codes = by_row[row]
                if packed:
                    word = pairs[row]
                    for column in range(width):
                        code = np.int64(codes[np.uint64(first + column)])
                        own[np.uint64(STRIDE * column + code)] += word
                else:
                    pair = load(pairs, 2 * np.int64(row), 2)
                    for column in range(width):
                        code = np.int64(codes[np.uint64(first + column)])
                        _add_pair(own, STRIDE * column + 2 * code, pair)


@helper
def tally_wide(codes: Array, pairs: Array, packed: int, rows: Array, tally: Array) -> None:
    for place in range(len(rows)):
        row = rows[place]
        if packed:
            tally[codes[row]] += pairs[row]
        else:
            _add_pair(tally, 2 * np.int64(codes[row]), load(pairs, 2 * np.int64(row), 2))


@helper
def move_tally(source: Array, target: Array, words: int) -> None:
    for word in range(words):
        target[word] += source[word]
        source[word] = 0


@helper
def accumulate(tally: Array, rules: Any, gradients: Array, masses: Array) -> None:
    """Turn a column's tally into running sums, and clear it."""
    gradient = mass = word = 0
    if rules.packed:
        bits = rules.count_bits
        for bucket in range(len(gradients)):
            word += tally[bucket]
            count = word & ((1 << bits) - 1)
            gradients[bucket], masses[bucket] = word >> bits, count << bits | count
    else:
        for bucket in range(len(gradients)):
            gradient += tally[2 * bucket]
            mass += tally[2 * bucket + 1]
            gradients[bucket], masses[bucket] = gradient, mass
    for word in range((2 - rules.packed) * len(gradients)):
        tally[word] = 0
