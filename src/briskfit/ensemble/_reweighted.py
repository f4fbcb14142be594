"""Fit one estimator to the same rows again and again, under changing weights."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone, is_classifier
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.validation import has_fit_parameter, validate_data

from briskfit._core.inputs import plain_cells
from briskfit._core.kernel import Array
from briskfit._core.targets import check_target, check_weights, encode_labels
from briskfit._core.threads import count_threads
from briskfit.ensemble._members import seeded_clone
from briskfit.ensemble._regrower import Regrower, SortedOnce
from briskfit.tree import _estimators as trees
from briskfit.tree._trees import Trees

_OUR_TREES = (
    trees.DecisionTreeClassifier,
    trees.DecisionTreeRegressor,
    trees.ExtraTreeClassifier,
    trees.ExtraTreeRegressor,
)


def is_our_tree(estimator: Any) -> bool:
    return type(estimator) in _OUR_TREES


def check_cells(owner: Any, X: Any, *, reset: bool) -> Any:
    """Check only as much as any member would."""
    plain = plain_cells(owner, X, reset)
    if plain is not None and np.isfinite(plain.data if sp.issparse(plain) else plain).all():
        return plain
    finite = "allow-nan" if get_tags(owner).input_tags.allow_nan else True
    formats = {"accept_sparse": ["csr", "csc"], "allow_nd": True, "dtype": None}
    return validate_data(owner, X, reset=reset, ensure_all_finite=finite, **formats)


class AnyLearner:
    """``y``, a class's number or a target, and ``weights`` are those of the rows that have weight.

    `fit` and `fit_draws` return a member and its predictions, in the terms of ``y``.
    """

    def __init__(self, owner: Any, X: Any, y: Any, sample_weight: Any) -> None:
        self.base, self.X = owner.estimator_, check_cells(owner, X, reset=True)
        n_rows, classify = self.X.shape[0], is_classifier(owner)
        self.labels = self.y = check_target(owner, y, n_rows, numeric=not classify)
        if classify:
            if not has_fit_parameter(self.base, "sample_weight"):
                raise ValueError(
                    f"AdaBoost reweighs the rows, but {type(self.base).__name__}.fit takes no "
                    "sample_weight."
                )
            self.classes, self.y = encode_labels(self.labels)
        weights = check_weights(sample_weight, n_rows)
        self.weights = np.ones(n_rows) if weights is None else weights
        if not self.weights.all():
            kept = np.flatnonzero(self.weights)
            self.X, self.labels = _safe_indexing(self.X, kept), self.labels[kept]
            self.y, self.weights = self.y[kept], self.weights[kept]

    def fit(self, key: int, weights: Array) -> tuple[Any, Array]:
        member = seeded_clone(self.base, key)
        member.fit(self.X, self.labels, sample_weight=weights)
        return member, np.searchsorted(self.classes, member.predict(self.X))

    def fit_draws(self, key: int, counts: Array) -> tuple[Any, Array]:
        member, rows = seeded_clone(self.base, key), _repeated(counts)
        member.fit(_safe_indexing(self.X, rows), self.y[rows])
        return member, member.predict(self.X)


class OwnTree:
    """The same for one of our trees, whose columns are sorted only once."""

    def __init__(self, owner: Any, X: Any, y: Any, sample_weight: Any) -> None:
        self.template = template = clone(owner.estimator_)
        n_rows = len(np.atleast_1d(np.asarray(y)))
        y = check_target(owner, y, n_rows, numeric=not is_classifier(owner))  # one output only
        self.class_weight = getattr(template, "class_weight", None)
        if self.class_weight is not None:  # it applies to each round's weights instead
            template.class_weight = None
        self.training = training = template._read_training(X, y, sample_weight)
        if self.class_weight is not None:
            template.class_weight = self.class_weight
        owner.n_features_in_ = template.n_features_in_
        owner.__dict__.pop("feature_names_in_", None)
        template._column_names = template.__dict__.pop("feature_names_in_", None)
        if template._column_names is not None:
            owner.feature_names_in_ = template._column_names
        self.classes, self.y = getattr(template, "classes_", None), training.target.y[:, 0]
        self.weights = np.ones(len(self.y)) if training.weights is None else training.weights
        X = training.X if training.kept is None else training.X[training.kept]
        self.table = SortedOnce(X, template._categories, owner.n_jobs)
        self.grower = Regrower(self.table, template, training.target, count_threads(owner.n_jobs))

    def fit(self, key: int, weights: Array) -> tuple[Any, Array]:
        if self.class_weight is not None:
            weights = self.template._weigh(self.class_weight, self.y[:, None], weights)
        return self._finish(key, *self.grower.grow(key % 2**31, weights))

    def fit_draws(self, key: int, counts: Array) -> tuple[Any, Array]:
        if self.grower.limits.min_split <= 2:  # nothing counts rows, so weights do for repeats
            return self.fit(key, counts)
        rows, template, X = _repeated(counts), self.template, self.table.X
        target = replace(self.training.target, y=self.y[rows, None])
        drawn = replace(self.training, X=X, target=target, kept=rows, weights=None)
        template.random_state = key % 2**31
        tree = template._grow(drawn, template.ccp_alpha)
        return self._finish(key, tree, tree.find_leaves(X)[:, 0])

    def _finish(self, key: int, tree: Trees, leaves: Array) -> tuple[Any, Array]:
        member = copy.copy(self.template)
        member.random_state = key % 2**31
        member._adopt(tree)
        answers = tree.value[:, 0] if self.classes is None else tree.value.argmax(axis=1)
        return member, answers.take(leaves)


def _repeated(counts: Array) -> Array:
    return np.arange(len(counts)).repeat(counts.astype(np.intp))
