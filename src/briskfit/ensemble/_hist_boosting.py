"""Gradient boosting on bucketed columns."""

import time
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils import Tags, check_array

from briskfit._core import params
from briskfit._core.estimator import expect_array
from briskfit._core.kernel import Array
from briskfit._core.targets import check_target, check_weights, encode_labels, weigh_classes
from briskfit._core.threads import count_threads
from briskfit.ensemble._boosting import BoostedClassifier, BoostedRegressor, Boosting
from briskfit.ensemble._constraints import read_groups, read_trends
from briskfit.ensemble._hist_stopping import Watch
from briskfit.ensemble._histogram._grower import HistogramGrower, Settings
from briskfit.ensemble._histogram._table import Bucketed, bucket_table
from briskfit.ensemble._objective import Objective, Sample
from briskfit.ensemble._part import Part
from briskfit.tree._categories import learn_features, read_features
from briskfit.tree._estimators import DecisionTreeRegressor
from briskfit.tree._trees import Trees

_ROWS_TO_STOP_EARLY = 10_000


class _Prepared(NamedTuple):
    train: Part
    held: Part | None
    bucketed: Bucketed


class _HistBoosting(Boosting):
    _rules = {
        "learning_rate": params.real(0, ends="()"),
        "max_iter": params.integer(1),
        "max_leaf_nodes": params.NONE | params.integer(2),
        "max_depth": params.NONE | params.integer(1),
        "min_samples_leaf": params.integer(1),
        "l2_regularization": params.real(0),
        "max_features": params.fraction(),
        "max_bins": params.integer(2, 255),
        "categorical_features": params.NONE | params.ARRAY | params.one_of("from_dtype"),
        "monotonic_cst": params.NONE | params.ARRAY | params.instance(dict),
        "interaction_cst": params.NONE
        | params.instance(list)
        | params.instance(tuple)
        | params.one_of("pairwise", "no_interactions"),
        "warm_start": params.BOOLEAN,
        "early_stopping": params.BOOLEAN | params.one_of("auto"),
        "scoring": params.NONE | params.instance(str) | params.CALLABLE,
        "validation_fraction": params.NONE | params.fraction("()") | params.integer(1),
        "n_iter_no_change": params.integer(1),
        "tol": params.real(0),
        "verbose": params.VERBOSE,
        "random_state": params.RANDOM_STATE,
        "n_jobs": params.N_JOBS,
    }
    _rounds_param = "max_iter"
    _after_preparing = frozenset(
        {
            "learning_rate",
            "max_leaf_nodes",
            "max_depth",
            "min_samples_leaf",
            "l2_regularization",
            "max_features",
            "n_iter_no_change",
            "tol",
        }
    )

    loss: str
    learning_rate: float
    max_iter: int
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_leaf: int
    l2_regularization: float
    max_features: float
    max_bins: int
    categorical_features: Any
    interaction_cst: Any
    early_stopping: bool | str
    validation_fraction: float | None
    verbose: int

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fit the trees. Early stopping watches ``X_val`` and ``y_val``, if they are given."""
        held = {"X_val": X_val, "y_val": y_val, "sample_weight_val": sample_weight_val}
        self._boost(self._prepare(X, y, sample_weight=sample_weight, **held))
        return self

    def _read_target(self, y: Any, n_rows: int) -> Array:
        raise NotImplementedError

    def _prepare(self, X: Any, y: Any, sample_weight: Any = None, **given: Any) -> _Prepared:
        train = self._learn_input(X, y, sample_weight)
        held = self._read_held(**given)
        self.do_early_stopping_ = bool(self.early_stopping)
        if self.early_stopping == "auto":
            self.do_early_stopping_ = held is not None or len(train.y) > _ROWS_TO_STOP_EARLY
        if self.do_early_stopping_ and held is None and self.validation_fraction is not None:
            train, held = self._hold_out(train, self.validation_fraction)
        categories, threads = self._categories, count_threads(self.n_jobs)
        counts = np.full(self.n_features_in_, -1) if categories is None else categories.counts()
        bucketed = bucket_table(
            train.X, train.rows, train.weights, counts, int(self.max_bins), threads
        )
        return _Prepared(train, held, bucketed)

    def _learn_features(self, X: Any) -> Array:
        X, self._categories = learn_features(self, _dense(X), self.categorical_features, False)
        self.is_categorical_ = None if self._categories is None else self._categories.mask
        return X

    def _read_held(
        self, X_val: Any = None, y_val: Any = None, sample_weight_val: Any = None
    ) -> Part | None:
        if X_val is None and y_val is None:
            return None
        if X_val is None or y_val is None:
            given, absent = ("X_val", "y_val") if y_val is None else ("y_val", "X_val")
            raise ValueError(f"{given} needs {absent} beside it.")
        if not self.early_stopping:
            raise ValueError("X_val and y_val serve early stopping, but early_stopping is False.")
        X = self._read(X_val)
        y, weights = self._read_target(y_val, len(X)), check_weights(sample_weight_val, len(X))
        return Part(X, None, y, weights).weighty().gathered()

    def _boost(self, prepared: _Prepared) -> None:
        train, held, bucketed = prepared
        level = getattr(self, "quantile", None)
        objective = Objective.named(self.loss, self.n_trees_per_iteration_, level or 0.5)
        if resumed := hasattr(self, "_trees"):
            raw = self._scores_of(train.gathered().X)
        else:
            raw = self._baseline = objective.best_constant(train.y, train.weights)
        self._loss, began = self.loss, time.perf_counter()
        sample = Sample(objective, train.y, train.weights, raw, count_threads(self.n_jobs))
        grower = HistogramGrower(bucketed, sample, self._settings(), self._key)
        watch = Watch(self, grower, sample, train, held) if self.do_early_stopping_ else None
        loss = sample.evaluate()
        if watch is not None and not resumed:
            watch.record(loss)

        def goes_on(number: int) -> bool:
            loss = sample.evaluate()
            if self.verbose > 1:
                print(f"[{number + 1}/{self.max_iter}] train loss: {loss:.5f}")
            if watch is None:
                return True
            watch.follow_round()
            watch.record(loss)
            return watch.is_improving()

        self._run_rounds(grower, goes_on)
        self.train_score_ = np.array(watch.train_scores if watch else [])
        self.validation_score_ = np.array(watch.held_scores if watch else [])
        if self.verbose:
            print(f"Fit {len(self._trees)} trees in {time.perf_counter() - began:.3f} s")

    def _settings(self) -> Settings:
        return Settings(
            self.max_leaf_nodes,
            self.max_depth,
            self.min_samples_leaf,
            self.l2_regularization,
            self.max_features,
            self.learning_rate,
            read_trends(self),
            read_groups(self.interaction_cst, self.n_features_in_),
        )

    def _read(self, X: Any) -> Array:
        return read_features(self, _dense(X), self._categories, False)

    def _start(self, X: Array) -> Array:
        raw = np.empty((len(X), self.n_trees_per_iteration_))
        raw[:] = self._baseline
        return raw

    def _as_members(self) -> tuple[DecisionTreeRegressor, Trees]:
        limits = ("max_leaf_nodes", "max_depth", "min_samples_leaf", "max_features")
        return DecisionTreeRegressor(**{name: getattr(self, name) for name in limits}), self._trees

    def _keep_rounds(self, count: int) -> None:
        super()._keep_rounds(count)
        self.train_score_ = self.train_score_[: count + 1]
        self.validation_score_ = self.validation_score_[: count + 1]

    @property
    def n_iter_(self) -> int:
        """The number of rounds that were fitted."""
        return self._n_rounds

    def _check_state(self) -> None:
        super()._check_state()
        expect_array("the baseline", self._baseline, np.float64, self.n_trees_per_iteration_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _dense(X: Any) -> Any:
    if type(X) is not np.ndarray and sp.issparse(X):
        check_array(X, input_name="X")  # raises, and says how to make it dense
    return X


class HistGradientBoostingRegressor(BoostedRegressor, _HistBoosting):
    """Gradient-boosted trees for numbers, grown on bucketed columns.

    Missing values and categories need no preparation.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "quantile", "poisson", "gamma"}
        The last two model the logarithm of the mean.
    quantile : float in (0, 1), optional
        What ``loss="quantile"`` estimates.
    learning_rate : float
        The factor on every tree's values.
    max_iter : int
        The most rounds.
    max_leaf_nodes, max_depth : int or None
        Limits on each tree. The leaf that gains most is split first.
    min_samples_leaf : int
        The fewest rows in a leaf.
    l2_regularization : float
        Added to each leaf's hessian, which shrinks the values of small leaves.
    max_features : float in (0, 1]
        The share of the columns that is drawn for each split.
    max_bins : int from 2 to 255
        The most buckets for a column of numbers. Categories have no limit.
    categorical_features : "from_dtype", mask, column numbers, column names or None
    monotonic_cst : array or dict by column name, optional
        1 where predictions must rise with the column, -1 where they must fall, and else 0.
    interaction_cst : "pairwise", "no_interactions" or list of sets of column numbers, optional
        The columns on any path from a root to a leaf all come from one set.
    warm_start : bool
        Whether ``fit`` adds to the trees of the last fit.
    early_stopping : bool or "auto"
        "auto" stops early on more than 10,000 rows, or when ``fit`` is given ``X_val``.
    scoring : "loss", a scorer or its name, or None for ``score``
        What early stopping watches.
    validation_fraction : float, int or None
        The share or number of rows held out for that. None watches the training rows.
    n_iter_no_change, tol : int, float
        Stop after this many rounds without a gain of ``tol``.
    verbose : int
    random_state : int, RandomState or None
    n_jobs : int or None
        Threads; None is all. The result does not depend on it.

    Attributes
    ----------
    n_iter_, n_trees_per_iteration_ : int
    train_score_, validation_score_ : ndarray
        With early stopping, the score at the start and after each round.
    is_categorical_ : ndarray of bool, or None
    feature_importances_ : ndarray
    estimators_ : ndarray of shape (n_iter_, n_trees_per_iteration_)
        Each tree as a ``DecisionTreeRegressor``, to print or draw.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], [0, 0, 8, 8]
    >>> HistGradientBoostingRegressor(min_samples_leaf=1).fit(X, y).predict([[3]]).round(2)
    array([8.])
    """

    _rules = _HistBoosting._rules | {
        "loss": params.one_of("squared_error", "absolute_error", "quantile", "poisson", "gamma"),
        "quantile": params.NONE | params.real(0, 1, "()"),
    }
    quantile: float | None

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        quantile: float | None = None,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def _learn_target(self, y: Any, weights: Array | None, n_rows: int) -> tuple[Array, Any]:
        if self.loss == "quantile" and self.quantile is None:
            raise params.InvalidParameterError("loss='quantile' needs a quantile between 0 and 1.")
        self.n_trees_per_iteration_ = 1
        return self._read_target(y, n_rows), weights

    def _read_target(self, y: Any, n_rows: int) -> Array:
        y = check_target(self, y, n_rows, numeric=True)
        if self.loss == "gamma" and y.min() <= 0:
            raise ValueError(f"Under loss='gamma' every y must be above 0; the least is {y.min()}.")
        if self.loss == "poisson" and (y.min() < 0 or not y.any()):
            raise ValueError("Under loss='poisson' no y may be negative, and some must be above 0.")
        return y


class HistGradientBoostingClassifier(BoostedClassifier, _HistBoosting):
    """Gradient-boosted trees for classes, grown on bucketed columns.

    With more than two classes, each round grows one tree per class. See
    `HistGradientBoostingRegressor` for the other parameters and attributes.

    Parameters
    ----------
    loss : "log_loss"
    class_weight : dict, "balanced" or None
        A factor on the weights of each class's rows.

    Examples
    --------
    >>> X, y = [[5], [5], [np.nan], [np.nan]], ["seen", "seen", "absent", "absent"]
    >>> HistGradientBoostingClassifier(min_samples_leaf=1).fit(X, y).predict([[np.nan]])
    array(['absent'], dtype='<U6')
    """

    _rules = _HistBoosting._rules | {
        "loss": params.one_of("log_loss"),
        "class_weight": params.CLASS_WEIGHT,
    }
    class_weight: Any

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def _learn_target(self, y: Any, weights: Array | None, n_rows: int) -> tuple[Array, Any]:
        classes, codes = encode_labels(check_target(self, y, n_rows, numeric=False))
        self._set_classes(classes)
        return codes, weigh_classes(self.class_weight, classes, codes, weights)

    def _read_target(self, y: Any, n_rows: int) -> Array:
        classes, codes = encode_labels(check_target(self, y, n_rows, numeric=False))
        if not (known := np.isin(classes, self.classes_)).all():
            raise ValueError(f"y_val holds labels that y lacks: {classes[~known].tolist()}.")
        return np.searchsorted(self.classes_, classes)[codes]
