"""What trees and forests do with their targets and leaf values, for classes and for numbers."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from briskfit._core import params as rule
from briskfit._core.estimator import expect_array
from briskfit._core.kernel import Array
from briskfit._core.targets import encode_labels, weigh_classes
from briskfit.tree._learner import LARGEST_TARGET, TreeLearner


class TreeClassifier(ClassifierMixin, TreeLearner):
    _rules = {
        **TreeLearner._rules,
        "criterion": rule.one_of("gini", "entropy", "log_loss"),
        "class_weight": rule.CLASS_WEIGHT | rule.instance(list),
    }
    class_weight: Any

    def _learn_target(self, y: Array, weights: Array | None) -> tuple[Array, Array | None]:
        classes, codes = zip(*map(encode_labels, y.T), strict=True)
        counts = [len(each) for each in classes]
        self.classes_: Any = classes[0] if len(classes) == 1 else list(classes)
        self.n_classes_: Any = counts[0] if len(classes) == 1 else np.array(counts)
        y = np.column_stack(codes)
        return y, self._weigh(self._class_weight(), y, weights)

    def _class_weight(self) -> Any:
        """The class weights that apply to the whole fit."""
        return self.class_weight

    def _weigh(self, class_weight: Any, codes: Array, weights: Array | None) -> Array | None:
        """Row weights times the class weight of each output."""
        if class_weight is None:
            return weights
        if isinstance(class_weight, list) and len(class_weight) == self.n_outputs_:
            each_output = class_weight
        elif isinstance(class_weight, str) or (
            self.n_outputs_ == 1 and type(class_weight) is not list
        ):
            each_output = [class_weight] * self.n_outputs_
        else:
            raise ValueError(
                f"y has {self.n_outputs_} outputs, so class_weight must be a list with a "
                "dictionary for each."
            )
        product = base = np.ones(len(codes)) if weights is None else weights
        for spec, classes, column in zip(each_output, self._each_classes(), codes.T, strict=True):
            weighted: Any = weigh_classes(spec, classes, column, base)
            product = weighted if product is base else product * weighted / np.where(base, base, 1)
        if not product.any():
            raise ValueError("class_weight gives every row a weight of zero.")
        return product

    def _each_classes(self) -> list[Array]:
        return [self.classes_] if self.n_outputs_ == 1 else self.classes_

    def _answer(self, values: Array, method: str) -> Any:
        if self.n_outputs_ == 1:
            return self.classes_[values.argmax(axis=1)] if method == "predict" else values
        values = values.reshape(len(values), self.n_outputs_, -1)
        outputs = list(enumerate(self.classes_))
        if method == "predict":
            return np.column_stack([classes[values[:, at].argmax(1)] for at, classes in outputs])
        return [values[:, at, : len(classes)] for at, classes in outputs]

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        return self._answer(self._mean_values(X), "predict")

    def predict_proba(self, X: Any) -> Any:
        """Each class's probability, in the order of ``classes_``; for several outputs, a list."""
        return self._answer(self._mean_values(X), "predict_proba")

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(shares) if self.n_outputs_ == 1 else [np.log(each) for each in shares]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _check_state(self) -> None:
        super()._check_state()
        for classes, count in zip(self._each_classes(), self._class_counts(), strict=True):
            expect_array("classes_", classes, np.generic, count)


class TreeRegressor(RegressorMixin, TreeLearner):
    _rules = {
        **TreeLearner._rules,
        "criterion": rule.one_of("squared_error", "absolute_error", "poisson", "friedman_mse"),
    }

    def _keep_params(self, arguments: Mapping[str, Any]) -> None:
        super()._keep_params(arguments)
        if isinstance(self.criterion, str) and self.criterion == "friedman_mse":
            message = 'criterion="friedman_mse" is deprecated; it means "squared_error".'
            warnings.warn(message, FutureWarning, stacklevel=3)

    def _learn_target(self, y: Array, weights: Array | None) -> tuple[Array, Array | None]:
        used = y if weights is None else y[weights > 0]
        if abs(used).max() > LARGEST_TARGET:
            raise ValueError(f"y holds a value beyond ±{LARGEST_TARGET:g}; rescale it.")
        if 0 < abs(used).max() < 1 / LARGEST_TARGET:  # every gain would round to zero
            raise ValueError(f"All of y lies within ±{1 / LARGEST_TARGET:g}; rescale it.")
        if self.criterion == "poisson":
            if used.min() < 0:
                raise ValueError(
                    f"Under criterion='poisson' no y may be negative; the least is {used.min()}."
                )
            if not used.any(axis=0).all():
                raise ValueError("Under criterion='poisson' some y must be above 0.")
        return y, weights

    def _answer(self, values: Array, method: str) -> Any:
        return values[:, 0] if self.n_outputs_ == 1 else values

    def predict(self, X: Any) -> Array:
        """The predicted number for each row, and each output."""
        return self._answer(self._mean_values(X), "predict")
