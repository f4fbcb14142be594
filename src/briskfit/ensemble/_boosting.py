"""What all gradient boosting shares: the loop over rounds, and predictions from its trees."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Protocol
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.utils import _safe_indexing

from briskfit._core.estimator import Estimator, expect, expect_array
from briskfit._core.kernel import Array
from briskfit._core.random import key_from, subkey
from briskfit._core.sharing import Candidate, SharedFit, SharesWork
from briskfit._core.targets import check_weights
from briskfit._core.threads import checkpoint
from briskfit.ensemble._objective import LOSSES, Objective
from briskfit.ensemble._part import Part
from briskfit.ensemble._shared_rounds import SharedRounds
from briskfit.tree._categories import Categories
from briskfit.tree._estimators import DecisionTreeRegressor
from briskfit.tree._trees import Trees

_LARGEST = 1e100  # gains are squares of weighted sums, and must stay within float64

#: ``estimators_``, kept beside the models so that it is never stored with one.
_members: WeakKeyDictionary[Trees, Array] = WeakKeyDictionary()


def _check_magnitude(name: str, values: Array | None) -> None:
    largest = 0 if values is None else float(max(values.max(), -values.min()))
    if largest and not 1 / _LARGEST <= largest <= _LARGEST:
        raise ValueError(
            f"The largest magnitude in {name} is {largest:g}, and boosting needs one between "
            f"{1 / _LARGEST:g} and {_LARGEST:g}. Rescale it."
        )


class Grower(Protocol):
    def during(self, rounds: Callable[[], None]) -> None:
        """Call ``rounds``, with any threads that help to grow a tree standing by."""

    def grow(self, number: int) -> None:
        """Grow the trees of this round, and add them to the rows' scores."""

    def trees(self, first: int = 0) -> Trees:
        """The trees grown so far, from the ``first`` on."""


class Boosting(SharesWork, Estimator):
    """The model is a start plus the leaves' values: one tree per round for each raw score."""

    #: The parameter that limits the rounds, and those that don't change what `_prepare` returns.
    _rounds_param: ClassVar[str]
    _after_preparing: ClassVar[frozenset[str]]

    _trees: Trees
    _loss: str
    _key: int
    _categories: Categories | None
    random_state: Any
    n_trees_per_iteration_: int
    n_features_in_: int
    n_jobs: int | None
    warm_start: bool

    def _prepare(self, X: Any, y: Any, **fit_params: Any) -> Any:
        """Check the input, and do the work that the settings of the trees don't change."""
        raise NotImplementedError

    def _boost(self, prepared: Any) -> None:
        """Fit to what `_prepare` returned, which other fits may be using too."""
        raise NotImplementedError

    def _learn_features(self, X: Any) -> Any:
        """Checked training rows. Sets ``_categories``."""
        raise NotImplementedError

    def _read(self, X: Any) -> Any:
        """Checked new rows, with their categories coded as in training."""
        raise NotImplementedError

    def _learn_target(self, y: Any, weights: Array | None, n_rows: int) -> tuple[Array, Any]:
        """The target as the loss takes it, and the rows' final weights."""
        raise NotImplementedError

    def _as_members(self) -> tuple[DecisionTreeRegressor, Trees]:
        """An unfitted model of one tree, and the trees with the values that users see."""
        raise NotImplementedError

    def _start(self, X: Any) -> Array:
        """The raw scores before any tree, of shape (rows, scores)."""
        raise NotImplementedError

    def _respond(self, raw: Array, method: str) -> Array:
        """What the public ``method`` gives for these raw scores."""
        raise NotImplementedError

    def _keep_rounds(self, count: int) -> None:
        """Become the model that would have stopped after this many rounds."""
        self._trees = self._trees.section(0, count * self.n_trees_per_iteration_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_trees")

    @property
    def _n_rounds(self) -> int:
        self._require("_trees")
        return len(self._trees) // self.n_trees_per_iteration_

    @property
    def _objective(self) -> Objective:
        return Objective.named(self._loss, self.n_trees_per_iteration_)

    def _resumes(self) -> bool:
        """Whether this fit adds to the last one's trees. If not, those are forgotten."""
        if not (self.warm_start and hasattr(self, "_trees")):
            self.__dict__.pop("_trees", None)
            return False
        if (limit := getattr(self, self._rounds_param)) < self._n_rounds:
            raise ValueError(
                f"A warm start cannot go back from {self._n_rounds} rounds to "
                f"{self._rounds_param}={limit}."
            )
        return True

    def _learn_input(self, X: Any, y: Any, sample_weight: Any) -> Part:
        self._check_params()
        if resumes := self._resumes():
            cells = self._read(X)
        else:
            self._key = key_from(self.random_state)
            cells = self._learn_features(X)
        n_rows = cells.shape[0]
        y, weights = self._learn_target(y, check_weights(sample_weight, n_rows), n_rows)
        train = Part(cells, None, y, weights).weighty()
        _check_magnitude("y", train.y)
        _check_magnitude("sample_weight", train.weights)
        if train.rows is not None and self._categories is not None and not resumes:
            # A category that only weightless rows have stays unknown.
            train = train._replace(X=self._learn_features(_safe_indexing(X, train.rows)), rows=None)
        return train

    def _hold_out(self, part: Part, size: float) -> tuple[Part, Part]:
        """Rows to train on, and rows that decide when to stop."""
        held = part.draw(size, subkey(self._key, -1), stratify=is_classifier(self))
        if size >= len(held) or not held.any():
            raise ValueError(
                f"Early stopping cannot hold out validation_fraction={size} of "
                f"n_samples={len(held)} and still train on every class."
            )
        return part.take(np.flatnonzero(~held)), part.take(np.flatnonzero(held)).gathered()

    def _run_rounds(self, grower: Grower, goes_on: Callable[[int], bool]) -> None:
        """Grow round after round. ``goes_on`` also brings the derivatives up to date."""
        earlier = [self._trees] if hasattr(self, "_trees") else []
        numbers = range(self._n_rounds if earlier else 0, getattr(self, self._rounds_param))

        def rounds() -> None:
            for number in numbers:
                checkpoint()
                grower.grow(number)
                if not goes_on(number):
                    break

        if numbers:
            grower.during(rounds)
            self._trees = Trees.join([*earlier, grower.trees()])

    def _raw_scores(self, X: Any) -> Array:
        self._require("_trees")
        return self._scores_of(self._read(X))

    def _scores_of(self, X: Any) -> Array:
        """The raw scores of checked rows, from the trees so far if there are any."""
        if not hasattr(self, "_trees"):
            return self._start(X)
        return self._trees.add_values(X, self._start(X), n_jobs=self.n_jobs)

    def _stages(self, X: Any, method: str, stops: Iterable[int] = ()) -> Iterator[Array]:
        """What ``method`` would give after each of ``stops`` rounds, or after every round."""
        stops = stops or range(1, self._n_rounds + 1)
        X, done, width = self._read(X), 0, self.n_trees_per_iteration_
        raw = self._start(X)
        for stop in stops:
            self._trees.add_values(X, raw, range(done * width, stop * width), self.n_jobs)
            done = stop
            yield self._respond(raw.copy(), method)

    def predict(self, X: Any) -> Array:
        """The prediction for each row."""
        return self._respond(self._raw_scores(X), "predict")

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each round."""
        return self._stages(X, "predict")

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the gain of all splits."""
        self._require("_trees")
        gains = self._trees.importances().sum(axis=0)
        return gains / (gains.sum() or 1)

    @property
    def estimators_(self) -> Array:
        """Each tree as a regression tree, by round and raw score. Editing them changes nothing."""
        self._require("_trees")
        if self._trees not in _members:
            template, trees = self._as_members()
            template.n_features_in_, template.n_outputs_ = self.n_features_in_, 1
            template._categories = self._categories
            template.is_categorical_ = getattr(self._categories, "mask", None)
            template._column_names = getattr(self, "feature_names_in_", None)
            members = np.empty(len(trees), object)
            for place in range(len(trees)):
                members[place] = copy.copy(template)
                members[place]._adopt(trees.section(place, place + 1))
            _members[self._trees] = members.reshape(self._n_rounds, -1)
        return _members[self._trees]

    def _shared_params(self, params: Mapping[str, Any]) -> frozenset[str]:
        return self._after_preparing | {self._rounds_param}

    def _fit_shared(
        self, X: Any, y: Any, candidates: Sequence[Candidate], **fit_params: Any
    ) -> SharedFit:
        return SharedRounds(clone(self), X, y, candidates, fit_params)

    def _check_state(self) -> None:
        width = self.n_trees_per_iteration_
        expect(isinstance(self._trees, Trees) and self._loss in LOSSES, "a part is missing")
        expect(self._trees.n_features == self.n_features_in_, "the trees have other columns")
        expect(width > 0 and len(self._trees) % width == 0, "a round lacks trees")
        expect(self._trees.value.shape[1] == 1, "the trees hold several values")
        if self._categories is not None:
            expect(len(self._categories.mask) == self.n_features_in_, "categories lack columns")


class BoostedRegressor(RegressorMixin, Boosting):
    def _respond(self, raw: Array, method: str) -> Array:
        return self._objective.means(raw)


class BoostedClassifier(ClassifierMixin, Boosting):
    classes_: Array

    def _set_classes(self, classes: Array) -> None:
        if hasattr(self, "_trees") and not np.array_equal(classes, self.classes_):
            raise ValueError(
                f"warm_start needs the classes of the first fit, {self.classes_}; got {classes}."
            )
        self.classes_ = classes
        self.n_trees_per_iteration_ = len(classes) if len(classes) > 2 else 1

    def _respond(self, raw: Array, method: str) -> Array:
        if method == "decision_function":
            return raw[:, 0] if raw.shape[1] == 1 else raw
        if len(self.classes_) == 1:
            return (
                np.ones_like(raw) if method == "predict_proba" else self.classes_.repeat(len(raw))
            )
        if method == "predict_proba":
            return self._objective.chances(raw)
        return self.classes_[raw.argmax(axis=1) if raw.shape[1] > 1 else (raw[:, 0] > 0).view("u1")]

    def decision_function(self, X: Any) -> Array:
        """The raw score of each class; for two classes, only the second's."""
        return self._respond(self._raw_scores(X), "decision_function")

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, in the order of ``classes_``."""
        return self._respond(self._raw_scores(X), "predict_proba")

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """`decision_function` after each round."""
        return self._stages(X, "decision_function")

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """`predict_proba` after each round."""
        return self._stages(X, "predict_proba")

    def _check_state(self) -> None:
        super()._check_state()
        expect_array("classes_", self.classes_, np.generic, None)
        width = len(self.classes_) if len(self.classes_) > 2 else 1
        expect(len(self.classes_) and width == self.n_trees_per_iteration_, "classes lack trees")
