"""Linear models for regression and classification."""

from briskfit._core.passthrough import from_peer
from briskfit.linear_model._lasso import ElasticNet, Lasso
from briskfit.linear_model._lasso_cv import ElasticNetCV, LassoCV
from briskfit.linear_model._lasso_path import enet_path, lasso_path
from briskfit.linear_model._linear_regression import LinearRegression
from briskfit.linear_model._logistic import LogisticRegression
from briskfit.linear_model._logistic_cv import LogisticRegressionCV
from briskfit.linear_model._ridge import Ridge, RidgeClassifier
from briskfit.linear_model._ridge_cv import RidgeClassifierCV, RidgeCV
from briskfit.linear_model._sgd import Perceptron, SGDClassifier, SGDRegressor

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "Perceptron",
    "Ridge",
    "RidgeCV",
    "RidgeClassifier",
    "RidgeClassifierCV",
    "SGDClassifier",
    "SGDRegressor",
    "enet_path",
    "lasso_path",
]
__getattr__ = from_peer(__name__)
