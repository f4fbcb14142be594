"""The weights that SGD starts from, which are copied only when a kernel needs its own."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from briskfit._core.aligned import aligned_zeros
from briskfit._core.inputs import FLOATS
from briskfit._core.kernel import Array


def as_weights(name: str, given: Any, shape: tuple[int, ...]) -> Array:
    """Starting weights as floats of this shape, not copied if they are that already."""
    if given is None:
        return np.broadcast_to(0.0, shape)
    given = np.asarray(given.toarray() if sp.issparse(given) else given)
    if given.shape != shape and (shape[0] > 1 or given.size != math.prod(shape)):
        raise ValueError(f"{name}_init needs the shape {shape}, not {given.shape}.")
    return (given if given.dtype in FLOATS else given.astype(float)).reshape(shape)


def working_copy(coef: Array) -> Array:
    """A copy for the kernel. Zeros are not written, so that they take no memory yet."""
    copy = aligned_zeros(coef.shape)
    if not is_zero(coef):
        copy[...] = coef
    return copy


def is_zero(coef: Array) -> bool:
    """A broadcast number need not be read in every place."""
    return not (coef if any(coef.strides) else coef.flat[0]).any()
