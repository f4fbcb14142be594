"""Quinlan's classification trees, ID3 and C4.5."""

import math
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import betaincinv
from sklearn.base import ClassifierMixin

from briskfit._core import params as rule
from briskfit._core.estimator import Estimator, expect, expect_array
from briskfit._core.kernel import Array
from briskfit._core.targets import check_target, check_weights, encode_labels
from briskfit.tree._categories import Categories, find_labels, learn_features, read_features
from briskfit.tree._holdout import read_held_out, useful_splits
from briskfit.tree._multiway.coding import code_columns
from briskfit.tree._multiway.gains import TIE
from briskfit.tree._multiway.grow import Method, MultiwayGrower
from briskfit.tree._multiway.tree import MultiwayTree

_LARGEST_MEAN_WEIGHT = 1e9  # beyond it, nothing is left to chance anyway


class _TextbookTree(ClassifierMixin, Estimator):
    _rules = {
        "max_depth": rule.NONE | rule.integer(1),
        "min_gain": rule.real(0),
        "n_bins": rule.integer(2),
        "min_samples_leaf": rule.NONE | rule.integer(1),
        "confidence": rule.NONE | rule.real(0, 0.5, "(]"),
        "categorical_features": rule.NONE | rule.ARRAY,
        "n_jobs": rule.N_JOBS,
    }
    criterion = "entropy"
    _shares_missing: bool
    max_depth: int | None
    categorical_features: Any
    n_jobs: int | None

    def _method(self, total_weight: float) -> Method:
        raise NotImplementedError

    def _simplify(self, tree: MultiwayTree) -> MultiwayTree:
        return tree

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree. A weight counts as so many rows; a mean weight under 1 is raised to 1."""
        self._check_params()
        X, categories = learn_features(self, X, find_labels(_dense(X), self.categorical_features))
        classes, labels = encode_labels(check_target(self, y, len(X), numeric=False))
        weights = check_weights(sample_weight, len(X))
        if weights is None:
            weights = np.ones(len(X))
        else:
            if not weights.all():
                X, labels, weights = X[weights > 0], labels[weights > 0], weights[weights > 0]
                categories = categories and _without_unused(categories, X)
            if (mean := weights.mean()) != (wanted := np.clip(mean, 1, _LARGEST_MEAN_WEIGHT)):
                weights = np.maximum(weights / mean * wanted, 1e-300)
        numeric = np.ones(X.shape[1], bool) if categories is None else ~categories.mask
        method, depth = self._method(weights.sum()), self.max_depth or math.inf
        table = code_columns(X, weights, numeric, method.n_bins, self.n_jobs)
        labels = labels.astype(np.uint32)
        grower = MultiwayGrower(table, numeric, labels, len(classes), method, depth, self.n_jobs)
        self.tree_ = self._simplify(grower.grow(weights))
        self.classes_, self._categories = classes, categories
        return self

    def prune(self, X: Any, y: Any, sample_weight: Any = None, *, when: str = "after") -> Self:
        """Remove the splits that don't help on validation rows: see `BaseDecisionTree.prune`."""
        X = self._read(X)
        labels, weights = read_held_out(self, y, sample_weight, len(X))
        errors = self.tree_.count_errors(X, self._shares_missing, labels[:, 0], weights)
        self.tree_ = self.tree_.keeping(useful_splits(self.tree_.parent, *errors, when))
        return self

    def _read(self, X: Any) -> Array:
        self._require("tree_")
        return read_features(self, _dense(X), self._categories)

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, in the order of ``classes_``."""
        X = self._read(X)
        return self.tree_.class_shares(X, self._shares_missing, self.n_jobs)

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        self._require("tree_")
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        self._require("tree_")
        return self.tree_.n_leaves

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the fall in entropy."""
        self._require("tree_")
        return self.tree_.compute_feature_importances()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _check_state(self) -> None:
        expect(isinstance(self.tree_, MultiwayTree), "tree_ is not a tree")
        expect(self.tree_.n_features == self.n_features_in_, "the tree has other columns")
        expect_array("classes_", self.classes_, np.generic, self.tree_.n_classes[0])
        if self._categories is not None:
            expect(isinstance(self._categories, Categories), "the categories are of another kind")
            expect(len(self._categories.mask) == self.n_features_in_, "categories lack columns")


def _dense(X: Any) -> Any:
    if sp.issparse(X):
        raise TypeError("ID3 and C4.5 take no sparse input; use X.toarray(), or a CART tree.")
    return X


def _without_unused(categories: Categories, X: Array) -> Categories:
    """Forget the categories that are not in ``X``, and renumber the others there."""
    values = []
    for column, known in zip(np.flatnonzero(categories.mask), categories.values, strict=True):
        present = ~np.isnan(X[:, column])
        used, X[present, column] = np.unique(X[present, column].astype(int), return_inverse=True)
        values.append(known[used])
    return Categories(categories.mask, values)


def _first_best(scores: Array) -> Array:
    """Per node, the first of the columns with the top score, or -1 if all have -inf."""
    top = scores.max(axis=0)
    return np.where(top > -np.inf, (scores >= top - TIE).argmax(axis=0), -1)


class ID3Classifier(_TextbookTree):
    """A tree that splits on the column of greatest information gain, one branch per value.

    Columns of text, truth values or category type are categories. Numbers are cut into ranges
    before growing. Missing cells get a branch of their own, which a value with no branch takes
    too; where there is none, such a row gets the class shares of the node that it has reached.

    Parameters
    ----------
    min_gain : float, default=0.0
        A node whose best gain, in bits, is below this is a leaf.
    n_bins : int, default=5
        The most ranges, of about equal weight, into which a column of numbers is cut.
    max_depth : int, default=None
        The most splits between the root and a leaf.
    categorical_features : mask, column numbers or column names, default=None
        Columns of numbers that stand for categories.
    n_jobs : int, default=None
        Threads to use. None means all.

    Examples
    --------
    >>> tree = ID3Classifier().fit([["sun"], ["rain"], ["snow"]], ["walk", "read", "read"])
    >>> tree.predict([["sun"], ["fog"]]).tolist()
    ['walk', 'read']
    """

    _shares_missing = False
    min_gain: float
    n_bins: int

    def __init__(
        self,
        *,
        min_gain: float = 0.0,
        n_bins: int = 5,
        max_depth: int | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def _method(self, total_weight: float) -> Method:
        def by_gain(gains: Array, information: Array) -> Array:
            return _first_best(np.where(gains >= self.min_gain - TIE, gains, -np.inf))

        return Method(by_gain, n_bins=self.n_bins)


class C45Classifier(_TextbookTree):
    """A tree that splits by gain ratio, among the columns of at least average gain.

    Categories get a branch each and numbers a threshold. A row whose cell is missing, or has no
    branch, is shared among the branches by their weight. Where being missing says more than the
    values do, the node tests for that. The grown tree is pruned by its pessimistic error.

    Parameters
    ----------
    confidence : float up to 0.5, or None, default=0.25
        The confidence factor: a leaf is taken to have the error rate at which so few errors as it
        made have this chance. Less prunes more, and None prunes nothing.
    min_samples_leaf : int, default=None
        The least weight in at least two of a split's branches. None is 2, or 1 on under 4 rows.
    max_depth, categorical_features, n_jobs
        As in `ID3Classifier`.

    Examples
    --------
    >>> X = [["sun", 70], ["sun", 75], ["sun", 90], ["sun", 95]]
    >>> tree = C45Classifier().fit(X, ["play", "play", "rest", "rest"])
    >>> tree.predict_proba([["sun", 72], ["sun", None]]).tolist()
    [[1.0, 0.0], [0.5, 0.5]]
    """

    _shares_missing = True
    confidence: float | None
    min_samples_leaf: int | None

    def __init__(
        self,
        *,
        confidence: float | None = 0.25,
        min_samples_leaf: int | None = None,
        max_depth: int | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def _method(self, total_weight: float) -> Method:
        def by_ratio(gains: Array, information: Array) -> Array:
            offered = gains > -TIE
            average = gains.sum(axis=0, where=offered) / np.maximum(offered.sum(axis=0), 1)
            eligible = (gains > TIE) & (gains >= average - TIE)
            return _first_best(np.where(eligible, gains / np.maximum(information, TIE), -np.inf))

        least = self.min_samples_leaf or (2 if total_weight >= 4 else 1)
        return Method(by_ratio, shares_missing=True, min_leaf=float(least))

    def _simplify(self, tree: MultiwayTree) -> MultiwayTree:
        """Replace by a leaf each subtree that saves no more than a tenth of an expected error."""
        if self.confidence is None:
            return tree
        total, right = tree.weighted_n_node_samples, tree.class_weights.max(axis=1)
        errors = total * betaincinv(total - right + 1, right, 1 - self.confidence)
        return tree.keeping(useful_splits(tree.parent, errors, np.zeros(len(errors)), margin=0.1))
