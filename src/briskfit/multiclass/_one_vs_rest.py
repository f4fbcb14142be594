"""One binary classifier per class."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import (
    ClassifierMixin,
    MetaEstimatorMixin,
    MultiOutputMixin,
    clone,
    is_classifier,
    is_regressor,
)
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import validate_data

from briskfit._core.estimator import Estimator, expect
from briskfit._core.kernel import Array
from briskfit._core.online import declared_classes
from briskfit._core.params import N_JOBS, VERBOSE, having
from briskfit._core.parts import code_within, is_thread_safe
from briskfit._core.routing import refuse_unrouted
from briskfit._core.threads import run


class _Constant(Estimator):
    """Stands in for the classifier of a label that is present in every row, or in none."""

    def fit(self, X: Any, y: Array) -> Self:
        validate_data(self, X, skip_check_array=True)
        self.present_ = int(y[0])
        return self

    def predict(self, X: Any) -> Array:
        validate_data(self, X, skip_check_array=True, reset=False)
        return np.full(X.shape[0] if hasattr(X, "shape") else len(X), self.present_)

    decision_function = predict

    def predict_proba(self, X: Any) -> Array:
        return np.eye(2)[self.predict(X)]

    def _check_state(self) -> None:
        expect(self.present_ in (0, 1), "a constant label is neither 0 nor 1")


def _fit_one(estimator: Any, X: Any, y: Array, label: Any, params: Any) -> Any:
    if y.min() == y.max():
        which = "Every" if y[0] else "No"
        warnings.warn(f"{which} training row has the label {label}.", stacklevel=2)
        return _Constant().fit(X, y)
    model = clone(estimator)
    model.fit(X, y, **params)
    return model


def _update_one(model: Any, X: Any, y: Array, params: Any) -> Any:
    model.partial_fit(X, y, classes=np.array([0, 1]), **params)
    return model


def _confidence(model: Any, X: Any) -> Array:
    if is_regressor(model):
        return model.predict(X)
    if hasattr(model, "decision_function"):
        return np.ravel(model.decision_function(X))
    return model.predict_proba(X)[:, 1]


def _members_have(method: str) -> Callable[[Any], bool]:
    return lambda self: bool(getattr(self._typical_member(), method))


class OneVsRestClassifier(MultiOutputMixin, ClassifierMixin, MetaEstimatorMixin, Estimator):
    """Fit a copy of a classifier for each class against the rest, and pick the most confident.

    If y is a matrix of 0 and 1, each column is a label of its own, and a row may have several.

    Parameters
    ----------
    estimator : classifier or regressor
    n_jobs : int, default=None
        For one of our estimators, threads, and None is all of them. For any other, joblib's
        workers, and None is one.
    verbose : int, default=0
        Fit through joblib, which reports its progress.

    Attributes
    ----------
    estimators_ : list, with one entry for two classes and otherwise one per class
    classes_ : array
    n_classes_ : int
    multilabel_ : bool
    label_binarizer_ : LabelBinarizer

    Examples
    --------
    >>> from briskfit.linear_model import LogisticRegression
    >>> X, y = [[0, 0], [0, 1], [9, 0], [9, 1], [0, 9], [1, 9]], [0, 0, 1, 1, 2, 2]
    >>> OneVsRestClassifier(LogisticRegression()).fit(X, y).predict([[8, 1], [1, 8]])
    array([1, 2])
    """

    _rules = {"estimator": having("fit"), "n_jobs": N_JOBS, "verbose": VERBOSE}

    def __init__(self, estimator: Any, *, n_jobs: int | None = None, verbose: int = 0) -> None:
        self.estimator = estimator
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Fit every class's estimator. ``fit_params`` need metadata routing."""
        self._check_params()
        params = self._routed("fit", fit_params)
        binarizer = LabelBinarizer(sparse_output=True)
        Y = binarizer.fit_transform(y).tocsc()
        labels = binarizer.classes_[-Y.shape[1] :]
        tasks = [
            (self.estimator, X, column, label, params)
            for column, label in zip(_columns(Y), labels, strict=True)
        ]
        self._keep(self._each(_fit_one, tasks))
        self.classes_ = binarizer.classes_
        self._multilabel = binarizer.y_type_.startswith("multilabel")
        self._sparse_labels = bool(binarizer.sparse_input_)
        return self

    @available_if(_members_have("partial_fit"))
    def partial_fit(self, X: Any, y: Any, classes: Any = None, **partial_fit_params: Any) -> Self:
        """Update every class's estimator. The first call needs all the ``classes``."""
        self._check_params()
        params = self._routed("partial_fit", partial_fit_params)
        known = getattr(self, "classes_", None)
        self.classes_ = declared_classes(known, classes)
        if known is None:
            self._multilabel = self._sparse_labels = False
            count = len(self.classes_)
            self.estimators_ = [clone(self.estimator) for _ in range(count if count > 2 else 1)]
        if len(np.setdiff1d(y, self.classes_)):
            raise ValueError(
                f"This batch's labels, {np.unique(y)}, are not all among the classes "
                f"{self.classes_}."
            )
        columns = _columns(self.label_binarizer_.transform(y).tocsc())
        tasks = [
            (model, X, column, params)
            for model, column in zip(self.estimators_, columns, strict=True)
        ]
        self._keep(self._each(_update_one, tasks))
        return self

    def _routed(self, method: str, params: dict[str, Any]) -> Any:
        refuse_unrouted(self, method, params)
        return process_routing(self, method, **params)["estimator"][method]

    def _each(self, function: Callable[..., Any], tasks: list[Any]) -> list[Any]:
        if self._is_ours() and not self.verbose:
            return run(lambda task: function(*task), tasks, self.n_jobs)
        return Parallel(self.n_jobs, verbose=self.verbose)(
            delayed(function)(*task) for task in tasks
        )

    def _is_ours(self) -> bool:
        """Whether the estimator is ours, and all that it holds is safe on threads."""
        parts = code_within([self.estimator])
        return isinstance(self.estimator, Estimator) and all(map(is_thread_safe, parts))

    def _keep(self, models: list[Any]) -> None:
        self.estimators_ = models
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
            if hasattr(models[0], name):
                setattr(self, name, getattr(models[0], name))

    def _typical_member(self) -> Any:
        fitted = (
            each for each in getattr(self, "estimators_", ()) if not isinstance(each, _Constant)
        )
        return next(fitted, self.estimator)

    def predict(self, X: Any) -> Any:
        """The most confident class or, with several labels, 1 for each that is likely."""
        self._require("estimators_")
        scores = np.column_stack([_confidence(model, X) for model in self.estimators_])
        if scores.shape[1] > 1 and not self._multilabel:
            return self.classes_[scores.argmax(axis=1)]
        typical = self._typical_member()
        present = scores > (
            0 if is_classifier(typical) and hasattr(typical, "decision_function") else 0.5
        )
        if not self._multilabel:
            return self.classes_.take(present[:, 0], mode="clip")
        return sp.csr_array(present, dtype=int) if self._sparse_labels else present.astype(int)

    @available_if(_members_have("predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        """Each estimator's probability, scaled to add up to 1 unless there are several labels."""
        self._require("estimators_")
        chances = np.column_stack([model.predict_proba(X)[:, 1] for model in self.estimators_])
        if chances.shape[1] == 1:
            return np.hstack([1 - chances, chances])
        if not self._multilabel:
            totals = chances.sum(axis=1, keepdims=True)
            chances /= np.where(totals > 0, totals, 1)
        return chances

    @available_if(_members_have("decision_function"))
    def decision_function(self, X: Any) -> Array:
        """Each estimator's score: a column per class, or one vector for two classes."""
        self._require("estimators_")
        scores = [model.decision_function(X) for model in self.estimators_]
        return scores[0] if len(scores) == 1 else np.column_stack(scores)

    @property
    def multilabel_(self) -> bool:
        return self._multilabel

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    @property
    def label_binarizer_(self) -> Any:
        like_y = self.classes_
        if self._multilabel:
            like_y = (sp.eye_array if self._sparse_labels else np.eye)(2, len(like_y), dtype=int)
        return LabelBinarizer(sparse_output=True).fit(like_y)

    def get_metadata_routing(self) -> Any:
        """Where ``fit`` and ``partial_fit`` send their metadata: to the estimator."""
        methods = (
            MethodMapping()
            .add(caller="fit", callee="fit")
            .add(caller="partial_fit", callee="partial_fit")
        )
        router = MetadataRouter(owner=self).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=methods)

    def _check_state(self) -> None:
        if hasattr(self, "estimators_"):
            count = len(self.classes_)
            wanted = count if count > 2 or self._multilabel else 1
            expect(
                np.ndim(self.classes_) == 1 and len(self.estimators_) == wanted,
                "classes_ does not match estimators_",
            )

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator).input_tags
        tags.input_tags.pairwise, tags.input_tags.sparse = inner.pairwise, inner.sparse
        tags.input_tags.allow_nan = inner.allow_nan
        return tags


def _columns(Y: Any) -> list[Array]:
    return [Y[:, [index]].toarray().ravel() for index in range(Y.shape[1])]
