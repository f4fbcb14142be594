"""Fitted trees, one or many, in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from briskfit._core.estimator import Storable, expect, expect_array, expect_indices
from briskfit._core.inputs import check_sparse
from briskfit._core.kernel import Array, readonly
from briskfit.tree._nodes import BY_SUBSET, SPLIT, lay_out, measure_depths
from briskfit.tree._pile import pile_for
from briskfit.tree._predictor import Predictor

PER_NODE = ("splits", "flags", "value", "impurity", "weight", "count")


@dataclass(eq=False, repr=False)
class Trees(Storable):
    """Trees laid end to end, as `briskfit.tree._nodes` describes."""

    n_features: int
    splits: Array  # SPLIT
    flags: Array  # uint8, and 0 at a leaf
    value: Any  # float64, one row per node; in a forest of many classes, a CSR array
    impurity: Array  # float64
    weight: Array  # float64: of the training rows in each node
    count: Array  # int32: their number
    subsets: Array  # int32
    starts: Array  # int64: each tree's first node, then the end
    subset_starts: Array  # int64: the same for ``subsets``
    #: The number that users see for each node within its tree, if that is not its place.
    labels: Array | None = None

    @classmethod
    def from_children(
        cls, n_features: int, left: Array, right: Array, subsets: Array, **columns: Array
    ) -> Self:
        """One tree from nodes in any order that has parents first. A leaf's children are -1.

        ``columns`` are ``threshold``, ``feature`` and the per-node arrays other than ``splits``.
        """
        order, jump = np.empty((2, len(left)), np.int64)
        lay_out(readonly(left, np.int64), readonly(right, np.int64), order, jump)
        arrays = {name: column[order] for name, column in columns.items()}
        splits = np.empty(len(left), SPLIT)
        splits["threshold"] = np.where(jump, arrays.pop("threshold"), np.nan)
        splits["feature"] = np.where(jump, arrays.pop("feature"), 0)
        splits["jump"] = jump
        arrays["flags"][jump == 0] = 0
        return cls(
            n_features,
            splits,
            subsets=subsets,
            starts=np.array([0, len(left)]),
            subset_starts=np.array([0, len(subsets)]),
            labels=order.astype(np.int32),
            **arrays,
        )

    @classmethod
    def join(cls, parts: Sequence["Trees"]) -> "Trees":
        """All the trees of ``parts``."""
        if len(parts) == 1:
            return parts[0]
        parts = [part.dense() for part in parts]
        joiner = Joiner(parts[0], sum(len(part.splits) for part in parts))
        for part in parts:
            joiner.add(part)
        return joiner.finish()

    def dense(self) -> Self:
        return replace(self, value=self.value.toarray()) if sp.issparse(self.value) else self

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def shape(self) -> tuple[int, int]:
        """The number of columns in, and of values out."""
        return self.n_features, self.value.shape[1]

    def section(self, first: int, last: int) -> Self:
        """Some of the trees, sharing their memory."""
        nodes = slice(self.starts[first], self.starts[last])
        return type(self)(
            self.n_features,
            subsets=self.subsets[self.subset_starts[first] : self.subset_starts[last]],
            starts=self.starts[first : last + 1] - self.starts[first],
            subset_starts=self.subset_starts[first : last + 1] - self.subset_starts[first],
            labels=None if self.labels is None else self.labels[nodes],
            **{name: getattr(self, name)[nodes] for name in PER_NODE},
        )

    def numbering(self) -> Array:
        if self.labels is not None:
            return self.labels
        roots = np.repeat(self.starts[:-1], np.diff(self.starts))
        return (np.arange(len(roots)) - roots).astype(np.int32)

    def depths(self) -> Array:
        depths = np.empty(len(self.splits), np.int64)
        whole = measure_depths(readonly(self.splits), readonly(self.starts), depths)
        expect(whole, "a tree's nodes are not in preorder")
        return depths

    def importances(self) -> Array:
        """For each tree and column, the fall in impurity per unit of the root's weight."""
        nodes = np.flatnonzero(self.splits["jump"])
        splits, cost = self.splits[nodes], self.weight * self.impurity
        falls = cost[nodes] - cost[nodes + 1] - cost[nodes + splits["jump"]]
        owners = np.searchsorted(self.starts, nodes, "right") - 1
        cells = owners * self.n_features + splits["feature"]
        totals = np.bincount(cells, np.maximum(falls, 0), len(self) * self.n_features)
        return totals.reshape(len(self), -1) / self.weight[self.starts[:-1], None]

    def add_values(
        self, X: Any, sums: Array, trees: range | None = None, n_jobs: int | None = None
    ) -> Array:
        """Add to ``sums`` the value of each row's leaf in each of ``trees``, in their order.

        ``X`` is a 2-D array or CSR matrix. If trees hold one value and ``sums`` has several
        columns, tree ``t`` adds to column ``t % columns``.
        """
        trees = range(len(self)) if trees is None else trees
        width = self.value.shape[1]
        fits = width == sums.shape[1] or (width == 1 and isinstance(self.value, np.ndarray))
        expect(fits and len(sums) == X.shape[0], "sums has the wrong shape")
        self._predictor.add_values(X, sums, trees, n_jobs)
        return sums

    def find_leaves(self, X: Any, trees: range | None = None, n_jobs: int | None = None) -> Array:
        """The leaf of each row in each of ``trees``, as its place among all nodes."""
        trees = range(len(self)) if trees is None else trees
        return self._predictor.find_leaves(X, trees, n_jobs)

    def apply(self, X: Any, n_jobs: int | None = None) -> Array:
        """The leaf of each row in each tree, as users number them."""
        leaves = self.find_leaves(X, n_jobs=n_jobs)
        return leaves - self.starts[:-1] if self.labels is None else self.labels[leaves].astype(int)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self)

    def __getstate__(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        splits = state.pop("splits")
        return state | {name: splits[name] for name in SPLIT.names or ()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        splits = np.empty(len(state["flags"]), SPLIT)
        for name in SPLIT.names or ():
            splits[name] = state[name]
        for field in fields(self):
            setattr(self, field.name, splits if field.name == "splits" else state[field.name])

    def _check_state(self) -> None:
        size = len(self.splits)
        expect_array("flags", self.flags, np.uint8, size)
        if sp.issparse(self.value):
            expect(self.value.format == "csr" and self.value.ndim == 2, "value is not CSR")
            expect(check_sparse(self.value).shape[0] == size, "value has the wrong shape")
            expect_array("value", self.value.data, np.float64, None)
        else:
            expect_array("value", self.value, np.float64, size, None)
        expect_array("impurity", self.impurity, np.float64, size)
        expect_array("weight", self.weight, np.float64, size)
        expect_array("count", self.count, np.int32, size)
        expect_array("subsets", self.subsets, np.int32, None)
        _expect_offsets("starts", self.starts, size, least=1)
        _expect_offsets("subset_starts", self.subset_starts, len(self.subsets), least=0)
        expect(len(self.starts) == len(self.subset_starts), "subsets don't match the trees")
        expect(self.value.size and size < 2**31, "the trees are empty or too large")
        expect_indices("feature", self.splits["feature"], self.n_features)
        expect(not self.flags[self.splits["jump"] == 0].any(), "a leaf has flags")
        if self.labels is not None:
            expect_array("labels", self.labels, np.int32, size)
            expect_indices("labels", self.labels, np.diff(self.starts).max())
        self.depths()
        self._check_subsets()

    def _check_subsets(self) -> None:
        nodes = np.flatnonzero(self.flags & BY_SUBSET)
        owners = np.searchsorted(self.starts, nodes, "right") - 1
        offsets, ends = self.splits["threshold"][nodes], self.subset_starts[owners + 1]
        inside = (offsets >= 0) & (offsets < ends - self.subset_starts[owners])
        expect(inside.all(), "a subset is out of range")
        headers = self.subset_starts[owners] + offsets.astype(np.int64)
        lengths = abs(self.subsets[headers].astype(np.int64))
        expect((headers + lengths < ends).all(), "a subset is too long")


class Joiner:
    """Join trees as they come, so that each part can be freed at once."""

    def __init__(self, like: Trees, expected_nodes: float) -> None:
        self._like = like
        self._piles = {name: pile_for(getattr(like, name), expected_nodes) for name in PER_NODE}
        self._parts: list[tuple[Array, Array, Array, Array | None]] = []

    def add(self, part: Trees) -> None:
        for name, pile in self._piles.items():
            pile.add(getattr(part, name))
        self._parts.append((part.starts, part.subset_starts, part.subsets, part.labels))

    def finish(self) -> Trees:
        starts, subset_starts, subsets, labels = zip(*self._parts, strict=True)
        whole = Trees(
            self._like.n_features,
            subsets=np.concatenate(subsets),
            starts=np.concatenate([[0], *map(np.diff, starts)]).cumsum(),
            subset_starts=np.concatenate([[0], *map(np.diff, subset_starts)]).cumsum(),
            **{name: pile.finish() for name, pile in self._piles.items()},
        )
        if any(each is not None for each in labels):
            whole.labels, start = whole.numbering(), 0
            for own_starts, own_labels in zip(starts, labels, strict=True):
                if own_labels is not None:
                    whole.labels[start : start + own_starts[-1]] = own_labels
                start += own_starts[-1]
        return whole


def _expect_offsets(name: str, offsets: Sequence[int] | Array, end: int, least: int) -> None:
    expect_array(name, offsets, np.int64, None)
    expect_indices(name, offsets, end + 1)
    ascending = offsets[0] == 0 and offsets[-1] == end and (np.diff(offsets) >= least).all()
    expect(ascending, f"{name} doesn't ascend to the end")
