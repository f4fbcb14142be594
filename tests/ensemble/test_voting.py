import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn import ensemble as peer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import parametrize_with_checks

from briskfit.ensemble import VotingClassifier, VotingRegressor
from briskfit.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.ensemble.tables import fine_table, labels


def trees(kind):
    return [(f"tree{depth}", kind(max_depth=depth, random_state=0)) for depth in (3, 6)]


@parametrize_with_checks(
    [VotingClassifier(trees(DecisionTreeClassifier)), VotingRegressor(trees(DecisionTreeRegressor))]
)
def test_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("voting", ["hard", "soft"])
def test_classifier_equals_the_peer(voting):
    X, y = fine_table()
    y = np.array(["low", "middle", "high"])[labels(y, 3)]
    members = [*trees(DecisionTreeClassifier), ("none", "drop"), ("bayes", GaussianNB())]
    ours, theirs = (
        kind(members, voting=voting, weights=[2, 3, 9, 4]).fit(X, y)
        for kind in (VotingClassifier, peer.VotingClassifier)
    )
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.transform(X), theirs.transform(X))
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert list(ours.named_estimators_) == list(theirs.named_estimators_)
    assert ours.get_params().keys() == theirs.get_params().keys()


@pytest.mark.parametrize("first", [0, 1])
def test_a_tie_goes_to_the_estimator_listed_first(first):
    members = [
        (f"says{n}", DummyClassifier(strategy="constant", constant=n)) for n in (first, 1 - first)
    ]
    assert VotingClassifier(members).fit([[0], [1]], [0, 1]).predict([[0]]) == first


def test_members_are_set_by_name():
    X, y = fine_table()
    model = VotingRegressor(trees(DecisionTreeRegressor))
    model.set_params(tree3="drop", tree6=LinearRegression(), tree6__fit_intercept=False)
    assert_allclose(model.fit(X, y).predict(X), X @ np.linalg.lstsq(X, y)[0])


def test_metadata_goes_only_where_it_is_asked_for():
    X, y = fine_table()
    with config_context(enable_metadata_routing=True):
        members = [
            (str(asks), LinearRegression().set_fit_request(sample_weight=asks))
            for asks in (True, False)
        ]
        weighted, plain = VotingRegressor(members).fit(X, y, sample_weight=y**2).estimators_
    assert_allclose(weighted.coef_, LinearRegression().fit(X, y, y**2).coef_)
    assert_allclose(plain.coef_, LinearRegression().fit(X, y).coef_)
