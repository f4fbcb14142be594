"""Take an object apart into its state, put it together again, and check it."""

import functools
import inspect
from typing import Any

import sklearn
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from briskfit._core.estimator import Estimator, Storable, expect
from briskfit._core.params import check_values

#: These tie a model to the program around it, and play no part in its predictions.
_LEFT_OUT = frozenset({"_sklearn_version", "_skl_callbacks", "_metadata_request"})


@functools.cache
def _parameters(kind: type) -> dict[str, Any]:
    """An estimator's parameters, each with its default."""
    if not issubclass(kind, BaseEstimator):
        return {}
    return {name: each.default for name, each in inspect.signature(kind).parameters.items()}


def state_of(value: Any) -> dict[str, Any]:
    state = {
        name: each for name, each in (value.__getstate__() or {}).items() if name not in _LEFT_OUT
    }
    if (
        type(value) is Pipeline
        and value.transform_input == _parameters(value.__class__)["transform_input"]
    ):
        del state["transform_input"]  # scikit-learn 1.9 refuses to fit with the default of 1.10
    return state


def rebuild(kind: Any, state: dict[str, Any]) -> Any:
    """A parameter that is newer than the file gets its default."""
    for name in state:
        hides = name.startswith("__") or inspect.isroutine(getattr(kind, name, None))
        is_cache = isinstance(getattr(kind, name, None), functools.cached_property)
        expect(is_cache or not hides, f"{name} is not an attribute of {kind.__name__}")
    empty = inspect.Parameter.empty
    for name, default in _parameters(kind).items():
        if default is not empty:
            state.setdefault(name, default)
    if issubclass(kind, BaseEstimator) and not issubclass(kind, Storable):
        state["_sklearn_version"] = sklearn.__version__  # the allow-list is tested across versions
    value = object.__new__(kind)
    if hasattr(kind, "__setstate__"):
        value.__setstate__(state)
    else:
        vars(value).update(state)
    _check(value)
    return value


def _check(value: Any) -> None:
    """Raise unless the object is safe to use. What it holds has been checked already."""
    kind: Any = type(value)
    if isinstance(value, Estimator):
        parameters = _parameters(kind)
        missing = [name for name in parameters if not hasattr(value, name)]
        expect(not missing, f"{kind.__name__} lacks the parameters {missing}")
        if vars(value).keys() <= {*parameters, *_LEFT_OUT, "_sklearn_output_config"}:
            return  # not fitted
        check_values(kind.__name__, vars(value), kind._rules)
    if isinstance(value, Storable):
        value._check_state()
