import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors as peer
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import briskfit
from briskfit import neighbors
from briskfit.neighbors import KNeighborsClassifier, KNeighborsRegressor, RadiusNeighborsClassifier
from tests.neighbors import oracle

RANDOM = np.random.default_rng(2)
X, QUERIES = RANDOM.normal(size=(200, 3)), RANDOM.normal(size=(30, 3))
Y = RANDOM.integers(0, 4, (200, 2))
PREDICTORS = [name for name in neighbors.__all__ if name.endswith(("Classifier", "Regressor"))]
OTHERS = ["NearestNeighbors", "KNeighborsTransformer", "RadiusNeighborsTransformer"]


@parametrize_with_checks(
    [getattr(neighbors, name)() for name in PREDICTORS + OTHERS]
    + [KNeighborsClassifier(metric="precomputed")]
)
def test_the_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", PREDICTORS)
@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: 1 / (1 + d)])
@pytest.mark.parametrize("y", [Y, Y[:, 0]])
def test_predictions_match_the_peer(name, weights, y):
    ours, theirs = (getattr(each, name)(3, weights=weights).fit(X, y) for each in (neighbors, peer))
    method = "predict_proba" if is_classifier(ours) else "predict"
    for queries in (np.vstack([QUERIES, X[:3]]), None):
        assert_allclose(
            getattr(ours, method)(queries), getattr(theirs, method)(queries), atol=1e-11
        )


@pytest.mark.parametrize("labels", [["a", "b"], ["z", "b"]])
def test_a_tied_vote_goes_to_the_nearest_neighbour(labels):
    for model in (KNeighborsClassifier(2), RadiusNeighborsClassifier(20)):
        shares = model.fit([[0], [10]], labels).predict_proba([[1]])
        assert model.predict([[1]]) == model.classes_[shares.argmax()] == labels[0]
        assert_allclose(shares, 0.5, atol=2e-12)


@given(st.integers(1, 30), st.sampled_from([np.ones_like, lambda d: 1.1 - d]))
def test_votes_match_the_oracle(k, weights):
    model = KNeighborsClassifier(k, weights=weights).fit(X, Y[:, 0])
    distances, rows = oracle.nearest(oracle.distances(QUERIES, X), k)
    assert model.predict(QUERIES).tolist() == [*map(oracle.vote, Y[rows, 0], weights(distances))]
    if weights is np.ones_like:
        assert_array_equal(model.predict_proba(QUERIES).argmax(axis=1), model.predict(QUERIES))


def test_gaussian_weights():
    model = KNeighborsRegressor(2, weights="gaussian").fit([[0], [3], [9], [9]], [1, 0, 2, 4])
    near, far = np.exp(-0.5), np.exp(-2)
    assert_allclose(model.predict([[1], [9]]), [near / (near + far), 3])


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_an_infinite_weight_takes_the_whole_vote():
    model = KNeighborsRegressor(2, weights=lambda d: 1 / d**2).fit([[0], [3]], [1, 6])
    assert_allclose(model.predict([[3], [1]]), [6, 2])


def test_rows_without_neighbours():
    rows, labels, queries = [[0], [1], [9]], ["a", "b", "b"], [[0], [5]]
    with pytest.raises(ValueError, match="radius of the rows"):
        RadiusNeighborsClassifier().fit(rows, labels).predict(queries)
    model = RadiusNeighborsClassifier(0.5, outlier_label="most_frequent").fit(rows, labels)
    assert model.predict_proba(queries).tolist() == [[1, 0], [0, 1]]
    with pytest.warns(UserWarning, match="not one of the classes"):
        model.set_params(outlier_label="unknown").fit(rows, labels)
        assert model.predict(queries).tolist() == ["a", "unknown"]
    with pytest.warns(UserWarning, match="prediction is NaN"):
        model = neighbors.RadiusNeighborsRegressor(weights="distance").fit(rows, [1, 2, 3])
        assert_array_equal(model.predict(queries), [1, np.nan])


def test_memory_does_not_grow_with_rows_times_classes():
    places, y = RANDOM.random((100_000, 2)), np.arange(100_000) + 10**9
    model = KNeighborsClassifier(3).fit(places, y)
    model.predict(places[:2000])
    tracemalloc.start()
    score = model.score(places[:2000], y[:2000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score == 1
    assert peak < 20e6


@pytest.mark.parametrize("base", [KNeighborsClassifier(), KNeighborsRegressor()])
@pytest.mark.parametrize("y", [Y, Y[:, 0]])
def test_a_shared_fit_equals_separate_fits(base, y):
    schemes = ["uniform", "distance", "gaussian", lambda d: 1 / d.sum(axis=1, keepdims=True) + d]
    candidates = [{"n_neighbors": k, "weights": w} for k in (8, 1, 2, 200) for w in schemes] + [{}]
    shared = base._fit_shared(X.round(), y, candidates)
    for method in ["predict"] + ["predict_proba"] * is_classifier(base):
        for index, answer in enumerate(shared.respond(QUERIES, method)):
            alone = clone(base).set_params(**candidates[index]).fit(X.round(), y)
            assert_array_equal(answer, getattr(alone, method)(QUERIES))
            assert_array_equal(answer, getattr(shared.model(index), method)(QUERIES))
        assert index == len(candidates) - 1
    assert not hasattr(base, "n_samples_fit_")


@pytest.mark.parametrize(
    ("metric", "stored"),
    [
        ("cosine", sp.csr_array),
        ("mahalanobis", np.asarray),
        ("gower", lambda X: X.round().astype(str)),
    ],
)
def test_the_stored_state_is_plain_and_checked(metric, stored, tmp_path):
    model = KNeighborsClassifier(metric=metric).fit(stored(X), Y[:, 0])
    briskfit.save(model, tmp_path / "model.brisk")
    loaded = briskfit.load(tmp_path / "model.brisk")
    assert_array_equal(loaded.predict(stored(QUERIES)), model.predict(stored(QUERIES)))
    loaded._y = loaded._y + 1
    with pytest.raises(ValueError, match="out of range"):
        loaded._check_state()
