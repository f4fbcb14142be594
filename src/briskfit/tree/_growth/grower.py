"""Drive the growing loop from Python."""

from dataclasses import dataclass

import numpy as np

from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import checkpoint
from briskfit.tree._growth import loop
from briskfit.tree._growth.columns import Columns
from briskfit.tree._growth.contract import ABSOLUTE, NODE, RULES
from briskfit.tree._growth.targets import Target
from briskfit.tree._nodes import SPLIT, subset_room
from briskfit.tree._trees import PER_NODE, Trees, copy_rows

UNLIMITED = 2**62
_EFFORT = 2**25  # cells visited between pauses, at which Ctrl-C is heard


@dataclass(frozen=True)
class Limits:
    """A tree's parameters, resolved into counts."""

    max_features: int
    directions: Array  # per feature: its monotonic constraint
    random: bool = False
    max_depth: int = UNLIMITED
    max_leaves: int = 0  # 0 for depth-first growth
    min_split: int = 2
    min_rows: int = 1
    min_weight_fraction: float = 0.0
    min_impurity_decrease: float = 0.0


class Grower:
    """One thread's scratch space for growing trees, one call after another, on the same columns.

    With ``once``, only one tree will be grown, and it may use up the columns.
    """

    def __init__(
        self, columns: Columns, target: Target, limits: Limits, once: bool = False
    ) -> None:
        self._n_features, self._limits = columns.n_features, limits
        self._columns, self._subsets = columns.searcher(once=once), columns.subsets()
        self._target = target.tables()
        slowness = target.y.shape[1] * (32 if target.criterion == ABSOLUTE else 1)
        self._effort = max(1, _EFFORT // slowness)
        given = vars(limits) | {"criterion": target.criterion, "unit": target.unit}
        self._rules = np.array([tuple(given.get(name, 0) for name in RULES.names or ())], RULES)
        self._work = _new_work(columns, limits)
        self._out = _new_output(256, target.width)

    def set_numbers(self, y: Array) -> None:
        """Give a regression tree of one output new targets, as boosting does each round."""
        self._target.cells[:, 1] = y

    def grow(self, seeds: Array, weights: Array) -> Trees:
        """One tree per seed. ``weights`` is one row for them all, or a row for each.

        Rows of weight 0 take no part, and each tree needs one that does.
        """
        job = loop.Job(
            self._rules,
            readonly(self._limits.directions, np.int8),
            readonly(seeds, np.int64),
            readonly(weights, np.float64).reshape(-1, len(self._work.rows)),
            self._effort,
        )
        self._work.progress[0] = 0
        starts, subset_starts = np.empty((2, len(seeds) + 1), np.int64)
        self._out = self._out._replace(starts=starts, subset_starts=subset_starts)
        while status := loop.grow(
            self._columns, self._subsets, self._target, job, self._work, self._out
        ):
            checkpoint()
            if status == loop.OUT_OF_ROOM:
                self._make_room()
        trees = self._harvest()
        if not self._limits.max_leaves:
            return trees
        return Trees.join([_reorder(trees.section(tree, tree + 1)) for tree in range(len(trees))])

    def _make_room(self) -> None:
        out, work, progress = self._out, self._work, self._work.progress[0]
        if progress["pending"] == len(work.stack):
            self._work = work._replace(stack=_resized(work.stack, 2 * len(work.stack)))
        elif progress["nodes"] == len(out.splits):
            per_node = [_resized(array, 4 * len(array)) for array in out[: len(PER_NODE)]]
            self._out = loop.Output(*per_node, *out[len(PER_NODE) :])
        elif self._subsets is not None:
            size = 2 * len(out.subsets) + 4 * subset_room(len(self._subsets.chosen))
            self._out = out._replace(subsets=_resized(out.subsets, size))

    def _harvest(self) -> Trees:
        out = self._out
        splits, *others = (_resized(array, out.starts[-1]) for array in out[: len(PER_NODE)])
        subsets = out.subsets[: out.subset_starts[-1]].copy()
        flags, value, impurity, weight, count = others
        return Trees(
            self._n_features,
            *(splits, flags, value, impurity, weight, count),
            *(subsets, out.starts, out.subset_starts),
        )


def _new_work(columns: Columns, limits: Limits) -> loop.Work:
    most_nodes = 2 * min(limits.max_leaves, columns.n_rows)
    return loop.Work(
        progress=np.zeros(1, loop.PROGRESS),
        rows=np.empty(columns.n_rows, np.uint32),
        spare=np.empty(columns.n_rows, np.uint32),
        marks=np.empty(columns.n_rows, np.uint8),
        features=np.arange(columns.n_features, dtype=np.uint32),
        swaps=np.empty(columns.n_features, np.uint32),
        stack=np.zeros(64, NODE),
        frontier=np.empty(most_nodes, NODE),
        tournament=np.empty(2 << most_nodes.bit_length()),
    )


def _new_output(size: int, width: int) -> loop.Output:
    return loop.Output(
        splits=np.empty(size, SPLIT),
        flags=np.empty(size, np.uint8),
        value=np.empty((size, width)),
        impurity=np.empty(size),
        weight=np.empty(size),
        count_=np.empty(size, np.int32),
        subsets=np.empty(0, np.int32),
        starts=np.empty(0, np.int64),
        subset_starts=np.empty(0, np.int64),
    )


def _resized(array: Array, length: int) -> Array:
    resized = np.empty((length, *array.shape[1:]), array.dtype)
    copy_rows(resized[: len(array)], array[:length])
    return resized


def _reorder(tree: Trees) -> Trees:
    """Put a best-first tree, whose left children lie just before their siblings, into preorder."""
    jump = tree.splits["jump"]
    right = np.where(jump, np.arange(len(jump)) + jump, -1)
    return Trees.from_children(
        tree.n_features,
        np.where(jump, right - 1, -1),
        right,
        tree.subsets,
        threshold=tree.splits["threshold"],
        feature=tree.splits["feature"],
        **{name: getattr(tree, name) for name in PER_NODE[1:]},
    )
