"""The solvers that run as one kernel agree with the general ones, and give way to them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from briskfit.linear_model import LogisticRegression
from briskfit.linear_model._smooth import newton
from briskfit.svm import LinearSVC, LinearSVR, _interior
from tests.linear_model.tables import table


@pytest.mark.parametrize("offset", [0, 5, 1.7e9])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    "model", [LogisticRegression(), LinearSVC(), LinearSVC(loss="hinge"), LinearSVR()], ids=str
)
def test_same_scores_as_the_general_solver(model, fit_intercept, offset, monkeypatch):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(150, 5)), rng.integers(0, 3, 150)
    y = (X[:, 0] - X[:, 1] + rng.normal(size=150) > 0.5).astype(int)
    X[:, 1:3] += offset * fit_intercept

    def scores():
        model.set_params(fit_intercept=fit_intercept, tol=1e-7).fit(X, y, weights)
        return getattr(model, "decision_function", model.predict)(X)

    small = scores()
    monkeypatch.setattr(newton.Newton, "_minimise_small", lambda self, penalty: None)
    monkeypatch.setattr(_interior, "_SMALL_GRAM", 0)
    assert_allclose(small, scores(), atol=1e-4)


@pytest.mark.parametrize("model", [LogisticRegression(C=100), LinearSVC()], ids=str)
@pytest.mark.parametrize("rare", [False, True])
def test_sampled_rows_lead_to_the_same_optimum(model, rare, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_t(3, size=(12_000, 4))
    X[:, 3] = np.arange(len(X)) % 4001 == 100  # a column that a sample is likely to miss
    score = X[:, 0] - X[:, 1] + rng.normal(size=len(X))
    order = score.argsort()
    X, y = X[order], np.arange(len(X)) >= len(X) - (12 if rare else 5000)
    found = model.set_params(tol=1e-6).fit(X, y).decision_function(X)
    monkeypatch.setattr(newton.Newton, "_minimise_small", lambda self, penalty: None)
    assert_allclose(found, model.fit(X, y).decision_function(X), atol=1e-3)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    "model", [LogisticRegression(), LinearSVC(C=0.01, intercept_scaling=3)], ids=str
)
def test_a_small_sparse_table_needs_no_hessian(model, fit_intercept, monkeypatch):
    X, score, weights = table((1500, 60, 0.1))
    model.set_params(fit_intercept=fit_intercept, tol=1e-7)
    with monkeypatch.context() as patch:
        patch.delattr(newton.Newton, "_renew")
        small = model.fit(X, score > 1, weights).decision_function(X)
    monkeypatch.setattr(newton.Newton, "_minimise_small_sparse", lambda self, penalty: None)
    assert_allclose(small, model.fit(X, score > 1, weights).decision_function(X), atol=1e-4)
