"""Build a k-d tree.

The tree is complete and numbered as a heap: the root is 1, and node v has children 2v and 2v + 1.
A node is split on its widest column at the median, both judged from a sample, in one pass.

A search steps three levels at a time. The boxes of nodes 8v to 8v + 7 lie side by side as *group*
v, and the rows lie in leaf order in panels of 8, so that one vector serves 8 boxes or 8 rows.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from briskfit._core.aligned import aligned_zeros
from briskfit._core.kernel import Array, helper, kernel, readonly
from briskfit._core.random import below
from briskfit._core.simd import prefetch, select
from briskfit._core.threads import blocks, run
from briskfit.neighbors._found import NO_ROW

_LEAF_ROWS = 64  # the mean leaf holds from half of this up to this
_TASK_ROWS, _TASK_CELLS = 1 << 16, 1 << 18
_SAMPLE = 255


class Splits(NamedTuple):
    order: Array  # int32: row numbers, leaf after leaf
    edges: Array  # leaf i holds order[edges[i]:edges[i + 1]]
    columns: Array  # int32, by node
    values: Array


class Tree(NamedTuple):
    order: Array
    edges: Array
    points: Array  # (panels, columns, 8)
    lows: Array  # (groups, columns, 8)
    highs: Array
    first_rows: Array  # int32, by node: its lowest row number, which settles ties unseen


@helper
def _widest_column(X: Array, sample: Array) -> int:
    widest, widest_spread = 0, -1.0
    for column in range(X.shape[1]):
        total = squares = 0.0
        for row in sample:
            gap = np.float64(X[np.uint64(row), column]) - X[np.uint64(sample[0]), column]
            total, squares = total + gap, squares + gap * gap
        spread = squares - total * total / len(sample)
        if spread > widest_spread:
            widest, widest_spread = column, spread
    return widest


@helper
def _median_place(values: Array) -> int:
    """Where the median is, with equal values ranked by place. Counting needs no branches."""
    for place in range(len(values)):
        rank = 0
        for other in range(len(values)):
            rank += (values[other] < values[place]) | (
                (values[other] == values[place]) & (other < place)
            )
        if rank == len(values) // 2:
            return place
    return 0


@helper
def _partition(X: Array, rows: Array, spare: Array, column: int, pivot: int) -> Any:
    """Stably move the rows before ``pivot`` by (value, row number) to the front, and count them."""
    value = X[pivot, column]
    left = right = np.uint64(0)
    for place in range(len(rows)):
        prefetch(X, rows[np.uint64(min(place + 48, len(rows) - 1))] * X.shape[1] + column)
        row = rows[place]
        cell = X[np.uint64(row), np.uint64(column)]
        before = np.uint64(select(row < pivot, cell <= value, cell < value))
        rows[left] = spare[right] = row
        left, right = left + before, right + (np.uint64(1) - before)
    for place in range(right):
        rows[left + np.uint64(place)] = spare[place]
    return np.int64(left)


@kernel
def _split(
    X: Array, splits: Splits, spare: Array, node: int, span: int, stop: int, sample: Array,
    values: Array,
) -> None:  # fmt: skip
    """Split ``node``, which has ``span`` leaves, and its descendants of more than ``stop``."""
    n_leaves = len(splits.edges) - 1
    count = 1
    while span > stop:
        for each in range(node, node + count):
            leaf = each * span - n_leaves
            start, end = splits.edges[leaf], splits.edges[leaf + span]
            rows = splits.order[start:end]
            size = min(len(rows), _SAMPLE, int(math.sqrt(len(rows))) | 1)
            if size:
                stride = len(rows) // size
                for place in range(size):
                    sample[place] = rows[place * stride + below(each, place, stride)]
                column = _widest_column(X, sample[:size])
                for place in range(size):
                    values[place] = X[sample[place], column]
                pivot = sample[_median_place(values[:size])]
                splits.columns[each], splits.values[each] = column, X[pivot, column]
                start += _partition(X, rows, spare[start:end], column, pivot)
            splits.edges[leaf + span // 2] = start
        node, count, span = 2 * node, 2 * count, span // 2


def split_rows(X: Array, n_jobs: int | None, *, flat: bool = False) -> Splits:
    """Deal the rows into leaves; ``flat`` makes just one."""
    n_leaves = 1 if flat else 1 << ((len(X) - 1) // _LEAF_ROWS).bit_length()
    edges = np.zeros(n_leaves + 1, np.int64)
    edges[-1] = len(X)
    order, spare = np.arange(len(X), dtype=np.int32), np.empty(len(X), np.int32)
    splits = Splits(order, edges, np.zeros(n_leaves, np.int32), np.zeros(n_leaves))

    def split(node: int, rows: Array = X, *, to_leaves: bool = False) -> None:
        span = n_leaves >> (node.bit_length() - 1)
        scratch = np.empty(_SAMPLE, np.int32), np.empty(_SAMPLE)
        _split(rows, splits, spare, node, span, 1 if to_leaves else span // 2, *scratch)

    def split_to_leaves(node: int) -> None:
        """On a copy of the node's rows, which are otherwise one to a cache line."""
        span = n_leaves >> (node.bit_length() - 1)
        own = order[edges[node * span - n_leaves] : edges[(node + 1) * span - n_leaves]]
        numbers = own.copy()
        own[:] = np.arange(len(own))
        split(node, readonly(X.take(numbers, axis=0)), to_leaves=True)
        own[:] = numbers.take(own)

    width = 1
    while width < n_leaves and len(X) > width * min(_TASK_ROWS, _TASK_CELLS // X.shape[1]):
        run(split, range(width, 2 * width), n_jobs)
        width *= 2
    if width == 1 and n_leaves > 1:
        split(1, to_leaves=True)
    elif width < n_leaves:
        run(split_to_leaves, range(width, 2 * width), n_jobs)
    return splits


@kernel
def _fill_leaves(X: Array, tree: Tree, first: int, last: int) -> None:
    n_leaves, width = len(tree.edges) - 1, X.shape[1]
    for leaf in range(first, last):
        start, stop, node = tree.edges[leaf], tree.edges[leaf + 1], n_leaves + leaf
        for place in range(stop, min(2 * stop - start, len(X))):
            prefetch(X, tree.order[place] * width)
        for column in range(width):
            low, high = np.inf, -np.inf
            for place in range(start, stop):
                cell = X[np.uint64(tree.order[np.uint64(place)]), column]
                tree.points[np.uint64(place >> 3), column, place & 7] = cell
                low, high = min(low, cell), max(high, cell)
            tree.lows[node >> 3, column, node & 7] = low
            tree.highs[node >> 3, column, node & 7] = high
        if stop > start:
            tree.first_rows[node] = tree.order[start]


@kernel
def _enclose(tree: Tree) -> None:
    """Give every third level, from the leaves up, the boxes that hold its groups."""
    count = (len(tree.edges) - 1) >> 3
    while count:
        for node in range(count, 2 * count):
            for column in range(tree.lows.shape[1]):
                low, high = np.inf, -np.inf
                for child in range(8):
                    low = min(low, tree.lows[node, column, child])
                    high = max(high, tree.highs[node, column, child])
                tree.lows[node >> 3, column, node & 7] = low
                tree.highs[node >> 3, column, node & 7] = high
            for child in range(8 * node, 8 * node + 8):
                tree.first_rows[node] = min(tree.first_rows[node], tree.first_rows[child])
        count >>= 3


def lay_out(X: Array, splits: Splits, n_jobs: int | None) -> Tree:
    n_leaves, width = len(splits.edges) - 1, X.shape[1]
    n_groups = max(1, n_leaves // 4)
    lows, highs = aligned_zeros((2, n_groups, width, 8), np.float64)
    lows[0], highs[0] = np.inf, -np.inf  # the top group has lanes that stand for no node
    points = aligned_zeros((-(-len(X) // 8), width, 8), np.float64)
    first_rows = np.full(8 * n_groups, NO_ROW, np.int32)
    tree = Tree(splits.order, splits.edges, points, lows, highs, first_rows)
    tasks = blocks(n_leaves, _TASK_ROWS // _LEAF_ROWS)
    run(lambda block: _fill_leaves(X, tree, *block), tasks, n_jobs)
    _enclose(tree)
    return tree


@kernel
def find_homes(queries: Array, columns: Array, values: Array, homes: Array) -> None:
    """Each query's node, at most 16 levels down, counted from the left. ``homes`` starts at 0."""
    for level in range(16):
        if 1 << level >= len(columns):
            break
        for query in range(len(queries)):
            node = np.uint64((1 << level) + homes[query])
            right = queries[query, np.uint64(columns[node])] >= values[node]
            homes[query] = 2 * homes[query] + right
