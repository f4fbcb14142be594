"""Make smaller trees out of grown ones.

Cost-complexity pruning keeps the subtree that minimises R(T) + α |T|, where R is the weighted mean
impurity of its leaves and |T| their number (Breiman et al., 1984).
"""

import heapq
from dataclasses import replace

import numpy as np

from briskfit._core.kernel import Array, kernel, readonly
from briskfit.tree._growth.limits import UNLIMITED
from briskfit.tree._trees import PER_NODE, Trees


def pruned(trees: Trees, alpha: float) -> Trees:
    return compact(cut(trees, UNLIMITED, 0, alpha)) if alpha else trees


def cut(trees: Trees, max_depth: int, min_split: int, alpha: float) -> Trees:
    """Stop at ``max_depth`` and at nodes of under ``min_split`` rows, and then prune by ``alpha``.

    The result can be walked at once, but it still holds the nodes below its leaves: see `compact`.
    """
    splits, flags = np.empty_like(trees.splits), np.empty_like(trees.flags)
    scratch = np.empty(np.diff(trees.starts).max())
    given = trees.splits, trees.flags, trees.count, trees.weight, trees.impurity, trees.starts
    limits = int(max_depth), int(min_split), float(alpha)
    _cut(*map(readonly, given), *limits, splits, flags, scratch)
    return replace(trees, splits=splits, flags=flags)


@kernel
def _cut(
    splits: Array,
    flags: Array,
    count: Array,
    weight: Array,
    impurity: Array,
    starts: Array,
    max_depth: int,
    min_split: int,
    alpha: float,
    new_splits: Array,
    new_flags: Array,
    scratch: Array,
) -> None:
    for tree in range(len(starts) - 1):
        root, size = starts[tree], starts[tree + 1] - starts[tree]
        old, new, depth, cost = splits[root:], new_splits[root:], scratch, scratch
        depth[0] = 0
        for node in range(size):
            jump, here = old[node].jump, depth[node]
            depth[node + (jump > 0)] = depth[node + jump] = here + 1
            stays = (here < max_depth) & (count[root + node] >= min_split)
            new[node].threshold = old[node].threshold if stays else np.nan
            new[node].feature, new[node].jump = old[node].feature * stays, jump * stays
            new_flags[root + node] = flags[root + node] * stays
        for node in range(size - 1 if alpha > 0 else -1, -1, -1):
            cost[node] = impurity[root + node] * weight[root + node] / weight[root] + alpha
            below = cost[node + 1] + cost[node + new[node].jump] if new[node].jump else np.inf
            if below < cost[node] * (1 - 1e-13):  # an α taken from the path prunes its own link
                cost[node] = below
            else:
                new[node].threshold, new[node].feature, new[node].jump = np.nan, 0, 0
                new_flags[root + node] = 0


def compact(trees: Trees) -> Trees:
    """The trees without the nodes that no row can reach, numbered in preorder."""
    alive = np.zeros(len(trees.splits), bool)
    alive[trees.starts[:-1]] = True
    _reach(readonly(trees.splits), alive)
    places = np.concatenate([[0], alive.cumsum()])
    nodes = np.flatnonzero(alive)
    arrays = {name: getattr(trees, name)[nodes] for name in PER_NODE[1:]}
    arrays["splits"] = trees.splits.take(nodes)
    jump = arrays["splits"]["jump"]
    jump[:] = places[nodes + jump] - places[nodes]
    return replace(trees, starts=places[trees.starts], labels=None, **arrays)


@kernel
def _reach(splits: Array, alive: Array) -> None:
    for node in range(len(splits)):
        if alive[node] and splits[node].jump:
            alive[node + 1] = alive[node + splits[node].jump] = True


def pruning_path(tree: Trees) -> tuple[Array, Array]:
    """The α at which each weakest link of one tree goes, from 0 up, and R(T) after it has gone.

    From the leaves up, each node inherits its children's links and swallows those that would
    outlast it. The smaller heap joins the larger, so the whole takes n log² n steps.
    """
    risk = (tree.impurity * tree.weight / tree.weight[0]).tolist()
    heaps: dict[int, list[tuple[float, float, int]]] = {}  # -α, rise in R, leaves lost
    for node in np.flatnonzero(tree.splits["jump"])[::-1].tolist():
        right = node + int(tree.splits["jump"][node])
        smaller, heap = sorted([heaps.pop(node + 1, []), heaps.pop(right, [])], key=len)
        for link in smaller:
            heapq.heappush(heap, link)
        rise, lost = max(0.0, risk[node] - risk[node + 1] - risk[right]), 1
        while heap and -heap[0][0] >= rise / lost:
            _, its_rise, its_lost = heapq.heappop(heap)
            rise, lost = rise + its_rise, lost + its_lost
        heapq.heappush(heap, (-rise / lost, rise, lost))
        heaps[node] = heap
    links = np.array([(0.0, 0.0, 0), *sorted(heaps.get(0, []), reverse=True)])
    leaves = tree.splits["jump"] == 0
    return abs(links[:, 0]), np.sum(risk, where=leaves) + links[:, 1].cumsum()
