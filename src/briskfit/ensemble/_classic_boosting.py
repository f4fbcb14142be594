"""What the classifier and the regressor of classic gradient boosting share."""

import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import has_fit_parameter

from briskfit._core import params
from briskfit._core.estimator import expect, expect_array
from briskfit._core.kernel import Array
from briskfit._core.threads import count_threads
from briskfit.ensemble._boosting import Boosting
from briskfit.ensemble._classic_progress import mean_loss, report, watch
from briskfit.ensemble._exact_grower import ExactGrower
from briskfit.ensemble._objective import Objective, Sample
from briskfit.ensemble._part import Part
from briskfit.ensemble._regrower import SortedOnce
from briskfit.tree._categories import learn_features, read_features
from briskfit.tree._estimators import DecisionTreeRegressor
from briskfit.tree._trees import Trees

_TREE_PARAMS = (
    "min_samples_split",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "max_depth",
    "min_impurity_decrease",
    "max_features",
    "max_leaf_nodes",
    "ccp_alpha",
)
_LARGEST_WEIGHT = 1e40  # the tree squares sums of weight times target
_HISTORIES = ("train_score_", "oob_scores_", "oob_improvement_")


class _Prepared(NamedTuple):
    train: Part
    held: Part | None
    table: SortedOnce
    monitor: Callable[..., Any] | None


class ClassicBoosting(Boosting):
    _rules = {name: DecisionTreeRegressor._rules[name] for name in _TREE_PARAMS} | {
        "learning_rate": params.real(0),
        "n_estimators": params.integer(1),
        "subsample": params.real(0, 1, "(]"),
        "criterion": params.one_of("deprecated", "squared_error", "friedman_mse"),
        "warm_start": params.BOOLEAN,
        "validation_fraction": params.real(0, 1, "()"),
        "n_iter_no_change": params.NONE | params.integer(1),
        "tol": params.real(0),
        "verbose": params.VERBOSE,
        "random_state": params.RANDOM_STATE,
        "n_jobs": params.N_JOBS,
    }
    _rounds_param = "n_estimators"
    _after_preparing = frozenset({*_TREE_PARAMS, "learning_rate", "subsample", "tol"})

    loss: str
    learning_rate: float
    n_estimators: int
    subsample: float
    criterion: str
    init: Any
    validation_fraction: float
    n_iter_no_change: int | None
    tol: float
    verbose: int
    train_score_: Array
    oob_scores_: Array
    oob_improvement_: Array
    #: The trees' parameters, each time from the round at which a warm start changed them.
    _settings: tuple[tuple[int, dict[str, Any]], ...] = ()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, monitor: Any = None) -> Self:
        """Fit the trees. ``monitor(round, self, variables)`` may return True to stop."""
        self._boost(self._prepare(X, y, sample_weight=sample_weight, monitor=monitor))
        return self

    def _prepare(self, X: Any, y: Any, sample_weight: Any = None, **extra: Any) -> _Prepared:
        train, held = self._learn_input(X, y, sample_weight), None
        if self.criterion != "deprecated":
            message = "`criterion` is deprecated: both values grow the same trees. Leave it unset."
            warnings.warn(message, FutureWarning, stacklevel=3)
        if self.n_iter_no_change is not None:
            train, held = self._hold_out(train, self.validation_fraction)
        train = train.gathered()
        if not hasattr(self, "_trees"):
            self._loss = self.loss
            self._fit_start(train, weighted=sample_weight is not None)
        table = SortedOnce(train.X, self._categories, self.n_jobs)
        return _Prepared(train, held, table, extra.get("monitor"))

    def _fit_start(self, train: Part, *, weighted: bool) -> None:
        self._baseline, self._starter = np.zeros(self.n_trees_per_iteration_), None
        if self.init is None:
            self._baseline = self._new_objective().best_constant(train.y, train.weights)
        elif not isinstance(self.init, str):
            if weighted and not has_fit_parameter(self.init, "sample_weight"):
                name = type(self.init).__name__
                raise ValueError(
                    f"sample_weight was given, but init, a {name}, takes none in its fit."
                )
            weights = np.ones(len(train.y)) if train.weights is None else train.weights
            weighting = {"sample_weight": weights} if weighted else {}
            self._starter = clone(self.init, safe=False)
            self._starter.fit(train.X, train.y, **weighting)

    def _new_objective(self) -> Objective:
        return Objective.named(self.loss, self.n_trees_per_iteration_, getattr(self, "alpha", 0.5))

    def _boost(self, prepared: _Prepared) -> None:
        (train, held, table, monitor), objective = prepared, self._new_objective()
        threads, template, self._loss = count_threads(self.n_jobs), self._template(), self.loss
        self.max_features_ = template._count_features()
        sample = Sample(objective, train.y, None, self._scores_of(train.X), threads)
        weights = np.ones(len(train.y)) if train.weights is None else train.weights
        if not 1 / _LARGEST_WEIGHT <= weights.max() <= _LARGEST_WEIGHT:
            weights = weights / weights.max()
        grower = ExactGrower(self, template, table, sample, weights)
        earlier = [self._trees] if hasattr(self, "_trees") else []
        first, began = self._n_rounds if earlier else 0, time.perf_counter()
        self._note_settings(first)
        is_improving = watch(self, grower, held) if held is not None else lambda number: True
        self._extend_histories(first)
        sample.evaluate(grower.row_losses)
        grower.begin_round(first)
        left_out = grower.weights - grower.drawn_weights
        before = self.oob_scores_[first - 1] if first and self.subsample < 1 else 0.0
        before = before or mean_loss(grower, left_out)

        def goes_on(number: int) -> bool:
            nonlocal before
            self.train_score_[number] = mean_loss(grower, grower.drawn_weights)
            if self.subsample < 1:
                self.oob_score_ = mean_loss(grower, grower.weights - grower.drawn_weights)
                self.oob_scores_[number] = self.oob_score_
                self.oob_improvement_[number], before = before - self.oob_score_, self.oob_score_
            if self.verbose:
                report(self, number, first, began)
            if monitor is not None:
                self._trees = Trees.join([*earlier, grower.trees()])
                if monitor(
                    number, self, {"X": train.X, "y": train.y, "raw_predictions": sample.raw.T}
                ):
                    return False
            improving = is_improving(number)
            grower.begin_round(number + 1)
            return improving

        self._run_rounds(grower, goes_on)
        self._keep_rounds(self._n_rounds)

    def _note_settings(self, first: int) -> None:
        earlier = [each for each in self._settings if each[0] < first]
        settings = {name: getattr(self, name) for name in _TREE_PARAMS}
        same = earlier and earlier[-1][1] == settings
        self._settings = tuple(earlier if same else [*earlier, (first, settings)])

    def _extend_histories(self, done: int) -> None:
        for name in _HISTORIES:
            old = self.__dict__.pop(name, np.zeros(0))[:done]
            if name == "train_score_" or self.subsample < 1 or len(old):
                setattr(self, name, np.pad(old, (0, self.n_estimators - len(old))))
        self.__dict__.pop("oob_score_", None)

    def _keep_rounds(self, count: int) -> None:
        super()._keep_rounds(count)
        for name in vars(self).keys() & _HISTORIES:
            setattr(self, name, getattr(self, name)[:count])
        if hasattr(self, "oob_scores_"):
            self.oob_score_ = self.oob_scores_[-1]

    def _template(self) -> DecisionTreeRegressor:
        template = DecisionTreeRegressor(**{name: getattr(self, name) for name in _TREE_PARAMS})
        template.n_features_in_ = self.n_features_in_
        return template

    def _as_members(self) -> tuple[DecisionTreeRegressor, Trees]:
        unscaled = self._trees.value / (self.learning_rate or 1)
        return self._template(), replace(self._trees, value=unscaled)

    @property
    def estimators_(self) -> Array:
        """Each tree as a regression tree, by round and raw score. Editing them changes nothing."""
        members = super().estimators_
        for place, (first, settings) in enumerate(self._settings, 1):
            last = self._settings[place][0] if place < len(self._settings) else None
            own = members[first:last].ravel()
            if len(own) and not settings.items() <= vars(own[0]).items():
                for member in own:
                    vars(member).update(settings)
        return members

    def _learn_features(self, X: Any) -> Any:
        X, self._categories = learn_features(self, X, "from_dtype")
        return X.tocsr() if sp.issparse(X) else X

    def _read(self, X: Any) -> Any:
        return read_features(self, X, self._categories)

    def _start(self, X: Any) -> Array:
        raw = np.empty((X.shape[0], self.n_trees_per_iteration_))
        if self._starter is None:
            raw[:] = self._baseline
        elif is_classifier(self):
            given = self._starter.predict_proba(X)
            chances = np.zeros((len(raw), max(2, raw.shape[1])))
            chances[:, np.asarray(getattr(self._starter, "classes_", range(given.shape[1])))] = (
                given
            )
            raw[:] = self._objective.link(chances[:, -raw.shape[1] :])
        else:
            raw[:] = np.reshape(self._starter.predict(X), raw.shape)
        return raw

    @property
    def init_(self) -> Any:
        """The fitted estimator whose predictions the first round improves on, or "zero"."""
        self._require("_trees")
        if self._starter is not None or isinstance(self.init, str):
            return self.init if self._starter is None else self._starter
        return self._constant_model()

    def _constant_model(self) -> Any:
        raise NotImplementedError

    @property
    def n_estimators_(self) -> int:
        """The number of rounds that were fitted."""
        return self._n_rounds

    def apply(self, X: Any) -> Array:
        """The number of each row's leaf, by round and, for a classifier, by raw score."""
        self._require("_trees")
        leaves = self._trees.apply(self._read(X), self.n_jobs).astype(float)
        return leaves.reshape(len(leaves), self._n_rounds, -1) if is_classifier(self) else leaves

    def __len__(self) -> int:
        return self._n_rounds

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def _check_state(self) -> None:
        super()._check_state()
        expect_array("the baseline", self._baseline, np.float64, self.n_trees_per_iteration_)
        expect(self._starter is None or hasattr(self._starter, "fit"), "init is no estimator")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
