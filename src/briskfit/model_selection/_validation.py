"""Score one estimator on each fold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.params import check_values
from briskfit.model_selection._arguments import ONE_METRIC, RULES, split_data
from briskfit.model_selection._data import Data, Fold, Params
from briskfit.model_selection._evaluate import evaluate
from briskfit.model_selection._executors import Executor, choose_executor
from briskfit.model_selection._results import Results
from briskfit.model_selection._scoring import Scoring
from briskfit.model_selection._tasks import Problem


class Validation:
    """The checked arguments of a call to one of the cross-validation functions."""

    def __init__(
        self, owner: str, arguments: Params, *, one_metric: bool = True, fit_method: str = "fit"
    ) -> None:
        check_values(owner, arguments, RULES | {"scoring": ONE_METRIC} if one_metric else RULES)
        self._arguments, self._estimator = arguments, arguments["estimator"]
        self.scoring = Scoring(self._estimator, arguments["scoring"], arguments["error_score"])
        self.data: Data
        self.folds: list[Fold]
        self.data, self.folds = split_data(owner, arguments, self.scoring.scorer, fit_method)

    def problem(self, **options: Any) -> Problem:
        return Problem(self._estimator, self.data, self.scoring, **options)

    def executor(self, candidates: Sequence[Params] = ()) -> Executor:
        limits = self._arguments["n_jobs"], self._arguments["pre_dispatch"]
        foreign = not self.scoring.is_named
        return choose_executor(
            self._estimator, candidates, self.data.X, *limits, runs_user_code=foreign
        )

    def run(self, candidates: Sequence[Params] = ({},), **options: Any) -> Results:
        executor, verbose = self.executor(candidates), self._arguments["verbose"]
        return evaluate(self.problem(**options), candidates, self.folds, executor, verbose=verbose)


def only_metric(results: Results, part: str) -> Array:
    if results.is_multimetric:
        raise ValueError("scoring must be a single metric here; cross_validate takes several.")
    return results.scores[part][None]


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Params | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: float | str = np.nan,
) -> dict[str, Any]:
    """Fit a copy of an estimator to each fold, and report its scores and times.

    Parameters
    ----------
    estimator, scoring, cv, n_jobs, verbose, pre_dispatch, return_train_score, error_score
        As for `GridSearchCV`.
    X, y : array-like
        The rows and their targets.
    groups : array-like, optional
        Each row's group, for a splitter that keeps groups together.
    params : dict, optional
        Arguments for the estimator's ``fit``. With metadata routing they also reach the scorer
        and the splitter. Those with an entry per row are cut to each fold.
    return_estimator, return_indices : bool, default=False
        Whether to add each fold's fitted estimator, and its row numbers.

    Returns
    -------
    dict
        ``fit_time``, ``score_time`` and ``test_score`` (or ``test_NAME`` for each of several
        metrics), with an entry per fold, and whatever else was asked for.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> found = cross_validate(DummyClassifier(), [[0]] * 8, [0, 0, 0, 1] * 2, cv=2)
    >>> found["test_score"]
    array([0.75, 0.75])
    """
    validation = Validation("cross_validate", dict(locals()), one_metric=False)
    results = validation.run(score_train=return_train_score, keep_models=return_estimator)
    found: dict[str, Any] = {"fit_time": results.fit_time[0], "score_time": results.score_time[0]}
    if return_estimator:
        found["estimator"] = results.models
    if return_indices:
        train, test = zip(*validation.folds, strict=True)
        found["indices"] = {"train": train, "test": test}
    for metric in results.scores["test"]:
        for part, tables in results.scores.items():
            found[f"{part}_{'score' if metric is None else metric}"] = tables[metric][0]
    return found


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Params | None = None,
    pre_dispatch: int | str | None = "2*n_jobs",
    error_score: float | str = np.nan,
) -> Array:
    """An estimator's score on each fold, by one metric. See `cross_validate` for the parameters.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> cross_val_score(DummyClassifier(), [[0]] * 8, [0, 0, 0, 1] * 2, cv=2)
    array([0.75, 0.75])
    """
    return only_metric(Validation("cross_val_score", dict(locals())).run(), "test")[0]
