import numpy as np
import pytest
from numpy.testing import assert_array_equal

from briskfit.tree import DecisionTreeRegressor
from briskfit.tree._prune import cut
from briskfit.tree._trees import Trees


@pytest.mark.parametrize("depth", [99, 3])
@pytest.mark.parametrize(("chosen", "columns"), [(range(9), 1), (range(2, 8), 3)])
def test_a_sweep_finds_the_leaves_of_a_walk(chosen, columns, depth):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 50, (10_001, 4)).astype(float)
    X[rng.random(X.shape) < 0.1] = np.nan
    targets = [*rng.normal(size=(8, 300)), np.zeros(300)]
    models = [DecisionTreeRegressor(max_leaf_nodes=n) for n in (64, 2, 64, 33, 7, 63, 32, 64, 2)]
    fitted = [model.fit(X[:300], y) for model, y in zip(models, targets, strict=True)]
    trees = cut(Trees.join([model.tree_.trees for model in fitted]), depth, 0, 0)
    X[-40:] = rng.choice([-np.inf, np.inf], (40, 4))
    expected = np.zeros((len(X), columns))
    for tree, leaves in zip(chosen, trees.find_leaves(X, chosen).T, strict=True):
        expected[:, tree % columns] += trees.value[leaves, 0]
    assert (trees._predictor._tests_for(chosen, len(X)) is not None) == (depth == 99)
    assert_array_equal(trees.add_values(X, np.zeros_like(expected), chosen), expected)


@pytest.mark.parametrize("n_categories", [1, 5, 64, 90])
def test_a_sweep_follows_subsets_that_fit_a_word(n_categories):
    rng = np.random.default_rng(0)
    X = rng.integers(0, [n_categories, 40, 50], (10_001, 3)).astype(float)
    X[rng.random(X.shape) < 0.1] = np.nan
    model = DecisionTreeRegressor(max_leaf_nodes=40, categorical_features=[0, 1])
    targets = rng.normal(size=(9, 2000)) + np.isnan(X[:2000, 0])
    trees = Trees.join([model.fit(X[:2000], y).tree_.trees for y in targets])
    X[-60:] = rng.choice([-1, 63, 64, 1e12], (60, 3))
    expected = sum(trees.value[leaves] for leaves in trees.find_leaves(X).T)
    assert (trees._predictor._tests_for(range(9), len(X)) is not None) == (n_categories <= 64)
    assert_array_equal(trees.add_values(X, np.zeros_like(expected)), expected)
