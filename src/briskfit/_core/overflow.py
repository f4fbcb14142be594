"""Finite input can still give sums beyond the range of floats, and then NaN."""

from typing import Any

import numpy as np
from sklearn import get_config

from briskfit._core.kernel import Array


def refuse_overflow(estimator: Any, answers: Array) -> Array:
    """The answers, if they are all finite."""
    if np.count_nonzero(np.isfinite(answers)) < answers.size and not get_config()["assume_finite"]:
        row = np.argwhere(~np.isfinite(answers))[0, 0]
        raise ValueError(
            f"{type(estimator).__name__}'s answer for row {row} is beyond the range of "
            f"{answers.dtype}; rescale the data."
        )
    return answers
