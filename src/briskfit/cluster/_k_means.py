"""k-means on all rows at once."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from briskfit._core.batches import as_batches
from briskfit._core.kernel import Array
from briskfit._core.targets import check_weights
from briskfit._core.threads import blocks, run
from briskfit.cluster._base import KMeansBase
from briskfit.cluster._batched import cluster_batches
from briskfit.cluster._lloyd import Clustering, lloyd
from briskfit.cluster._rows import Rows, as_rows
from briskfit.cluster._seeding import check_enough_rows, check_rows, without_weightless

_MIDDLING_ROWS = 10_000, 100_000


class KMeans(KMeansBase):
    """Find k centres that make the sum of squared distances to the nearest one small.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random"}, array or callable, default="k-means++"
        The starting centres. A function is called as ``init(X, n_clusters, random_state=...)``.
    n_init : int or "auto", default="auto"
        Starts, of which the best result is kept. "auto" is 10 for "random" or a function, else 1.
    max_iter : int, default=300
    tol : float, default=1e-4
        Stop when the centres' squared shifts add up to this share of the mean column variance.
    verbose : int, default=0
    random_state : int or RandomState, optional
    copy_x, algorithm
        Accepted and unused: ``X`` is never changed, and there is one route to Lloyd's answer.
    n_jobs : int, optional
        Threads. None uses every core.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of squared distances to the nearest centres.
    n_iter_ : int

    Examples
    --------
    >>> times = 1.7e9 + np.array([[0], [1], [10], [11]])
    >>> model = KMeans(2, random_state=0).fit(times)
    >>> model.predict(times).tolist(), model.inertia_
    ([1, 1, 0, 0], 1.0)
    """

    _random_starts = 10

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows. Those of weight 0 take no part, but get a label."""
        self._check_params()
        if batches := as_batches(X, None, sample_weight):
            best = cluster_batches(self, batches)
            self.cluster_centers_, self.labels_, self.inertia_, self.n_iter_ = best
            return self
        X = check_rows(self, X, reset=True)
        check_enough_rows(X, self.n_clusters)
        if self.algorithm == "elkan" and self.n_clusters == 1:
            message = "algorithm='elkan' saves nothing when n_clusters=1."
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        weights = check_weights(sample_weight, X.shape[0])
        rows = as_rows(*without_weightless(X, weights), self.n_jobs)
        best = self._best_run(rows, self._count_starts())
        if (found := np.count_nonzero(np.bincount(best.labels))) < self.n_clusters:
            warnings.warn(
                f"Only {found} of the n_clusters={self.n_clusters} clusters are distinct. X may "
                "have too few distinct rows.",
                ConvergenceWarning,
                stacklevel=2,
            )
        self.cluster_centers_ = best.centres.astype(X.dtype, copy=False)
        self.labels_, self.inertia_, self.n_iter_ = best.labels, best.inertia, best.n_iter
        if rows.count < X.shape[0]:
            self.labels_ = as_rows(X, None, self.n_jobs).nearest(best.centres)
        return self

    def _best_run(self, rows: Rows, n_starts: int) -> Clustering:
        random, verbose = check_random_state(self.random_state), bool(self.verbose)
        tolerance = self.tol and self.tol * rows.variance()

        def descend(centres: Array) -> Clustering:
            if verbose:
                print("Initialization complete")
            return lloyd(rows, centres, self.max_iter, tolerance, verbose)

        # On middling data one run has too few blocks to keep the threads busy.
        together = not verbose and _MIDDLING_ROWS[0] < rows.count < _MIDDLING_ROWS[1]
        best = None
        for first, last in blocks(n_starts, 16 if together else 1):
            starts = [self._start(rows, random) for _ in range(first, last)]
            for result in run(descend, starts, self.n_jobs):
                # The same clusters under other numbers differ only by rounding: keep the first.
                if best is None or result.inertia < best.inertia * (1 - 1e-12):
                    best = result
        assert best is not None
        return best


def k_means(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    return_n_iter: bool = False,
    **options: Any,
) -> tuple[Any, ...]:
    """`KMeans` as a function: centres, labels, inertia and, if asked, the iterations."""
    model = KMeans(n_clusters, **options).fit(X, sample_weight=sample_weight)
    result = model.cluster_centers_, model.labels_, model.inertia_
    return (*result, model.n_iter_) if return_n_iter else result
