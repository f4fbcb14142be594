"""A quicker way through small trees: put every test to many rows at once, in vectors.

A row holds one bit for each leaf, from left to right. A test that sends it right clears the bits of
the leaves on the left, whether or not the row gets that far, and the lowest bit that is left is its
leaf (Lucchese et al., 2015). No test waits for another, and no lane reads an address of its own.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.aligned import aligned_zeros
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import load, reinterpret, select, splat, store, trailing_zeros
from briskfit.tree._nodes import BY_SUBSET, MISSING_LEFT
from briskfit.tree._walk import Paths, add_leaf_values

MOST_NODES = 127  # so that a tree's leaves fit one word
LANES = 32
_WORD = 64


class Tests(NamedTuple):
    thresholds: Array  # for a test of categories, the bits of those that go left
    sources: Array  # where in a tile each test's cells start
    survivors: Array  # uint64: the leaves that remain for a row that goes right
    starts: Array  # each tree's first test, then the end
    middles: Array  # each tree's first test of categories, which come after those of numbers
    leaves: Array  # uint32: every leaf's node. A tree has one more of them than it has tests.
    inputs: Array  # for each row of a tile: four times its column, plus the tests' flags


def list_tests(
    splits: Array, flags: Array, starts: Array, subsets: Array, subset_starts: Array
) -> Tests | None:
    """For trees of at most `MOST_NODES` nodes. None unless every subset fits one word."""
    inner = np.flatnonzero(splits["jump"])
    leaves = np.flatnonzero(splits["jump"] == 0)
    trees = np.searchsorted(starts, inner, "right") - 1
    ends = [starts[trees], inner, inner + splits["jump"][inner]]
    first, low, high = np.searchsorted(leaves, ends)
    below_low, below_high = np.uint64(1) << np.array([low - first, high - first], np.uint64)
    thresholds, kinds = splits["threshold"][inner], flags[inner] & (MISSING_LEFT | BY_SUBSET)
    if len(chosen := np.flatnonzero(kinds & BY_SUBSET)):
        bits = _bits_of(subsets, subset_starts[trees[chosen]] + thresholds[chosen].astype(np.int64))
        if bits is None:
            return None
        thresholds.view(np.uint64)[chosen] = bits
        empty = chosen[bits == 0]  # only the missing can go left, as in a test of numbers
        thresholds[empty] = np.where(kinds[empty] & MISSING_LEFT, -np.inf, np.nan)
        kinds[empty] &= MISSING_LEFT
    ranks = 2 * trees + (kinds & BY_SUBSET > 0)
    order = ranks.argsort(kind="stable")
    keys = 4 * splits["feature"][inner].astype(np.int64) + kinds
    inputs, sources = np.unique(keys[order], return_inverse=True)
    return Tests(
        thresholds[order],
        sources * LANES,
        ~(below_high - below_low)[order],
        np.searchsorted(inner, starts),
        np.searchsorted(ranks[order], 2 * np.arange(len(starts) - 1) + 1),
        leaves.astype(np.uint32),
        inputs,
    )


def _bits_of(subsets: Array, headers: Array) -> Array | None:
    lengths, words = subsets[headers], np.append(subsets, [0, 0]).astype(np.uint32)
    if lengths.min() < 0 or lengths.max() > _WORD // 32:
        return None
    low, high = (np.uint64(words[headers + 1 + n] * (lengths > n)) for n in range(2))
    return np.asarray(low | high << np.uint64(32))


def sweep(paths: Paths, tests: Tests, trees: range, X: Array, sums: Array) -> None:
    """Add the leaves' values to ``sums``, as `briskfit.tree._walk.walk` does."""
    tile = aligned_zeros((len(tests.inputs) * LANES,), np.float64)
    scratch = tile, np.empty(LANES, np.uint64), np.empty(LANES, np.uint32)
    _sweep(paths, tests, trees.start, trees.stop, X, sums, *scratch)


@helper
def _fill_tile(inputs: Array, rows: Array, tile: Array) -> None:
    for place in range(len(inputs)):
        column, cells = np.uint64(inputs[place] >> 2), tile[place * LANES :]
        if inputs[place] & BY_SUBSET:  # a category becomes its bit, and the missing all or none
            for row in range(len(rows)):
                cell, bits = rows[row, column], np.int64(0)
                if 0 <= cell < _WORD:
                    bits = 1 << np.int64(cell)
                elif cell != cell and inputs[place] & MISSING_LEFT:
                    bits = np.int64(-1)
                cells[row] = reinterpret(bits, np.float64)
            continue
        stand_in = -np.inf if inputs[place] & MISSING_LEFT else np.nan
        for row in range(len(rows)):
            cell = rows[row, column]
            cells[row] = select(cell == cell, cell, stand_in)


@kernel
def _sweep(
    paths: Paths,
    tests: Tests,
    first: int,
    last: int,
    X: Array,
    sums: Array,
    tile: Array,
    words: Array,
    found: Array,
) -> None:
    for start in range(0, len(X), LANES):
        _fill_tile(tests.inputs, X[start : start + LANES], tile)
        part, column = sums[start : start + LANES], first % sums.shape[1]
        for tree in range(first, last):
            possible: Any = splat(~np.uint64(0), LANES)
            for test in range(np.uint64(tests.starts[tree]), np.uint64(tests.middles[tree])):
                left = load(tile, tests.sources[test], LANES) <= tests.thresholds[test]
                possible = select(left, possible, possible & tests.survivors[test])
            for test in range(np.uint64(tests.middles[tree]), np.uint64(tests.starts[tree + 1])):
                bits = reinterpret(load(tile, tests.sources[test], LANES), np.int64)
                left = bits & reinterpret(tests.thresholds[test], np.int64) != 0
                possible = select(left, possible, possible & tests.survivors[test])
            store(words, 0, possible)
            leaves = tests.leaves[tests.starts[tree] + tree :]
            for row in range(len(part)):
                found[row] = leaves[np.uint64(trailing_zeros(words[row]))]
            add_leaf_values(paths, found, part, np.uint64(column))
            column = column + 1 if column + 1 < sums.shape[1] else 0
