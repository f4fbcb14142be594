import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model as peer

from briskfit.linear_model import (
    LinearRegression,
    Ridge,
    RidgeClassifier,
    RidgeClassifierCV,
    RidgeCV,
)
from tests.linear_model.tables import SHAPES, dense, labels, table


def assert_same_model(ours, theirs, tol=1e-7):
    assert np.shape(ours.coef_) == np.shape(theirs.coef_)
    assert np.shape(ours.intercept_) == np.shape(theirs.intercept_)
    assert_allclose(ours.coef_, theirs.coef_, atol=tol)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=tol)


@pytest.mark.parametrize("shape", [*SHAPES, (500, 230, None)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("several", [True, False])
def test_least_squares_and_ridge_match_the_peer(shape, intercept, several):
    X, y, weights = table(shape)
    y, weights = (np.column_stack([y, y**2]), weights) if several else (y, None)
    for model, twin in [
        (LinearRegression(), peer.LinearRegression()),
        (Ridge([2.0, 0.1] if several else 2.0), peer.Ridge()),
    ]:
        model.set_params(fit_intercept=intercept, tol=1e-12)
        twin.set_params(**{k: v for k, v in model.get_params().items() if k != "n_jobs"})
        assert_same_model(model.fit(X, y, weights), twin.fit(dense(X), y, weights))


@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_rank_and_singular_values(shape):
    X, y, _ = table(shape)
    X[:, 2] = X[:, 0] - X[:, 1]
    ours, theirs = LinearRegression().fit(X, y), peer.LinearRegression().fit(X, y)
    assert ours.rank_ == theirs.rank_
    assert_allclose(ours.singular_, theirs.singular_, atol=1e-9)


@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_positive(shape):
    X, y, weights = table(shape)
    ours = LinearRegression(positive=True).fit(X, y, weights + 1)
    theirs = peer.LinearRegression(positive=True).fit(X, y, weights + 1)
    assert ours.coef_.min() >= 0
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-7)
    ours, theirs = (kind(50, positive=True, tol=1e-10).fit(X, y) for kind in (Ridge, peer.Ridge))
    assert_same_model(ours, theirs, 1e-4)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_small_column_is_kept_beside_a_large_one(dtype):
    X = np.array([[0, 0], [1e7, 0], [0, 1], [1e7, 1]], dtype)
    model = LinearRegression().fit(X, [0, 1, 1, 2])
    assert model.coef_.dtype == dtype
    assert_allclose(model.coef_, [1e-7, 1], rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("rows", [4, 3000])
@pytest.mark.parametrize("offset", [0, 100])
def test_collinear_columns_give_the_shortest_solution(dtype, rows, offset):
    a, b = (np.random.default_rng(0).normal(size=(2, rows)) + offset).astype(dtype)
    for model in (LinearRegression(), Ridge(alpha=0)):
        assert_allclose(
            model.fit(np.column_stack([a, b, a + b]), 3 * a).coef_, [2, -1, 1], atol=1e-4
        )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_dependence_among_large_columns_leaves_a_small_one_alone(dtype):
    a, b, small = np.random.default_rng(0).normal(size=(3, 200))
    X = np.column_stack([1e9 * a, 1e9 * b, 1e9 * (a + b), 1e-9 * small, np.full(200, 0.1)]).astype(
        dtype
    )
    model = LinearRegression().fit(X, 3 * a + small)
    assert_allclose(model.coef_, [2e-9, -1e-9, 1e-9, 1e9, 0], rtol=1e-4)


def exact_least_squares(X, y, alpha=0):
    """Gauss-Jordan elimination of the normal equations, in fractions."""
    both = np.array([[Fraction(cell) for cell in row] for row in np.column_stack([X, y]).tolist()])
    both -= both.sum(axis=0) / len(both)
    system = both[:, :-1].T @ both
    for pivot in range(len(system)):
        system[pivot, pivot] += Fraction(alpha)
    for pivot in range(len(system)):
        row = system[pivot] / system[pivot, pivot]
        system -= np.outer(system[:, pivot], row)
        system[pivot] = row
    return system[:, -1].astype(float)


@pytest.mark.parametrize("degree", [2, 5, 7, 9, 13])
@pytest.mark.parametrize(("noise", "alpha"), [(0, 0), (0.1, 0), (0, 1e-14)])
def test_polynomials_are_as_accurate_as_qr(degree, noise, alpha):
    X = np.linspace(0, 1, 40)[:, None] ** np.arange(1, degree + 1)
    y = X.sum(axis=1) + noise * np.random.default_rng(0).normal(size=40)
    exact = exact_least_squares(X, y, alpha)
    q, r = np.linalg.qr(np.vstack([X - X.mean(axis=0), alpha**0.5 * np.eye(degree)]))
    by_qr = np.linalg.solve(r, q[:40].T @ (y - y.mean()))
    ours = (Ridge(alpha) if alpha else LinearRegression()).fit(X, y).coef_
    assert np.abs(ours - exact).max() <= 100 * np.abs(by_qr - exact).max() + 1e-14


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e6), (np.float64, 1.7e12)])
def test_a_large_mean_costs_no_digits(dtype, offset):
    X, y, _ = table((60, 4, None))
    X = (X + offset).astype(dtype)
    assert_allclose(
        LinearRegression().fit(X, y).coef_, exact_least_squares(X.astype(float), y), rtol=1e-6
    )


@pytest.mark.parametrize("shape", ["sparse-tall", "sparse-wide"])
def test_a_timestamp_in_a_sparse_table(shape):
    X, y, _ = table(shape)
    stamp = np.round(8 * y)[:, None] / 8
    near, far = (Ridge(tol=1e-12).fit(sp.hstack([X, stamp + t]), y) for t in (0, 1.7e9))
    assert_allclose(far.coef_, near.coef_, atol=1e-8)


def test_extreme_units_are_solved_or_refused():
    X, y, _ = table("tall")
    assert_allclose(
        LinearRegression().fit(X * 1e-200, y).coef_ * 1e-200, LinearRegression().fit(X, y).coef_
    )
    with pytest.raises(ValueError, match="Rescale"):
        Ridge().fit(X * 1e200, y)


def test_layout_and_threads_change_nothing():
    X, y, _ = table((40_000, 20, None))
    one = Ridge(n_jobs=1).fit(X, y).coef_
    assert_array_equal(Ridge(n_jobs=2).fit(X, y).coef_, one)
    for other in (np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2]):
        assert_array_equal(Ridge().fit(other, y).coef_, one)
    X[30_000, 3] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        Ridge().fit(X, y)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "options", [{}, {"fit_intercept": False}, {"scoring": "r2", "alpha_per_target": True}]
)
def test_leave_one_out_matches_the_peer(shape, options):
    X, y, weights = table(shape)
    Y, alphas = np.column_stack([y, np.sin(9 * y)]), [0.1, 3, 100]
    ours = RidgeCV(alphas, store_cv_results=True, **options).fit(X, Y, weights + 1)
    theirs = peer.RidgeCV(alphas, store_cv_results=True, **options).fit(dense(X), Y, weights + 1)
    assert_allclose(ours.cv_results_, theirs.cv_results_, atol=1e-7)
    assert_array_equal(ours.alpha_, theirs.alpha_)
    assert_allclose(ours.best_score_, theirs.best_score_)
    assert_same_model(ours, theirs, 1e-6)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("cv", [None, 3])
def test_classifiers_match_the_peer(classes, cv):
    X, score, _ = table("tall")
    y, options = np.array(list("abc"))[labels(score, classes)], {"class_weight": {"a": 3}}
    ours, theirs = (kind(**options).fit(X, y) for kind in (RidgeClassifier, peer.RidgeClassifier))
    assert_same_model(ours, theirs)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    ours, theirs = (
        kind([1, 300], cv=cv).fit(X, y) for kind in (RidgeClassifierCV, peer.RidgeClassifierCV)
    )
    assert_same_model(ours, theirs)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)


@pytest.mark.parametrize("intercept", [True, False])
def test_summary_matches_statsmodels(intercept):
    api = pytest.importorskip("statsmodels.api")
    X, y, weights = table("thin")
    frame, repeats = pd.DataFrame(X * [1, 1e4, 1e-3], columns=list("abc")), weights.astype(int)
    ours = LinearRegression(fit_intercept=intercept).fit(frame, y, weights).summary(0.9)
    repeated = frame.to_numpy().repeat(repeats, axis=0)
    theirs = api.OLS(y.repeat(repeats), api.add_constant(repeated) if intercept else repeated).fit()
    assert ours.name == ["intercept"] * intercept + list("abc")
    assert_allclose(ours.standard_error, theirs.bse)
    assert_allclose(ours.p_value, theirs.pvalues, rtol=1e-6)
    assert_allclose(np.column_stack([ours.lower, ours.upper]), theirs.conf_int(0.1))
    assert "95.0%" in str(ours) and len(pd.DataFrame(ours.as_dict())) == 3 + intercept


def test_summary_marks_what_the_data_cannot_tell():
    X, y, _ = table("thin")
    dummies = np.eye(2)[np.arange(len(y)) % 2]
    errors = LinearRegression().fit(np.hstack([X, dummies]), y).summary().standard_error
    assert np.isnan(errors).tolist() == [True, False, False, False, True, True]
    with pytest.raises(ValueError, match="more rows"):
        LinearRegression().fit(X[:3], y[:3]).summary()


@pytest.mark.parametrize("shape", [(50, 100, None), (50, 200, None), (100, 50, None)])
@pytest.mark.parametrize("alpha", [1e-10, 1e-16, 1e-26, 1e-40])
def test_a_vanishing_penalty_gives_the_shortest_solution(shape, alpha):
    X, y, _ = table(shape)
    X[:, 0] = X[:, 1] + X[:, 2]
    shortest = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), 1e-10)[0]
    assert_allclose(Ridge(alpha).fit(X, y).coef_, shortest, atol=1e-9)


def scattered(rows=2000, columns=400):
    """A sparse table on which iteration is quicker than the Gram matrix."""
    random = np.random.default_rng(0)
    X = sp.csr_array(sp.random(rows, columns, 0.02, "csr", random_state=random))
    return X, X @ random.normal(size=columns) + random.normal(size=rows)


@pytest.mark.parametrize("change", ["none", "collinear", "small column", "many units"])
@pytest.mark.parametrize("model", [LinearRegression(), Ridge(0.5)])
def test_a_narrow_sparse_table_gives_the_dense_answer(model, change):
    X, y = scattered()
    if change == "collinear":
        X = sp.hstack([X, X[:, [0]] + 2 * X[:, [1]]], "csr")
    units = np.geomspace(1e-4, 1e4, X.shape[1]) ** (change == "many units")
    units[0] *= 1e-7 if change == "small column" else 1
    X, weights = sp.csr_array(X * units), np.arange(len(y)) % 3
    exact = model.fit(X.toarray(), y, weights).coef_
    assert_allclose(model.fit(X, y, weights).coef_ * units, exact * units, atol=1e-6)


def test_standard_errors_that_were_put_off_come_from_the_rows_as_they_were():
    X, y = scattered()
    assert Ridge().fit(X, y).n_iter_ > 1
    expected = LinearRegression().fit(X.toarray(), y).summary().standard_error
    asked, stored = LinearRegression().fit(X, y), LinearRegression().fit(X, y)
    X.data[:], y[:] = 0, 0
    assert_allclose(asked.summary().standard_error, expected)
    data = pickle.dumps(stored)
    assert len(data) < X.data.nbytes / 4
    assert_allclose(pickle.loads(data).summary().standard_error, expected)


@pytest.mark.parametrize("form", [sp.csr_array, dense])
@pytest.mark.parametrize("count", [2, 30])
@pytest.mark.parametrize("unit", [1, 1e7])
def test_every_route_to_leave_one_out_matches_fitting_again(form, count, unit):
    X, y = scattered(600, 60)
    X, alphas = sp.csr_array(X * np.append(unit, np.ones(59))), np.geomspace(0.1, 10, count)
    weights = 1.0 + np.arange(600) % 2
    found = RidgeCV(alphas, store_cv_results=True).fit(form(X), y, weights).cv_results_
    for row in range(4):
        others = Ridge(0.1).fit(X.toarray(), y, weights * (np.arange(600) != row))
        error = y[row] - others.predict(X[[row]])[0]
        assert found[row, 0] == pytest.approx(weights[row] * error**2, rel=1e-6)


@pytest.mark.parametrize("form", [sp.csr_array, dense])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", [LinearRegression, Ridge, RidgeCV])
def test_many_targets_match_the_peer(kind, intercept, form):
    X, y = scattered(600, 60)
    Y, weights = 50 + np.sin(np.outer(y, np.arange(1, 41))), 1.0 + np.arange(600) % 2
    theirs = getattr(peer, kind.__name__)(fit_intercept=intercept).fit(X.toarray(), Y, weights)
    assert_same_model(kind(fit_intercept=intercept).fit(form(X), Y, weights), theirs)


def test_empty_columns_among_very_many_get_zeros():
    X, y = scattered(600, 60)
    X = sp.hstack([X, 1e6 + y[:, None].round()], "csr")
    wide = sp.csr_array((X.data, X.indices * 500, X.indptr), (600, 61 * 500))
    weights = np.arange(600) % 3
    expected, found = Ridge().fit(X, y, weights), Ridge(tol=1e-12).fit(wide, y, weights)
    assert_allclose(found.coef_[::500], expected.coef_, atol=1e-8)
    assert_allclose(found.predict(wide), expected.predict(X), atol=1e-6)
    assert np.count_nonzero(found.coef_) == 61


@pytest.mark.parametrize("shape", [(500, 200), (200, 500)])
@pytest.mark.parametrize("change", ["none", "offset", "correlated", "units", "huge"])
def test_a_large_float32_ridge_is_as_right_as_its_type(shape, change):
    random = np.random.default_rng(0)
    X, weights = random.normal(size=shape), random.uniform(0.5, 2, shape[0])
    y = X[:, :50].sum(axis=1) + random.normal(size=len(X))
    X += {"offset": 1e6, "correlated": 300 * X[:, :1]}.get(change, 0)
    units = {"units": np.geomspace(1e-3, 1e3, shape[1]), "huge": 1e25}.get(change, 1)
    X = (X * units).astype(np.float32)
    exact = Ridge().fit(X.astype(float), y, weights).coef_ * units
    assert_allclose(Ridge().fit(X, y, weights).coef_ * np.float64(units), exact, atol=2e-5)
