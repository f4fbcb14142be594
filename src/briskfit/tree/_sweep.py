"""A quicker way through small trees: put every test to many rows at once, in vectors.

A row holds one bit for each leaf, from left to right. A test that sends it right clears the bits of
the leaves on the left, whether or not the row gets that far, and the lowest bit that is left is its
leaf (Lucchese et al., 2015). No test waits for another, and no lane reads an address of its own.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.aligned import aligned_zeros
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import load, select, splat, store, trailing_zeros
from briskfit.tree._nodes import MISSING_LEFT
from briskfit.tree._walk import Paths, add_leaf_values

MOST_NODES = 127  # so that a tree's leaves fit one word
LANES = 32


class Tests(NamedTuple):
    thresholds: Array
    sources: Array  # where in a tile each test's cells start
    survivors: Array  # uint64: the leaves that remain for a row that goes right
    starts: Array  # each tree's first test, then the end
    leaves: Array  # uint32: every leaf's node. A tree has one more of them than it has tests.
    inputs: Array  # for each row of a tile: twice its column, plus 1 if the missing go left


def list_tests(splits: Array, flags: Array, starts: Array) -> Tests:
    """For trees of at most `MOST_NODES` nodes that split on numbers only."""
    inner = np.flatnonzero(splits["jump"])
    leaves = np.flatnonzero(splits["jump"] == 0)
    roots = starts[np.searchsorted(starts, inner, "right") - 1]
    first, low, high = np.searchsorted(leaves, [roots, inner, inner + splits["jump"][inner]])
    below_low, below_high = np.uint64(1) << np.array([low - first, high - first], np.uint64)
    keys = 2 * splits["feature"][inner].astype(np.int64) + (flags[inner] & MISSING_LEFT)
    inputs, sources = np.unique(keys, return_inverse=True)
    return Tests(
        splits["threshold"][inner],
        sources * LANES,
        ~(below_high - below_low),
        np.searchsorted(inner, starts),
        leaves.astype(np.uint32),
        inputs,
    )


def sweep(paths: Paths, tests: Tests, trees: range, X: Array, sums: Array) -> None:
    """Add the leaves' values to ``sums``, as `briskfit.tree._walk.walk` does."""
    tile = aligned_zeros((len(tests.inputs) * LANES,), np.float64)
    scratch = tile, np.empty(LANES, np.uint64), np.empty(LANES, np.uint32)
    _sweep(paths, tests, trees.start, trees.stop, X, sums, *scratch)


@helper
def _fill_tile(inputs: Array, rows: Array, tile: Array) -> None:
    for place in range(len(inputs)):
        column, cells = np.uint64(inputs[place] >> 1), tile[place * LANES :]
        stand_in = -np.inf if inputs[place] & 1 else np.nan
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
            for test in range(np.uint64(tests.starts[tree]), np.uint64(tests.starts[tree + 1])):
                left = load(tile, tests.sources[test], LANES) <= tests.thresholds[test]
                possible = select(left, possible, possible & tests.survivors[test])
            store(words, 0, possible)
            leaves = tests.leaves[tests.starts[tree] + tree :]
            for row in range(len(part)):
                found[row] = leaves[np.uint64(trailing_zeros(words[row]))]
            add_leaf_values(paths, found, part, np.uint64(column))
            column = column + 1 if column + 1 < sums.shape[1] else 0
