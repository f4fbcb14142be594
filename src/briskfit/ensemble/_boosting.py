"""What all gradient boosting shares: the loop over rounds, and predictions from its trees."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.utils import _safe_indexing

from briskfit._core.estimator import Estimator, expect, expect_array
from briskfit._core.kernel import Array
from briskfit._core.random import key_from, shuffle, subkey
from briskfit._core.sharing import Candidate, SharedFit, SharesWork
from briskfit._core.targets import check_weights
from briskfit._core.threads import checkpoint, count_threads, run
from briskfit.ensemble._objective import LOSSES, Objective
from briskfit.tree._categories import Categories
from briskfit.tree._estimators import DecisionTreeRegressor
from briskfit.tree._trees import Trees

_LARGEST = 1e100  # gains are squares of weighted sums, and must stay within float64

_members: WeakKeyDictionary[Trees, Array] = WeakKeyDictionary()


class Part(NamedTuple):
    """Rows to train on or to validate with. ``rows`` picks them from ``X``, unless it is None."""

    X: Any
    rows: Array | None
    y: Array
    weights: Array | None

    def take(self, chosen: Array) -> "Part":
        rows = chosen if self.rows is None else self.rows[chosen]
        weights = None if self.weights is None else self.weights[chosen]
        return Part(self.X, rows, self.y[chosen], weights)

    def weighty(self) -> "Part":
        """Without the rows of weight 0, and without weights if the others are all 1."""
        if self.weights is None:
            return self
        part = self if self.weights.all() else self.take(np.flatnonzero(self.weights))
        return part._replace(weights=None) if np.all(part.weights == 1) else part

    def gathered(self) -> "Part":
        return self if self.rows is None else self._replace(X=self.X[self.rows], rows=None)

    def draw(self, size: float, key: int, *, stratify: bool) -> Array:
        """A mask of a share, or a number, of random rows that leaves each class at least one."""
        n_rows = len(self.y)
        strata = self.y if stratify else np.zeros(n_rows, np.int32)
        sizes = np.bincount(strata)
        wanted = sizes * (size / n_rows if isinstance(size, int | np.integer) else size)
        for rounding in (np.round, np.ceil):
            quotas = np.minimum(rounding(wanted), sizes - 1).astype(int)
            if quotas.max() > 0:
                break
        order = np.arange(n_rows)
        shuffle(order, key)
        order = order[np.argsort(strata[order].astype(np.min_scalar_type(len(sizes))), stable=True)]
        drawn = np.zeros(n_rows, bool)
        for start, quota in zip(sizes.cumsum() - sizes, quotas, strict=True):
            drawn[order[start : start + max(quota, 0)]] = True
        return drawn


def _check_magnitude(name: str, values: Array | None) -> None:
    largest = 0 if values is None else float(max(values.max(), -values.min()))
    if largest and not 1 / _LARGEST <= largest <= _LARGEST:
        raise ValueError(
            f"The largest magnitude in {name} is {largest:g}, and boosting needs one between "
            f"{1 / _LARGEST:g} and {_LARGEST:g}. Rescale it."
        )


class Grower(Protocol):
    def during(self, rounds: Callable[[], None]) -> None: ...

    def grow(self, number: int) -> None: ...

    def trees(self, first: int = 0) -> Trees: ...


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
        raise NotImplementedError

    def _learn_features(self, X: Any) -> Any:
        raise NotImplementedError

    def _read(self, X: Any) -> Any:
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
                f"{self._rounds_param}={limit} must be larger than or equal to the "
                f"{self._n_rounds} rounds already fitted when warm_start==True."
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
        return _SharedRounds(clone(self), X, y, candidates, fit_params)

    def _check_state(self) -> None:
        width = self.n_trees_per_iteration_
        expect(isinstance(self._trees, Trees) and self._loss in LOSSES, "a part is missing")
        expect(self._trees.n_features == self.n_features_in_, "the trees have other columns")
        expect(width > 0 and len(self._trees) % width == 0, "a round lacks trees")
        expect(self._trees.value.shape[1] == 1, "the trees hold several values")
        if self._categories is not None:
            expect(len(self._categories.mask) == self.n_features_in_, "categories lack columns")


class _SharedRounds(SharedFit):
    """One preparation for all candidates, and one fit for those that differ only in rounds."""

    def __init__(
        self, base: Boosting, X: Any, y: Any, candidates: Sequence[Candidate], fit_params: Any
    ) -> None:
        super().__init__(candidates)
        prepared, name = base._prepare(X, y, **fit_params), base._rounds_param
        self.base, self.classes_ = base, getattr(base, "classes_", None)
        self.limits = [candidate.get(name, getattr(base, name)) for candidate in candidates]
        families: dict[str, list[int]] = {}
        for index, candidate in enumerate(candidates):
            others = sorted((key, repr(value)) for key, value in candidate.items() if key != name)
            families.setdefault(repr(others), []).append(index)
        self.families = list(families.values())
        threads = count_threads(base.n_jobs)

        def fit_longest(family: list[int]) -> Boosting:
            model = copy.copy(base)
            model.__dict__.update(candidates[max(family, key=self.limits.__getitem__)])
            model.n_jobs = max(1, threads // len(self.families))
            model._boost(prepared)
            model.n_jobs = base.n_jobs
            return model

        self.longest = run(fit_longest, self.families, threads)

    def model(self, index: int) -> Boosting:
        family = next(place for place, members in enumerate(self.families) if index in members)
        model = copy.copy(self.longest[family])
        setattr(model, model._rounds_param, self.limits[index])
        model._keep_rounds(min(self.limits[index], model._n_rounds))
        return model

    def respond(self, X: Any, method: str) -> Iterable[Array]:
        answers: dict[int, Array] = {}
        for family, model in zip(self.families, self.longest, strict=True):
            members = sorted(family, key=self.limits.__getitem__)
            stops = [min(self.limits[index], model._n_rounds) for index in members]
            answers.update(zip(members, model._stages(X, method, stops), strict=True))
        return [answers[index] for index in range(len(self.candidates))]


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
