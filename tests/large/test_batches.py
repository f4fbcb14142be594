import tempfile
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone

import briskfit
from briskfit._core import passes
from briskfit._core.batches import Batch, Batches
from briskfit.cluster import KMeans
from briskfit.linear_model import (
    LinearRegression,
    LogisticRegression,
    Ridge,
    RidgeClassifier,
    SGDClassifier,
    SGDRegressor,
)
from briskfit.model_selection import GridSearchCV
from briskfit.naive_bayes import GaussianNB, MultinomialNB
from briskfit.neural_network import MLPClassifier, MLPRegressor

dask, da, dd = map(pytest.importorskip, ["dask", "dask.array", "dask.dataframe"])

random = np.random.default_rng(0)
plain = random.normal(size=(6000, 4))
noisy = plain @ [1, -2, 0.5, 0] + random.normal(size=6000)
# Sorted by the target, so that no batch is like another and most lack a class.
plain, y = plain[noisy.argsort()], np.sort(noisy)
X = plain * [1, 1e-3, 1e4, 1] + [0, 0, 1.7e9, 0]
labels = np.array(["low", "mid", "top"])[np.digitize(y, [-1, 2])]
weights = random.integers(0, 3, 6000) * (np.arange(6000) // 700 != 2)  # one batch weighs nothing


def lazy(values):
    return da.from_array(values, (700, 3)[: values.ndim])


def cut(X, y=None):
    """Batches as files give them, one of them empty."""
    parts = [slice(0, 0), *(slice(start, start + 700) for start in range(0, 6000, 700))]
    return Batches([partial(Batch(X, y).take, part) for part in parts])


@pytest.fixture(autouse=True)
def _small_samples(monkeypatch):
    monkeypatch.setattr(passes, "_SAMPLE_ROWS", (500, 500))


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (LinearRegression(), y),
        (LinearRegression(positive=True), y),
        (LinearRegression(fit_intercept=False), np.column_stack([y, y**2])),
        (Ridge(alpha=[1, 100]), np.column_stack([y, y**2])),
        (RidgeClassifier(class_weight="balanced"), labels),
        (LogisticRegression(tol=1e-7), y > 0),
        (LogisticRegression(tol=1e-7, class_weight="balanced"), labels),
        (LogisticRegression(tol=1e-7, C=0.01, l1_ratio=1), y > 0),
    ],
)
def test_linear_models_give_the_in_memory_answer(model, target):
    whole = clone(model).fit(X, target, weights)
    parts = clone(model).fit(lazy(X), lazy(target), weights)
    assert_allclose(parts.coef_, whole.coef_, rtol=1e-5, atol=1e-12)
    assert_allclose(parts._scores(X), whole._scores(X), atol=1e-5)
    assert_array_equal(getattr(parts, "classes_", []), getattr(whole, "classes_", []))


@pytest.mark.parametrize(
    ("model", "target"), [(LinearRegression(), y), (LogisticRegression(C=np.inf), labels)]
)
def test_standard_errors_come_from_all_rows(model, target):
    whole, parts = clone(model).fit(X, target), clone(model).fit(cut(X, target), None)
    assert_allclose(parts.summary().standard_error, whole.summary().standard_error, rtol=1e-3)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_collinear_columns_get_the_shortest_solution(dtype):
    table = np.column_stack([plain[:, :2], plain[:, :2].sum(axis=1), np.ones(6000)]).astype(dtype)
    model = LinearRegression().fit(lazy(table), 3 * table[:, 0])
    assert_allclose(model.coef_, [2, -1, 1, 0], atol=1e-5)
    assert (model.rank_, model.coef_.dtype) == (2, dtype)


def test_a_column_that_the_sample_misses_is_still_fitted():
    rare = np.zeros((6000, 3000))
    rare[np.arange(6000), random.integers(0, 3000, 6000)] = 1
    table = sp.csr_array(np.hstack([plain, rare]))
    whole = LogisticRegression(C=10, tol=1e-6).fit(table, y > 0)
    assert_allclose(clone(whole).fit(cut(table, y > 0), None).coef_, whole.coef_, atol=2e-3)


@pytest.mark.parametrize(("model", "table"), [(GaussianNB(), X), (MultinomialNB(), abs(plain))])
def test_naive_bayes_gives_the_in_memory_answer(model, table):
    whole = clone(model).fit(table, labels, weights)
    parts = clone(model).fit(lazy(table), labels, lazy(weights))
    assert_allclose(parts.predict_proba(table), whole.predict_proba(table), atol=1e-8)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (SGDRegressor(alpha=1e-9), y),
        (SGDClassifier("log_loss", alpha=1e-3, class_weight="balanced"), labels),
        (MLPRegressor(hidden_layer_sizes=8, learning_rate_init=0.01), y),
        (MLPClassifier((8,), learning_rate_init=0.01), labels),
    ],
)
def test_stochastic_learners_score_as_well_on_sorted_rows(model, target, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    model = clone(model).set_params(random_state=0)
    table = X if isinstance(model, SGDRegressor) else plain
    whole, parts = clone(model).fit(table, target), clone(model).fit(lazy(table), target)
    assert parts.score(table, target) > whole.score(table, target) - 0.01 > 0.7
    assert parts.get_params() == model.get_params()
    assert 1 < parts.n_iter_ < model.max_iter
    assert not list(tmp_path.iterdir())
    briskfit.save(parts, tmp_path / "model.brisk")
    again = parts.fit(lazy(table), target).predict(table)
    assert_array_equal(briskfit.load(tmp_path / "model.brisk").predict(table), again)


def test_k_means_takes_lloyds_steps():
    table = plain + 1.7e9
    model = KMeans(3, init=table[::2000], tol=0)
    whole = clone(model).fit(table, sample_weight=weights)
    parts = clone(model).fit(lazy(table), sample_weight=weights)
    assert_array_equal(parts.labels_, whole.labels_)
    assert_allclose(parts.cluster_centers_, whole.cluster_centers_, rtol=0, atol=1e-5)
    assert parts.inertia_ == pytest.approx(whole.inertia_)
    assert KMeans(3, random_state=0).fit(cut(plain)).inertia_ < 1.02 * model.fit(table).inertia_


def test_frames_on_workers(machines):
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=y)
    parts = dd.from_pandas(frame, 7).query("a > -1").shuffle("d", shuffle_method="tasks")
    frame = frame.query("a > -1")
    with dask.config.set(scheduler=machines.client):
        model = Ridge().fit(parts[list("abcd")], parts["y"])
    assert model.feature_names_in_.tolist() == list("abcd")
    assert_allclose(model.coef_, Ridge().fit(frame[list("abcd")], frame["y"]).coef_, rtol=1e-7)


def test_targets_are_cut_to_match():
    frame = dd.from_pandas(pd.DataFrame(X), 4)
    expected = Ridge().fit(X, y).coef_
    for table, target in (frame, y), (frame, lazy(y)), (lazy(X), dd.from_pandas(pd.Series(y), 5)):
        assert_allclose(Ridge().fit(table, target).coef_, expected, rtol=1e-7)


@pytest.mark.parametrize("model", [Ridge(), GaussianNB()])
def test_searches_take_dask_arrays(model):
    grid = {"alpha" if isinstance(model, Ridge) else "var_smoothing": [0.1, 1000]}
    target = y if isinstance(model, Ridge) else labels
    folds = [(np.arange(0, 6000, 2), np.arange(1, 6000, 2))]
    found = [GridSearchCV(model, grid, cv=folds).fit(each, target) for each in (plain, lazy(plain))]
    assert_allclose(*(search.cv_results_["mean_test_score"] for search in found))


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda: Ridge().fit(lazy(X), y[1:]), "6000 rows.*5999"),
        (lambda: Ridge().fit(lazy(X), None), "requires y"),
        (lambda: Ridge().fit(lazy(X[:0]), y[:0]), "hold no rows"),
        (lambda: Ridge().fit(lazy(y), y), "2D array"),
        (lambda: Ridge().fit(lazy(X), y, 0 * y), "weight is zero"),
        (lambda: Ridge().fit(lazy(np.where(y[:, None] > 5, np.nan, X)), y), "NaN"),
        (lambda: KMeans().fit(lazy(np.where(y[:, None] > 8, np.nan, X))), "NaN"),
        (lambda: LogisticRegression().fit(lazy(np.where(y[:, None] > 8, np.nan, X)), y > 0), "NaN"),
        (lambda: LogisticRegression().fit(lazy(X), y > 99), "one class"),
        (lambda: SGDRegressor(early_stopping=True).fit(lazy(X), y), "early_stopping=True"),
        (lambda: MLPRegressor(solver="lbfgs").fit(lazy(X), y), "solver='lbfgs'"),
    ],
)
def test_bad_input_is_named(fit, message):
    with pytest.raises(ValueError, match=message):
        fit()
