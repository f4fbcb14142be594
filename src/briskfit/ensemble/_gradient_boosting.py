"""Gradient boosting whose trees search every threshold."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from briskfit._core import params
from briskfit._core.kernel import Array
from briskfit._core.targets import check_target, encode_labels
from briskfit.ensemble._boosting import BoostedClassifier, BoostedRegressor
from briskfit.ensemble._classic_boosting import ClassicBoosting


class GradientBoostingRegressor(BoostedRegressor, ClassicBoosting):
    """Gradient-boosted trees for numbers, with exact thresholds.

    From some ten thousand rows on, `HistGradientBoostingRegressor` is faster and as good.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "huber", "quantile"}
    alpha : float in (0, 1)
        The quantile to estimate; for "huber", the share of rows whose errors are squared.
    learning_rate : float
        The factor on every tree's values.
    n_estimators : int
        The most rounds.
    subsample : float in (0, 1]
        The share of the rows that is drawn, without replacement, for each round.
    min_samples_split, min_samples_leaf, min_weight_fraction_leaf, max_depth
    min_impurity_decrease, max_features, max_leaf_nodes, ccp_alpha
        As in ``DecisionTreeRegressor``.
    init : estimator, "zero" or None
        The model to start from. None is the best constant.
    n_iter_no_change, tol, validation_fraction : int or None, float, float
        Hold out this share of the rows, and stop when their loss is not ``tol`` below that of any
        of the last ``n_iter_no_change`` rounds.
    warm_start : bool
        Whether ``fit`` adds to the trees of the last fit.
    criterion : str
        Deprecated, and without effect.
    verbose : int
    random_state : int, RandomState or None
    n_jobs : int or None
        Threads; None is all. The result does not depend on it.

    Attributes
    ----------
    estimators_ : ndarray of shape (n_estimators_, n_trees_per_iteration_)
        Each tree, with its values before ``learning_rate``.
    train_score_ : ndarray
        After each round, the loss on the rows drawn for it.
    oob_scores_, oob_improvement_, oob_score_ : ndarray, ndarray, float
        With ``subsample`` below 1: the loss on the other rows, its fall, and its last value.
    feature_importances_, init_, max_features_, n_estimators_

    Examples
    --------
    >>> GradientBoostingRegressor().fit([[0], [1], [2]], [0, 0, 6]).predict([[2]]).round(2)
    array([6.])
    """

    _rules = ClassicBoosting._rules | {
        "loss": params.one_of("squared_error", "absolute_error", "huber", "quantile"),
        "init": params.NONE | params.one_of("zero") | params.having("fit", "predict"),
        "alpha": params.real(0, 1, "()"),
    }

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample: float = 1.0,
        criterion: str = "deprecated",
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = 3,
        min_impurity_decrease: float = 0.0,
        init: Any = None,
        random_state: Any = None,
        max_features: float | str | None = None,
        alpha: float = 0.9,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        ccp_alpha: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def _learn_target(self, y: Any, weights: Array | None, n_rows: int) -> tuple[Array, Any]:
        self.n_trees_per_iteration_ = 1
        return check_target(self, y, n_rows, numeric=True), weights

    def _constant_model(self) -> Any:
        return DummyRegressor().fit(np.zeros((1, self.n_features_in_)), self._baseline)


class GradientBoostingClassifier(BoostedClassifier, ClassicBoosting):
    """Gradient-boosted trees for classes, with exact thresholds.

    With more than two classes, each round grows one tree per class. See
    `GradientBoostingRegressor` for the other parameters and attributes.

    Parameters
    ----------
    loss : {"log_loss", "exponential"}
        The second is AdaBoost's, for two classes.

    Examples
    --------
    >>> GradientBoostingClassifier().fit([[0], [1e-8]], ["no", "yes"]).predict([[1]]).tolist()
    ['yes']
    """

    _rules = ClassicBoosting._rules | {
        "loss": params.one_of("log_loss", "exponential"),
        "init": params.NONE | params.one_of("zero") | params.having("fit", "predict_proba"),
    }

    def __init__(
        self,
        *,
        loss: str = "log_loss",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample: float = 1.0,
        criterion: str = "deprecated",
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = 3,
        min_impurity_decrease: float = 0.0,
        init: Any = None,
        random_state: Any = None,
        max_features: float | str | None = None,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        ccp_alpha: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def _learn_target(self, y: Any, weights: Array | None, n_rows: int) -> tuple[Array, Any]:
        classes, codes = encode_labels(check_target(self, y, n_rows, numeric=False))
        if np.count_nonzero(np.bincount(codes, weights)) < 2:
            raise ValueError("y contains 1 class with any weight, while 2 or more are required.")
        if self.loss == "exponential" and len(classes) > 2:
            raise ValueError(
                f"y has {len(classes)} classes, and loss='exponential' takes two. Use "
                "loss='log_loss'."
            )
        self._set_classes(classes)
        self.n_classes_ = len(classes)
        return codes, weights

    def _constant_model(self) -> Any:
        X, priors = np.zeros((self.n_classes_, self.n_features_in_)), self._baseline[None]
        return DummyClassifier().fit(X, range(self.n_classes_), self._objective.chances(priors)[0])

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """The raw scores after each round, with a column per tree of a round."""
        return (raw.reshape(len(raw), -1) for raw in super().staged_decision_function(X))
