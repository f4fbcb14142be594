import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import briskfit
from briskfit import linear_model as ours
from briskfit.multiclass import OneVsRestClassifier
from briskfit.svm import LinearSVC, LinearSVR
from tests.linear_model.tables import labels, table

ESTIMATORS = [
    ours.LinearRegression(),
    ours.Ridge(),
    ours.RidgeClassifier(),
    ours.RidgeCV(),
    ours.RidgeClassifierCV(),
    ours.Lasso(),
    ours.ElasticNet(),
    ours.LassoCV(alphas=5, cv=3),
    ours.ElasticNetCV(alphas=5, cv=3),
    ours.LogisticRegression(),
    ours.LogisticRegressionCV(Cs=[0.1, 1.0], cv=3, tol=1e-8),
]


@parametrize_with_checks(ESTIMATORS)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "estimator",
    [
        *ESTIMATORS,
        ours.LogisticRegression(C=np.inf),
        LinearSVC(),
        LinearSVR(),
        OneVsRestClassifier(LinearSVC()),
    ],
    ids=repr,
)
def test_a_saved_model_answers_alike(estimator, tmp_path):
    X, score, _ = table("tall")
    model = clone(estimator).fit(X, labels(score, 3))
    briskfit.save(model, tmp_path / "model.brisk")
    assert_array_equal(briskfit.load(tmp_path / "model.brisk").predict(X), model.predict(X))
