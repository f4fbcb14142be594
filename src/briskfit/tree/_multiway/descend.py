"""Send rows down a multiway tree."""

from typing import NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper, kernel


class Routes(NamedTuple):
    first_child: Array
    n_children: Array
    feature: Array
    by_range: Array
    key: Array
    weight: Array
    value: Array


@helper
def _find_branch(routes: Routes, node: int, cell: float) -> int:
    """The child that takes a cell, or else the one for missing cells, or else -1."""
    low = routes.first_child[node]
    end = low + routes.n_children[node]
    fallback = end - 1 if np.isnan(routes.key[end - 1]) else -1
    high = end = end - (fallback >= 0)
    while low < high:
        middle = (low + high) >> 1
        if routes.key[middle] >= cell:
            high = middle
        else:
            low = middle + 1
    return low if low < end and (routes.by_range[node] or routes.key[low] == cell) else fallback


@kernel
def descend(
    routes: Routes,
    X: Array,
    share_out: bool,
    labels: Array,
    weights: Array,
    pending: Array,
    sums: Array,
) -> None:
    """Follow each row to where it ends: a leaf or, unless ``share_out``, a node with no branch.

    With no ``labels``, add the value of those nodes to the row's ``sums``. With them, add the row's
    weight to the ``sums`` of the node and label. ``pending`` has room for a pair per node.
    """
    for row in range(len(X)):
        pending[0, 0], pending[0, 1], waiting = 0, 1, 1
        while waiting:
            waiting -= 1
            node, share = np.int64(pending[waiting, 0]), pending[waiting, 1]
            while routes.n_children[node]:
                child = _find_branch(routes, node, X[row, routes.feature[node]])
                if child < 0:
                    break
                node = child
            if share_out and routes.n_children[node]:
                first = routes.first_child[node]
                for child in range(first, first + routes.n_children[node]):
                    pending[waiting, 0] = child
                    pending[waiting, 1] = share * routes.weight[child] / routes.weight[node]
                    waiting += 1
            elif len(labels):
                sums[node, labels[row]] += share * weights[row]
            else:
                for label in range(sums.shape[1]):
                    sums[row, label] += share * routes.value[node, label]


@kernel
def sum_upwards(parent: Array, sums: Array) -> None:
    """Add each node's row of ``sums`` to those of all its ancestors."""
    for node in range(len(parent) - 1, 0, -1):
        for column in range(sums.shape[1]):
            sums[parent[node], column] += sums[node, column]


@kernel
def sum_downwards(parent: Array, sums: Array) -> None:
    """Add each node's entry of ``sums`` to those of all its descendants."""
    for node in range(1, len(parent)):
        sums[node] += sums[parent[node]]
