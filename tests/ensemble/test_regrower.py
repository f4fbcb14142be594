import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from briskfit.ensemble._regrower import Regrower, SortedOnce
from briskfit.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.ensemble.tables import fine_table, labels, table


def regrow(model, X, y, weights, threads=1):
    """Fit ``model`` the usual way, and grow the same tree from histograms."""
    target = model._read_training(X, y, None).target
    grower = Regrower(SortedOnce(X, None, 1), model, target, threads)
    assert grower._ranked is not None
    tree, leaves = grower.grow(0, weights)
    return model.fit(X, y, weights).tree_.trees, tree, leaves, "_general" in vars(grower)


@pytest.mark.parametrize("least_weight", [0, 1])
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeRegressor(max_depth=4, min_samples_split=400),
        DecisionTreeRegressor(max_leaf_nodes=9, min_samples_leaf=100),
        DecisionTreeRegressor(max_depth=4, ccp_alpha=0.03),
        DecisionTreeClassifier(max_depth=3),
    ],
    ids=str,
)
def test_histograms_give_the_exact_tree(model, least_weight):
    X, y = table(3000)
    X[:, 1] = fine_table(3000)[0][:, 1]
    y = labels(y, 2) if isinstance(model, DecisionTreeClassifier) else y + 1e6
    weights = np.random.default_rng(0).integers(least_weight, 4, len(y)) / 7
    expected, tree, leaves, fell_back = regrow(model, X, y, weights)
    assert not fell_back
    tree._check_state()
    for name in ("threshold", "feature", "jump"):
        assert_array_equal(tree.splits[name], expected.splits[name])
    assert_array_equal(tree.numbering(), expected.numbering())
    for name in ("flags", "value", "impurity", "weight", "count"):
        assert_allclose(getattr(tree, name), getattr(expected, name), atol=1e-9)
    assert_array_equal(leaves, expected.find_leaves(X)[:, 0])


def test_a_split_that_gains_nothing_is_still_made():
    X = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]] * 600)
    y = (X[:, 0] != X[:, 1]).astype(float)
    _, tree, leaves, fell_back = regrow(DecisionTreeRegressor(max_depth=2), X, y, np.ones(len(y)))
    assert fell_back
    assert_array_equal(tree.value[leaves, 0], y)


def test_threads_do_not_change_a_digit():
    X, y = table(20_000, 26)
    model, weights = DecisionTreeRegressor(max_depth=2), np.random.default_rng(0).random(len(y))
    one, two = (regrow(model, X, y, weights, threads)[1] for threads in (1, 2))
    assert_array_equal(one.value, two.value)
