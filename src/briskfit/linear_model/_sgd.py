"""Linear models fitted by stochastic gradient descent."""

from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from briskfit._core.batches import as_batches
from briskfit._core.kernel import Array
from briskfit._core.online import declared_classes, encode_among
from briskfit._core.params import CLASS_WEIGHT, one_of, real
from briskfit._core.rows import check_rows
from briskfit._core.targets import check_target, check_weights, encode_labels, weigh_classes
from briskfit.linear_model._base import (
    LinearClassifier,
    LinearRegressor,
    one_against_rest_probabilities,
)
from briskfit.linear_model._sgd_fit import (
    MARGIN_LOSSES,
    REGRESSION_LOSSES,
    StochasticDescent,
)


class _StochasticClassifier(LinearClassifier, StochasticDescent):
    _rules = StochasticDescent._rules | {
        "loss": one_of(*MARGIN_LOSSES, *REGRESSION_LOSSES),
        "class_weight": CLASS_WEIGHT,
    }
    class_weight: Any

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Descend until the objective stops falling, from the given weights or from zero."""
        if batches := as_batches(X, y, sample_weight):
            return self._fit_batches(batches, coef_init, intercept_init)
        self._check_settings(partial=False, passive_aggressive_loss="hinge")
        X = check_rows(self, X, reset=True)
        classes, codes = encode_labels(check_target(self, y, X.shape[0], numeric=False))
        return self._learn(X, classes, codes, sample_weight, coef_init, intercept_init, False)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one pass over these rows. The first call must list all ``classes``."""
        self._check_settings(partial=True, passive_aggressive_loss="hinge")
        if self.class_weight == "balanced":
            raise ValueError(
                "partial_fit sees only a part of y, and so cannot work out "
                "class_weight='balanced'. Pass a dictionary of weights, such as "
                "compute_class_weight gives."
            )
        known = getattr(self, "classes_", None)
        X = check_rows(self, X, reset=known is None)
        classes = declared_classes(known, classes)
        codes = encode_among(check_target(self, y, X.shape[0], numeric=False), classes)
        return self._learn(X, classes, codes, sample_weight, None, None, True)

    def _learn(
        self,
        X: Any,
        classes: Array,
        codes: Array,
        sample_weight: Any,
        coef: Any,
        intercept: Any,
        partial: bool,
    ) -> Self:
        if len(classes) < 2:
            raise ValueError(f"At least two classes are needed; y has 1 class, {classes[0]}.")
        plain = check_weights(sample_weight, len(codes))
        weights = weigh_classes(self.class_weight, classes, codes, plain)
        labels = [1] if len(classes) == 2 else range(len(classes))
        start = self._start((len(labels), X.shape[1]), coef, intercept, partial)
        both = weights if len(classes) == 2 else plain, weights
        self.coef_, self.intercept_ = self._fit_scores(X, codes, labels, both, start, partial)
        self.classes_ = classes
        return self


def _gives_probabilities(model: Any) -> bool:
    if model.loss not in ("log_loss", "modified_huber"):
        raise AttributeError(
            f"loss={model.loss!r} gives no probabilities; 'log_loss' and 'modified_huber' do."
        )
    return True


class SGDClassifier(_StochasticClassifier):
    """A linear classifier fitted one row at a time: an SVM, logistic regression or another.

    Minimises the mean loss plus ``alpha * (l1_ratio * |w|₁ + (1 - l1_ratio) * |w|² / 2)``, for
    each class against the rest.

    Parameters
    ----------
    loss : {"hinge", "log_loss", "modified_huber", "squared_hinge", "perceptron"}
        Or any loss of `SGDRegressor`, on targets of -1 and 1.
    penalty : {"l2", "l1", "elasticnet", None}
    alpha : float
        The strength of the penalty.
    l1_ratio : float
        The L1 share of ``"elasticnet"``.
    fit_intercept, shuffle : bool
    max_iter : int
        The most epochs.
    tol : float or None
        Stop after ``n_iter_no_change`` epochs in a row that gain less than this.
    epsilon : float
        The width of the Huber and epsilon-insensitive losses.
    learning_rate : {"optimal", "invscaling", "constant", "adaptive", "pa1", "pa2"}
        The rate at step t is ``1 / (alpha * (t0 + t))``; ``eta0 / t**power_t``; ``eta0``;
        ``eta0``, divided by 5 whenever progress stalls; or passive-aggressive, with ``eta0`` as C.
    early_stopping : bool
        Judge progress by the score on a held-out ``validation_fraction`` of the rows.
    class_weight : dict, "balanced" or None
    warm_start : bool
        Start from the last fit's coefficients.
    average : bool or int
        Return the mean of the iterates, from this step on.
    standardize : "auto" or bool
        Take the steps in standardised coordinates. The objective and the units of ``coef_`` stay
        the same. ``"auto"`` does so on unscaled columns, unless you have chosen ``eta0``.
    n_jobs : int or None
        Threads, each fitting a class. None is all cores.
    random_state : int, RandomState or None
    verbose : int

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_, classes_ : ndarray
    n_iter_ : int
        The epochs run.
    t_ : float
        One more than the steps taken.

    Examples
    --------
    >>> from briskfit.linear_model import SGDClassifier
    >>> X = [[25, 20_000], [30, 28_000], [45, 90_000], [50, 75_000]]
    >>> SGDClassifier(random_state=0).fit(X, ["no", "no", "yes", "yes"]).predict([[48, 80_000]])
    array(['yes'], dtype='<U3')
    """

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 0.001,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        learning_rate: str = "optimal",
        eta0: float = 0.01,
        power_t: float = 0.5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        average: int = False,
        standardize: Any = "auto",
    ) -> None:
        self._keep_params(locals())

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, under ``"log_loss"`` or ``"modified_huber"``."""
        scores = self.decision_function(X)
        if self.loss == "log_loss":
            return one_against_rest_probabilities(scores)
        chances = (np.clip(scores, -1, 1) + 1) / 2
        if chances.ndim == 1:
            return np.column_stack([1 - chances, chances])
        chances[~chances.any(axis=1)] = 1
        return chances / chances.sum(axis=1, keepdims=True)

    @available_if(_gives_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))


class Perceptron(_StochasticClassifier):
    """Rosenblatt's rule: add ``eta0`` times each misclassified row to the weights of its class.

    The parameters and attributes are those of `SGDClassifier`.

    Examples
    --------
    >>> from briskfit.linear_model import Perceptron
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> Perceptron(tol=None).fit(X, [0, 0, 0, 1]).predict(X)
    array([0, 0, 0, 1])
    """

    _rules = _StochasticClassifier._rules | {"l1_ratio": real(0, 1, "[]")}
    _default_eta0, _largest_column = 1.0, 16.0
    loss, learning_rate, average, epsilon, power_t = "perceptron", "constant", False, 0.0, 0.0

    def __init__(
        self,
        *,
        penalty: str | None = None,
        alpha: float = 0.0001,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 0.001,
        shuffle: bool = True,
        verbose: int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        standardize: Any = "auto",
    ) -> None:
        self._keep_params(locals())


class SGDRegressor(LinearRegressor, StochasticDescent):
    """A linear regression fitted one row at a time.

    Parameters
    ----------
    loss : {"squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive"}
        The other parameters, and the attributes, are those of `SGDClassifier`.

    Examples
    --------
    >>> from briskfit.linear_model import SGDRegressor
    >>> X = [[size] for size in range(100, 500, 10)]
    >>> model = SGDRegressor(random_state=0).fit(X, [2 * size for (size,) in X])
    >>> model.predict([[250]]).round()
    array([500.])
    """

    _rules = StochasticDescent._rules | {"loss": one_of(*REGRESSION_LOSSES)}

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 0.001,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        random_state: Any = None,
        learning_rate: str = "invscaling",
        eta0: float = 0.01,
        power_t: float = 0.25,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: int = False,
        standardize: Any = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Descend until the objective stops falling, from the given weights or from zero."""
        if batches := as_batches(X, y, sample_weight):
            return self._fit_batches(batches, coef_init, intercept_init)
        return self._learn(X, y, sample_weight, coef_init, intercept_init, False)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Make one pass over these rows."""
        return self._learn(X, y, sample_weight, None, None, True)

    def _learn(
        self, X: Any, y: Any, sample_weight: Any, coef: Any, intercept: Any, partial: bool
    ) -> Self:
        self._check_settings(partial=partial, passive_aggressive_loss="epsilon_insensitive")
        X = check_rows(self, X, reset=not (partial and hasattr(self, "coef_")))
        y = check_target(self, y, X.shape[0], numeric=True)
        weights = check_weights(sample_weight, len(y))
        start = self._start((1, X.shape[1]), coef, intercept, partial)
        coef, self.intercept_ = self._fit_scores(X, y, [-1], (weights, weights), start, partial)
        self.coef_ = coef[0]
        return self
