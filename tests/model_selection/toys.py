"""Small estimators that follow the sharing protocol and count what is asked of them."""

from collections import Counter

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin, clone

from briskfit._core import params
from briskfit._core.estimator import Estimator
from briskfit._core.sharing import SharedFit, SharesWork

events = []


def counts():
    return Counter(events)


class Fits(SharedFit):
    def __init__(self, template, candidates, *args, **fit_params):
        super().__init__(candidates)
        self.models = [
            clone(template).set_params(**each)._learn(*args, **fit_params) for each in candidates
        ]
        self.classes_ = getattr(self.models[0], "classes_", None)

    def model(self, index):
        events.append("model")
        return self.models[index]

    def respond(self, X, method):
        events.append(method)
        return (getattr(model, method)(X) for model in self.models)


class Toy(SharesWork, Estimator):
    _rules = {"alpha": params.real(0)}

    def __init__(self, alpha=1.0, shift=0.0):
        self.alpha, self.shift = alpha, shift

    def fit(self, X, y, sample_weight=None):
        events.append("fit")
        self._check_params()
        return self._learn(X, y, sample_weight)

    def _solve(self, X, Y, weights):
        if self.alpha == 13:
            raise ArithmeticError("unlucky")
        X = np.asarray(X) + self.shift
        weighted = X.T * (1 if weights is None else np.asarray(weights))
        self.coef_ = np.linalg.solve(weighted @ X + self.alpha * np.eye(X.shape[1]), weighted @ Y)
        return self

    def _apply(self, X):
        return (np.asarray(X) + self.shift) @ self.coef_

    def _shared_params(self, params):
        return frozenset({"alpha"})


class Regressor(RegressorMixin, Toy):
    def _learn(self, X, y, sample_weight=None):
        return self._solve(X, np.asarray(y), sample_weight)

    def predict(self, X):
        return self._apply(X)

    def _fit_shared(self, X, y, candidates, **fit_params):
        events.append("shared")
        return Fits(self, candidates, X, y, **fit_params)


class FoldRegressor(Regressor):
    _fit_shared = Regressor._fit_shared

    def _share_folds(self, X, y, folds, candidates):
        events.append("folds")
        return lambda number: Fits(self, candidates, X[folds[number][0]], y[folds[number][0]])


class Classifier(ClassifierMixin, Toy):
    _fit_shared = Regressor._fit_shared

    def _learn(self, X, y, sample_weight=None):
        self.classes_, codes = np.unique(y, return_inverse=True)
        return self._solve(X, np.eye(len(self.classes_))[codes], sample_weight)

    def predict(self, X):
        return self.classes_[self._apply(X).argmax(axis=1)]

    def predict_proba(self, X):
        odds = np.exp(self._apply(X).round(1))
        return odds / odds.sum(axis=1, keepdims=True)


class Scale(TransformerMixin, BaseEstimator):
    """Works in place, as scikit-learn's steps do with ``copy=False``."""

    def __init__(self, factor=2.0, label="scale"):
        self.factor, self.label = factor, label

    def fit(self, X, y=None, sample_weight=None):
        events.append(self.label)
        self.mean_ = np.average(X, axis=0, weights=sample_weight)
        return self

    def transform(self, X):
        X -= self.mean_ / 2
        X *= self.factor
        return X
