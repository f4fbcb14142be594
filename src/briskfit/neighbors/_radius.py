"""Predict from the training rows within a fixed distance."""

import warnings
from typing import Any

import numpy as np

from briskfit._core import params
from briskfit._core.kernel import Array
from briskfit.neighbors._base import RadiusNeighborsBase
from briskfit.neighbors._index import Neighbours
from briskfit.neighbors._supervised import Averager, Voter
from briskfit.neighbors._votes import mark_ties


def _lonely(neighbours: Neighbours) -> Array:
    return np.flatnonzero(np.diff(neighbours.starts) == 0)


class RadiusNeighborsClassifier(Voter, RadiusNeighborsBase):
    """Give each row the commonest class among the training rows within a radius.

    Parameters
    ----------
    radius : float, default=1.0
    outlier_label : label, list of one for each output, "most_frequent" or None, default=None
        For a row with no neighbours. With None, such a row is an error.
    weights, algorithm, leaf_size, p, metric, metric_params, n_jobs
        As in `KNeighborsClassifier`.

    Examples
    --------
    >>> model = RadiusNeighborsClassifier(2, outlier_label=-1).fit([[0], [1], [9]], [0, 0, 1])
    >>> model.predict([[2], [5]])
    array([ 0, -1])
    """

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        outlier_label: Any = None,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def _fit_targets(self, y: Any, n_rows: int) -> None:
        super()._fit_targets(y, n_rows)
        given, outputs = self.outlier_label, self._class_lists()
        labels: Any = given
        if isinstance(given, str) and given == "most_frequent":
            codes = self._y.reshape(n_rows, -1).T
            labels = [outputs[at][np.bincount(each).argmax()] for at, each in enumerate(codes)]
        elif given is not None:
            labels = given if params.ARRAY.accepts(given) else [given] * len(outputs)
            if len(labels) != len(outputs):
                raise ValueError(
                    f"outlier_label needs one label for each of {len(outputs)} outputs; got "
                    f"{given}."
                )
            for classes, label in zip(outputs, labels, strict=True):
                if params.ARRAY.accepts(label):
                    raise TypeError(f"Each output takes a single outlier_label, not {label}.")
                if np.append(classes, label).dtype.kind != classes.dtype.kind:
                    raise TypeError(
                        f"outlier_label={label!r} is another kind of value than the classes "
                        f"{classes}."
                    )
        self.outlier_label_ = labels

    def _ties(self, neighbours: Neighbours) -> Array:
        tied = np.zeros(len(neighbours.starts) - 1, bool)
        for labels in self._targets_of(neighbours):
            votes = np.zeros(labels.max(initial=0) + 1, np.int64)
            mark_ties(labels, neighbours.starts, votes, tied)
        return tied

    def _outliers(self, neighbours: Neighbours) -> Array:
        outliers = _lonely(neighbours)
        if len(outliers) and self.outlier_label_ is None:
            raise ValueError(
                f"Nothing lies within the radius of the rows {outliers}. Use a larger one, or set "
                "outlier_label."
            )
        for classes, label in zip(self._class_lists(), self._outlier_labels(), strict=False):
            if len(outliers) and label not in classes:
                message = f"outlier_label={label!r} is not one of the classes, so outliers get "
                warnings.warn(message + "a probability of 0 for every class.", stacklevel=4)
        return outliers

    def _outlier_labels(self) -> list[Any]:
        return [] if self.outlier_label_ is None else list(self.outlier_label_)

    def _predict_each(self, neighbours: Neighbours, weights: Array, ks: Array) -> Array:
        predictions = super()._predict_each(neighbours, weights, ks)
        if len(outliers := self._outliers(neighbours)):
            labels = np.array(self._outlier_labels())
            predictions = predictions.astype(np.result_type(predictions, labels))
            predictions[:, outliers] = labels
        return predictions

    def _shares(self, neighbours: Neighbours, weights: Array, k: Array) -> Any:
        shares, outliers = super()._shares(neighbours, weights, k), self._outliers(neighbours)
        tables = shares if self.outputs_2d_ else [shares]
        for output, label in enumerate(self._outlier_labels()):
            tables[output][outliers] = self._class_lists()[output] == label
        return shares


class RadiusNeighborsRegressor(Averager, RadiusNeighborsBase):
    """Give each row the mean target of the training rows within a radius, or NaN and a warning.

    The parameters are those of `RadiusNeighborsClassifier`, without ``outlier_label``.

    Examples
    --------
    >>> RadiusNeighborsRegressor(2).fit([[0], [1], [5]], [10, 20, 90]).predict([[2]])
    array([15.])
    """

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def _predict_each(self, neighbours: Neighbours, weights: Array, ks: Array) -> Array:
        if len(_lonely(neighbours)):
            warnings.warn(
                "Nothing lies within the radius of some rows, so their prediction is NaN.",
                stacklevel=3,
            )
        return super()._predict_each(neighbours, weights, ks)
