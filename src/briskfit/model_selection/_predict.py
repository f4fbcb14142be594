"""Predict each row with a model that was fitted without it."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from briskfit._core.kernel import Array
from briskfit._core.params import check_values, one_of
from briskfit.model_selection._arguments import RULES, split_data
from briskfit.model_selection._data import Data, Fold, Params, length, paired_columns
from briskfit.model_selection._executors import choose_executor, give_seeds, map_tasks

_METHODS = one_of("predict", "predict_proba", "predict_log_proba", "decision_function")


def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Params | None = None,
    pre_dispatch: int | str | None = "2*n_jobs",
    method: str = "predict",
) -> Any:
    """Each row's prediction from the fold that held it out.

    The test sets must hold every row once. See `cross_validate` for the other parameters.

    Parameters
    ----------
    method : {"predict", "predict_proba", "predict_log_proba", "decision_function"}
        With any but the first, columns follow the sorted classes of all of ``y``. A class that a
        fold lacks gets probability 0, or else the lowest float.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> cross_val_predict(DummyRegressor(), [[0]] * 4, [1, 3, 5, 7], cv=2)
    array([6., 6., 2., 2.])
    """
    arguments = dict(locals())
    check_values("cross_val_predict", arguments, RULES | {"method": _METHODS})
    data, folds = split_data("cross_val_predict", arguments)
    tested = np.concatenate([fold[1] for fold in folds])
    places = np.argsort(tested)
    if not np.array_equal(tested[places], np.arange(length(data.X) or 0)):
        raise ValueError("cross_val_predict needs a cv that tests each row exactly once.")
    by_class = method != "predict" and y is not None
    if by_class:
        labels = np.asarray(data.y.toarray() if sp.issparse(data.y) else data.y)
        if labels.size > len(labels):  # several outputs, which some estimators need as 0 and 1
            labels = np.transpose([np.unique(each, return_inverse=True)[1] for each in labels.T])
            data = data._replace(y=labels)
    executor = choose_executor(estimator, (), data.X, n_jobs, pre_dispatch)
    common = (estimator, data, method, verbose, executor.seed)
    answers = map_tasks(executor, _predict_fold, common, folds)
    pieces = [response for response, _ in answers]
    if by_class:
        if isinstance(pieces[0], list):
            by_output = (
                [_widen(each[at], classes[at], every, method) for each, classes in answers]
                for at, every in enumerate(map(np.unique, labels.T))
            )
            return [np.concatenate(each)[places] for each in by_output]
        every = np.unique(labels) if labels.size == len(labels) else np.arange(labels.shape[1])
        pieces = [_widen(each, classes, every, method) for each, classes in answers]
    if sp.issparse(pieces[0]):
        return sp.vstack(pieces, format="csr")[places].asformat(pieces[0].format)
    return np.concatenate(pieces)[places]


def _predict_fold(
    common: tuple[Any, Data, str, int, int | None], task: tuple[int, Fold]
) -> tuple[Any, Any]:
    (estimator, data, method, verbose, seed), (number, (train, test)) = common, task
    model, columns = give_seeds(clone(estimator), seed, number), paired_columns(estimator, train)
    part = data.part(train, data.fit_params, columns)
    model.fit(*part.args, **part.params)
    response = getattr(model, method)(data.part(test, {}, columns).X)
    if verbose > 1:
        print(f"[CV] END fitted to {len(train)} rows, predicted {len(test)}")
    return response, getattr(model, "classes_", None)


def _widen(response: Array, classes: Any, every: Array, method: str) -> Array:
    """A fold's response, with a column for each class of the whole data."""
    if classes is None or len(classes) == len(every):
        return response
    warnings.warn(
        f"A training fold holds only {len(classes)} of the {len(every)} classes. Stratified folds "
        "avoid this.",
        RuntimeWarning,
        stacklevel=3,
    )
    if response.shape[1:] != (len(classes),) or (
        method == "decision_function" and len(classes) < 3
    ):
        raise ValueError(
            f"Output shape {response.shape} of {method} cannot be widened from the {len(classes)} "
            f"classes of a training fold to the {len(every)} of the data. Use stratified folds."
        )
    absent = 0 if method == "predict_proba" else np.finfo(response.dtype).min
    wide = np.full((len(response), len(every)), absent, response.dtype)
    wide[:, np.searchsorted(every, classes)] = response
    return wide
