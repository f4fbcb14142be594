"""Group a search's candidates by the work that they have in common."""

import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from briskfit._core.parts import has_callbacks
from briskfit._core.sharing import SharesWork
from briskfit.model_selection._data import Params


@dataclass(eq=False)
class Group:
    """Candidates that one fit serves."""

    #: What they all set, named as the search names it.
    params: Params
    #: For a pipeline that is fitted step by step, a key for each leading step. Two groups have the
    #: same key if they agree on that step and on all before it. None if it is fitted whole.
    stages: tuple[Hashable, ...] | None = None
    #: Whether the learner, which is the estimator or its last step, follows the sharing protocol.
    shares: bool = False
    #: Each member's place among the candidates, all its parameters, and those that are shared,
    #: named as the learner names them.
    members: list[int] = field(default_factory=list)
    candidates: list[Params] = field(default_factory=list)
    varied: list[Params] = field(default_factory=list)


def configure(estimator: Any, params: Params) -> Any:
    model = clone(estimator)
    return model.set_params(**clone(params, safe=False)) if params else model


def can_share(estimator: Any) -> bool:
    return isinstance(estimator, SharesWork) and _keeps_protocol(type(estimator))


@functools.cache
def _keeps_protocol(kind: type) -> bool:
    """False for someone's subclass of a learner: a shared fit would bypass what it overrides."""
    for base in kind.__mro__:
        if "_fit_shared" in vars(base):
            break
        if not base.__module__.startswith(("briskfit.", "sklearn.")):
            return False
    return True


def group_candidates(estimator: Any, candidates: Sequence[Params], *, apart: bool) -> list[Group]:
    """The groups, in the order of their first members. ``apart`` fits each candidate whole."""
    steps = None if apart else _steps(estimator)
    learners: dict[int, _Learner] = {}
    groups: dict[Hashable, Group] = {}
    for index, candidate in enumerate(candidates):
        learner, prefix, stages = estimator, "", None
        if steps and all(name.partition("__")[0] in steps for name in candidate):
            *leading, last = steps
            learner, prefix = candidate.get(last, steps[last]), f"{last}__"
            stages = _stages(leading, candidate) if hasattr(learner, "fit") else None
        if id(learner) not in learners:
            learners[id(learner)] = _Learner(learner)
        own = {
            name[len(prefix) :]: candidate[name] for name in candidate if name.startswith(prefix)
        }
        shared = None if apart else learners[id(learner)].shared_params(own)
        varied = {name: value for name, value in own.items() if name in (shared or ())}
        taken = {prefix + name for name in varied}
        params = {name: value for name, value in candidate.items() if name not in taken}
        key = index if shared is None else (shared, _key(params))
        if key not in groups:
            groups[key] = Group(params, stages, shared is not None)
        groups[key].members.append(index)
        groups[key].candidates.append(candidate)
        groups[key].varied.append(varied)
    return list(groups.values())


class _Learner:
    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.shares = can_share(estimator) and not has_callbacks(estimator)
        self.defaults = estimator.get_params(deep=False) if self.shares else {}
        self.rules = getattr(estimator, "_rules", {})
        self.bad_defaults = self._rejected(self.defaults)

    def _rejected(self, params: Params) -> set[str]:
        ruled = params.keys() & self.rules.keys()
        return {name for name in ruled if not self.rules[name].accepts(params[name])}

    def shared_params(self, params: Params) -> frozenset[str] | None:
        """None for a candidate that must be fitted alone, as a faulty one must."""
        if not self.shares or self._rejected(params) or self.bad_defaults - params.keys():
            return None
        return frozenset(self.estimator._shared_params(self.defaults | params))


def _steps(estimator: Any) -> Params | None:
    """The steps of a pipeline, if fitting them one by one is all that it would do."""
    if type(estimator) is not Pipeline or estimator.verbose or has_callbacks(estimator):
        return None
    steps = dict(estimator.steps)
    return steps if len(steps) == len(estimator.steps) else None


def _stages(leading: list[str], candidate: Params) -> tuple[Hashable, ...]:
    so_far: Params = {}
    keys = []
    for step in leading:
        so_far |= {name: candidate[name] for name in candidate if name.partition("__")[0] == step}
        keys.append((step, _key(so_far)))
    return tuple(keys)


def _key(params: Params) -> Hashable:
    """Scalars agree by type and value, since 1, 1.0 and True may differ; the rest by identity."""
    return frozenset(
        (
            name,
            type(value),
            value if isinstance(value, int | float | str | np.number) else id(value),
        )
        for name, value in params.items()
    )
