"""How linear models share a search's work: many penalties, one reading of the rows."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from briskfit._core.blas import serial_blas
from briskfit._core.inputs import check_finite
from briskfit._core.kernel import Array
from briskfit._core.sharing import Candidate, SharedFit, SharesWork
from briskfit.linear_model._base import labels_from, multiply
from briskfit.linear_model._inputs import read_queries
from briskfit.linear_model._squares.rows import Rows, fold_moments

_MOST_SCORES = 1 << 23  # held at once


def variants(template: Any, candidates: Sequence[Candidate]) -> list[Any]:
    """Shallow copies of an estimator, one with each candidate's parameters."""
    models = [copy.copy(template) for _ in candidates]
    for model, candidate in zip(models, candidates, strict=True):
        vars(model).update(candidate)
    return models


class LinearFits(SharedFit):
    """Fitted linear models, which answer together with one matrix product."""

    def __init__(self, candidates: Sequence[Candidate], models: Sequence[Any]) -> None:
        super().__init__(candidates)
        self._models, self.classes_ = models, getattr(models[0], "classes_", None)

    def model(self, index: int) -> Any:
        return self._models[index]

    def respond(self, X: Any, method: str) -> Iterable[Array]:
        first = self._models[0]
        if getattr(first, "_multilabel", False):
            return super().respond(X, method)
        X = read_queries(first, X)
        scores = self._scores(X)
        if self.classes_ is None:
            return (each[:, 0] if first.coef_.ndim == 1 else each for each in scores)
        decisions = (each[:, 0] if each.shape[1] == 1 else each for each in scores)
        if method == "predict":
            return (labels_from(each, self.classes_) for each in decisions)
        return map(first._probabilities, decisions) if method == "predict_proba" else decisions

    def _scores(self, X: Any) -> Iterable[Array]:
        first = self._models[0]
        check_finite(first, X)
        outputs = len(np.atleast_2d(first.coef_))
        group = max(1, _MOST_SCORES // (outputs * max(X.shape)))
        for start in range(0, len(self._models), group):
            models = self._models[start : start + group]
            scores = multiply(X, np.vstack([model.coef_ for model in models]).T, first.n_jobs)
            for number, model in enumerate(models):
                yield scores[:, number * outputs : (number + 1) * outputs] + model.intercept_


def fold_rows(rows: Rows, trains: Sequence[Array]) -> Callable[[int], Rows]:
    """A function from a fold's number to its rows, whose moments come from one pass if they can."""
    trains = rows.design.positions(trains)
    if any(len(train) == 0 for train in trains):
        raise ValueError("Every sample weight in a fold's training rows is zero.")
    moments = fold_moments(rows.design, rows.Y, rows.centred, trains) if rows.narrow else None
    return lambda fold: rows.take(trains[fold], moments[fold] if moments else None)


class SharesRows(SharesWork):
    """For estimators that minimise squared error, and so need a fold's `Rows` only."""

    def _read(self, X: Any, y: Any, sample_weight: Any = None) -> Rows:
        raise NotImplementedError

    def _fit_each(self, rows: Rows, models: Sequence[Any]) -> None:
        """Set the fitted attributes of ``models``, which differ only in shared parameters."""
        raise NotImplementedError

    def _fit_shared(
        self, X: Any, y: Any, candidates: Sequence[Candidate], **fit_params: Any
    ) -> SharedFit:
        template = clone(self)
        return template._fit_variants(template._read(X, y, **fit_params), candidates)

    def _share_folds(
        self,
        X: Any,
        y: Any,
        folds: Sequence[tuple[Array, Array]],
        candidates: Sequence[Candidate],
        **fit_params: Any,
    ) -> Callable[[int], SharedFit] | None:
        template = clone(self)
        rows = template._read(X, y, **fit_params)
        rows_of = fold_rows(rows, [train for train, _ in folds])
        return lambda fold: template._fit_variants(rows_of(fold), candidates)

    def _fit_variants(self, rows: Rows, candidates: Sequence[Candidate]) -> SharedFit:
        models = variants(self, candidates)
        with serial_blas:
            self._fit_each(rows, models)
        return LinearFits(candidates, models)
