"""Predict from neighbours, however they were chosen: by a vote, or by a mean."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import column_or_1d

from briskfit._core.estimator import expect, expect_array, expect_indices
from briskfit._core.kernel import Array
from briskfit._core.targets import check_target, encode_labels
from briskfit.neighbors._base import NeighborsBase, RadiusNeighborsBase
from briskfit.neighbors._found import NO_ROW
from briskfit.neighbors._index import Neighbours
from briskfit.neighbors._votes import average, elect, share_votes
from briskfit.neighbors._weights import weigh

#: As a list of k: use every neighbour.
ALL = np.array([NO_ROW])


def winners_of(labels: Array, weights: Array, starts: Array, ks: Array) -> Array:
    """The class that each query elects, for each k."""
    winners, size = np.empty((len(ks), len(starts) - 1), np.int64), labels.max(initial=0) + 1
    elect(labels, weights, starts, ks, winners, np.zeros(size), np.zeros(size, np.int64))
    return winners


class Predictor(NeighborsBase):
    _y: Array

    def fit(self, X: Any, y: Any) -> Self:
        """Store the training rows and their targets, and index them."""
        return self._fit(X, y)

    def predict(self, X: Any) -> Array:
        """Predict each row. ``None`` predicts each training row from the others."""
        return self._predict_each(*self._weighted_neighbours(X), ALL)[0]

    def _weighted_neighbours(self, X: Any) -> tuple[Neighbours, Array]:
        neighbours = self._neighbours(X)
        ragged = isinstance(self, RadiusNeighborsBase)
        return neighbours, weigh(neighbours, self.weights, ragged=ragged)

    def _predict_each(self, neighbours: Neighbours, weights: Array, ks: Array) -> Array:
        """The predictions from the first k neighbours, for each k of a rising list."""
        raise NotImplementedError

    def _targets_of(self, neighbours: Neighbours) -> list[Array]:
        """For each output, the target of each neighbour."""
        columns = [self._y] if self._y.ndim == 1 else self._y.T
        return [column[neighbours.rows] for column in columns]


class Voter(ClassifierMixin, Predictor):
    def _fit_targets(self, y: Any, n_rows: int) -> None:
        y = check_target(self, y, n_rows, numeric=False, multi_output=True)
        if y.ndim == 2 and y.shape[1] == 1:
            y = column_or_1d(y, warn=True)
        self.outputs_2d_ = y.ndim == 2
        self.classes_: Any
        if self.outputs_2d_:
            classes, codes = zip(*map(encode_labels, y.T), strict=True)
            self.classes_, self._y = list(classes), np.column_stack(codes)
        else:
            self.classes_, self._y = encode_labels(y)

    def _class_lists(self) -> list[Array]:
        return self.classes_ if self.outputs_2d_ else [self.classes_]

    def _predict_each(self, neighbours: Neighbours, weights: Array, ks: Array) -> Array:
        outputs = [
            classes[winners_of(labels, weights, neighbours.starts, ks)]
            for classes, labels in zip(
                self._class_lists(), self._targets_of(neighbours), strict=True
            )
        ]
        return np.stack(outputs, axis=-1) if self.outputs_2d_ else outputs[0]

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote; with several outputs, a list of such tables.

        The winner of a tie gets 1e-12 more, so that `predict` is always the largest share.
        """
        return self._shares(*self._weighted_neighbours(X), ALL)

    def _shares(self, neighbours: Neighbours, weights: Array, k: Array) -> Any:
        tables = []
        for classes, labels in zip(self._class_lists(), self._targets_of(neighbours), strict=True):
            expect_indices("classes_", labels, len(classes))
            winners = winners_of(labels, weights, neighbours.starts, k)[0]
            tables.append(np.zeros((len(winners), len(classes))))
            share_votes(labels, weights, neighbours.starts, k[0], winners, tables[-1])
        return tables if self.outputs_2d_ else tables[0]

    def _check_state(self) -> None:
        super()._check_state()
        outputs = (len(self.classes_),) if self.outputs_2d_ else ()
        expect_array("_y", self._y, np.int32, self.n_samples_fit_, *outputs)
        codes = self._y.reshape(len(self._y), -1).T
        for classes, column in zip(self._class_lists(), codes, strict=True):
            expect(classes.ndim == 1, "classes_ is not a list of labels")
            expect_indices("_y", column, len(classes))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class Averager(RegressorMixin, Predictor):
    def _fit_targets(self, y: Any, n_rows: int) -> None:
        self._y = check_target(self, y, n_rows, numeric=True, multi_output=True)
        if max(self._y.max(), -self._y.min()) > np.finfo(np.float64).max / n_rows:
            raise ValueError("y holds values too large to add up; rescale it.")

    def _predict_each(self, neighbours: Neighbours, weights: Array, ks: Array) -> Array:
        outputs = self._targets_of(neighbours)
        means = np.empty((len(outputs), len(ks), len(neighbours.starts) - 1))
        for values, own in zip(outputs, means, strict=True):
            average(values, weights, neighbours.starts, ks, own)
        return means[0] if self._y.ndim == 1 else np.stack(list(means), axis=-1)

    def _check_state(self) -> None:
        super()._check_state()
        outputs = (None,) * (self._y.ndim > 1)
        expect_array("_y", self._y, np.float64, self.n_samples_fit_, *outputs)
