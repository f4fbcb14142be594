"""Rules for parameter values. Rules combine with ``|`` and describe themselves in errors."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np


class InvalidParameterError(ValueError, TypeError):
    """A parameter has a value, or a type, that it cannot take."""


@dataclass(frozen=True)
class Rule:
    description: str
    accepts: Callable[[Any], Any]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


def _interval(noun: str, kinds: Any, low: float, high: float, ends: str) -> Rule:
    def accepts(value: Any) -> bool:
        return (
            isinstance(value, kinds)
            and (low <= value if ends[0] == "[" else low < value)
            and (value <= high if ends[1] == "]" else value < high)
        )

    return Rule(f"{noun} in {ends[0]}{low}, {high}{ends[1]}", accepts)


def integer(low: float = -math.inf, high: float = math.inf) -> Rule:
    """An integer from ``low`` to ``high``, both included."""
    ends = ("(" if low == -math.inf else "[") + (")" if high == math.inf else "]")
    return _interval("an integer", (int, Integral), low, high, ends)


def real(low: float = -math.inf, high: float = math.inf, ends: str = "[)") -> Rule:
    """A number, never NaN. ``ends`` says which limits are included, as in interval notation."""
    return _interval("a number", (float, int, Real), low, high, ends)


def fraction(ends: str = "(]") -> Rule:
    """A float from 0 to 1, for a parameter where an integer means a count."""
    return _interval("a float", (float, np.floating), 0.0, 1.0, ends)


def one_of(*choices: str) -> Rule:
    listed = ", ".join(map(repr, choices))
    description = listed if len(choices) == 1 else f"one of {listed}"
    return Rule(description, lambda value: isinstance(value, str) and value in choices)


def instance(kind: type) -> Rule:
    return Rule(f"a {kind.__name__}", lambda value: isinstance(value, kind))


def having(*methods: str) -> Rule:
    return Rule(
        f"an object with {' and '.join(methods)}",
        lambda value: all(callable(getattr(value, name, None)) for name in methods),
    )


NONE = Rule("None", lambda value: value is None)
BOOLEAN = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
CALLABLE = Rule("a callable", callable)
ARRAY = Rule(
    "an array",
    lambda value: (
        (hasattr(value, "__len__") or hasattr(value, "__array__"))
        and not isinstance(value, str | bytes | dict | np.generic)
    ),
)
RANDOM_STATE = NONE | integer(0, 2**32 - 1) | instance(np.random.RandomState)
N_JOBS = NONE | integer(high=-1) | integer(1)
CLASS_WEIGHT = NONE | instance(dict) | one_of("balanced")
VERBOSE = BOOLEAN | integer(0)


def check_values(owner: str, values: Mapping[str, Any], rules: Mapping[str, Rule]) -> None:
    """Raise for the first of ``values`` that breaks its rule. Names with no rule are skipped."""
    for name, rule in rules.items():
        if name in values and not rule.accepts(values[name]):
            raise InvalidParameterError(
                f"In {owner}, {name!r} must be {rule.description}, not {values[name]!r}."
            )
