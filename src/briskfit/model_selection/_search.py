"""Search a grid of parameters, or a random sample of them."""

from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid, ParameterSampler

from briskfit._core import params as rules
from briskfit.model_selection._base import Search
from briskfit.model_selection._data import Params

_SPACE = rules.instance(dict) | rules.instance(list)


class GridSearchCV(Search):
    """Try every combination of some parameter values, and keep the best by cross-validation.

    Candidates share whatever work their estimator can do once, and a pipeline's unchanged leading
    steps are fitted once per fold. The scores are those of fitting each candidate alone.

    Parameters
    ----------
    estimator : estimator
        Any estimator or pipeline that follows scikit-learn's API.
    param_grid : dict or list of dict
        The values to try for each parameter. A list holds several grids.
    scoring : str, callable, list or dict, optional
        One metric or several. By default, the estimator's ``score``.
    n_jobs : int, optional
        Around briskfit's estimators, the number of threads, by default all. Around any other, the
        number of joblib workers, by default one.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate to all rows. A string names the deciding metric, and a
        callable maps ``cv_results_`` to the best candidate's index.
    cv : int, splitter or iterable of (train, test), default=5
        A number means unshuffled folds, stratified for a classifier.
    verbose : int, default=0
        1 prints the number of fits, 2 a line for each, 3 its scores too.
    pre_dispatch : int or str, default="2*n_jobs"
        How many tasks joblib queues ahead.
    error_score : float or "raise", default=nan
        The score of a fit that fails.
    return_train_score : bool, default=False
        Whether to score the training rows too.
    time_limit : float, optional
        Seconds after which no more fits start, once some candidate has had all of its folds.
        Running fits end, and the refit follows. ``cv_results_["tried"]`` marks what was scored.
    client : distributed.Client or str, optional
        A Dask client, or a scheduler's address. Its workers fit the folds; the refit stays here.

    Attributes
    ----------
    cv_results_ : dict
        Columns with a row per candidate: parameters, times, and each metric's scores and rank.
        The time of shared work is divided evenly among the candidates that it served.
    best_index_, best_params_, best_score_
        The best candidate's row, parameters and mean test score.
    best_estimator_, refit_time_
        That candidate fitted to all rows, and the seconds that it took.
    scorer_, multimetric_, n_splits_
        The scorer or scorers, whether there are several, and the number of folds.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> search = GridSearchCV(DummyRegressor(strategy="constant"), {"constant": [0, 2, 4]}, cv=2)
    >>> search.fit([[0]] * 4, [1, 3, 1, 3]).best_params_
    {'constant': 2}
    """

    _rules = Search._rules | {"param_grid": _SPACE}

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        time_limit: float | None = None,
        client: Any = None,
    ) -> None:
        self._keep_params(locals())

    def _candidates(self) -> list[Params]:
        return list(ParameterGrid(self.param_grid))


class RandomizedSearchCV(Search):
    """Try random draws of some parameters, and keep the best by cross-validation.

    See `GridSearchCV` for the other parameters and the attributes.

    Parameters
    ----------
    param_distributions : dict or list of dict
        For each parameter, a list of values or a distribution with ``rvs``. If all are lists, no
        candidate is drawn twice.
    n_iter : int, default=10
        The number of candidates.
    random_state : int or RandomState, optional
        Fixes the draws, which are the same as scikit-learn's.

    Examples
    --------
    >>> from scipy.stats import uniform
    >>> from sklearn.dummy import DummyRegressor
    >>> guess, space = DummyRegressor(strategy="constant"), {"constant": uniform(0, 4)}
    >>> search = RandomizedSearchCV(guess, space, n_iter=20, cv=2, random_state=0)
    >>> round(search.fit([[0]] * 4, [1, 3, 1, 3]).best_params_["constant"])
    2
    """

    _rules = Search._rules | {"param_distributions": _SPACE, "n_iter": rules.integer(1)}

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Any = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        time_limit: float | None = None,
        client: Any = None,
    ) -> None:
        self._keep_params(locals())

    def _candidates(self) -> list[Params]:
        space, count = self.param_distributions, self.n_iter
        return list(ParameterSampler(space, count, random_state=self.random_state))
