"""Greedy k-means++: draw a few rows by their squared distance, and keep the one that helps most."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from briskfit._core import params
from briskfit._core.distance import check_scale
from briskfit._core.inputs import check_features
from briskfit._core.kernel import Array
from briskfit._core.rows import check_rows as check_unsorted_rows
from briskfit._core.targets import check_weights
from briskfit._core.threads import blocks
from briskfit.cluster._rows import Rows, as_rows
from briskfit.cluster._tallies import CHUNK, draw_rows, total_chunks

_TRIALS_AT_ONCE = 8
_FEW_CELLS = 1 << 14


def _draw(rows: Rows, values: Array, draws: Array) -> Array:
    totals, chosen = np.empty(-(-rows.count // CHUNK)), np.empty(len(draws), np.int64)
    total_chunks(values, rows.weights, totals)
    draw_rows(values, rows.weights, totals, draws, chosen)
    return chosen


class _Trial(NamedTuple):
    row: int
    gain: float  # the fall in inertia
    changes: list[tuple[Array, Array]]  # rows, and their new squared distances


def _contenders(rows: Rows, trials: Array, closest: Array) -> Iterator[_Trial]:
    """Those of up to 8 rows that their bounds leave in the running, measured exactly."""
    ready, wins = rows.prepare(rows.take(trials)), np.empty(rows.count, np.uint8)
    bounds = rows.map(lambda *block: rows.try_centres(ready, np.arange(*block), closest, wins), 0)
    least, most = functools.reduce(np.add, bounds)[:, : len(trials)]

    def measure(trial: int, start: int, stop: int) -> tuple[float, tuple[Array, Array]]:
        picks = np.not_equal(wins[start:stop] & (1 << trial), 0).nonzero()[0] + start
        before = closest[picks]
        after = np.minimum(before, rows.measure(ready, picks, np.full(len(picks), trial, np.int32)))
        return ((before - after) * rows.weights[picks]).sum(), (picks, after)

    for trial in (most >= max(least.tolist())).nonzero()[0].tolist():
        gains, changes = zip(*rows.map(functools.partial(measure, trial), 0), strict=True)
        yield _Trial(trials[trial], sum(gains), list(changes))


def _best_of_few(rows: Rows, trials: Array, closest: Array) -> _Trial:
    """On a small table, measuring every row against every trial is quicker than bounds."""
    after = np.minimum(rows.all_squares(rows.take(trials)), closest)
    best = (gains := ((closest - after) * rows.weights).sum(axis=1)).argmax()
    return _Trial(trials[best], gains[best], [(np.arange(rows.count), after[best])])


def _best(rows: Rows, trials: Array, closest: Array) -> _Trial:
    if rows.X.size + 8 * rows.count <= _FEW_CELLS:
        return _best_of_few(rows, trials, closest)
    groups = (trials[start:stop] for start, stop in blocks(len(trials), _TRIALS_AT_ONCE))
    contenders = (each for group in groups for each in _contenders(rows, group, closest))
    return max(contenders, key=lambda trial: trial.gain)


def seed_rows(rows: Rows, n_clusters: int, random: Any, n_trials: int | None = None) -> Array:
    """The numbers of the rows that become the first centres."""
    n_trials = n_trials or 2 + int(math.log(n_clusters))
    seeds = np.empty(n_clusters, np.int64)
    seeds[:1] = _draw(rows, np.ones(rows.count), random.random_sample(1))
    closest = rows.errors(rows.take(seeds[:1]), np.zeros(rows.count, np.int32))
    for cluster in range(1, n_clusters):
        trials = _draw(rows, closest, random.random_sample(n_trials))
        seeds[cluster], _, changes = _best(rows, trials, closest)
        for picks, squares in changes:
            closest[picks] = squares
    return seeds


def check_rows(owner: Any, X: Any, *, reset: bool) -> Any:
    if sp.issparse(X):
        X = check_unsorted_rows(owner, X, reset=reset)
    else:
        X = check_features(owner, X, reset=reset, finite=False)
    check_scale(owner, X, reference=reset)
    return X


def check_enough_rows(X: Any, n_clusters: int) -> None:
    if X.shape[0] < n_clusters:
        raise ValueError(
            f"X has too few rows, n_samples={X.shape[0]}, for n_clusters={n_clusters}."
        )


def without_weightless(X: Any, weights: Array | None) -> tuple[Any, Array | None]:
    if weights is None or weights.all():
        return X, weights
    return X[weights > 0], weights[weights > 0]


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
) -> tuple[Array, Array]:
    """Choose well-spread rows of ``X`` as starting centres. Return them and their row numbers.

    Each is the best of ``n_local_trials`` draws, by default 2 + log(n_clusters).
    ``x_squared_norms`` is accepted and not needed.

    Examples
    --------
    >>> centres, rows = kmeans_plusplus([[0], [0], [9]], 2, random_state=0)
    >>> centres.ravel()
    array([0., 9.])
    """
    rules = {"n_clusters": params.integer(1), "n_local_trials": params.integer(1) | params.NONE}
    params.check_values("kmeans_plusplus", locals(), rules)
    X = check_rows(BaseEstimator(), X, reset=True)
    check_enough_rows(X, n_clusters)
    if x_squared_norms is not None and len(x_squared_norms) != X.shape[0]:
        raise ValueError(
            f"x_squared_norms has {len(x_squared_norms)} entries for {X.shape[0]} rows."
        )
    weights = check_weights(sample_weight, X.shape[0])
    rows = as_rows(*without_weightless(X, weights), None)
    seeds = seed_rows(rows, n_clusters, check_random_state(random_state), n_local_trials)
    numbers = seeds if weights is None else np.flatnonzero(weights)[seeds]
    return rows.take(seeds).astype(X.dtype), numbers
