"""Look inside an estimator for the others that it holds."""

from collections.abc import Iterable
from typing import Any

#: Clones of these share no state, so they may be fitted on several threads.
_THREAD_SAFE = (
    "briskfit.",
    "sklearn.compose.",
    "sklearn.feature_selection.",
    "sklearn.impute.",
    "sklearn.model_selection.",
    "sklearn.pipeline",
    "sklearn.preprocessing.",
)


def code_within(values: Iterable[Any]) -> Iterable[Any]:
    """The estimators, splitters and functions among some parameter values, at any depth."""
    for value in values:
        if isinstance(value, int | float | str | type | None):
            continue
        if isinstance(value, list | tuple | dict):
            yield from code_within(value.values() if isinstance(value, dict) else value)
        elif hasattr(value, "get_params"):
            yield value
            yield from code_within(value.get_params(deep=False).values())
        elif callable(value) or hasattr(value, "fit") or hasattr(value, "get_n_splits"):
            yield value


def has_callbacks(estimator: Any) -> bool:
    return bool(getattr(estimator, "_skl_callbacks", None))


def is_thread_safe(part: Any) -> bool:
    module = getattr(part, "__module__", None) or ""
    return module.startswith(_THREAD_SAFE) and not has_callbacks(part)
