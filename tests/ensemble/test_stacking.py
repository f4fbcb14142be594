import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble as peer
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from briskfit import linear_model
from briskfit.ensemble import StackingClassifier, StackingRegressor
from briskfit.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.ensemble.tables import fine_table, labels

TREE = ("tree", DecisionTreeClassifier(max_depth=3, random_state=0))
REGRESSION_TREE = ("tree", DecisionTreeRegressor(random_state=0))


# The linear models have their own tests, and a tree in their place needs no more compiling.
@parametrize_with_checks(
    [
        StackingClassifier([TREE], TREE[1], cv=2),
        StackingRegressor([REGRESSION_TREE], REGRESSION_TREE[1], cv=2, passthrough=True),
    ]
)
def test_estimator_contract(estimator, check):
    check(estimator)


def test_the_last_estimator_is_by_default_our_own():
    assert type(StackingClassifier([TREE])._final()) is linear_model.LogisticRegression
    assert type(StackingRegressor([REGRESSION_TREE])._final()) is linear_model.RidgeCV


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("passthrough", [False, True])
def test_classifier_equals_the_peer(count, passthrough):
    X, y = fine_table()
    y, weights = np.array([*"abc"])[labels(y, count)], np.arange(len(y)) % 3 + 1
    members = [TREE, ("none", "drop"), ("ridge", RidgeClassifier())]
    ours, theirs = (
        kind(members, GaussianNB(), passthrough=passthrough).fit(X, y, sample_weight=weights)
        for kind in (StackingClassifier, peer.StackingClassifier)
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


def test_the_last_stage_never_sees_a_row_that_a_member_memorised():
    X, noise = fine_table()[0], np.random.default_rng(0).normal(size=600)
    model = StackingRegressor(
        [REGRESSION_TREE], LinearRegression(), cv=KFold(4, shuffle=True, random_state=0)
    )
    assert abs(model.fit(X, noise).final_estimator_.coef_[0]) < 0.15
    model.set_params(tree=model.estimators_[0], cv="prefit")
    assert model.fit(X, noise).final_estimator_.coef_[0] == pytest.approx(1)


def test_several_labels_get_the_chance_of_being_one():
    X, _ = fine_table()
    y = (X[:, :2] > 15).astype(int)
    model = StackingClassifier([TREE], KNeighborsClassifier()).fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert_array_equal(model.predict_proba(X) > 0.5, y)
