"""The solvers that run as one kernel agree with the general ones, and give way to them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from briskfit.linear_model import LogisticRegression, _newton
from briskfit.svm import LinearSVC, LinearSVR, _interior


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
    monkeypatch.setattr(_newton.Newton, "_minimise_small", lambda self, penalty: None)
    monkeypatch.setattr(_interior, "_SMALL_GRAM", 0)
    assert_allclose(small, scores(), atol=1e-4)
