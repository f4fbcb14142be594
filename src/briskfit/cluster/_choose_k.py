"""Compare numbers of clusters."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from briskfit._core import params
from briskfit._core.kernel import Array
from briskfit._core.threads import blocks
from briskfit.cluster._k_means import KMeans
from briskfit.cluster._rows import all_distances, as_rows
from briskfit.cluster._seeding import check_rows

_TABLE_CELLS = 1 << 21


class KChoice(NamedTuple):
    """The suggested ``k``, and three scores for each of ``ks``. With one cluster, two are NaN."""

    k: int
    ks: Array
    inertia: Array
    silhouette: Array
    calinski_harabasz: Array


def choose_k(
    X: Any,
    ks: Iterable[int] = range(2, 11),
    *,
    n_init: int = 3,
    sample_size: int = 3000,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> KChoice:
    """Run `KMeans` for each number of clusters, and suggest the one with the best silhouette.

    Parameters
    ----------
    X : array or sparse matrix
    ks : integers, default=2 to 10
    n_init : int, default=3
        Starts for each k.
    sample_size : int, default=3000
        The silhouette compares all pairs of rows, so on more rows than this it uses a random
        sample, the same for every k.
    random_state, n_jobs
        As in `KMeans`.

    Examples
    --------
    >>> choose_k([[0], [1], [10], [11], [20], [21]], [2, 3, 4], random_state=0).k
    3
    """
    params.check_values("choose_k", locals(), {"sample_size": params.integer(3)})
    X, ks = check_rows(BaseEstimator(), X, reset=True), list(ks)
    count = X.shape[0]
    if not ks or not all(map(params.integer(1, count).accepts, ks)):
        raise ValueError(f"ks must list integers from 1 to the number of rows, {count}; got {ks}.")
    random = check_random_state(random_state)
    sample = np.sort(random.permutation(count)[:sample_size])
    inertia, labelings = np.empty(len(ks)), []
    for place, k in enumerate(ks):
        model = KMeans(k, n_init=n_init, random_state=random, n_jobs=n_jobs).fit(X)
        inertia[place] = model.inertia_
        labelings.append(np.unique(model.labels_[sample], return_inverse=True)[1])
    silhouette = _silhouettes(X[sample], labelings, n_jobs)
    sizes = np.array(ks)
    between = as_rows(X, None, n_jobs).variance() * count * X.shape[1] - inertia
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.where(sizes > 1, between / (sizes - 1) / (inertia / (count - sizes)), np.nan)
    best = np.lexsort([sizes, -np.nan_to_num(silhouette, nan=-1)])[0]
    return KChoice(int(sizes[best]), sizes, inertia, silhouette, ratios)


def _silhouettes(X: Any, labelings: list[Array], n_jobs: int | None) -> Array:
    """The mean of (b - a) / max(a, b), for a row's mean distances to its own cluster, a, and to
    the next nearest, b. Each distance is computed once, for all the labelings.
    """
    count, totals = X.shape[0], np.zeros(len(labelings))
    members = [sp.csr_array((np.ones(count), (labels, np.arange(count)))) for labels in labelings]
    for start, stop in blocks(count, _TABLE_CELLS // max(X.shape)):
        block = X[start:stop]
        table = all_distances(X, block.toarray() if sp.issparse(block) else block, n_jobs)
        for place, labels in enumerate(labelings):
            sums, sizes = members[place] @ table, np.bincount(labels)
            own = labels[start:stop], np.arange(stop - start)
            inside = sums[own] / np.maximum(sizes[own[0]] - 1, 1)
            sums[own] = np.inf
            outside = (sums / sizes[:, None]).min(axis=0)
            with np.errstate(invalid="ignore"):
                scores = (outside - inside) / np.maximum(inside, outside)
            totals[place] += np.nansum(scores[sizes[own[0]] > 1]) if len(sizes) > 1 else np.nan
    return totals / count
