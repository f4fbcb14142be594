"""k-means on rows in batches: start from the best run on a sample, then iterate over all rows."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from briskfit._core import passes
from briskfit._core.batches import Batch, Batches
from briskfit._core.kernel import Array
from briskfit.cluster._lloyd import Clustering
from briskfit.cluster._rows import Rows, as_rows
from briskfit.cluster._seeding import check_enough_rows, check_rows

_SAMPLE_ROWS_PER_CLUSTER = 100


def _rows(model: Any, batch: Batch) -> Rows:
    return as_rows(check_rows(model, batch.X, reset=False), batch.weights, None)


def _pull(model: Any, centres: Array, batch: Batch) -> Array:
    """For each centre, the weighted sum of its rows' offsets from it, and last their weight."""
    rows, sums = _rows(model, batch), np.zeros(centres.shape)
    labels = rows.nearest(centres)
    rows.sum_by_label(np.arange(rows.count), labels, rows.weights, sums)
    masses = np.bincount(labels, rows.weights, len(centres))[:, None]
    return np.hstack([sums + masses * (rows.origin - centres), masses])


def _label(model: Any, centres: Array, batch: Batch) -> tuple[Array, float]:
    weights = None if batch.weights is None else np.asarray(batch.weights, float)
    rows = _rows(model, batch._replace(weights=weights))
    labels = rows.nearest(centres)
    return labels, rows.inertia(centres, labels)


def settle_centres(model: Any, batches: Batches) -> tuple[Array, int]:
    """The centres, in the type of X, and the passes. One with no rows stays where it is."""
    checked = passes.checked(model, batches, numeric=None, sparse="csr", finite=False)
    seed = check_random_state(model.random_state).randint(2**31)
    few = passes.sample(checked, seed, _SAMPLE_ROWS_PER_CLUSTER * model.n_clusters)
    check_enough_rows(few.X, model.n_clusters)
    arrays = clone(model)
    rows = as_rows(check_rows(arrays, few.X, reset=True), few.weights, model.n_jobs)
    starts, tolerance = model._count_starts(), model.tol * rows.variance()
    given = not (isinstance(model.init, str) or callable(model.init))
    centres = model._start(rows, None) if given else model._best_run(rows, starts).centres
    n_iter, shift = 0, np.inf
    while n_iter < model.max_iter and shift > tolerance:
        totals: Any = sum(checked.map(partial(_pull, arrays, centres)))
        moved = centres + totals[:, :-1] / np.where(totals[:, -1:] > 0, totals[:, -1:], 1)
        moved = moved.astype(few.X.dtype).astype(np.float64)
        # What is left of a step, once no label changes, is the rounding of the sums.
        steps = np.abs(moved - centres) > 1e-13 * (np.abs(moved) + rows.lengths.mean())
        centres, n_iter, shift = moved, n_iter + 1, np.square((moved - centres)[steps]).sum()
        if model.verbose:
            print(f"Pass {n_iter}, center shift {shift}.")
    return centres.astype(few.X.dtype), n_iter


def cluster_batches(model: Any, batches: Batches) -> Clustering:
    (centres, n_iter), named = settle_centres(model, batches), clone(model)
    vars(named).update({name: each for name, each in vars(model).items() if name.endswith("_in_")})
    label = partial(_label, named, centres.astype(np.float64))
    labels, inertias = zip(*batches.map(label), strict=True)
    return Clustering(centres, np.concatenate(labels), sum(inertias), n_iter)
