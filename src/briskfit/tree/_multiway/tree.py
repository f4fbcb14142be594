"""A fitted multiway tree."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from briskfit._core.estimator import Storable, expect, expect_array, expect_indices
from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import blocks, checkpoint, run
from briskfit.tree._measures import entropy_of
from briskfit.tree._multiway.descend import Routes, descend, sum_downwards, sum_upwards

_ROWS_PER_TASK = 10_000


@dataclass(eq=False, repr=False)
class MultiwayTree(Storable):
    """Each array has one entry per node. Node 0 is the root, and siblings lie side by side.

    Attributes
    ----------
    parent : -1 at the root.
    feature : the column that a node tests, or -2 at a leaf.
    by_range : whether a node's branches are ranges of numbers, as against single categories.
    key : what leads to a node from its parent: the greatest number of its range, or the code of its
        category, or NaN for missing cells. Keys ascend among siblings.
    class_weights : of the training rows in a node, with shared rows counted in part.
    n_node_samples : the number of rows that reach a node, whole or in part.
    impurity, value, weighted_n_node_samples : as in a binary tree. The impurity is entropy.
    """

    n_features: int
    parent: Array
    feature: Array
    by_range: Array
    key: Array
    class_weights: Array
    n_node_samples: Array

    n_outputs = 1

    @property
    def node_count(self) -> int:
        return len(self.parent)

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self._routes.n_children == 0))

    @property
    def n_classes(self) -> Array:
        return np.array(self.class_weights.shape[1:])

    @property
    def max_depth(self) -> int:
        return int(self._count_ancestors(np.ones(self.node_count, bool)).max())

    @cached_property
    def weighted_n_node_samples(self) -> Array:
        return self.class_weights.sum(axis=1)

    @cached_property
    def value(self) -> Array:
        return (self.class_weights / self.weighted_n_node_samples[:, None])[:, None]

    @cached_property
    def impurity(self) -> Array:
        return entropy_of(self.class_weights)

    def branches(self, node: int) -> range:
        """The children of a node."""
        first = self._routes.first_child[node]
        return range(first, first + self._routes.n_children[node])

    @cached_property
    def _routes(self) -> Routes:
        firsts = np.flatnonzero(np.diff(self.parent)) + 1
        first_child, n_children = np.zeros((2, self.node_count), np.int64)
        first_child[self.parent[firsts]] = firsts
        n_children[self.parent[firsts]] = np.diff(firsts, append=self.node_count)
        splits = first_child, n_children, self.feature, self.by_range, self.key
        return Routes(*map(readonly, (*splits, self.weighted_n_node_samples, self.value[:, 0])))

    def _descend(self, X: Array, share_out: bool, labels: Any, weights: Any, sums: Array) -> None:
        expect(X.shape[1] == self.n_features, f"X has {X.shape[1]} features, not {self.n_features}")
        known = readonly(labels, np.int64), readonly(weights, np.float64)
        pending = np.empty((self.node_count, 2))
        descend(self._routes, readonly(X, np.float64), share_out, *known, pending, sums)

    def class_shares(self, X: Array, share_out: bool, n_jobs: int | None) -> Array:
        """Each row's probabilities. ``share_out`` sends a row that no branch takes down all."""
        shares = np.zeros((len(X), self.n_classes[0]))
        parts = [slice(*block) for block in blocks(len(X), _ROWS_PER_TASK)]
        run(lambda part: self._descend(X[part], share_out, (), (), shares[part]), parts, n_jobs)
        return shares

    def count_errors(
        self, X: Array, share_out: bool, labels: Array, weights: Array
    ) -> tuple[Array, Array]:
        """The weight that each node gets wrong of the rows that reach it, and that end at it."""
        sums = np.zeros(self.class_weights.shape)
        for block in blocks(len(X), _ROWS_PER_TASK):
            checkpoint()
            part = slice(*block)
            self._descend(X[part], share_out, labels[part], weights[part], sums)
        wrong = np.arange(self.n_classes[0]) != self.class_weights.argmax(axis=1)[:, None]
        ending = sums.sum(axis=1, where=wrong)
        sum_upwards(readonly(self.parent), sums)
        return sums.sum(axis=1, where=wrong), ending

    def _count_ancestors(self, marked: Array) -> Array:
        counts = marked[self.parent].astype(np.int64)
        counts[0] = 0
        sum_downwards(readonly(self.parent), counts)
        return counts

    def keeping(self, splits: Array) -> Self:
        """The tree in which every node outside the mask ``splits`` is a leaf."""
        alive = self._count_ancestors(~splits) == 0
        parent = np.append(alive.cumsum() - 1, -1)[self.parent]
        arrays = [parent, np.where(splits, self.feature, -2), self.by_range & splits, self.key]
        arrays += self.class_weights, self.n_node_samples
        return type(self)(self.n_features, *(array[alive] for array in arrays))

    def compute_feature_importances(self) -> Array:
        """Each column's share of the fall in entropy."""
        cost, inner = self.impurity * self.weighted_n_node_samples, self._routes.n_children > 0
        falls = np.maximum(cost - np.bincount(self.parent[1:], cost[1:], len(cost)), 0)
        totals = np.bincount(self.feature[inner], falls[inner], self.n_features)
        return totals / (totals.sum() or 1)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _check_state(self) -> None:
        expect(vars(self).keys() == self.__getstate__().keys(), "the tree has unknown parts")
        expect_array("parent", self.parent, np.int64, None)
        size, parents = self.node_count, self.parent[1:]
        expect_array("feature", self.feature, np.int64, size)
        expect_array("by_range", self.by_range, np.bool_, size)
        expect_array("key", self.key, np.float64, size)
        expect_array("class_weights", self.class_weights, np.float64, size, None)
        expect_array("n_node_samples", self.n_node_samples, np.int64, size)
        ordered = self.parent[0] == -1 and ((parents >= 0) & (parents < np.arange(1, size))).all()
        expect(ordered, "a node comes before its parent")
        families = np.count_nonzero(np.diff(self.parent))
        expect(families == len(np.unique(parents)), "siblings lie apart")
        expect_indices("feature", self.feature[parents], self.n_features)
        expect((self.class_weights.sum(axis=1) > 0).all(), "a node has no weight")
