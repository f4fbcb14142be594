import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble as peer
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from briskfit.ensemble import GradientBoostingClassifier as Classifier
from briskfit.ensemble import GradientBoostingRegressor as Regressor
from briskfit.ensemble import HistGradientBoostingRegressor
from tests.ensemble.tables import fine_table, labels


@parametrize_with_checks([Classifier(n_estimators=5), Regressor(n_estimators=15)])
def test_estimator_contract(estimator, check):
    check(estimator)


def assert_same_fit(ours, theirs, X):
    assert_allclose(ours.train_score_, theirs.train_score_)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert_array_equal(ours.apply(X), theirs.apply(X))
    for mine, other in zip(ours.estimators_.flat, theirs.estimators_.flat, strict=True):
        assert_allclose(mine.predict(X), other.predict(X), atol=1e-9)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"loss": "huber"},
        {"loss": "absolute_error", "max_depth": 1},
        {"loss": "quantile", "max_depth": 1, "alpha": 0.7},
        {"init": "zero", "ccp_alpha": 0.02},
        {"init": LinearRegression(), "max_leaf_nodes": 4},
    ],
    ids=str,
)
def test_regressor_equals_the_peer(settings):
    X, y = fine_table()
    settings = {"n_estimators": 5, "min_samples_leaf": 15} | settings
    ours, theirs = Regressor(**settings), peer.GradientBoostingRegressor(**settings)
    assert_allclose(ours.fit(X, y).predict(X), theirs.fit(X, y).predict(X), atol=1e-6)
    if "init" not in settings:
        assert_same_fit(ours, theirs, X)
        assert_allclose(ours.init_.predict(X), theirs.init_.predict(X))


@pytest.mark.parametrize(
    ("count", "settings"),
    [(2, {}), (2, {"loss": "exponential"}), (3, {}), (3, {"init": GaussianNB()})],
    ids=str,
)
def test_weighted_classifier_equals_the_peer(count, settings):
    X, y = fine_table()
    y, weights = labels(y, count), np.random.default_rng(0).uniform(0.1, 2, len(y))
    settings = {"n_estimators": 4, "min_samples_leaf": 15, "max_depth": 2} | settings
    ours = Classifier(**settings).fit(X, y, weights)
    theirs = peer.GradientBoostingClassifier(**settings).fit(X, y, weights)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    assert_allclose(ours.init_.predict_proba(X), theirs.init_.predict_proba(X), atol=1e-5)
    if "init" not in settings:
        assert_same_fit(ours, theirs, X)
        assert_allclose(*(list(each.staged_decision_function(X)) for each in (ours, theirs)))


def test_subsampling_scores_the_rows_left_out():
    X, y = fine_table()
    model = Regressor(n_estimators=30, subsample=0.5, random_state=0).fit(X, y)
    assert model.estimators_[7, 0].tree_.n_node_samples[0] == 300
    errors = [np.mean((each - y) ** 2) for each in model.staged_predict(X)]
    assert_allclose((model.train_score_ + model.oob_scores_) / 2, errors)
    assert_allclose(model.oob_improvement_[1:], -np.diff(model.oob_scores_))
    assert model.oob_score_ == model.oob_scores_[-1]


def test_warm_start_continues_the_same_model():
    X, y = fine_table()
    model = Regressor(loss="huber", n_estimators=8, subsample=0.6, max_features=2, random_state=0)
    whole = clone(model).fit(X, y)
    model.set_params(n_estimators=3, warm_start=True).fit(X, y)
    model.set_params(n_estimators=8).fit(X, y)
    assert_array_equal(model.predict(X), whole.predict(X))
    assert_array_equal(model.oob_improvement_, whole.oob_improvement_)


def test_stopping_by_held_rows_and_by_a_monitor():
    X, y = fine_table()
    model = Regressor(learning_rate=0.5, n_iter_no_change=3, random_state=0).fit(X, y)
    assert 3 < model.n_estimators_ == len(model.train_score_) < 100
    model = Regressor().fit(X, y, monitor=lambda _, model, __: len(model.estimators_) == 4)
    assert model.n_estimators_ == 4


def test_sparse_equals_dense():
    X, y = fine_table()
    X[X < 15] = 0
    model = Classifier(n_estimators=3, random_state=0)
    dense = model.fit(X, labels(y, 3)).predict_proba(X)
    assert_allclose(model.fit(sp.csc_array(X), labels(y, 3)).predict_proba(sp.csr_array(X)), dense)


def test_being_missing_is_a_signal():
    X, y = [[5], [5], [np.nan], [np.nan]], [0, 0, 1, 1]
    assert_array_equal(Classifier().fit(X, y).predict(X), y)


def test_the_trees_of_histogram_boosting_add_up_to_it():
    X, y = fine_table()
    model = HistGradientBoostingRegressor(max_iter=4, categorical_features=[3]).fit(X, y)
    assert_allclose(
        y.mean() + sum(each.predict(X) for each in model.estimators_[:, 0]), model.predict(X)
    )
    assert model.estimators_[0, 0].tree_.n_node_samples[0] == len(y)


@pytest.mark.parametrize("kind", [Regressor, HistGradientBoostingRegressor])
@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_magnitudes_that_would_spoil_the_gains_are_refused(kind, scale):
    X, y = fine_table()
    with pytest.raises(ValueError, match="magnitude in y"):
        kind().fit(X, y * scale)
    with pytest.raises(ValueError, match="magnitude in sample_weight"):
        kind().fit(X, y, y * scale)


@pytest.mark.parametrize("scale", [1e-90, 1e90])
def test_the_unit_of_the_weights_does_not_matter(scale):
    (X, y), model = fine_table(), Regressor(n_estimators=3, random_state=0)
    assert_allclose(model.fit(X, y, y * scale).predict(X), model.fit(X, y, y).predict(X))


def test_each_tree_shows_the_parameters_that_it_was_grown_with():
    X, y = fine_table(100)
    model = Regressor(n_estimators=2, max_depth=1, warm_start=True).fit(X, y)
    model.set_params(n_estimators=3, max_depth=2).fit(X, y).set_params(max_depth=9)
    assert [tree.max_depth for tree in model.estimators_[:, 0]] == [1, 1, 2]
    model.set_params(warm_start=False).fit(X, y)
    assert [tree.max_depth for tree in model.estimators_[:, 0]] == [9, 9, 9]


def test_weights_of_one_reach_the_initial_estimator_too():
    X, y = fine_table(100)
    with pytest.raises(ValueError, match="a KNeighborsRegressor, takes none"):
        Regressor(init=KNeighborsRegressor()).fit(X, y, np.ones(len(y)))
