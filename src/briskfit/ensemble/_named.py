"""The base of voting and stacking: a list of (name, estimator) pairs as a parameter."""

import contextlib
import inspect
import time
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, TransformerMixin, clone, is_classifier, is_regressor
from sklearn.utils import Bunch, Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import has_fit_parameter

from briskfit._core import params
from briskfit._core.estimator import Estimator, expect
from briskfit._core.kernel import Array
from briskfit._core.random import key_from
from briskfit._core.routing import refuse_unrouted, routes_metadata
from briskfit.ensemble._members import (
    are_thread_safe,
    seeded_clone,
)


class NamedEnsemble(TransformerMixin, MetaEstimatorMixin, Estimator):
    _rules = {
        "estimators": params.instance(list),
        "n_jobs": params.N_JOBS,
        "verbose": params.VERBOSE,
    }
    estimators: list[tuple[str, Any]]
    n_jobs: int | None
    verbose: int

    def _pairs(self) -> dict[str, Any]:
        """The estimators by name; none if the parameter is malformed, which ``fit`` will report."""
        with contextlib.suppress(TypeError, ValueError):
            return dict(self.estimators)
        return {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With ``deep``, also each estimator by its name, and its parameters as ``name__key``."""
        found = super().get_params(deep)
        for name, estimator in self._pairs().items() if deep else ():
            found[name] = estimator
            if hasattr(estimator, "get_params"):
                found |= {f"{name}__{key}": value for key, value in estimator.get_params().items()}
        return found

    def set_params(self, **params: Any) -> Self:
        """``name=estimator`` replaces an estimator, and ``name="drop"`` leaves it out."""
        self.estimators = params.pop("estimators", self.estimators)
        if params.keys() & self._pairs().keys():
            self.estimators = [(name, params.pop(name, old)) for name, old in self.estimators]
        return super().set_params(**params)

    @property
    def named_estimators(self) -> Bunch:
        """The unfitted estimators, by name."""
        return Bunch(**self._pairs())

    @property
    def named_estimators_(self) -> Bunch:
        """The fitted estimators, by name."""
        self._require("estimators_")
        fitted = dict(zip(self._names, self.estimators_, strict=True))
        return Bunch(**dict.fromkeys(self._pairs(), "drop") | fitted)

    @property
    def n_features_in_(self) -> int:
        self._require("estimators_")
        return self.estimators_[0].n_features_in_

    def _active(self, *, any_kind: bool = False) -> dict[str, Any]:
        """Check the parameters, and return the estimators that are not dropped."""
        self._check_params()
        pairs = self._pairs()
        if not pairs or not all(isinstance(name, str) for name in pairs):
            raise ValueError("estimators must be a list of one or more (name, estimator) pairs.")
        if len(pairs) < len(self.estimators):
            raise ValueError(
                f"Two estimators share a name: {[name for name, _ in self.estimators]}."
            )
        if clashing := sorted(pairs.keys() & self.get_params(deep=False).keys()):
            raise ValueError(
                f"{clashing} cannot name estimators, as they name parameters of the ensemble."
            )
        if nested := [name for name in pairs if "__" in name]:
            raise ValueError(
                f"{nested} cannot name estimators, as '__' leads to an estimator's parameters."
            )
        active = {name: each for name, each in pairs.items() if each != "drop"}
        if not active:
            raise ValueError("Every estimator is 'drop', which leaves nothing to fit.")
        suits, kind = (
            (is_classifier, "classifier") if is_classifier(self) else (is_regressor, "regressor")
        )
        for each in active.values():
            if not (any_kind or suits(each)):
                raise ValueError(
                    f"{type(self).__name__} combines {kind}s, and {type(each).__name__} is not one."
                )
        return active

    def _route(self, given: dict[str, Any]) -> Mapping[str, Any]:
        """What each estimator's ``fit`` receives, by its name."""
        refuse_unrouted(self, "fit", given.keys() - {"sample_weight"})
        if not routes_metadata():
            weighting = {name: value for name, value in given.items() if value is not None}
            return dict.fromkeys(self._pairs(), weighting)
        routed = process_routing(self, "fit", **given)
        return {name: routed[name]["fit"] for name in self._pairs()}

    def _clones(self, active: dict[str, Any]) -> list[Any]:
        """On threads, NumPy's generator would be drawn from in no fixed order: so seed them now."""
        if not are_thread_safe(active):
            return [clone(each) for each in active.values()]
        return [seeded_clone(each, key_from(None), keep_seeds=True) for each in active.values()]

    def _adopt(self, names: Any, members: list[Any]) -> None:
        self._names, self.estimators_ = list(names), members
        self.__dict__.pop("feature_names_in_", None)
        for member in members:
            if hasattr(member, "feature_names_in_"):
                self.feature_names_in_ = member.feature_names_in_

    def _input_names(self, given: Any) -> Array:
        self._require("estimators_")
        known = getattr(self, "feature_names_in_", None)
        if given is None:
            default = [f"x{column}" for column in range(getattr(self, "n_features_in_", 0))]
            return np.array(default, object) if known is None else known
        if known is not None and not np.array_equal(known, given):
            raise ValueError("input_features is not equal to feature_names_in_")
        if len(given) != self.n_features_in_:
            raise ValueError(
                "input_features should have length equal to number of features "
                f"({self.n_features_in_}), got {len(given)}"
            )
        return np.asarray(given, object)

    def _output_names(self, widths: list[int]) -> list[str]:
        return [
            f"{type(self).__name__.lower()}_{name}{column if width > 1 else ''}"
            for name, width in zip(self._names, widths, strict=True)
            for column in range(width)
        ]

    def get_metadata_routing(self) -> MetadataRouter:
        """Metadata for ``fit`` goes to the estimators that ask for it."""
        router = MetadataRouter(owner=self)
        for name, estimator in self.estimators:
            mapping = MethodMapping().add(caller="fit", callee="fit")
            router.add(**{name: estimator}, method_mapping=mapping)
        return router

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        members = [each for each in self._pairs().values() if hasattr(each, "__sklearn_tags__")]
        inputs = [get_tags(member).input_tags for member in members]
        tags.input_tags.allow_nan = all(each.allow_nan for each in inputs)
        tags.input_tags.sparse = all(each.sparse for each in inputs)
        return tags

    def _check_state(self) -> None:
        expect(isinstance(self.estimators_, list) and self.estimators_, "there are no members")
        expect(len(self._names) == len(self.estimators_), "a member has no name")


def check_takes_weights(member: Any, given: Mapping[str, Any]) -> None:
    if "sample_weight" not in given or has_fit_parameter(member, "sample_weight"):
        return
    parameters = inspect.signature(member.fit).parameters.values()
    if not any(each.kind is each.VAR_KEYWORD for each in parameters):
        name = type(member).__name__
        raise TypeError(f"sample_weight was given, but the member {name} takes none in its fit.")


def fit_member(member: Any, X: Any, y: Any, given: Mapping[str, Any], label: str = "") -> Any:
    check_takes_weights(member, given)
    began = time.perf_counter()
    member.fit(X, y, **given)
    if label:
        print(f"{label}, total={time.perf_counter() - began:.1f}s")
    return member
