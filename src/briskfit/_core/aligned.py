"""Arrays that start on a cache line: a vector that straddles two takes twice as long to load."""

import math
from typing import Any

import numpy as np

from briskfit._core.kernel import Array

_LINE_BYTES = 64


def aligned_zeros(shape: Any, dtype: Any = np.float64) -> Array:
    size = math.prod(shape) if isinstance(shape, tuple) else shape
    room = np.zeros(size + _LINE_BYTES, dtype)
    start = -room.__array_interface__["data"][0] % _LINE_BYTES // room.itemsize
    return room[start : start + size].reshape(shape)
