"""What bagging does for classes and for numbers alike: draw, fit, and gather answers."""

import functools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.validation import has_fit_parameter, validate_data

from briskfit._core import params
from briskfit._core.estimator import expect, expect_array, expect_indices
from briskfit._core.inputs import check_sparse, plain_cells
from briskfit._core.kernel import Array
from briskfit._core.random import key_from, subkey
from briskfit._core.routing import refuse_unrouted, routes_metadata
from briskfit._core.targets import check_weights
from briskfit.ensemble._bagged import (
    ask_member,
    ask_tree,
    fit_member,
    is_plain_tree,
    read_for_trees,
)
from briskfit.ensemble._draws import Draws
from briskfit.ensemble._members import (
    Copies,
    Votes,
    check_warm_start,
    is_small,
    run_members,
)

_ANSWERS_AT_ONCE = 1 << 22  # rows times members
_FEW_ANSWERS, _FEW_TREE_ANSWERS = 5000, 50_000  # not worth a thread


class Bagging(Copies):
    _rules = Copies._rules | {
        "max_samples": params.NONE | params.integer(1) | params.fraction(),
        "max_features": params.integer(1) | params.fraction(),
        "bootstrap": params.BOOLEAN,
        "bootstrap_features": params.BOOLEAN,
        "oob_score": params.BOOLEAN,
        "warm_start": params.BOOLEAN,
        "verbose": params.VERBOSE,
    }
    max_samples: float | None
    max_features: float
    bootstrap: bool
    bootstrap_features: bool
    oob_score: bool
    warm_start: bool
    verbose: int
    n_features_in_: int
    _key: int

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        oob_score: bool = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep_params(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit the members. A row's weight is its chance of being drawn."""
        self._check_params()
        first = self._count_earlier()
        routed = self._route("fit", "fit", fit_params)
        table, X = X, self._read(X, reset=not first)
        y = self._learn_target(y, X.shape[0], first)
        weights = check_weights(sample_weight, len(y))
        draws = Draws(len(y), weights, self.max_samples, replace=self.bootstrap)
        if first == self.n_estimators:
            return self
        key = self._key if first else key_from(self.random_state)
        keys = [subkey(key, number) for number in range(first, self.n_estimators)]
        features = [self._draw_features(each) for each in keys]
        fit = functools.partial(fit_member, self._base, X, y, routed, draws, self._weighs())
        calls = (functools.partial(fit, *task) for task in zip(keys, features, strict=True))
        members = run_members(calls, self._base, self.n_jobs, in_turn=is_small(X))
        self.estimator_, self._key, self._draws = self._base, key, draws
        self.estimators_ = [*self.estimators_, *members] if first else members
        self.estimators_features_: list[Array] = (
            [*self.estimators_features_, *features] if first else features
        )
        if self.verbose:
            print(f"Fitted {len(members)} of {self.n_estimators} estimators.")
        for stale in ("oob_score_", "oob_prediction_", "oob_decision_function_"):
            self.__dict__.pop(stale, None)
        if self.oob_score:
            self._judge_out_of_bag(table, y, weights)
        return self

    def _learn_target(self, y: Any, n_rows: int, n_earlier: int) -> Array:
        raise NotImplementedError

    def _count_earlier(self) -> int:
        """How many members of the last fit stay."""
        if self.oob_score and not self.bootstrap:
            raise ValueError("oob_score needs bootstrap=True, which leaves rows out of each bag.")
        if self.oob_score and self.warm_start:
            raise ValueError("oob_score and warm_start cannot both be True.")
        count = len(self) if self.warm_start and hasattr(self, "estimators_") else 0
        check_warm_start(self.n_estimators, count)
        return count

    def _read(self, X: Any, *, reset: bool) -> Any:
        formats = {"accept_sparse": ["csr", "csc"], "dtype": None, "ensure_all_finite": False}
        plain = plain_cells(self, X, reset)
        X = validate_data(self, X, reset=reset, **formats) if plain is None else plain
        return X if isinstance(X, np.ndarray) else check_sparse(X)

    def _weighs(self) -> bool:
        """Whether members can be told how often each row was drawn, in place of repeated rows."""
        if routes_metadata():
            return bool(get_routing_for_object(self._base).consumes("fit", ["sample_weight"]))
        return has_fit_parameter(self._base, "sample_weight")

    def _draw_features(self, key: int) -> Array:
        count, total = self.max_features, self.n_features_in_
        count = int(count) if isinstance(count, Integral) else max(1, int(count * total))
        if count > total:
            raise ValueError(f"max_features asks for {count} columns, and X has only {total}.")
        return Draws(total, None, count, replace=self.bootstrap_features).rows(subkey(key, -1))

    def _route(self, caller: str, callee: str, given: dict[str, Any]) -> Mapping[str, Any]:
        refuse_unrouted(self, caller, given)
        return process_routing(self, caller, **given).estimator[callee] if given else {}

    def _member_method(self, method: str) -> str:
        if method == "decision_function":
            return method
        soft = is_classifier(self) and hasattr(self._base, "predict_proba")
        return "predict_proba" if soft else "predict"

    def _answers(self, X: Any, method: str, given: Mapping[str, Any]) -> Iterator[Array]:
        """Each member's answer to unchecked rows, a few members at a time."""
        method, least = self._member_method(method), _FEW_ANSWERS
        if not given and all(map(is_plain_tree, self.estimators_)):
            X, least = read_for_trees(self, X), _FEW_TREE_ANSWERS
            ask = functools.partial(ask_tree, X, method, getattr(self, "n_classes_", 0))
        else:
            X = self._read(X, reset=False)
            ask = functools.partial(ask_member, X, method, given, getattr(self, "n_classes_", 0))
        n_rows = X.shape[0]
        pairs = zip(self.estimators_, self.estimators_features_, strict=True)
        calls = [functools.partial(ask, *pair) for pair in pairs]
        if n_rows * len(calls) < least:
            yield from (call() for call in calls)
            return
        batch = max(8, _ANSWERS_AT_ONCE // n_rows)
        for start in range(0, len(calls), batch):
            yield from run_members(calls[start : start + batch], self._base, self.n_jobs)

    def _stages(
        self, X: Any, method: str, stops: Sequence[int], given: Any = None
    ) -> Iterator[Array]:
        voting = is_classifier(self) and method != "decision_function"
        votes = Votes()
        answers = self._answers(X, method, given or {})
        for count, answer in enumerate(answers, 1):
            votes.add(answer)
            if count in stops:
                mean = votes.mean() if voting else votes.sums / count
                yield self.classes_[mean.argmax(axis=1)] if voting and method == "predict" else mean

    def _final(self, X: Any, method: str, caller: str, given: dict[str, Any]) -> Array:
        routed = self._route(caller, self._member_method(method), given)
        return next(self._stages(X, method, [len(self)], routed))

    def predict(self, X: Any, **params: Any) -> Array:
        """The members' mean prediction, or the class of highest mean probability."""
        return self._final(X, "predict", "predict", params)

    def _judge_out_of_bag(self, X: Any, y: Array, weights: Array | None) -> None:
        """Predict each row by the members that didn't draw it, and score the rows that have any."""
        sums: Any = 0.0
        voters = np.zeros(len(y))
        for number, answer in enumerate(self._answers(X, "predict", {})):
            left_out = self._draws.counts(subkey(self._key, number)) == 0
            sums, voters = sums + answer.T * left_out, voters + left_out
        if not voters.all():
            message = (
                "Every member drew some of the rows, so they have no out-of-bag score. Raise "
                "n_estimators."
            )
            warnings.warn(message, stacklevel=3)
        means = (sums / np.maximum(voters, 1)).T
        scored = voters * (1 if weights is None else weights) > 0
        if is_classifier(self):
            self.oob_decision_function_, metric, means = means, accuracy_score, means.argmax(axis=1)
        else:
            self.oob_prediction_, metric = means, r2_score
        self.oob_score_ = metric(y[scored], means[scored]) if scored.any() else np.nan

    @property
    def estimators_samples_(self) -> list[Array]:
        """The rows that each member drew, in ascending order."""
        return [self._draws.rows(subkey(self._key, number)) for number in range(len(self))]

    def _keep_members(self, count: int) -> None:
        super()._keep_members(count)
        self.estimators_features_ = self.estimators_features_[:count]

    def _shared_params(self, params: Mapping[str, Any]) -> frozenset[str]:
        return frozenset() if params["oob_score"] else super()._shared_params(params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Metadata goes to the members."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        for method in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
            mapping.add(caller=method, callee=self._member_method(method))
        return MetadataRouter(owner=self).add(estimator=self._base, method_mapping=mapping)

    def _check_state(self) -> None:
        super()._check_state()
        expect(isinstance(self._draws, Draws), "the draws are missing")
        expect(len(self.estimators_features_) == len(self), "a member has no columns")
        for features in self.estimators_features_:
            expect_array("a member's columns", features, np.integer, None)
            expect_indices("a member's columns", features, self.n_features_in_)
