import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble as peer
from sklearn.base import clone
from sklearn.metrics import log_loss, r2_score
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from briskfit.ensemble import HistGradientBoostingClassifier as Classifier
from briskfit.ensemble import HistGradientBoostingRegressor as Regressor
from briskfit.ensemble._histogram import _bench
from tests.ensemble.tables import labels, table


@parametrize_with_checks([Classifier(max_iter=8, min_samples_leaf=1), Regressor(max_iter=20)])
def test_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"loss": "poisson"},
        {"loss": "gamma", "l2_regularization": 3.0},
        {"max_leaf_nodes": None, "min_samples_leaf": 12},
        {"max_leaf_nodes": 6, "max_depth": 3},
        {"monotonic_cst": [1, -1, 1, 0, 0]},
        {"interaction_cst": [[0, 1], [1, 3]]},
        {"interaction_cst": "pairwise"},
        {"categorical_features": [0, 1, 2, 3, 4], "max_depth": 1},
    ],
    ids=str,
)
def test_regressor_equals_the_peer(settings, missing):
    X, y = table(missing=missing)
    ours = Regressor(max_iter=5, **settings).fit(X, y)
    theirs = peer.HistGradientBoostingRegressor(max_iter=5, **settings).fit(X, y)
    ours._check_state()
    ours._trees._check_state()
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5)


@pytest.mark.parametrize("count", [2, 4])
def test_weighted_classifier_equals_the_peer(count):
    X, y = table(missing=0.1)
    y, weights = labels(y, count), np.random.default_rng(1).uniform(1, 3, len(y))
    settings = {"max_iter": 4, "max_leaf_nodes": 6, "class_weight": {0: 2}}
    ours = Classifier(**settings).fit(X, y, weights)
    theirs = peer.HistGradientBoostingClassifier(**settings).fit(X, y, weights)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("settings", [{"loss": "absolute_error"}, {"loss": "quantile"}])
def test_losses_with_a_corner_equal_the_peer(settings):
    X, y = table()
    settings |= {"max_iter": 5, "max_leaf_nodes": 3, "quantile": 0.8}
    theirs = peer.HistGradientBoostingRegressor(**settings).fit(X, y)
    assert_allclose(Regressor(**settings).fit(X, y).predict(X), theirs.predict(X))


def test_early_stopping_equals_the_peer():
    (X, y), (X_val, y_val) = table(), table(seed=1)
    settings = {"early_stopping": True, "learning_rate": 0.7, "max_depth": 2, "tol": 1e-2}
    for scoring in ("loss", "neg_mean_absolute_error", None):
        ours = Regressor(scoring=scoring, **settings).fit(X, y, X_val=X_val, y_val=y_val)
        theirs = peer.HistGradientBoostingRegressor(scoring=scoring, **settings)
        theirs.fit(X, y, X_val=X_val, y_val=y_val)
        assert ours.n_iter_ == theirs.n_iter_ < 100
        assert_allclose(ours.train_score_, theirs.train_score_, atol=1e-5)
        assert_allclose(ours.validation_score_, theirs.validation_score_, atol=1e-5)


def test_a_scorer_may_predict_other_rows():
    (X, y), (others, truth) = table(), table(seed=1)
    model = Regressor(max_iter=3, early_stopping=True, scoring=lambda m, *_: m.score(others, truth))
    stages = model.fit(X, y).staged_predict(others)
    assert_allclose(model.validation_score_[1:], [r2_score(truth, each) for each in stages])


def test_early_stopping_keeps_a_class_of_one_row():
    X, y = table()
    y = labels(y, 2)
    y[7] = 2
    model = Classifier(max_iter=20, early_stopping=True, min_samples_leaf=1, random_state=0)
    assert model.fit(X, y).predict(X[7:8]) == 2


@pytest.mark.parametrize("count", [2, 3, 6])
def test_threads_do_not_change_the_result(count):
    X, y = table(14_000, 11, missing=0.05)
    X[:, 4] = np.random.default_rng(0).integers(0, 400, len(X))
    y = labels(y + X[:, 4] % 2, count)
    model = Classifier(max_iter=3, max_features=0.7, categorical_features=[3, 4], random_state=0)
    one, *others = (clone(model).set_params(n_jobs=n).fit(X, y) for n in (1, 2, 3))
    for other in others:
        assert_array_equal(one.predict_proba(X), other.predict_proba(X))


def test_dropped_histograms_are_rebuilt(monkeypatch):
    X, y = table(missing=0.1)
    model = Regressor(max_iter=3, max_leaf_nodes=50, min_samples_leaf=2, max_features=0.8)
    roomy = model.set_params(random_state=0, categorical_features=[3]).fit(X, y).predict(X)
    monkeypatch.setattr(_bench, "_HISTOGRAM_BYTES", 0)
    assert_array_equal(model.fit(X, y).predict(X), roomy)


def test_the_stored_trees_route_rows_as_the_grower_did():
    X, y = table(3000, missing=0.1)
    X[:, 4] = np.random.default_rng(0).zipf(1.2, len(X)) % 900
    X[:, 2] += np.random.default_rng(1).random(len(X))
    y = labels(y + X[:, 4] % 3, 3)
    model = Classifier(max_iter=5, categorical_features=[3, 4], early_stopping=True)
    model.set_params(validation_fraction=None).fit(X, y)
    assert -model.train_score_[-1] == pytest.approx(log_loss(y, model.predict_proba(X)), rel=1e-12)


def test_thousands_of_categories():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(0, 2000, 60_000), rng.normal(size=2000)
    frame = pd.DataFrame({"shop": pd.Categorical.from_codes(codes, [f"s{n}" for n in range(2000)])})
    model = Regressor(max_iter=10, learning_rate=0.5, early_stopping=False)
    assert model.fit(frame, effects[codes]).score(frame, effects[codes]) > 0.99
    unknown = model.predict(pd.DataFrame({"shop": ["new", None]}))
    assert unknown[0] == unknown[1]
    assert abs(unknown[0]) < 1.5


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([0, 1e-8], [0, 1]),
        ([1700000001, 1700000002], [0, 1]),
        ([1, np.nextafter(1, 2)], [0, 1]),
        ([5, 5, np.nan, np.nan], [0, 0, 1, 1]),
        ([-np.inf, 0, 1, np.inf, np.nan], [1, 0, 0, 1, 0]),
    ],
)
def test_any_difference_can_be_split_on(x, y):
    X = np.array(x, float)[:, None]
    assert_array_equal(Classifier(min_samples_leaf=1).fit(X, y).predict(X), y)


@pytest.mark.parametrize("loss", ["squared_error", "quantile"])
def test_weights_count_as_rows(loss):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(900, 3)), rng.normal(size=900), rng.integers(0, 3, 900)
    model = Regressor(loss, quantile=0.75, max_iter=3, max_depth=2, min_samples_leaf=1)
    repeated = clone(model).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(model.fit(X, y, weights).predict(X), repeated.predict(X), atol=1e-9)


def test_weightless_rows_bring_no_categories():
    X, y = table()
    weights = (X[:, 3] % 7 > 0).astype(float)
    model = Regressor(max_iter=5, categorical_features=[3], early_stopping=True, random_state=0)
    without = clone(model).fit(X[weights > 0], y[weights > 0])
    assert_array_equal(model.fit(X, y, weights).predict(X), without.predict(X))


@pytest.mark.parametrize("scale", [2.0**-300, 2.0**300])
def test_the_units_of_target_and_weights_do_not_matter(scale):
    X, y = table()
    model = Regressor(max_iter=5)
    plain = model.fit(X, y).predict(X)
    assert_allclose(model.fit(X, y * scale).predict(X) / scale, plain)
    assert_allclose(model.fit(X, y, np.full(len(y), scale)).predict(X), plain)


def test_warm_start_continues_the_same_model():
    X, y = table()
    model = Classifier(max_iter=8, max_features=0.5, early_stopping=True, random_state=0)
    whole = clone(model).fit(X, labels(y, 3))
    model.set_params(max_iter=3, warm_start=True).fit(X, labels(y, 3))
    assert_array_equal(model.predict_proba(X), list(whole.staged_predict_proba(X))[2])
    model.set_params(max_iter=8).fit(X, labels(y, 3))
    assert_array_equal(model.predict_proba(X), whole.predict_proba(X))
    assert_array_equal(model.validation_score_, whole.validation_score_)
    with pytest.raises(ValueError, match="classes of the first fit"):
        model.fit(X, labels(y, 2))
    with pytest.raises(ValueError, match="back from 8 rounds to max_iter=2"):
        model.set_params(max_iter=2).fit(X, labels(y, 3))


def test_the_importances_of_one_round_are_those_of_an_exact_tree():
    settings = {"max_leaf_nodes": 12, "min_samples_leaf": 20}
    ours, tree = Regressor(max_iter=1, **settings), DecisionTreeRegressor(**settings)
    assert_allclose(
        ours.fit(*table()).feature_importances_, tree.fit(*table()).feature_importances_
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotonic_cst": [1, 0]}, "each of 5 columns"),
        ({"monotonic_cst": [2, 0, 0, 0, 0]}, "-1, 0 or 1"),
        ({"monotonic_cst": {"a": 1}}, "feature names"),
        ({"monotonic_cst": [1, 0, 0, 0, 0], "categorical_features": [0]}, "column of categories"),
        ({"interaction_cst": [[0, 5]]}, "numbers from 0 to 4"),
        ({"interaction_cst": [0, 1]}, "list of groups"),
        ({"loss": "quantile"}, "needs a quantile"),
        ({"learning_rate": 1e100}, "overflowed"),
        ({"early_stopping": True, "validation_fraction": 600}, "cannot hold out"),
    ],
    ids=str,
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        Regressor(**settings).fit(*table())


def test_small_targets_keep_their_digits_beside_huge_ones():
    x = np.arange(3000) % 4
    y = np.array([-1e10, 1e10, -0.3, 0.3])[x]
    model = Regressor(max_iter=1, learning_rate=1.0).fit(x[:, None], y)
    assert_allclose(model.predict([[2], [3]]), [-0.3, 0.3], rtol=1e-4)


def test_classes_of_a_few_rows_do_not_make_it_diverge(data_folder):
    cells = np.loadtxt(data_folder / "shuttle.trn.gz")
    X, y = cells[:, :-1], cells[:, -1]
    model = Classifier(max_iter=40, early_stopping=False).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.999


@pytest.mark.parametrize(
    ("name", "value"),
    [("max_depth", np.int32(31)), ("max_depth", np.uint8(8)), ("min_samples_leaf", np.uint8(5))],
)
def test_a_limit_may_be_a_narrow_integer(name, value):
    X = np.random.default_rng(0).normal(size=(300, 2))
    narrow, plain = (
        Regressor(max_iter=3, **{name: each}).fit(X, X[:, 0]).predict(X)
        for each in (value, int(value))
    )
    assert_array_equal(narrow, plain)
