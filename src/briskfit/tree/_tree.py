"""One tree as users inspect it: the arrays of scikit-learn's ``tree_``."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.utils import check_array

from briskfit._core.estimator import Storable, expect, expect_array
from briskfit._core.inputs import check_sparse
from briskfit._core.kernel import Array, readonly
from briskfit.tree._nodes import BY_SUBSET, MISSING_LEFT
from briskfit.tree._trees import Trees
from briskfit.tree._walk import trace_paths

TREE_LEAF, TREE_UNDEFINED = -1, -2


class Tree(Storable):
    """A fitted binary tree. Each array has one entry per node, and node 0 is the root.

    Attributes
    ----------
    children_left, children_right : -1 at a leaf.
    feature, threshold : a row goes left if ``x[feature] <= threshold``. Both are -2 at a leaf. A
        split on categories has a threshold of NaN: see `left_categories`.
    split_kind : 0 for a threshold, 1 for a subset of categories, and -1 at a leaf.
    missing_go_to_left, impurity, n_node_samples, weighted_n_node_samples
    value : of shape (node_count, n_outputs, max_n_classes); for classes, their shares.
    """

    def __init__(self, trees: Trees, n_classes: Array) -> None:
        self.trees, self.n_classes = trees, n_classes

    @property
    def node_count(self) -> int:
        return len(self.trees.splits)

    capacity = node_count

    @property
    def n_leaves(self) -> int:
        return (self.node_count + 1) // 2

    @property
    def n_features(self) -> int:
        return self.trees.n_features

    @property
    def n_outputs(self) -> int:
        return len(self.n_classes)

    @property
    def max_n_classes(self) -> int:
        return int(self.n_classes.max())

    @cached_property
    def max_depth(self) -> int:
        return int(self.trees.depths().max())

    @cached_property
    def _places(self) -> Array:
        return np.argsort(self.trees.numbering())

    def _numbered(self, array: Array) -> Array:
        """A stored array in the users' order. A copy is locked, as editing it would do nothing."""
        return array if self.trees.labels is None else readonly(array[self._places])

    def _for_splits(self, array: Array, at_leaves: int) -> Array:
        return readonly(np.where(self.trees.splits["jump"], array, at_leaves)[self._places])

    def _children(self, offsets: Any) -> Array:
        places = np.minimum(np.arange(self.node_count) + offsets, self.node_count - 1)
        return self._for_splits(self.trees.numbering()[places].astype(np.intp), TREE_LEAF)

    @cached_property
    def children_left(self) -> Array:
        return self._children(1)

    @cached_property
    def children_right(self) -> Array:
        return self._children(self.trees.splits["jump"])

    @cached_property
    def feature(self) -> Array:
        return self._for_splits(self.trees.splits["feature"].astype(np.intp), TREE_UNDEFINED)

    @cached_property
    def threshold(self) -> Array:
        thresholds = np.where(self.trees.flags & BY_SUBSET, np.nan, self.trees.splits["threshold"])
        return self._for_splits(thresholds, TREE_UNDEFINED)

    @cached_property
    def split_kind(self) -> Array:
        return self._for_splits((self.trees.flags & BY_SUBSET > 0).view(np.int8), TREE_LEAF)

    @cached_property
    def missing_go_to_left(self) -> Array:
        return self._for_splits(self.trees.flags & MISSING_LEFT, 0)

    @cached_property
    def impurity(self) -> Array:
        return self._numbered(self.trees.impurity)

    @cached_property
    def n_node_samples(self) -> Array:
        return readonly(self._numbered(self.trees.count), np.intp)

    @cached_property
    def weighted_n_node_samples(self) -> Array:
        return self._numbered(self.trees.weight)

    @cached_property
    def value(self) -> Array:
        return self._numbered(self.trees.value).reshape(self.node_count, self.n_outputs, -1)

    def left_categories(self, node: int) -> Array | None:
        """The codes of the categories that a node sends left, or None unless it splits on some."""
        place = self._places[node]
        if not self.trees.flags[place] & BY_SUBSET:
            return None
        stored = self.trees.subsets[int(self.trees.splits["threshold"][place]) :]
        words = stored[1 : 1 + abs(stored[0])]
        if stored[0] < 0:
            return words.astype(np.intp)
        return np.flatnonzero(np.unpackbits(words.astype("<i4").view(np.uint8), bitorder="little"))

    def apply(self, X: Any) -> Array:
        """Each row's leaf. Categories in ``X`` are given by their codes."""
        return self.trees.apply(_numbers(X))[:, 0]

    def predict(self, X: Any) -> Array:
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Any) -> Any:
        """A CSR matrix of rows by nodes, with a 1 where the row passes through the node."""
        leaves = self.trees.find_leaves(_numbers(X)).ravel()
        indptr = np.concatenate([[0], (self.trees.depths()[leaves] + 1).cumsum()])
        places = np.empty(indptr[-1], np.int64)
        trace_paths(readonly(self.trees.splits), leaves, indptr, places)
        as_array = get_config().get("sparse_interface") == "sparray"
        return (sp.csr_array if as_array else sp.csr_matrix)(
            (np.ones(len(places), np.intp), self.trees.numbering()[places], indptr),
            shape=(len(leaves), self.node_count),
        )

    def compute_node_depths(self) -> Array:
        """Each node's depth, counting the root as 1."""
        return self.trees.depths()[self._places] + 1

    def compute_feature_importances(self, normalize: bool = True) -> Array:
        falls = self.trees.importances()[0]
        return falls / falls.sum() if normalize and falls.any() else falls

    def __getstate__(self) -> dict[str, Any]:
        return {"trees": self.trees, "n_classes": self.n_classes}

    def _check_state(self) -> None:
        expect(isinstance(self.trees, Trees) and len(self.trees) == 1, "tree_ is not one tree")
        expect_array("n_classes", self.n_classes, np.integer, None)
        width = self.n_outputs * self.max_n_classes
        expect(self.trees.value.shape[1] == width, "a tree's values have the wrong width")


def _numbers(X: Any) -> Any:
    X = check_sparse(X) if sp.issparse(X) else X
    return check_array(X, accept_sparse="csr", ensure_all_finite="allow-nan")
