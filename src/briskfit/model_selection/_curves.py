"""Scores against one parameter, and against the number of training rows."""

import warnings
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from briskfit._core.kernel import Array
from briskfit.model_selection._data import Fold, Params, paired_columns
from briskfit.model_selection._executors import map_tasks
from briskfit.model_selection._tasks import Alone, Problem, score
from briskfit.model_selection._validation import Validation, only_metric

_FIFTHS = np.linspace(0.1, 1.0, 5)


def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    param_name: str,
    param_range: Any,
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    error_score: float | str = np.nan,
    params: Params | None = None,
) -> tuple[Array, Array]:
    """Training and test scores for each value of one parameter, sharing work as a search does.

    See `cross_validate` for the other parameters.

    Parameters
    ----------
    param_name : str
    param_range : array-like
        The parameter, and the values to try.

    Returns
    -------
    train_scores, test_scores : ndarray of shape (values, folds)

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> _, test = validation_curve(
    ...     DummyRegressor(strategy="constant"), [[0]] * 4, [1, 1, 3, 3], cv=2,
    ...     param_name="constant", param_range=[0, 2], scoring="neg_mean_absolute_error",
    ... )
    >>> test
    array([[-1., -3.],
           [-1., -1.]])
    """
    validation = Validation("validation_curve", dict(locals()))
    results = validation.run([{param_name: value} for value in param_range], score_train=True)
    return only_metric(results, "train"), only_metric(results, "test")


def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    train_sizes: Any = _FIFTHS,
    cv: Any = None,
    scoring: Any = None,
    exploit_incremental_learning: bool = False,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    shuffle: bool = False,
    random_state: Any = None,
    error_score: float | str = np.nan,
    return_times: bool = False,
    params: Params | None = None,
) -> tuple[Array, ...]:
    """Training and test scores for growing numbers of training rows.

    See `cross_validate` for the other parameters.

    Parameters
    ----------
    train_sizes : array-like, default=np.linspace(0.1, 1.0, 5)
        Numbers of rows or, if floats, shares of the first fold's training rows.
    exploit_incremental_learning : bool, default=False
        Whether to feed one model per fold through ``partial_fit``.
    shuffle : bool, default=False
        Whether to shuffle each fold's training rows, by ``random_state``, before taking the first.
    return_times : bool, default=False
        Whether to add the fit times and the score times.

    Returns
    -------
    sizes : ndarray of shape (sizes,)
    train_scores, test_scores, fit_times, score_times : ndarray of shape (sizes, folds)

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> learning_curve(DummyRegressor(), [[0]] * 20, range(20), train_sizes=[0.5, 1.0])[0]
    array([ 8, 16])
    """
    arguments = dict(locals())
    if exploit_incremental_learning and not hasattr(estimator, "partial_fit"):
        raise ValueError("exploit_incremental_learning needs an estimator with partial_fit.")
    fit_method = "partial_fit" if exploit_incremental_learning else "fit"
    validation = Validation("learning_curve", arguments, fit_method=fit_method)
    folds = validation.folds
    sizes = _count_rows(np.asarray(train_sizes), len(folds[0][0]))
    if verbose:
        print(f"[learning_curve] Training set sizes: {sizes}")
    if shuffle:
        random = check_random_state(random_state)
        folds = [(random.permutation(train), test) for train, test in folds]
    if exploit_incremental_learning:
        executor = validation.executor()
        common = (validation.problem(seed=executor.seed), sizes)
        tables = np.transpose(map_tasks(executor, _learn_in_steps, common, folds))
    else:
        validation.folds = [(train[:size], test) for size in sizes for train, test in folds]
        results = validation.run(score_train=True)
        scores = only_metric(results, "train"), only_metric(results, "test")
        tables = np.reshape([*scores, results.fit_time, results.score_time], (4, len(sizes), -1))
    return sizes, *tables[: 4 if return_times else 2]


def _count_rows(train_sizes: Array, available: int) -> Array:
    are_shares = train_sizes.dtype.kind == "f"
    most = 1 if are_shares else available
    if not (train_sizes.min() > 0 and train_sizes.max() <= most):
        meaning = "shares of the training rows" if are_shares else "numbers of training rows"
        raise ValueError(f"train_sizes, as {meaning}, must be in (0, {most}]; got {train_sizes}.")
    sizes = np.unique((train_sizes * available).astype(int).clip(1) if are_shares else train_sizes)
    if len(sizes) < len(train_sizes):
        message = f"Some train_sizes come to the same number of rows, which leaves {len(sizes)}."
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return sizes


def _learn_in_steps(common: tuple[Problem, Array], task: tuple[int, Fold]) -> list[list[float]]:
    """For each size: the training score, the test score, the fit time and the score time."""
    (problem, sizes), (number, (train, test)) = common, task
    model, data, scoring = problem.model({}, number), problem.data, problem.scoring
    extra = {"classes": np.unique(data.y)} if is_classifier(model) else {}
    steps = []
    for first, size in zip([0, *sizes], sizes, strict=False):
        start = perf_counter()
        fresh = data.part(
            train[first:size], data.fit_params, paired_columns(model, train[first:size])
        )
        model.partial_fit(*fresh.args, **(extra | fresh.params))
        fitted = perf_counter()
        columns = paired_columns(model, train[:size])
        parts = (data.part(rows, data.score_params, columns) for rows in (train[:size], test))
        found = [score(scoring, model, Alone(model), part) for part in parts]
        scores = [each[None][0] if each else scoring.error_score for each in found]
        steps.append([*scores, fitted - start, perf_counter() - fitted])
    return steps
