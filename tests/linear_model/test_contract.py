from sklearn.utils.estimator_checks import parametrize_with_checks

from briskfit import linear_model as ours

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
