import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.tree
from sklearn.utils.estimator_checks import parametrize_with_checks

from briskfit import ensemble, tree
from briskfit.tree import DecisionTreeClassifier, DecisionTreeRegressor

TREES = [
    getattr(tree, f"{a}Tree{b}") for a in ("Decision", "Extra") for b in ("Classifier", "Regressor")
]
FORESTS = [
    getattr(ensemble, a + b)
    for a in ("RandomForest", "ExtraTrees")
    for b in ("Classifier", "Regressor")
]
every_learner = pytest.mark.parametrize("kind", TREES + FORESTS)


def make(kind, **params):
    """A small learner that sees every row."""
    forest = {"n_estimators": 5, "bootstrap": False} if kind in FORESTS else {}
    return kind(random_state=0, **forest | params)


def numbers(model, X):
    return model.predict_proba(X)[:, 1] if hasattr(model, "classes_") else model.predict(X)


@pytest.fixture
def table():
    """Values that ``float32`` holds exactly, so that the peer sees the same ones."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4)).astype(np.float32).astype(float)
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3] + rng.normal(size=600)


def bootstrap_failures(estimator):
    if not getattr(estimator, "bootstrap", False):
        return {}
    names = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    return dict.fromkeys(names, "repeating rows changes the number of draws")


@parametrize_with_checks(
    [kind() for kind in TREES] + [kind(n_estimators=5) for kind in FORESTS],
    expected_failed_checks=bootstrap_failures,
)
def test_the_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"max_depth": 3},
        {"min_samples_split": 0.2},
        {"min_weight_fraction_leaf": 0.05},
        {"min_impurity_decrease": 0.02},
        {"max_leaf_nodes": 9},
        {"ccp_alpha": 0.03},
        {"max_leaf_nodes": 12, "ccp_alpha": 0.05},
        {"monotonic_cst": [1, 0, -1, 1]},
        {"criterion": "poisson"},
        {"criterion": "absolute_error", "max_depth": 1},
    ],
    ids=str,
)
def test_the_same_tree_as_the_peer(table, params):
    X, y = table[0], table[1] + 10
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    ours, theirs = (
        kind(min_samples_leaf=15, **params).fit(X, y, weights)
        for kind in (DecisionTreeRegressor, sklearn.tree.DecisionTreeRegressor)
    )
    names = "children_left children_right feature threshold value impurity n_node_samples"
    for name in [*names.split(), "weighted_n_node_samples", "max_depth", "n_leaves"]:
        np.testing.assert_allclose(getattr(ours.tree_, name), getattr(theirs.tree_, name), 1e-7)
    np.testing.assert_array_equal(ours.apply(X), theirs.apply(X))
    np.testing.assert_array_equal(*(each.decision_path(X).toarray() for each in (ours, theirs)))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


def test_the_pruning_path_is_the_peers_and_each_step_prunes(table):
    model = DecisionTreeRegressor(min_samples_leaf=15)
    path = model.cost_complexity_pruning_path(*table)
    peer = sklearn.tree.DecisionTreeRegressor(min_samples_leaf=15)
    for name, expected in peer.cost_complexity_pruning_path(*table).items():
        np.testing.assert_allclose(path[name], expected)
    sizes = [model.set_params(ccp_alpha=a).fit(*table).get_n_leaves() for a in path.ccp_alphas]
    assert sizes == sorted(set(sizes), reverse=True)
    assert sizes[-1] == 1


@every_learner
@pytest.mark.parametrize(
    "x",
    [(0, 1e-8), (1700000001, 1700000002), (1, np.nextafter(1, 2)), (-1e308, 1e308), (5, np.nan)],
    ids=str,
)
def test_any_two_values_can_be_told_apart(kind, x):
    X = np.repeat(x, 2)[:, None]
    assert make(kind).fit(X, [0, 0, 1, 1]).predict(X).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-12)])
def test_the_targets_offset_and_unit_do_not_matter(table, offset, scale):
    X, y = table
    plain, moved = (make(DecisionTreeRegressor, min_samples_leaf=5) for _ in range(2))
    leaves = moved.fit(X, y * scale + offset).apply(X)
    np.testing.assert_array_equal(leaves, plain.fit(X, y).apply(X))


@every_learner
def test_a_weight_of_zero_is_deletion(kind, table):
    X, y, kept = table[0], table[1] > 0, np.arange(600) % 3 > 0
    model = make(kind, min_samples_leaf=0.01, **({"bootstrap": True} if kind in FORESTS else {}))
    expected = numbers(model.fit(X[kept], y[kept]), X)
    np.testing.assert_array_equal(numbers(model.fit(X, y, kept.astype(float)), X), expected)


@every_learner
def test_a_weight_of_two_is_repetition(kind, table):
    X, y, counts = table[0], table[1] > 0, np.arange(600) % 3 + 1
    expected = numbers(make(kind).fit(X.repeat(counts, 0), y.repeat(counts)), X + 0.01)
    np.testing.assert_allclose(numbers(make(kind).fit(X, y, counts), X + 0.01), expected)


@every_learner
def test_layout_type_and_threads_do_not_matter(kind, table):
    X, y = np.tile(table[0], (9, 1)), np.tile(table[1], 9) > np.linspace(-1, 1, 5400)
    expected = numbers(make(kind, n_jobs=1).fit(X, y), X)
    for form in (
        np.asfortranarray(X),
        X.astype(np.float32),
        X.repeat(2, 1)[:, ::2],
        pl.DataFrame(X),
    ):
        np.testing.assert_array_equal(numbers(make(kind, n_jobs=3).fit(form, y), form), expected)


@every_learner
@pytest.mark.parametrize("direction", [-1, 1])
def test_monotonic_constraints_hold(kind, table, direction):
    X, y = table[0], table[1] > 0
    model = make(kind, monotonic_cst=[direction, 0, 0, 0]).fit(X, y)
    rises = numbers(model, X + np.array([0.4, 0, 0, 0])) - numbers(model, X)
    assert (rises * direction >= 0).all()
    assert rises.any()


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_category_columns_are_found_and_matched_by_value(library):
    def frame(colours):
        if library == "pandas":
            return pd.DataFrame({"size": 1.0, "colour": pd.Categorical(colours)})
        return pl.DataFrame({"size": 1.0, "colour": pl.Series(colours, dtype=pl.Categorical)})

    colours = ["red", "blue", "green", "white", "white", None]
    model = DecisionTreeClassifier(max_depth=1).fit(frame(colours), [0, 0, 1, 0, 0, 0])
    assert model.is_categorical_.tolist() == [False, True]
    assert model.tree_.left_categories(0).tolist() == [1]
    assert model.predict(frame(["white", "unseen", "green", None])).tolist() == [0, 0, 1, 0]


def test_class_weights_multiply_row_weights(table):
    X, y = table[0], np.column_stack([table[1] > 1, table[1] > -1]).astype(int)
    by_class = make(DecisionTreeClassifier, class_weight=[{1: 3}, {0: 2}], max_depth=4).fit(X, y)
    by_row = make(DecisionTreeClassifier, max_depth=4).fit(X, y, (1 + 2 * y[:, 0]) * (2 - y[:, 1]))
    np.testing.assert_allclose(by_class.tree_.value, by_row.tree_.value)


@pytest.mark.parametrize(
    ("params", "y", "message"),
    [
        ({"criterion": "poisson"}, [1, -1], "negative"),
        ({"criterion": "poisson"}, [0, 0], "must be above 0"),
        ({}, [0, 1e300], "rescale"),
        ({}, [0, 1e-300], "rescale"),
        ({"monotonic_cst": [1, 1]}, [0, 1], "an entry for each"),
        ({"monotonic_cst": [2]}, [0, 1], "only -1, 0 or 1"),
        ({"categorical_features": [1]}, [0, 1], "numbers from 0 to 0"),
        ({"categorical_features": ["a"]}, [0, 1], "only if X is a data frame"),
        ({"max_depth": 0}, [0, 1], "'max_depth' must be"),
    ],
)
def test_errors_name_the_cause(params, y, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeRegressor(**params).fit([[0], [1]], y)
