"""Stacking: a last estimator learns to combine the others' out-of-fold predictions."""

import functools
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_classifier, is_regressor
from sklearn.model_selection import check_cv, cross_val_predict
from sklearn.utils import column_or_1d
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted

from briskfit._core import params
from briskfit._core.estimator import expect
from briskfit._core.kernel import Array
from briskfit._core.routing import routes_metadata
from briskfit._core.targets import encode_labels
from briskfit.ensemble._members import is_small, run_members
from briskfit.ensemble._named import NamedEnsemble, check_takes_weights, fit_member
from briskfit.linear_model._logistic import LogisticRegression
from briskfit.linear_model._ridge_cv import RidgeCV

_METHODS = ("predict_proba", "decision_function", "predict")


def _final_has(method: str) -> Any:
    return available_if(
        lambda self: getattr(getattr(self, "final_estimator_", self._final()), method)
    )


class _Stacking(NamedEnsemble):
    _rules = NamedEnsemble._rules | {
        "final_estimator": params.NONE | params.having("fit"),
        "cv": params.NONE | params.integer(2) | params.having("split") | params.having("__iter__"),
        "stack_method": params.one_of("auto", *_METHODS),
        "passthrough": params.BOOLEAN,
    }
    final_estimator: Any
    cv: Any
    passthrough: bool

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Fit each estimator to all rows, and the last one to their out-of-fold predictions."""
        active, routed = self._active(any_kind=is_classifier(self)), self._route(fit_params)
        final, kind = clone(self._final()), "classifier" if is_classifier(self) else "regressor"
        if not (is_classifier if is_classifier(self) else is_regressor)(final):
            raise ValueError(
                f"{type(self).__name__} needs a {kind} as its final_estimator, not {final}."
            )
        y = self._learn_target(y)
        prefit = isinstance(self.cv, str) and self.cv == "prefit"
        for name, member in () if prefit else active.items():
            check_takes_weights(member, routed[name])
        self.stack_method_ = [self._method_of(*pair) for pair in active.items()]
        if prefit:
            for member in active.values():
                check_is_fitted(member)
            self._adopt(active, list(active.values()))
            answers = self._ask(X)
        else:
            answers = self._fit_members(active, X, y, routed)
        blocks = self._as_blocks(answers)
        self._widths = [block.shape[1] for block in blocks]
        given = {name: value for name, value in fit_params.items() if value is not None}
        self.final_estimator_ = fit_member(final, self._join(blocks, X), y, given)
        return self

    def _fit_members(self, active: dict[str, Any], X: Any, y: Array, routed: Any) -> list[Any]:
        """Fit the estimators, and return their out-of-fold answers, all on the same folds."""
        folds = list(check_cv(self.cv, y, classifier=is_classifier(self)).split(X, y))
        out_of_fold, whole = [], []
        for name, member, method in zip(
            active, self._clones(active), self.stack_method_, strict=True
        ):
            options = {
                "cv": folds,
                "method": method,
                "params": routed[name],
                "verbose": self.verbose,
            }
            out_of_fold.append(functools.partial(cross_val_predict, clone(member), X, y, **options))
            whole.append(functools.partial(fit_member, member, X, y, routed[name]))
        results = run_members(whole + out_of_fold, active, self.n_jobs, in_turn=is_small(X))
        self._adopt(active, results[: len(active)])
        return results[len(active) :]

    def _final(self) -> Any:
        raise NotImplementedError

    def _learn_target(self, y: Any) -> Array:
        return column_or_1d(y, warn=True)

    def _method_of(self, name: str, estimator: Any) -> str:
        chosen = getattr(self, "stack_method", "predict")
        for method in _METHODS if chosen == "auto" else [chosen]:
            if hasattr(estimator, method):
                return method
        raise ValueError(f"The member {name!r} has no {chosen}; choose another stack_method.")

    def _ask(self, X: Any) -> list[Any]:
        self._require("estimators_")
        pairs = zip(self.estimators_, self.stack_method_, strict=True)
        return [getattr(member, method)(X) for member, method in pairs]

    def _as_blocks(self, answers: list[Any]) -> list[Array]:
        """Each answer as columns. Of two probabilities the first says nothing more, so it goes."""
        blocks = []
        for answer, method in zip(answers, self.stack_method_, strict=True):
            if isinstance(answer, list):
                blocks.append(np.hstack([chances[:, 1:] for chances in answer]))
            else:
                binary = method == "predict_proba" and self._is_binary()
                blocks.append(answer.reshape(len(answer), -1)[:, int(binary) :])
        return blocks

    def _is_binary(self) -> bool:
        classes = getattr(self, "classes_", None)
        return isinstance(classes, np.ndarray) and len(classes) == 2

    def _join(self, blocks: list[Array], X: Any) -> Any:
        if self.passthrough and sp.issparse(X):
            return sp.hstack([*blocks, X], format=X.format)
        return np.hstack([*blocks, np.asarray(X)] if self.passthrough else blocks)

    def _features(self, X: Any) -> Any:
        """`transform`, whatever ``set_output`` says: the last estimator was fitted to an array."""
        return self._join(self._as_blocks(self._ask(X)), X)

    def transform(self, X: Any) -> Any:
        """What the last estimator sees: the others' answers and, with ``passthrough``, ``X``."""
        return self._features(X)

    @_final_has("predict")
    def predict(self, X: Any, **predict_params: Any) -> Any:
        """The last estimator's prediction."""
        features = self._features(X)
        if predict_params and routes_metadata():
            routed = process_routing(self, "predict", **predict_params)
            predict_params = routed.final_estimator_["predict"]
        return self._decode(self.final_estimator_.predict(features, **predict_params))

    def _decode(self, predictions: Any) -> Any:
        return predictions

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns of `transform`."""
        inputs = self._input_names(input_features)
        return np.array(
            [*self._output_names(self._widths), *inputs[: len(inputs) * self.passthrough]], object
        )

    def get_metadata_routing(self) -> MetadataRouter:
        """Metadata for ``fit`` goes to the estimators, and that for ``predict`` to the last one."""
        mapping = MethodMapping().add(caller="predict", callee="predict")
        final = getattr(self, "final_estimator_", self._final())
        return super().get_metadata_routing().add(final_estimator_=final, method_mapping=mapping)

    def _check_state(self) -> None:
        super()._check_state()
        expect(len(self.stack_method_) == len(self.estimators_), "a member has no method")
        expect(set(self.stack_method_) <= set(_METHODS), "a member has an unknown method")


class StackingRegressor(RegressorMixin, _Stacking):
    """A regressor that learns from the out-of-fold predictions of several others.

    Parameters
    ----------
    estimators : list of (name, estimator)
        An estimator may be "drop".
    final_estimator : regressor, optional
        By default ``RidgeCV``.
    cv : int, splitter, list of folds or "prefit"
        By default 5 folds, unshuffled. With "prefit" the estimators are used as they are, and
        should have been fitted to other rows.
    n_jobs : int or None
        Threads, all by default. Around another library's estimator: joblib's workers, by default 1.
    passthrough : bool
        Whether the last estimator also sees ``X``.
    verbose : int

    Attributes
    ----------
    estimators_, named_estimators_, final_estimator_, stack_method_

    Examples
    --------
    >>> from briskfit.tree import DecisionTreeRegressor
    >>> X, y = [[0], [1]] * 10, [2, 6] * 10
    >>> StackingRegressor([("tree", DecisionTreeRegressor())]).fit(X, y).predict([[1]]).round(1)
    array([6.])
    """

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        final_estimator: Any = None,
        *,
        cv: Any = None,
        n_jobs: int | None = None,
        passthrough: bool = False,
        verbose: int = 0,
    ) -> None:
        self._keep_params(locals())

    def _final(self) -> Any:
        return RidgeCV() if self.final_estimator is None else self.final_estimator


class StackingClassifier(ClassifierMixin, _Stacking):
    """A classifier that learns from the out-of-fold answers of several estimators.

    See `StackingRegressor` for the other parameters and attributes.

    Parameters
    ----------
    final_estimator : classifier, optional
        By default ``LogisticRegression``.
    stack_method : {"auto", "predict_proba", "decision_function", "predict"}
        The answer to ask for. "auto" is the first of these that an estimator has.

    Examples
    --------
    >>> from briskfit.tree import DecisionTreeClassifier
    >>> X, y = [[0], [1]] * 10, ["off", "on"] * 10
    >>> StackingClassifier([("tree", DecisionTreeClassifier())]).fit(X, y).predict([[1]]).tolist()
    ['on']
    """

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        final_estimator: Any = None,
        *,
        cv: Any = None,
        stack_method: str = "auto",
        n_jobs: int | None = None,
        passthrough: bool = False,
        verbose: int = 0,
    ) -> None:
        self._keep_params(locals())

    def _final(self) -> Any:
        return LogisticRegression() if self.final_estimator is None else self.final_estimator

    def _learn_target(self, y: Any) -> Array:
        check_classification_targets(y)
        if type_of_target(y) == "multilabel-indicator":
            classes, codes = zip(*map(encode_labels, np.asarray(y).T), strict=True)
            self.classes_: Any = list(classes)
            return np.column_stack(codes)
        self.classes_, numbers = encode_labels(column_or_1d(y, warn=True))
        return numbers

    def _decode(self, predictions: Array) -> Array:
        if not isinstance(self.classes_, list):
            return self.classes_[predictions]
        pairs = zip(self.classes_, predictions.T, strict=True)
        return np.column_stack([classes[codes] for classes, codes in pairs])

    @_final_has("predict_proba")
    def predict_proba(self, X: Any) -> Array:
        """The last estimator's probabilities; for several labels, the chance of each being 1."""
        features = self._features(X)
        chances = self.final_estimator_.predict_proba(features)
        if isinstance(chances, list):
            return np.column_stack([each[:, -1] for each in chances])
        return chances

    @_final_has("decision_function")
    def decision_function(self, X: Any) -> Array:
        """The last estimator's decision function."""
        features = self._features(X)
        return self.final_estimator_.decision_function(features)
