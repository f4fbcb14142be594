import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble as peer
from sklearn import tree as peer_tree
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import parametrize_with_checks

from briskfit.ensemble import AdaBoostClassifier, AdaBoostRegressor
from briskfit.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.ensemble.tables import fine_table, labels

DRAWS = {f"check_sample_weight_equivalence_on_{kind}_data": "draws" for kind in ("dense", "sparse")}


@parametrize_with_checks(
    [AdaBoostClassifier(n_estimators=5), AdaBoostRegressor(n_estimators=5)],
    expected_failed_checks=lambda model: DRAWS if isinstance(model, AdaBoostRegressor) else {},
)
def test_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize(
    ("base", "peer_base"),
    [
        (None, None),
        (GaussianNB(), GaussianNB()),
        (
            DecisionTreeClassifier(max_depth=1, class_weight={0: 1.2}),
            peer_tree.DecisionTreeClassifier(max_depth=1, class_weight={0: 1.2}),
        ),
    ],
    ids=["stump", "foreign", "class_weight"],
)
def test_classifier_equals_the_peer(base, peer_base, count):
    X, y = fine_table()
    y, weights = labels(y, count), np.random.default_rng(0).uniform(0.1, 2, len(y))
    ours = AdaBoostClassifier(base, n_estimators=8, learning_rate=0.7).fit(X, y, weights)
    theirs = peer.AdaBoostClassifier(peer_base, n_estimators=8, learning_rate=0.7)
    theirs.fit(X, y, weights)
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    assert_allclose(ours.estimator_errors_, theirs.estimator_errors_)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    for method in ("staged_decision_function", "staged_predict_proba"):
        assert_allclose(*(list(getattr(each, method)(X)) for each in (ours, theirs)), atol=1e-12)


@pytest.mark.parametrize("rate", [50, 1e4, 1e308])
def test_a_large_learning_rate_overflows_nothing(rate):
    X, y = np.arange(5.0)[:, None], [0, 1, 0, 1, 0]
    with np.errstate(over="raise", invalid="raise"):
        model = AdaBoostClassifier(learning_rate=rate, random_state=0).fit(X, y)
        assert len(model) > 3
        assert np.isfinite(model.estimator_weights_).all()
        assert np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize("leaf", [1, 25])
def test_the_regressor_is_the_same_with_columns_sorted_once(leaf):
    X, y = fine_table()
    settings = {"max_depth": 2, "min_samples_leaf": leaf}
    ours, plain = (
        AdaBoostRegressor(tree(**settings), n_estimators=6, random_state=0).fit(X, y)
        for tree in (DecisionTreeRegressor, peer_tree.DecisionTreeRegressor)
    )
    assert_allclose(ours.estimator_weights_, plain.estimator_weights_)
    assert_allclose(list(ours.staged_predict(X)), list(plain.staged_predict(X)))


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_the_regressor_scores_as_the_peer_does(loss):
    (X, y), test = fine_table(1500), fine_table(1500, seed=5)
    ours, theirs = (
        kind(loss=loss, n_estimators=20, random_state=0).fit(X, y).score(*test)
        for kind in (AdaBoostRegressor, peer.AdaBoostRegressor)
    )
    assert ours == pytest.approx(theirs, abs=0.05)


@pytest.mark.parametrize("kind", [AdaBoostClassifier, AdaBoostRegressor])
def test_weightless_rows_are_as_good_as_deleted(kind):
    X, y = fine_table()
    y, weights, model = labels(y, 3), np.arange(len(y)) % 3, kind(n_estimators=6, random_state=0)
    without = clone(model).fit(X[weights > 0], y[weights > 0], weights[weights > 0])
    assert_array_equal(model.fit(X, y, weights).predict(X), without.predict(X))


def test_frames_keep_their_categories_and_missing_cells():
    frame = pd.DataFrame({"colour": pd.Categorical([*"abcd"] * 2), "size": [1.0] * 4 + [None] * 4})
    for y in ([0, 1, 0, 1] * 2, [0] * 4 + [1] * 4):
        model = AdaBoostClassifier(n_estimators=1).fit(frame, y)
        assert_array_equal(model.predict(frame), y)
    assert model.feature_names_in_.tolist() == ["colour", "size"]
