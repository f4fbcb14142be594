"""The one predictor: send rows down trees.

Eight rows descend together without a branch, so that their cache misses overlap. A forest is
far larger than the cache, so what will be needed next is fetched a little at a time meanwhile.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import load, prefetch, select, store
from briskfit.tree._nodes import BY_SUBSET, MISSING_LEFT, in_subset

_NODES_PER_LINE = 4  # of the cache
_NARROW = 64  # columns, of which a walk reads most lines
_CACHED_CELLS = 1 << 15  # fewer stay in the cache from tree to tree
_MOST_LINES = 96  # of a tree per group of rows, or too little of it would be needed


class Paths(NamedTuple):
    splits: Array
    starts: Array
    value: Array  # a row per node or, if ``ends`` is not empty, per entry of a CSR matrix
    slots: Array
    ends: Array


class Detours(NamedTuple):
    """What missing values and categories need. Without them, pass None and skip their tests."""

    flags: Array
    subsets: Array
    subset_starts: Array


@helper
def _goes_left(split: Any, detours: Any, tree: int, node: Any, cell: float) -> Any:
    left = cell <= split.threshold
    if detours is not None:
        flags = detours.flags[node]
        if flags & BY_SUBSET:
            offset = detours.subset_starts[tree] + np.int64(split.threshold)
            left = in_subset(detours.subsets, offset, cell)
        left |= (cell != cell) & (flags & MISSING_LEFT != 0)
    return left


@helper
def _step(splits: Array, detours: Any, tree: int, node: Any, X: Array, row: Any) -> Any:
    split = splits[node]
    left = _goes_left(split, detours, tree, node, X[row, split.feature])
    return node + select(left, np.uint64(1), np.uint64(split.jump))


@helper
def _fetch_ahead(paths: Paths, tree: int, X: Array, group: int, lines: int) -> None:
    """While one group of rows walks, ask for the next group and for some of the next tree."""
    if X.shape[1] <= _NARROW and X.size > _CACHED_CELLS:
        for line in range(X.shape[1]):
            prefetch(X, 8 * ((group + 1) * X.shape[1] + line))
    for line in range(group * lines, (group + 1) * lines):
        prefetch(paths.splits, paths.starts[tree + 1] + _NODES_PER_LINE * line)


@helper
def _fetch_values(paths: Paths, leaves: Array) -> None:
    for lane in range(8):
        if len(paths.ends):
            prefetch(paths.ends, leaves[lane])
        else:
            prefetch(paths.value, leaves[lane] * paths.value.shape[1])


@helper
def _descend(paths: Paths, detours: Any, tree: int, X: Array, leaves: Array) -> None:
    splits, root, groups = paths.splits, np.uint64(paths.starts[tree]), len(X) >> 3
    lines = (paths.starts[tree + 1] - paths.starts[tree]) // _NODES_PER_LINE // (groups + 1) + 1
    lines *= lines <= _MOST_LINES
    for group in range(groups):
        _fetch_ahead(paths, tree, X, group, lines)
        rows = X[8 * group : 8 * group + 8]
        a = b = c = d = e = f = g = h = root
        while True:
            a = _step(splits, detours, tree, a, rows, 0)
            b = _step(splits, detours, tree, b, rows, 1)
            c = _step(splits, detours, tree, c, rows, 2)
            d = _step(splits, detours, tree, d, rows, 3)
            e = _step(splits, detours, tree, e, rows, 4)
            f = _step(splits, detours, tree, f, rows, 5)
            g = _step(splits, detours, tree, g, rows, 6)
            h = _step(splits, detours, tree, h, rows, 7)
            moving = splits[a].jump | splits[b].jump | splits[c].jump | splits[d].jump
            if not moving | splits[e].jump | splits[f].jump | splits[g].jump | splits[h].jump:
                break
        found = leaves[8 * group : 8 * group + 8]
        found[0], found[1], found[2], found[3] = a, b, c, d
        found[4], found[5], found[6], found[7] = e, f, g, h
        _fetch_values(paths, found)
    for row in range(8 * groups, len(X)):
        node = root
        while splits[node].jump:
            node = _step(splits, detours, tree, node, X, row)
        leaves[row] = node


@helper
def add_leaf_values(paths: Paths, leaves: Array, sums: Array, column: Any) -> None:
    value = paths.value
    if len(paths.ends):
        for row in range(len(sums)):
            leaf = leaves[row]
            entry, end = np.uint64(paths.ends[leaf]), np.uint64(paths.ends[leaf + np.uint64(1)])
            while entry < end:
                sums[row, np.uint32(paths.slots[entry])] += value[entry, 0]
                entry += np.uint64(1)
    elif value.shape[1] == 1:
        for row in range(len(sums)):
            sums[row, column] += value[leaves[row], 0]
    elif value.shape[1] == 2:
        for row in range(len(sums)):
            store(sums, 2 * row, load(sums, 2 * row, 2) + load(value, 2 * leaves[row], 2))
    else:
        for row in range(len(sums)):
            for slot in range(value.shape[1]):
                sums[row, slot] += value[leaves[row], slot]


@kernel
def walk(
    paths: Paths, detours: Any, first: int, last: int, X: Array, leaves: Array, sums: Array
) -> None:
    """Send ``X`` down the trees from ``first`` to ``last``.

    If ``sums`` has columns, the leaves' values are added to it, tree by tree, and ``leaves`` is one
    row of scratch whose length is the number of rows to take at a time. Trees of one value take
    turns at the columns. Otherwise ``leaves[tree - first, row]`` receives each leaf.
    """
    tile, columns = leaves.shape[1], sums.shape[1]
    for start in range(0, len(X), tile):
        for tree in range(first, last):
            found = leaves[0 if columns else tree - first]
            _descend(paths, detours, tree, X[start : start + tile], found)
            if columns:
                column = np.uint64(tree % columns)
                add_leaf_values(paths, found, sums[start : start + tile], column)


@kernel
def walk_stored(
    paths: Paths, detours: Any, first: int, rows: Any, cells: Array, leaves: Array, sums: Array
) -> None:
    """`walk` for wide CSR rows, which are spread over the zeros of ``cells`` one at a time.

    Nearly every test finds a zero, so a branch is quicker here. ``leaves`` has a row for each tree
    from ``first``, and is always filled.
    """
    splits = paths.splits
    for row in range(leaves.shape[1]):
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            cells[rows.indices[entry]] = rows.data[entry]
        for tree in range(first, first + len(leaves)):
            node = np.uint64(paths.starts[tree])
            while True:
                while _goes_left(splits[node], detours, tree, node, cells[splits[node].feature]):
                    node += np.uint64(1)
                if not splits[node].jump:
                    break
                node += splits[node].jump
            leaves[tree - first, row] = node
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            cells[rows.indices[entry]] = 0.0
    for tree in range(len(leaves) if sums.shape[1] else 0):
        add_leaf_values(paths, leaves[tree], sums, np.uint64((first + tree) % sums.shape[1]))


@kernel
def trace_paths(splits: Array, leaves: Array, indptr: Array, indices: Array) -> None:
    """List the nodes from the root to each leaf of one tree."""
    for row in range(len(leaves)):
        node = 0
        for entry in range(indptr[row], indptr[row + 1]):
            indices[entry] = node
            right: Any = node + np.int64(splits[node].jump)
            node = right if leaves[row] >= right else node + 1
