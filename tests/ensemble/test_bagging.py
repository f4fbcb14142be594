import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from briskfit.ensemble import BaggingClassifier, BaggingRegressor
from tests.ensemble.tables import fine_table, labels

DRAWS = {f"check_sample_weight_equivalence_on_{kind}_data": "draws" for kind in ("dense", "sparse")}


@parametrize_with_checks(
    [BaggingClassifier(n_estimators=3), BaggingRegressor(n_estimators=3)],
    expected_failed_checks=lambda model: DRAWS,
)
def test_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("bootstrap", [False, True])
@pytest.mark.parametrize("base", [KNeighborsClassifier(3), RidgeClassifier()], ids=str)
def test_each_member_is_the_estimator_fitted_to_its_draw(base, bootstrap):
    X, y = fine_table(200)
    y = labels(y, 3)
    model = BaggingClassifier(base, 4, max_samples=0.5, max_features=3, bootstrap=bootstrap)
    model.set_params(random_state=0).fit(X, y)
    shares = np.zeros((len(X), 3))
    for rows, columns in zip(model.estimators_samples_, model.estimators_features_, strict=True):
        assert (len(rows), len(set(columns))) == (100, 3)
        assert (len(set(rows)) < 100) == bootstrap
        member = clone(base).fit(X[rows][:, columns], y[rows])
        soft = hasattr(member, "predict_proba")
        shares += (
            member.predict_proba(X[:, columns])
            if soft
            else np.eye(3)[member.predict(X[:, columns])]
        )
    assert_allclose(model.predict_proba(X), shares / 4, atol=1e-9)


def test_renaming_the_labels_does_not_change_who_wins_a_tie():
    (X, y), (others, _) = fine_table(), fine_table(seed=3)
    y, model = labels(y, 2), BaggingClassifier(random_state=0)
    chances = model.fit(X, y).predict_proba(others)
    assert np.isclose(chances, 0.5).any()
    assert_array_equal(model.predict(others), chances.argmax(axis=1))
    assert_array_equal(model.fit(X, 1 - y).predict(others), 1 - chances.argmax(axis=1))


def test_out_of_bag_predictions_come_from_members_that_never_saw_the_row():
    X, y = fine_table(100)
    with pytest.warns(UserWarning, match="no out-of-bag score"):
        model = BaggingRegressor(n_estimators=4, oob_score=True, random_state=0).fit(X, y)
    unseen = np.array([~np.isin(range(100), rows) for rows in model.estimators_samples_])
    answers, scored = np.array([member.predict(X) for member in model]), unseen.any(axis=0)
    means = np.average(answers[:, scored], axis=0, weights=unseen[:, scored])
    assert_allclose(model.oob_prediction_[scored], means)
    assert model.oob_score_ == pytest.approx(
        1 - np.mean((means - y[scored]) ** 2) / y[scored].var()
    )


def test_weightless_rows_threads_and_warm_starts_change_nothing():
    X, y = fine_table()
    weights, model = np.arange(len(y)) % 3, BaggingRegressor(max_features=0.8, random_state=0)
    expected = clone(model).fit(X[weights > 0], y[weights > 0], weights[weights > 0]).predict(X)
    model.set_params(n_estimators=4, n_jobs=1, warm_start=True).fit(X, y, weights)
    model.set_params(n_estimators=10, n_jobs=3).fit(X, y, weights)
    assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_our_trees_answer_together_as_they_do_alone(form):
    X, y = fine_table(200)
    model = BaggingClassifier(n_estimators=5, max_features=3, random_state=0).fit(X, labels(y, 3))
    pairs = zip(model, model.estimators_features_, strict=True)
    alone = [member.predict_proba(X[:, columns]) for member, columns in pairs]
    assert_allclose(model.predict_proba(form(X)), np.mean(alone, axis=0), atol=1e-9)
    with pytest.raises(ValueError, match="infinity"):
        model.predict(form(np.full_like(X, np.inf)))
