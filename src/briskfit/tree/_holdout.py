"""Prune a tree by its loss on rows that it was not grown on (reduced-error pruning)."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import xlogy
from sklearn.base import is_classifier

from briskfit._core import params as rule
from briskfit._core.kernel import Array, readonly
from briskfit._core.targets import check_target, check_weights
from briskfit.tree._outline import class_labels
from briskfit.tree._prune import compact
from briskfit.tree._trees import Trees
from briskfit.tree._useful import mark_useful

_LOSSES = {
    "absolute_error": lambda y, value: abs(y - value),
    "poisson": lambda y, value: value - xlogy(y, value),  # half the deviance, less a constant
}


def useful_splits(
    parent: Array, as_leaf: Array, as_split: Array, when: str = "after", margin: float = 0.0
) -> Array:
    """A mask of the splits that lower the loss by more than ``margin``. Parents come first.

    A node loses ``as_leaf`` if it is a leaf, and otherwise ``as_split`` plus what its children
    lose: as leaves if judged "before" they are grown, and as pruned subtrees if "after".
    """
    rule.check_values("prune", {"when": when}, {"when": rule.one_of("before", "after")})
    useful = np.zeros(len(parent), bool)
    useful[parent[1:]] = True
    as_leaf, below = readonly(as_leaf, np.float64), np.array(as_split, np.float64)
    mark_useful(readonly(parent, np.int64), as_leaf, when == "after", margin, below, useful)
    return useful


def read_held_out(model: Any, y: Any, sample_weight: Any, n_rows: int) -> tuple[Array, Array]:
    """Targets by row and output, with classes as numbers, and weights.

    A row of a class that the tree never saw is wrong whatever is pruned, and gets no weight.
    """
    y = check_target(model, y, n_rows, numeric=not is_classifier(model), multi_output=True)
    y, n_outputs = y.reshape(n_rows, -1), model.tree_.n_outputs
    if y.shape[1] != n_outputs:
        raise ValueError(f"y has {y.shape[1]} outputs, but the tree has {n_outputs}.")
    weights = check_weights(sample_weight, n_rows)
    weights = np.ones(n_rows) if weights is None else weights
    if not is_classifier(model):
        return y, weights
    outputs = [class_labels(model)] if n_outputs == 1 else class_labels(model)
    codes = np.empty(y.shape, np.int64)
    for output, classes in enumerate(outputs):
        numbers = {label: number for number, label in enumerate(classes.tolist())}
        codes[:, output] = [numbers.get(label, -1) for label in y[:, output].tolist()]
    weights = weights * (codes >= 0).all(axis=1)
    if not weights.any():
        raise ValueError(
            f"y holds none of the tree's classes, {class_labels(model)}; it starts with {y[0]}."
        )
    return np.maximum(codes, 0), weights


def prune_binary(model: Any, X: Any, y: Any, sample_weight: Any, when: str) -> Trees:
    """What is left of a CART estimator's tree. ``X`` has been checked."""
    tree = model.tree_
    y, weights = read_held_out(model, y, sample_weight, X.shape[0])
    rows, nodes = tree.decision_path(X).nonzero()
    if is_classifier(model):
        weights = model._weigh(model.class_weight, y, weights)
        losses = y[rows] != tree.value.argmax(axis=2)[nodes]
    else:
        loss = _LOSSES.get(model.criterion, lambda y, value: np.square(y - value))
        losses = np.where(weights[rows, None], loss(y[rows], tree.value[nodes, :, 0]), 0)
    as_leaf = np.bincount(nodes, losses.sum(axis=1) * weights[rows], tree.node_count)
    parent, inner = np.full(tree.node_count, -1), np.flatnonzero(tree.children_left >= 0)
    parent[tree.children_left[inner]] = parent[tree.children_right[inner]] = inner
    kept = useful_splits(parent, as_leaf, np.zeros(len(parent)), when)[tree.trees.numbering()]
    splits = tree.trees.splits.copy()
    splits[~kept] = np.nan, 0, 0
    return compact(replace(tree.trees, splits=splits, flags=tree.trees.flags * kept))
