import numpy as np
import pytest
import scipy.sparse as sp

from briskfit.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeRegressor
from briskfit.tree._growth import branches, columns, grower
from briskfit.tree._growth.limits import Limits
from tests.tree.oracle import assert_greedy

PROBLEMS = [
    ("gini", 2, 1),
    ("gini", 6, 1),
    ("gini", 3, 2),
    ("entropy", 2, 1),
    ("entropy", 6, 1),
    ("squared_error", 0, 1),
    ("squared_error", 0, 2),
    ("poisson", 0, 1),
    ("poisson", 0, 2),
    ("absolute_error", 0, 1),
    ("absolute_error", 0, 2),
    ("gini", 2, 3),
    ("entropy", 2, 3),
    ("squared_error", 0, 11),
]


def problem(criterion, n_classes, n_outputs, n_rows, **params):
    rng = np.random.default_rng(n_rows)
    X = np.column_stack([rng.normal(size=n_rows), rng.integers(-2, 3, (n_rows, 2))])
    y = (rng.poisson(1.5, (n_rows, n_outputs)) + (X[:, :1] > 0.3) + (X[:, 1:2] == 1)).squeeze()
    kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    model = kind(criterion=criterion, random_state=0, **params)
    return model, X, y % n_classes if n_classes else y, rng.uniform(0.2, 3, n_rows)


@pytest.mark.parametrize("case", PROBLEMS, ids=str)
@pytest.mark.parametrize(("n_rows", "max_depth", "min_rows"), [(30, None, 1), (310, 2, 20)])
def test_splits_are_the_best_with_missing_values(case, n_rows, max_depth, min_rows, monkeypatch):
    monkeypatch.setattr(columns, "_FEW_ROWS", 0)  # so that buckets are used wherever they can be
    model, X, y, weights = problem(*case, n_rows, max_depth=max_depth, min_samples_leaf=min_rows)
    X[::9, 0] = X[1::5, 2] = np.nan
    assert_greedy(model.fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("case", [*PROBLEMS[:2], *PROBLEMS[3:5]], ids=str)
@pytest.mark.parametrize(
    "params", [{"min_samples_leaf": 3}, {"splitter": "random"}, {"categorical_features": [1]}]
)
def test_whole_weights_grow_the_tree_that_any_others_would(case, params):
    model, X, y, weights = problem(*case, 1500, **params)
    X[::9, 0] = X[1::5, 2] = np.nan
    whole, eighths = (model.fit(X, y, weights.round() / unit).tree_.trees for unit in (1, 8))
    np.testing.assert_array_equal(whole.apply(X), eighths.apply(X))
    np.testing.assert_array_equal(whole.count, eighths.count)
    np.testing.assert_allclose(whole.value, eighths.value, atol=1e-12)
    np.testing.assert_allclose(whole.impurity, eighths.impurity, atol=1e-12)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("total", [2**21 - 1, 2**21])
def test_whole_weights_may_be_of_any_size(n_classes, total):
    X, y, weights = [[0], [1], [2]], [0, 1, n_classes - 1], [1, total - 2, 1]
    model = DecisionTreeClassifier().fit(X, y, weights)
    assert model.tree_.weighted_n_node_samples[0] == total
    assert model.predict(X).tolist() == y


@pytest.mark.parametrize("way", ["dividing", "picking", "sorting"])
@pytest.mark.parametrize("case", [PROBLEMS[5], PROBLEMS[9]], ids=str)
def test_every_way_of_listing_rows_grows_the_same_tree(case, way, monkeypatch):
    model, _, y, weights = problem(*case, 900)
    X = np.random.default_rng(0).lognormal(0, 3, (900, 3)).round(2)
    X[::9, 0], weights[::7] = np.nan, 0
    expected = model.fit(X, y, weights).tree_.trees
    monkeypatch.setattr(columns.Columns, "_picking_pays", lambda *_: way != "dividing")
    target = model._read_training(X, y, None).target
    mode = columns.choose_mode(target, random=False, exact=True)
    table = columns.Columns(X, None, mode, 1, sorts=way != "sorting")
    twice = grower.Grower(table, target, Limits(3, np.zeros(3))).grow(np.zeros(2), weights)
    for name in ("threshold", "feature", "jump"):
        np.testing.assert_array_equal(twice.splits[name], np.tile(expected.splits[name], 2))


def test_each_of_many_equal_columns_may_win():
    X = np.zeros((2, 300))
    X[1, [0, 1, 2, 150]] = 1
    model = DecisionTreeRegressor()
    wins = [model.set_params(random_state=n).fit(X, [0, 1]).tree_.feature[0] for n in range(200)]
    assert np.bincount(wins)[[0, 1, 2, 150]].min() > 20


def test_medians_are_found_across_gaps_and_among_light_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    y, weights = rng.choice([-1, 1], 400) * np.exp(2 * X[:, 0]), rng.lognormal(0, 3, 400)
    model = DecisionTreeRegressor(criterion="absolute_error", max_depth=2)
    assert_greedy(model.fit(X, y, weights), X, y, weights)


@pytest.fixture
def always_sparse(monkeypatch):
    monkeypatch.setattr(columns, "_is_thin", lambda X, mode: sp.issparse(X))


@pytest.mark.parametrize("case", [PROBLEMS[0], PROBLEMS[1], PROBLEMS[5]], ids=str)
def test_sparse_splits_are_the_best(case, always_sparse):
    model, X, y, weights = problem(*case, 70)
    X[::3, 0] = 0
    assert_greedy(model.fit(sp.csr_array(X), y, weights), sp.csr_array(X), y, weights)


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, ExtraTreeRegressor])
@pytest.mark.parametrize("max_features", [None, 3])
@pytest.mark.parametrize("width", [12, 600])
def test_sparse_and_dense_grow_the_same_tree(kind, max_features, width, always_sparse):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, width)) * (rng.random((200, width)) < np.linspace(0.02, 1, width))
    X[:, ::3] = abs(X[:, ::3])
    X[:, 1::3] = -abs(X[:, 1::3])
    y = X.sum(axis=1) + rng.normal(size=200)
    dense, sparse = (
        kind(max_features=max_features, random_state=1).fit(form, y).tree_
        for form in (X, sp.csc_array(X))
    )
    np.testing.assert_array_equal(dense.feature, sparse.feature)
    np.testing.assert_array_equal(dense.threshold, sparse.threshold)
    rows = rng.permuted(X, axis=0)
    np.testing.assert_array_equal(sparse.apply(sp.csr_array(rows)), dense.apply(rows))


@pytest.mark.parametrize("case", PROBLEMS[:8], ids=str)
def test_subsets_of_categories_are_the_best(case):
    model, X, y, weights = problem(*case, 60, categorical_features=[1, 2], max_depth=3)
    X[1::5, 2] = np.nan
    assert_greedy(model.fit(X, y, weights), X, y, weights, categorical=(1, 2))


@pytest.mark.parametrize("n_classes", [2, 5])
def test_thousands_of_categories_are_sorted_into_their_classes(n_classes):
    rng = np.random.default_rng(0)
    codes, label_of = rng.integers(3000, size=(9000, 1)), rng.integers(n_classes, size=3000)
    model = DecisionTreeClassifier(categorical_features=[0]).fit(codes, label_of[codes[:, 0]])
    assert model.score(codes, label_of[codes[:, 0]]) == 1
    assert model.get_n_leaves() == n_classes


def test_small_subsets_of_many_categories_take_little_room():
    codes = np.arange(5000)[:, None]
    y = np.random.default_rng(0).normal(size=5000)
    model = DecisionTreeRegressor(categorical_features=[0]).fit(codes, y)
    np.testing.assert_array_equal(model.predict(codes), y)
    assert len(model.tree_.trees.subsets) < 12 * len(y)


def test_pausing_changes_nothing(monkeypatch):
    model, X, y, weights = problem("squared_error", 0, 1, 400)
    expected = model.fit(X, y, weights).tree_.threshold
    monkeypatch.setattr(grower, "_EFFORT", 1)
    np.testing.assert_array_equal(model.fit(X, y, weights).tree_.threshold, expected)


def test_a_tree_deeper_than_the_first_stack():
    X = -np.arange(400.0)[:, None]
    model = DecisionTreeRegressor().fit(X, 1.7 ** X[:, 0] * 1e50)
    assert model.get_depth() > 100
    assert model.get_n_leaves() == 400
    assert DecisionTreeRegressor().fit(-X, 1.7 ** X[:, 0] * 1e50).get_n_leaves() == 400


@pytest.mark.parametrize("case", [PROBLEMS[1], PROBLEMS[5], PROBLEMS[9]], ids=str)
@pytest.mark.parametrize("form", ["dense", "categories", "sparse"])
def test_branches_on_several_threads_make_the_same_tree(case, form, monkeypatch, always_sparse):
    if case == PROBLEMS[9] and form != "dense":
        case = PROBLEMS[0]
    monkeypatch.setattr(branches, "_LEAST_CELLS", 0)
    model, X, y, weights = problem(*case, 700, min_impurity_decrease=1e-4)
    model.set_params(categorical_features=[1, 2] if form == "categories" else None)
    X = sp.csr_array(X) if form == "sparse" else X
    alone, together = (model.set_params(n_jobs=n).fit(X, y, weights).tree_.trees for n in (1, 3))
    np.testing.assert_array_equal(together.apply(X), alone.apply(X))
    np.testing.assert_array_equal(together.value, alone.value)
    together._check_state()


def test_a_random_split_sends_each_category_either_way_by_a_coin():
    codes = np.arange(400)[:, None]
    model = ExtraTreeRegressor(categorical_features=[0], max_depth=1)
    for seed in range(20):
        tree = model.set_params(random_state=seed).fit(codes, codes[:, 0] % 7).tree_
        assert 160 < len(tree.left_categories(0)) <= 200
    assert tree.split_kind.tolist() == [1, -1, -1]


def test_no_leaf_is_lighter_than_the_limit_by_a_rounding_error():
    X, y = np.arange(10.0)[:, None], np.arange(10) >= 7
    tree = DecisionTreeClassifier(min_weight_fraction_leaf=0.1 * 3).fit(X, y).tree_
    assert tree.weighted_n_node_samples.min() == 4
