"""The base of every estimator, and of whatever else a model file may hold."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from briskfit._core.params import Rule, check_values


class Storable:
    """An object whose ``__getstate__()`` is plain data: arrays, scalars, strings, lists, tuples,
    dictionaries and other storable objects. Only these classes of ours go into a model file.
    """

    def _check_state(self) -> None:
        """Raise unless every shape and index that a kernel will trust is sound.

        Called on a fitted object that has been read from a file, after it has been called on the
        objects that this one holds. Any exception means that the file is damaged.
        """
        raise NotImplementedError(f"{type(self).__name__} cannot check a stored state")


class Estimator(Storable, BaseEstimator):
    #: What each parameter may be. A rule for a parameter that a subclass lacks is skipped.
    _rules: ClassVar[Mapping[str, Rule]] = {}

    def _keep_params(self, arguments: Mapping[str, Any]) -> None:
        """Keep a constructor's arguments, given as its ``locals()``."""
        self.__dict__.update(arguments)
        del self.__dict__["self"]

    def _check_params(self) -> None:
        check_values(type(self).__name__, vars(self), self._rules)

    def _require(self, attribute: str) -> None:
        """Raise ``NotFittedError`` unless the fitted ``attribute`` is there."""
        if not hasattr(self, attribute):
            check_is_fitted(self, attribute)


def expect(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def expect_array(name: str, array: Any, dtype: Any, *shape: int | None) -> None:
    """Check a stored array. ``dtype`` may be a kind, as ``np.floating``; ``None`` is any size."""
    expect(isinstance(array, np.ndarray), f"{name} is not an array")
    expect(np.issubdtype(array.dtype, dtype) and array.dtype.isnative, f"{name} has the wrong type")
    expect(array.ndim == len(shape), f"{name} has {array.ndim} dimensions")
    sizes = zip(shape, array.shape, strict=True)
    expect(all(wanted in (None, found) for wanted, found in sizes), f"{name} has the wrong shape")


def expect_indices(name: str, array: Any, stop: int, start: int = 0) -> None:
    inside = array.size == 0 or (array.min() >= start and array.max() < stop)
    expect(inside, f"{name} holds an index out of range")
