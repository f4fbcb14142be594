"""Grow one tree on several threads: the trunk first, and then its branches side by side.

Branches own separate stretches of the rows, and draws are keyed by the path to a node, so the tree
is the same as one thread's.
"""

import itertools
from dataclasses import replace
from functools import partial

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.spares import Spares
from briskfit._core.threads import count_threads, run
from briskfit.tree._growth.columns import Columns
from briskfit.tree._growth.grower import Grower
from briskfit.tree._growth.limits import Limits
from briskfit.tree._growth.targets import Target
from briskfit.tree._nodes import BY_SUBSET
from briskfit.tree._pile import Pile
from briskfit.tree._trees import PER_NODE, Trees

_LEAST_CELLS = 30_000  # below this, a second thread costs more than it saves


def grow_tree(
    columns: Columns, target: Target, limits: Limits, seed: int, weights: Array, n_jobs: int | None
) -> Trees:
    """One tree, which uses up the columns."""
    cells = columns.n_rows * min(limits.max_features, columns.n_features)
    threads = 1 if limits.max_leaves or cells < _LEAST_CELLS else count_threads(n_jobs)
    if threads > 1:
        limits = replace(limits, branch_rows=int(columns.n_rows / threads / 1.4))
    trunk, buds, branches = _grow_parts(columns, target, limits, seed, weights, n_jobs)
    return _graft(trunk, buds, branches) if branches else trunk


def _grow_parts(
    columns: Columns, target: Target, limits: Limits, seed: int, weights: Array, n_jobs: int | None
) -> tuple[Trees, Array, list[Trees]]:
    """The trunk, the places of its buds, and their branches."""
    new_grower = partial(Grower, columns, target.with_weights(weights), limits, once=True)
    first = new_grower()
    trunk, buds = first.grow(np.array([seed]), weights), first.buds()
    if not len(buds):
        return trunk, buds["index"], []
    growers = Spares(new_grower, first)

    def grow_branch(bud: int) -> Trees:
        with growers.borrow() as grower:
            return grower.grow_branch(buds[bud], first)

    largest_first = np.argsort(buds["start"] - buds["stop"])
    branches = run(grow_branch, largest_first, n_jobs)
    return trunk, buds["index"], [branches[at] for at in np.argsort(largest_first)]


def _graft(trunk: Trees, leaves: Array, branches: list[Trees]) -> Trees:
    """Put each branch in the place of its leaf. ``leaves`` ascend."""
    sizes = np.ones(len(trunk.splits), np.int64)
    sizes[leaves] = [len(branch.splits) for branch in branches]
    places, jump = sizes.cumsum() - sizes, trunk.splits["jump"]
    jump[:] = places[np.arange(len(jump)) + jump] - places
    subsets = [trunk.subsets, *(branch.subsets for branch in branches)]
    offsets = list(itertools.accumulate(map(len, subsets)))
    piles = {name: Pile(getattr(trunk, name), sizes.sum()) for name in PER_NODE}
    for start, stop, offset in zip([0, *leaves + 1], [*leaves, None], offsets, strict=True):
        branch = branches.pop(0) if branches else trunk.section(0, 0)
        if len(branch.subsets):
            branch.splits["threshold"][branch.flags & BY_SUBSET > 0] += offset
        for name, pile in piles.items():
            pile.add(getattr(trunk, name)[start:stop])
            pile.add(getattr(branch, name))
    return Trees(
        trunk.n_features,
        subsets=np.concatenate(subsets),
        starts=np.array([0, sizes.sum()]),
        subset_starts=np.array([0, offsets[-1]]),
        **{name: pile.finish() for name, pile in piles.items()},
    )
