"""The pass from the leaves up that decides which splits earn their place."""

from briskfit._core.kernel import Array, kernel


@kernel
def mark_useful(
    parent: Array, as_leaf: Array, whole_subtrees: bool, margin: float, below: Array, useful: Array
) -> None:
    """Strike from ``useful`` each split that saves no more than ``margin`` and rounding."""
    for node in range(len(parent) - 1, -1, -1):
        useful[node] &= below[node] < as_leaf[node] - margin - 1e-12 * abs(as_leaf[node])
        if node:
            below[parent[node]] += below[node] if useful[node] and whole_subtrees else as_leaf[node]
