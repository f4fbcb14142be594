"""The settings, data and running state that the SGD kernels take."""

from typing import NamedTuple

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.rows import Rows

SCHEDULES = ("constant", "adaptive", "optimal", "invscaling", "pa1", "pa2")
CONSTANT, ADAPTIVE, OPTIMAL, INVSCALING, PA1, PA2 = range(len(SCHEDULES))

STEPS_AT_ONCE = 256


class Plan(NamedTuple):
    """What stays the same through a fit."""

    loss: int
    epsilon: float
    miss: float  # the target of a row outside the class: 0, or -1 under a regression loss
    l1: float
    l2: float
    schedule: int
    alpha: float
    power: float
    boost: float  # multiplies every rate
    ceiling: float  # the optimal schedule stays below ceiling / t**0.25
    intercept_rate: float
    curvature: float  # if not 0, a step that would raise its own row's loss is shortened
    average_from: float
    shuffle: bool
    tol: float  # negative for none
    patience: int
    validated: bool  # whether the caller judges each epoch


class Data(NamedTuple):
    X: Rows
    targets: Array  # numbers, or class numbers
    weights: Array  # empty for none
    own_weights: Array  # if not empty, these hold instead in the score of a row's own class


class Model(NamedTuple):
    """Arrays have an entry per column, and an entry has a lane per score."""

    coef: Array
    sums: Array  # empty without averaging
    paid: Array  # the L1 penalty applied so far; empty without one
    leverage: Array  # one number per standardised column, 1 / its scale; or empty
    tally: Array  # the entries named below
    margins: Array  # scratch for the logistic loss, with an entry for each of `STEPS_AT_ONCE`
    weights: Array  # likewise


LABEL, INTERCEPT, INTERCEPT_SUM, LOSS, SCORE, SIZE = range(6)

#: The scalars that change during a fit, and that its lanes share. While ``scale`` is above
#: ``least_scale``, every row is known to clear the margin. The caller works that out after an epoch
#: without loss, from the epoch ``next_look`` on.
CLOCK = np.dtype(
    [(name, float) for name in ("t", "eta", "owed", "scale", "scale_sum", "debt", "least_scale")]
    + [(name, np.int64) for name in ("key", "position", "epochs", "next_look")]
)
#: Each lane's progress. ``epochs`` is 0 until it has converged.
PROGRESS = np.dtype(
    [(name, float) for name in ("total_weight", "penalty", "objective", "best")]
    + [(name, np.int64) for name in ("stale", "epochs")]
)
