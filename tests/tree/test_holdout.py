import numpy as np
import pytest
from sklearn.base import is_classifier

from briskfit.tree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
)

MODELS = [
    DecisionTreeClassifier(random_state=0),
    DecisionTreeClassifier(max_leaf_nodes=30, categorical_features=[0], random_state=0),
    DecisionTreeRegressor(random_state=0),
    ID3Classifier(categorical_features=[0]),
    C45Classifier(confidence=None, categorical_features=[0]),
]


def rows(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(5, size=(400, 3)).astype(float)
    y = (X[:, 0] > 1) * (1 + (X[:, 1] > 2))
    return X, np.where(rng.random(400) < 0.4, rng.integers(3, size=400), y)


def slow_prune(model, node, X, y, when):
    """The loss and the leaves of what is left of a subtree, and its loss as a leaf."""
    tree, value = model.tree_, model.tree_.value[node, 0]
    losses = y != value.argmax() if is_classifier(model) else (y - value) ** 2
    if tree.feature[node] < 0:
        return losses.sum(), 1, losses.sum()
    x = X[:, tree.feature[node]]
    if hasattr(tree, "branches"):
        children = tree.branches(node)
        keys = tree.key[children]
        masks = [x == key for key in keys]
        if tree.by_range[node]:
            masks = [np.searchsorted(keys, x) == place for place in range(len(keys))]
    else:
        children = tree.children_left[node], tree.children_right[node]
        subset = tree.left_categories(node)
        left = x <= tree.threshold[node] if subset is None else np.isin(x, subset)
        masks = [left, ~left]
    parts = [slow_prune(model, c, X[m], y[m], when) for c, m in zip(children, masks, strict=True)]
    loss, leaves, at_once = np.sum(parts, axis=0)
    stranded = losses[~np.any(masks, axis=0)].sum()
    if (loss if when == "after" else at_once) + stranded < losses.sum() - 1e-9:
        return loss + stranded, leaves, losses.sum()
    return losses.sum(), 1, losses.sum()


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_pruning_is_the_recursive_definition(model, when):
    X, y = rows(1)
    grown = model.fit(*rows(0)).get_n_leaves()
    loss, leaves, _ = slow_prune(model, 0, X, y, when)
    assert 1 < model.prune(X, y, when=when).get_n_leaves() == leaves < grown
    misses = model.predict(X) - y
    assert np.sum(misses != 0 if is_classifier(model) else misses**2) == pytest.approx(loss)
    model._check_state()


def test_only_pruning_after_growth_sees_past_a_useless_split():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "other", "other", "same"]
    assert ID3Classifier().fit(X, y).prune(X, y, when="before").get_n_leaves() == 1
    assert ID3Classifier().fit(X, y).prune(X, y, when="after").get_n_leaves() == 4


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, ID3Classifier])
def test_weights_and_bad_input(kind):
    model = kind().fit([[0], [1]], ["a", "b"])
    with pytest.raises(ValueError, match="none of the tree's classes"):
        model.prune([[0]], [1])
    with pytest.raises(ValueError, match="'when' must be"):
        model.prune([[0]], ["a"], when="never")
    X, y = [[1], [1], [1]], ["a", "b", "new"]
    assert model.prune(X, y, [1, 2, 9]).get_n_leaves() == 2
    assert model.prune(X, y, [2, 1, 9]).get_n_leaves() == 1
