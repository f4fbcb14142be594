"""Multi-layer perceptrons."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import column_or_1d
from sklearn.utils.metaestimators import available_if

from briskfit._core.batches import as_batches
from briskfit._core.estimator import expect
from briskfit._core.inputs import check_features
from briskfit._core.kernel import Array
from briskfit._core.online import accuracy, declared_classes, encode_among, r_squared
from briskfit._core.params import CLASS_WEIGHT, one_of
from briskfit._core.targets import check_target, check_weights, encode_labels, weigh_classes
from briskfit.neural_network._training import Network


def _is_stochastic(model: Any) -> bool:
    if model.solver == "lbfgs":
        raise AttributeError("partial_fit needs solver='adam' or 'sgd'; lbfgs is not stochastic.")
    return True


def _check_outputs(model: Any, y: Any, n_rows: int, numeric: bool) -> Array:
    y = check_target(model, y, n_rows, numeric=numeric, multi_output=True)
    return column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y


class MLPClassifier(ClassifierMixin, Network):
    """A feed-forward network for classes, or for several yes-or-no labels per row.

    Minimises the mean log loss plus ``alpha / 2`` times the squared weights over the batch's size.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int
    activation : {"relu", "leaky_relu", "tanh", "logistic", "identity"}
    solver : {"adam", "sgd", "lbfgs"}
    alpha : float
        The strength of the L2 penalty.
    batch_size : int or "auto"
        ``"auto"`` is 200.
    learning_rate : {"constant", "invscaling", "adaptive"}
        For ``"sgd"``: keep ``learning_rate_init``, divide it by (rows seen + 1) to the
        ``power_t``, or divide it by 5 whenever progress stalls.
    max_iter, max_fun : int
        The most epochs or L-BFGS iterations, and the most L-BFGS evaluations.
    tol : float
        Stop after more than ``n_iter_no_change`` epochs in a row that gain less than this, or when
        L-BFGS's gradient is smaller.
    momentum, nesterovs_momentum : float, bool
        For ``"sgd"``.
    beta_1, beta_2, epsilon : float
        For ``"adam"``.
    early_stopping : bool
        Judge progress on a held-out ``validation_fraction``, and keep the best weights.
    warm_start : bool
        Start from the last fit's weights.
    dropout : float
        The chance that a hidden unit is left out for one row in one step.
    class_weight : dict, "balanced" or None
    standardize : "auto" or bool
        Train in standardised coordinates. The objective and the units of ``coefs_`` stay the same.
        ``"auto"`` does so on large columns or targets, unless you have chosen a rate for ``"sgd"``.
    shuffle : bool
    random_state : int, RandomState or None
    n_jobs : int or None
        Threads. None is all cores.
    verbose : bool

    Attributes
    ----------
    coefs_, intercepts_ : list of ndarray
        Per layer, of shapes (inputs, outputs) and (outputs,).
    loss_, best_loss_, loss_curve_ : float, float, list of float
    validation_scores_, best_validation_score_ : list of float, float
        None without early stopping.
    feature_importances_ : ndarray
    classes_, n_iter_, n_layers_, n_outputs_, out_activation_, t_

    Examples
    --------
    >>> from briskfit.neural_network import MLPClassifier
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> network = MLPClassifier([8], "tanh", solver="lbfgs", random_state=0).fit(X, y)
    >>> network.predict(X)
    array([0, 1, 1, 0])
    >>> [layer.shape for layer in network.activations(X)]
    [(4, 2), (4, 8), (4, 1)]
    """

    _rules = Network._rules | {"class_weight": CLASS_WEIGHT}
    classes_: Array

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: Any = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 0.0001,
        verbose: int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        dropout: float = 0.0,
        standardize: Any = "auto",
        n_jobs: int | None = None,
        class_weight: Any = None,
    ) -> None:
        self._keep_params(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """``y`` holds a class for each row, or a column of zeros and ones for each label."""
        if batches := as_batches(X, y, sample_weight):
            return self._fit_batches(batches)
        return self._learn(X, y, sample_weight, None, False)

    @available_if(_is_stochastic)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Make one pass over these rows. The first call must list all ``classes``."""
        if self.class_weight == "balanced":
            raise ValueError(
                "partial_fit sees only a part of y, so it cannot balance class_weight."
            )
        classes = declared_classes(getattr(self, "classes_", None), classes)
        return self._learn(X, y, sample_weight, classes, True)

    def _learn(self, X: Any, y: Any, sample_weight: Any, classes: Any, partial: bool) -> Self:
        fresh = self._starts_afresh(partial)
        X = check_features(self, X, reset=fresh, sparse="csr")
        y = _check_outputs(self, y, X.shape[0], False)
        if not partial:
            classes = np.arange(y.shape[1]) if y.ndim == 2 else encode_labels(y)[0]
            if not fresh and not np.array_equal(classes, getattr(self, "classes_", classes)):
                raise ValueError(
                    f"warm_start needs the classes of the first fit, {self.classes_}; got "
                    f"{classes}."
                )
        several = y.ndim == 1 and len(classes) > 2
        outputs = len(classes) if several or y.ndim == 2 else 1
        if not fresh and several != (self.out_activation_ == "softmax"):
            raise ValueError("y must keep its form, classes or several labels, between calls.")
        targets, weights = self._encode(y, classes, sample_weight)
        if fresh:
            self.out_activation_ = "softmax" if several else "logistic"
        self._train(X, targets, weights, outputs, fresh, partial)
        self.classes_ = classes
        return self

    def _encode(self, y: Array, classes: Array, sample_weight: Any) -> tuple[Array, Any]:
        weights = check_weights(sample_weight, len(y))
        if y.ndim == 1:
            codes = encode_among(y, classes)
            return codes[:, None], weigh_classes(self.class_weight, classes, codes, weights)
        if y.dtype.kind not in "biuf" or ((y != 0) & (y != 1)).any():
            raise ValueError(
                "A y of several columns may hold only 0 and 1. Use MultiOutputClassifier for "
                "several columns of classes."
            )
        if self.class_weight is not None:
            raise ValueError("class_weight needs one class per row; use sample_weight for labels.")
        return y, weights

    def _encode_known(self, y: Any, n_rows: int, sample_weight: Any) -> tuple[Array, Any]:
        return self._encode(_check_outputs(self, y, n_rows, False), self.classes_, sample_weight)

    def _decide(self, chances: Array) -> Array:
        """Class numbers, or a column of zeros and ones for each label."""
        if self.out_activation_ == "softmax":
            return chances.argmax(axis=1)[:, None]
        return (chances > 0.5).astype(int)

    def _validation_score(self, targets: Array, outputs: Array, weights: Array | None) -> float:
        return accuracy(targets, self._decide(outputs), weights)

    def predict(self, X: Any) -> Array:
        """The likeliest class, or whether each label is likelier than not."""
        decided = self._decide(self._output(X))
        if decided.shape[1] > 1:
            return decided
        return np.take(self.classes_, decided[:, 0], mode="clip")

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, or of each label."""
        chances = self._output(X)
        return chances if chances.shape[1] > 1 else np.concatenate([1 - chances, chances], axis=1)

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def _check_state(self) -> None:
        super()._check_state()
        if hasattr(self, "coefs_"):
            outputs = len(self.intercepts_[-1])
            sizes = [(1,), (2,)] if outputs == 1 else [(outputs,)]
            expect(np.shape(self.classes_) in sizes, "classes_ does not match the last layer")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class MLPRegressor(RegressorMixin, Network):
    """A feed-forward network for one or several numbers per row.

    Parameters
    ----------
    loss : {"squared_error", "poisson"}
        Under ``"poisson"``, for counts, the output is the exponential of the last layer.
        The other parameters, and the attributes, are those of `MLPClassifier`.

    Examples
    --------
    >>> import numpy as np
    >>> from briskfit.neural_network import MLPRegressor
    >>> X = np.linspace(-3, 3, 50)[:, None]
    >>> network = MLPRegressor(activation="tanh", solver="lbfgs", tol=1e-3, random_state=0)
    >>> network.fit(X, np.sin(X[:, 0])).predict([[1.57]]).round(1)
    array([1.])
    """

    _rules = Network._rules | {"loss": one_of("squared_error", "poisson")}

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: Any = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 0.0001,
        verbose: int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        dropout: float = 0.0,
        standardize: Any = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """``y`` holds a number for each row, or a column for each output."""
        if batches := as_batches(X, y, sample_weight):
            return self._fit_batches(batches)
        return self._learn(X, y, sample_weight, False)

    @available_if(_is_stochastic)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Make one pass over these rows."""
        return self._learn(X, y, sample_weight, True)

    def _learn(self, X: Any, y: Any, sample_weight: Any, partial: bool) -> Self:
        fresh = self._starts_afresh(partial)
        X = check_features(self, X, reset=fresh, sparse="csr")
        targets, weights = self._encode_known(y, X.shape[0], sample_weight)
        self.out_activation_ = "exp" if self.loss == "poisson" else "identity"
        self._train(X, targets, weights, targets.shape[1], fresh, partial)
        return self

    def _encode_known(self, y: Any, n_rows: int, sample_weight: Any) -> tuple[Array, Any]:
        y = _check_outputs(self, y, n_rows, True)
        if self.loss == "poisson" and y.min() < 0:
            raise ValueError(f"loss='poisson' needs y >= 0, but y holds {y.min()}.")
        return y.reshape(n_rows, -1), check_weights(sample_weight, n_rows)

    def _validation_score(self, targets: Array, outputs: Array, weights: Array | None) -> float:
        return r_squared(targets, outputs, weights)

    def predict(self, X: Any) -> Array:
        """The network's output."""
        outputs = self._output(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs
