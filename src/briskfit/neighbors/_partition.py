"""A binary partition of rows at exact medians, in the form that a tree's ``get_arrays`` gives."""

import numpy as np

from briskfit._core.kernel import Array

NODE = np.dtype(
    [("idx_start", np.intp), ("idx_end", np.intp), ("is_leaf", np.intp), ("radius", np.float64)]
)


def partition(X: Array, leaf_size: int) -> tuple[Array, Array, Array]:
    """Halve each node on its widest column, while the halves hold ``leaf_size`` rows or more.

    Returns the order of the rows, a `NODE` without a radius for each node, and their boxes as
    (2, nodes, columns). Node i has children 2i + 1 and 2i + 2.
    """
    n_inner = 2 ** (max(1, int((len(X) - 1) // leaf_size)).bit_length() - 1) - 1
    order, nodes = np.arange(len(X)), np.zeros(2 * n_inner + 1, NODE)
    starts, stops = nodes["idx_start"], nodes["idx_end"]
    stops[0], nodes["is_leaf"][n_inner:] = len(X), True
    boxes = np.empty((2, len(nodes), X.shape[1]))
    for node in range(len(nodes)):
        own = order[starts[node] : stops[node]]
        rows = X[own]
        boxes[:, node] = low, high = rows.min(axis=0), rows.max(axis=0)
        if node < n_inner:
            own[:] = own[rows[:, (high - low).argmax()].argpartition(len(own) // 2)]
            children, middle = slice(2 * node + 1, 2 * node + 3), starts[node] + len(own) // 2
            starts[children], stops[children] = (starts[node], middle), (middle, stops[node])
    return order, nodes, boxes
