"""What ensembles of any estimators share: making members, running them, and counting votes."""

import copy
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.parallel import Parallel, delayed

from briskfit._core import params
from briskfit._core.estimator import Estimator, expect
from briskfit._core.kernel import Array
from briskfit._core.parts import code_within, is_thread_safe
from briskfit._core.random import subkey
from briskfit._core.sharing import Candidate, SharedFit, SharesWork
from briskfit._core.threads import run

_NUDGE = 1e-12
_FEW_CELLS = 2500


def seeded_clone(estimator: Any, key: int, *, keep_seeds: bool = False) -> Any:
    """A clone with every ``random_state`` in it drawn from ``key``, or only those that are None."""
    member = clone(estimator)
    seeds = {
        name: subkey(key, place) % 2**31
        for place, (name, value) in enumerate(sorted(member.get_params().items()))
        if name.rpartition("__")[2] == "random_state" and not (keep_seeds and value is not None)
    }
    return member.set_params(**seeds) if seeds else member


def are_thread_safe(estimators: Any) -> bool:
    return all(map(is_thread_safe, code_within([estimators])))


def is_small(X: Any) -> bool:
    """Whether a fit would mostly run Python code, which threads only take turns at."""
    return math.prod(getattr(X, "shape", [math.inf])) < _FEW_CELLS


def run_members(
    calls: Iterable[Callable[[], Any]], estimators: Any, n_jobs: int | None, in_turn: Any = False
) -> Any:
    """Make the calls in our pool if the estimators are safe there, and else as joblib would.

    With ``in_turn`` and no ``n_jobs``, one follows another, and each may use every thread.
    """
    if in_turn and n_jobs is None:
        return [call() for call in calls]
    if not are_thread_safe(estimators):
        return Parallel(n_jobs)(delayed(call)() for call in calls)
    with warnings.catch_warnings():  # threads can leave scikit-learn's saved filters mixed up
        return run(lambda call: call(), calls, n_jobs)


def check_warm_start(n_estimators: int, n_fitted: int) -> None:
    if n_estimators < n_fitted:
        raise ValueError(f"A warm start cannot go back from {n_fitted} members to {n_estimators=}.")
    if n_estimators == n_fitted:
        message = f"The warm start adds nothing: all {n_estimators=} members are fitted already."
        warnings.warn(message, stacklevel=4)


class Votes:
    """A weighted mean of members' class shares. A tie goes the way that earlier members lean."""

    def __init__(self) -> None:
        self.sums: Any = 0.0
        self.leanings: Any = 0.0
        self.total, self.say = 0.0, 1.0

    def add(self, shares: Array, weight: float = 1.0) -> None:
        self.sums, self.total = self.sums + weight * shares, self.total + weight
        if weight > 0 and self.say > _NUDGE:
            self.leanings, self.say = self.leanings + self.say * shares, self.say / 2

    def mean(self) -> Array:
        means = self.sums / self.total
        tied = means >= means.max(axis=1, keepdims=True) - _NUDGE / 10
        rows = np.flatnonzero(tied.sum(axis=1) > 1)
        winners = np.where(tied[rows], self.leanings[rows], -1).argmax(axis=1)
        means[rows, winners] += _NUDGE
        means[rows] /= 1 + _NUDGE
        return means


def one_hot(codes: Array, n_classes: int) -> Array:
    return np.asarray(codes).reshape(-1, 1) == np.arange(n_classes)


class Copies(MetaEstimatorMixin, SharesWork, Estimator):
    """An ensemble of clones of one estimator, in which no member depends on those after it."""

    _rules = {
        "estimator": params.NONE | params.having("fit", "predict"),
        "n_estimators": params.integer(1),
        "random_state": params.RANDOM_STATE,
        "n_jobs": params.N_JOBS,
    }
    estimator: Any
    n_estimators: int
    random_state: Any
    n_jobs: int | None
    estimators_: list[Any]

    def _default(self) -> Any:
        raise NotImplementedError

    def _stages(self, X: Any, method: str, stops: Sequence[int]) -> Iterator[Array]:
        """What ``method`` gives with the first so many members, for each of ascending ``stops``."""
        raise NotImplementedError

    def _keep_members(self, count: int) -> None:
        self.n_estimators, self.estimators_ = count, self.estimators_[:count]

    @property
    def _base(self) -> Any:
        return self._default() if self.estimator is None else self.estimator

    def _shared_params(self, params: Mapping[str, Any]) -> frozenset[str]:
        return frozenset({"n_estimators"})

    def _fit_shared(
        self, X: Any, y: Any, candidates: Sequence[Candidate], **fit_params: Any
    ) -> SharedFit:
        return _SharedMembers(self, X, y, candidates, fit_params)

    def __len__(self) -> int:
        self._require("estimators_")
        return len(self.estimators_)

    def __bool__(self) -> bool:
        return True  # or an unfitted ensemble would be asked for its length

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self._base, "__sklearn_tags__"):
            inputs = get_tags(self._base).input_tags
            tags.input_tags.sparse, tags.input_tags.allow_nan = inputs.sparse, inputs.allow_nan
        return tags

    def _check_state(self) -> None:
        expect(isinstance(self.estimators_, list) and self.estimators_, "there are no members")
        expect(all(hasattr(each, "predict") for each in self.estimators_), "a member is no model")


class _SharedMembers(SharedFit):
    def __init__(
        self, base: Copies, X: Any, y: Any, candidates: Sequence[Candidate], fit_params: Any
    ) -> None:
        super().__init__(candidates)
        self.counts = [each.get("n_estimators", base.n_estimators) for each in candidates]
        self.largest = clone(base).set_params(n_estimators=max(self.counts))
        self.largest.fit(X, y, **fit_params)
        self.classes_ = getattr(self.largest, "classes_", None)

    def model(self, index: int) -> Copies:
        model = copy.copy(self.largest)
        model._keep_members(self.counts[index])
        return model

    def respond(self, X: Any, method: str) -> Iterable[Array]:
        counts = [min(count, len(self.largest)) for count in self.counts]
        stops = sorted(set(counts))
        answers = dict(zip(stops, self.largest._stages(X, method, stops), strict=True))
        return [answers[count] for count in counts]
