"""What each word or wide category adds to the target, given all the others.

This is ridge regression on the terms, with a penalty for each. Terms share one prior variance per
column, estimated from how far their separate effects exceed chance. A term far beyond chance gets
a wider prior, so that a few key words are not shrunk like the thousands that say nothing.
Every inner fold is solved at once, as further right-hand sides of conjugate gradients.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from briskfit._core.blas import serial_blas
from briskfit.tables._evidence import FOLDS

_STEPS = 8
_BEYOND_CHANCE = 9.0  # a squared z-score
_ROWS_PER_WEIGHT = 10
_MOST_ROWS = 30_000  # to fit the dense features to


def residuals(dense: NDArray[Any], outcomes: NDArray[Any]) -> NDArray[Any]:
    """What a linear fit to the dense features leaves unexplained."""
    left = outcomes - outcomes.mean(axis=0)
    step = 1 + len(left) // _MOST_ROWS
    if 0 < _ROWS_PER_WEIGHT * dense.shape[1] * step <= len(left):
        some = dense[::step] - dense[::step].mean(axis=0, dtype=np.float64)
        with serial_blas:
            weights = np.linalg.solve(some.T @ some + np.eye(some.shape[1]), some.T @ left[::step])
            left = left - dense @ weights.astype(dense.dtype)
    return left - left.mean(axis=0)


def joint_effects(
    blocks: Sequence[Any], targets: NDArray[Any], folds: NDArray[Any]
) -> list[tuple[NDArray[Any], NDArray[Any]]]:
    """For each block of terms, its effects, and each row's sum of the other folds' effects.

    The effects have a row per term and a last row that centres the sums; see `add_up`.
    """
    terms = sp.hstack(blocks, format="csr", dtype=np.float32)
    n_rows, width = targets.shape
    spans = list(pairwise(np.cumsum([0, *(block.shape[1] for block in blocks)])))
    # A column for each outcome and fold. The last fold leaves no row out.
    used = np.repeat(folds[:, None] != np.arange(FOLDS + 1), width, axis=1).astype(np.float32)
    counts = np.maximum(used.sum(axis=0), 1)

    def centred(values: NDArray[Any]) -> NDArray[Any]:
        values -= np.einsum("ij,ij->j", values, used) / counts
        values *= used
        return values

    wanted = centred(np.tile(targets.astype(np.float32), FOLDS + 1))
    pulls, masses = terms.T @ wanted, terms.power(2).T @ used
    noise = np.maximum(np.einsum("ij,ij->j", wanted, wanted) / counts, 1e-12)
    penalties = np.vstack([_penalties(pulls[a:b], masses[a:b], noise) for a, b in spans])
    solution = _solve(
        lambda step: terms.T @ centred(terms @ step) + penalties * step, pulls, masses + penalties
    )
    found = []
    for block, (start, stop) in zip(blocks, spans, strict=True):
        sums = block @ solution[start:stop]
        middle = sums.mean(axis=0)
        own = (sums - middle).reshape(n_rows, FOLDS + 1, width)[np.arange(n_rows), folds]
        found.append((np.vstack([solution[start:stop], -middle])[:, -width:].astype("f4"), own))
    return found


def add_up(terms: Any, effects: NDArray[Any]) -> NDArray[Any]:
    return terms @ effects[:-1] + effects[-1]


def _penalties(pulls: NDArray[Any], masses: NDArray[Any], noise: NDArray[Any]) -> NDArray[Any]:
    """The noise's variance over each term's prior variance. By chance, z² averages 1."""
    seen, masses = masses > 0, np.maximum(masses, 1e-6)
    squares = pulls**2 / (masses * noise)
    ordinary = seen & (squares < _BEYOND_CHANCE)
    excess = ((squares - 0.97) * ordinary).sum(axis=0) / np.maximum(masses * ordinary, 1e-6).sum(0)
    own = np.maximum(squares - _BEYOND_CHANCE / 2, 0) / masses * ~ordinary
    return (1 / (np.clip(excess, 1e-3, 2) + own)).astype(np.float32)


def _solve(apply: Any, wanted: NDArray[Any], diagonal: NDArray[Any]) -> NDArray[Any]:
    """A few steps of preconditioned conjugate gradients, for each column of ``wanted``."""
    solution, left = np.zeros_like(wanted), wanted.copy()
    direction = left / diagonal
    size = (left * direction).sum(axis=0)
    for _ in range(_STEPS):
        image = apply(direction)
        length = size / np.maximum((direction * image).sum(axis=0), 1e-20)
        solution += length * direction
        left -= length * image
        size, earlier = (left**2 / diagonal).sum(axis=0), size
        direction = left / diagonal + size / np.maximum(earlier, 1e-20) * direction
    return solution
