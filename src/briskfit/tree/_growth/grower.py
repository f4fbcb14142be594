"""Drive the growing loop from Python."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from briskfit._core.kernel import Array, kernel, readonly
from briskfit._core.simd import trailing_zeros
from briskfit._core.threads import checkpoint
from briskfit.tree._growth import loop
from briskfit.tree._growth.columns import Columns
from briskfit.tree._growth.contract import ABSOLUTE, NODE, RULES
from briskfit.tree._growth.limits import Limits
from briskfit.tree._growth.targets import Target
from briskfit.tree._nodes import SPLIT, subset_room
from briskfit.tree._pile import resized, shrunk
from briskfit.tree._trees import PER_NODE, Trees

_EFFORT = 2**25  # cells visited between pauses, at which Ctrl-C is heard
# Room for nodes, in values. What is never written costs no memory, and a lone tree keeps its room.
_FIRST_VALUES, _RESERVED_VALUES = 2**16, 2**24


class Grower:
    """One thread's scratch space for growing trees, one call after another, on the same columns.

    With ``once``, only one tree will be grown, and it may use up the columns.
    """

    def __init__(
        self, columns: Columns, target: Target, limits: Limits, once: bool = False
    ) -> None:
        self._n_features, self._limits = columns.n_features, limits
        self._columns, self._subsets = columns.searcher(limits, once=once), columns.subsets()
        self._target = target.tables()
        slowness = target.y.shape[1] * (8 if target.criterion == ABSOLUTE else 1)
        self._effort = max(1, _EFFORT // slowness)
        given = vars(limits) | {"criterion": target.criterion, "unit": target.unit}
        self._rules = np.array([tuple(given.get(name, 0) for name in RULES.names or ())], RULES)
        self._work = _new_work(columns, target, limits)
        room = _RESERVED_VALUES if once else _FIRST_VALUES
        self._size = min(2 * columns.n_rows, room // target.width + 64), target.width
        self._once, self._out = once, _new_output(*self._size)

    def set_numbers(self, y: Array) -> None:
        """Give a regression tree of one output new targets, as boosting does each round."""
        self._target.cells[:, 1] = y

    def grow(self, seeds: Array, weights: Array, sparse: bool = False) -> Trees:
        """One tree per seed. ``weights`` is one row for them all, or a row for each.

        Rows of weight 0 take no part, and each tree needs one that does. With ``sparse``, the
        nodes' values are a CSR array.
        """
        self._work.progress[0] = 0
        self._run(seeds, weights)
        if not self._limits.max_leaves:
            return self._harvest(sparse)
        trees = self._harvest(sparse=False)
        return Trees.join([_reorder(trees.section(tree, tree + 1)) for tree in range(len(trees))])

    def leaves_of(self, tree: Trees) -> Array:
        """Each row's leaf in the last tree, pruned or not, if every row took part in it."""
        leaves = np.empty(len(self._work.rows), np.intp)
        _spread_leaves(readonly(tree.splits), readonly(tree.count), self._work.rows, leaves)
        return leaves

    def buds(self) -> Array:
        """The nodes that the last tree left for `grow_branch`."""
        return self._work.frontier[: self._work.progress[0]["buds"]].copy()

    def grow_branch(self, bud: Any, trunk: "Grower") -> Trees:
        """The subtree below one of the buds of ``trunk``, which may be this grower."""
        self._rules = trunk._rules.copy()
        self._rules["branch_rows"] = 0
        self._target = self._target._replace(cells=trunk._target.cells)
        self._work = work = self._work._replace(rows=trunk._work.rows)
        work.stack[0], work.progress[0] = bud, 0
        work.stack["parent"][0], work.progress["trees"], work.progress["pending"] = -1, 1, 1
        self._run(np.zeros(1), np.empty(0))
        return self._harvest(sparse=False)

    def _run(self, seeds: Array, weights: Array) -> None:
        job = loop.Job(
            self._rules,
            readonly(self._limits.directions, np.int8),
            readonly(seeds, np.int64),
            readonly(weights, np.float64).reshape(-1, len(self._work.rows)),
            self._effort,
        )
        starts, subset_starts = np.zeros((2, len(seeds) + 1), np.int64)
        self._out = self._out._replace(starts=starts, subset_starts=subset_starts)
        while status := loop.grow(
            self._columns, self._subsets, self._target, job, self._work, self._out
        ):
            checkpoint()
            if status == loop.OUT_OF_ROOM:
                self._make_room()

    def _make_room(self) -> None:
        out, work, progress = self._out, self._work, self._work.progress[0]
        if progress["pending"] == len(work.stack):
            self._work = work._replace(stack=resized(work.stack, 2 * len(work.stack)))
        elif progress["nodes"] == len(out.splits):
            per_node = [resized(array, 4 * len(array)) for array in out[: len(PER_NODE)]]
            self._out = loop.Output(*per_node, *out[len(PER_NODE) :])
        elif self._subsets is not None:
            size = 2 * len(out.subsets) + 4 * subset_room(len(self._subsets.chosen))
            self._out = out._replace(subsets=resized(out.subsets, size))

    def _harvest(self, sparse: bool) -> Trees:
        out, size = self._out, self._out.starts[-1]
        if self._once:
            self._out = _new_output(*self._size)
        arrays = {}
        for name, array in zip(PER_NODE, out, strict=False):
            if sparse and name == "value":
                arrays[name] = _compress(array[:size])
            else:
                arrays[name] = shrunk(array, size) if self._once else resized(array, size)
        return Trees(
            self._n_features,
            subsets=out.subsets[: out.subset_starts[-1]].copy(),
            starts=out.starts,
            subset_starts=out.subset_starts,
            **arrays,
        )


def _new_work(columns: Columns, target: Target, limits: Limits) -> loop.Work:
    most_nodes = 2 * min(limits.max_leaves, columns.n_rows)
    most_buds = loop.BUD_RANGE * columns.n_rows // limits.branch_rows if limits.branch_rows else 0
    return loop.Work(
        progress=np.zeros(1, loop.PROGRESS),
        row_order=target.row_order,
        rows=np.empty(columns.n_rows, np.uint32),
        spare=np.empty(columns.n_rows, np.uint32),
        marks=np.empty(columns.n_rows // 8 + 1, np.uint8),
        features=np.arange(columns.n_features, dtype=np.uint32),
        swaps=np.empty(columns.n_features, np.uint32),
        stack=np.zeros(64, NODE),
        frontier=np.empty(most_nodes + most_buds, NODE),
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


@kernel
def _spread_leaves(splits: Array, count: Array, rows: Array, leaves: Array) -> None:
    """In preorder, the leaves own one stretch of ``rows`` after another."""
    start = 0
    for node in range(len(splits)):
        if not splits[node].jump:
            for row in rows[start : start + count[node]]:
                leaves[row] = node
            start += count[node]


def _compress(value: Array) -> Any:
    indptr = np.empty(len(value) + 1, np.int32)
    data, indices = np.empty(value.size), np.empty(value.size, np.int32)
    stored = _list_cells(value, data, indices, indptr)
    return sp.csr_array((data[:stored].copy(), indices[:stored].copy(), indptr), shape=value.shape)


@kernel
def _list_cells(value: Array, data: Array, indices: Array, indptr: Array) -> int:
    stored = indptr[0] = 0
    for node in range(len(value)):
        for start in range(0, value.shape[1], 64):
            cells, bits = value[node][start : start + 64], np.uint64(0)
            for slot in range(len(cells)):
                bits |= np.uint64(cells[slot] != 0) << np.uint64(slot)
            while bits:
                slot = trailing_zeros(bits)
                data[stored], indices[stored] = cells[slot], start + slot
                stored, bits = stored + 1, bits & (bits - np.uint64(1))
        indptr[node + 1] = stored
    return stored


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
