import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection as peer
from sklearn.base import is_classifier

from briskfit.linear_model import ElasticNet, LogisticRegression, Ridge, RidgeClassifier
from briskfit.model_selection import GridSearchCV
from briskfit.svm import LinearSVC, LinearSVR
from tests.linear_model.tables import labels, table

GRIDS = [
    (Ridge(tol=1e-10), {"alpha": [10, 0.1, 1]}, "r2"),
    (RidgeClassifier(tol=1e-10), {"alpha": [10, 0.1]}, "accuracy"),
    (ElasticNet(tol=1e-12), {"alpha": [0.01, 0.1], "l1_ratio": [1, 0.5]}, "r2"),
    (LogisticRegression(tol=1e-7), {"C": [1, 0.01, 10]}, "neg_log_loss"),
    (
        LogisticRegression(tol=1e-7, max_iter=999),
        {"C": [1, 0.1], "l1_ratio": [0, 0.5]},
        "neg_log_loss",
    ),
    (LinearSVC(tol=1e-10), {"C": [1, 0.01]}, "accuracy"),
    (LinearSVR(tol=1e-9), {"C": [0.1, 0.01]}, "r2"),
]


@pytest.mark.parametrize(("model", "grid", "scoring"), GRIDS)
@pytest.mark.parametrize("shape", ["tall", "sparse-wide"])
@pytest.mark.parametrize("cv", [3, peer.ShuffleSplit(2, random_state=0)])
def test_a_shared_search_equals_separate_fits(model, grid, scoring, shape, cv, monkeypatch):
    X, y, weights = table(shape)
    y = labels(y, 3) if is_classifier(model) else y
    options = {"scoring": scoring, "cv": cv, "refit": False, "error_score": "raise"}
    alone = peer.GridSearchCV(model, grid, **options).fit(X, y, sample_weight=weights)
    monkeypatch.setattr(
        type(model), "fit", lambda self, X, y, sample_weight=None: pytest.fail("not shared")
    )
    shared = GridSearchCV(model, grid, **options).fit(X, y, sample_weight=weights)
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in (shared, alone)), atol=1e-4)


def test_folds_with_a_repeated_row_or_a_constant_column():
    X, y, _ = table("tall")
    X[100:, 0] = 0.1
    for first in (np.arange(100, 300), np.arange(100, 300).repeat(2)):
        folds = [(first, np.arange(100)), (np.arange(200), np.arange(200, 300))]
        fits = Ridge()._share_folds(X, y, folds, [{"alpha": 0}, {"alpha": 5}])(0)
        for index, alpha in enumerate([0, 5]):
            assert_allclose(
                fits.model(index).coef_, Ridge(alpha).fit(X[first], y[first]).coef_, atol=1e-10
            )
