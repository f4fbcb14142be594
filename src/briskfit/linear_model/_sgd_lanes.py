"""Entries that hold one score, or eight scores side by side in a vector.

Eight classes can share each read of a row. Their coefficients are interleaved, so that an entry of
an array is a number for one score and a vector for eight, and the same code serves both.
"""

from typing import Any

import numpy as np
from numba.extending import overload

from briskfit._core.simd import (
    bitmask,
    load,
    splat,
    store,
)
from briskfit._core.vector_type import Vector

LANES = 8
INLINE = {"forceinline": True}


def zero_for(labels: Any) -> Any:
    """Zero, in as many lanes as there are labels."""


@overload(zero_for, jit_options=INLINE)
def _zero_for(labels: Any) -> Any:
    def one(labels: Any) -> Any:
        return 0.0

    def eight(labels: Any) -> Any:
        return splat(0.0, LANES)

    return one if len(labels) == 1 else eight


def get(array: Any, index: Any, like: Any) -> Any:
    """An entry of the same kind as ``like``."""


@overload(get, jit_options=INLINE)
def _get(array: Any, index: Any, like: Any) -> Any:
    def one(array: Any, index: Any, like: Any) -> Any:
        return array[index]

    def eight(array: Any, index: Any, like: Any) -> Any:
        return load(array, np.int64(index) * LANES, LANES)

    return eight if isinstance(like, Vector) else one


def put(array: Any, index: Any, entry: Any) -> Any:
    """The reverse of `get`."""


@overload(put, jit_options=INLINE)
def _put(array: Any, index: Any, entry: Any) -> Any:
    def one(array: Any, index: Any, entry: Any) -> None:
        array[index] = entry

    def eight(array: Any, index: Any, entry: Any) -> None:
        store(array, np.int64(index) * LANES, entry)

    return eight if isinstance(entry, Vector) else one


def is_nonzero(entry: Any) -> Any:
    """Whether any lane is."""


@overload(is_nonzero, jit_options=INLINE)
def _is_nonzero(entry: Any) -> Any:
    def one(entry: Any) -> Any:
        return entry != 0

    def eight(entry: Any) -> Any:
        return bitmask(entry != 0) != 0

    return eight if isinstance(entry, Vector) else one
