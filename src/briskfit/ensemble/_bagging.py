"""Bagging: the mean of one estimator fitted to several random draws of rows and columns."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from briskfit._core.kernel import Array
from briskfit._core.targets import check_target, encode_labels
from briskfit.ensemble._bagging_base import Bagging
from briskfit.tree._estimators import DecisionTreeClassifier, DecisionTreeRegressor


class BaggingRegressor(RegressorMixin, Bagging):
    """The mean of regressors that were fitted to random draws of the rows and columns.

    Parameters
    ----------
    estimator : regressor, optional
        By default a fully grown tree.
    n_estimators : int
    max_samples, max_features : int or float
        How many rows and columns each member draws. A float is a share of the total weight, or of
        the columns. None draws as many rows as there are.
    bootstrap, bootstrap_features : bool
        Whether rows, and columns, are drawn with replacement.
    oob_score : bool
        Whether to predict each training row by the members that didn't draw it.
    warm_start : bool
        Whether ``fit`` adds to the members of the last fit.
    n_jobs : int or None
        Threads, all by default. Around another library's estimator: joblib's workers, by default 1.
    random_state : int, RandomState or None
    verbose : int

    Attributes
    ----------
    estimators_, estimators_samples_, estimators_features_ : list
    oob_prediction_, oob_score_ : ndarray, float

    Examples
    --------
    >>> X, y = [[0], [1]] * 10, [2, 6] * 10
    >>> BaggingRegressor(random_state=0).fit(X, y).predict([[1]])
    array([6.])
    """

    def _default(self) -> Any:
        return DecisionTreeRegressor()

    def _learn_target(self, y: Any, n_rows: int, n_earlier: int) -> Array:
        several = y is not None and np.asarray(y).shape[1:] > (1,)
        return check_target(self, y, n_rows, numeric=True, multi_output=several)


class BaggingClassifier(ClassifierMixin, Bagging):
    """The mean probabilities, or the vote, of classifiers fitted to random draws of the data.

    The parameters are those of `BaggingRegressor`. With ``oob_score``, the out-of-bag
    probabilities are ``oob_decision_function_``.

    Examples
    --------
    >>> X, y = [[0], [1]] * 10, ["off", "on"] * 10
    >>> BaggingClassifier(random_state=0).fit(X, y).predict([[1]]).tolist()
    ['on']
    """

    def _default(self) -> Any:
        return DecisionTreeClassifier()

    def _learn_target(self, y: Any, n_rows: int, n_earlier: int) -> Array:
        classes, codes = encode_labels(check_target(self, y, n_rows, numeric=False))
        if n_earlier and not np.array_equal(classes, self.classes_):
            raise ValueError(f"warm_start needs the classes of the first fit, {self.classes_}.")
        self.classes_: Array = classes
        self.n_classes_ = len(classes)
        return codes

    def predict_proba(self, X: Any, **params: Any) -> Array:
        """The mean of the members' probabilities or, if they have none, their shares of votes."""
        return self._final(X, "predict_proba", "predict_proba", params)

    def predict_log_proba(self, X: Any, **params: Any) -> Array:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self._final(X, "predict_proba", "predict_log_proba", params))

    @available_if(lambda self: hasattr(self._base, "decision_function"))
    def decision_function(self, X: Any, **params: Any) -> Array:
        """The mean of the members' decision functions."""
        return self._final(X, "decision_function", "decision_function", params)
