"""k-means on small random batches, each of which nudges the running means."""

import math
import warnings
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from briskfit._core.estimator import expect_array
from briskfit._core.kernel import Array, readonly
from briskfit._core.random import key_from
from briskfit._core.targets import check_weights
from briskfit._core.threads import checkpoint
from briskfit.cluster._base import KMeansBase
from briskfit.cluster._bounds import unassigned
from briskfit.cluster._rows import Rows, as_rows
from briskfit.cluster._seeding import check_enough_rows, check_rows, without_weightless
from briskfit.cluster._tallies import blend_centres

_CACHED_CELLS = 1 << 20


class MiniBatchKMeans(KMeansBase):
    """k-means from random batches of rows: a little less exact, and able to learn from a stream.

    Parameters
    ----------
    n_clusters, init, verbose, random_state, n_jobs
        As in `KMeans`.
    max_iter : int, default=100
        The most passes over the data.
    batch_size : int, default=1024
    compute_labels : bool, default=True
        Whether to set ``labels_``, and an exact ``inertia_`` in place of an estimate.
    tol : float, default=0.0
        As in `KMeans`, for one step; 0 turns it off.
    max_no_improvement : int or None, default=10
        Stop after this many steps that fail to lower the smoothed inertia.
    init_size : int, optional
        The rows drawn for a start. By default, three batches.
    n_init : int or "auto", default="auto"
        Starts, of which only the best is run. "auto" is 3 for "random" or a function, else 1.
    reassignment_ratio : float, default=0.01
        A centre with less than this share of the largest one's weight is moved to a random row.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_
        As in `KMeans`.
    n_steps_ : int
        The batches seen.

    Examples
    --------
    >>> model = MiniBatchKMeans(2, random_state=0).partial_fit([[0], [10]])
    >>> sorted(model.partial_fit([[2], [12]]).cluster_centers_.ravel().tolist())
    [1.0, 11.0]
    """

    _random_starts = 3
    n_steps_: int
    _counts: Array  # the weight that each centre has seen

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows, which are drawn into batches with odds of their weights."""
        self._check_params()
        X = check_rows(self, X, reset=True)
        check_enough_rows(X, self.n_clusters)
        weights = check_weights(sample_weight, X.shape[0])
        rows = as_rows(*without_weightless(X, weights), self.n_jobs)
        random = check_random_state(self.random_state)
        centres = self._begin(rows, random, self._count_starts())
        mean_inertia = self._descend(rows, centres, random, weights is not None)
        self._key = key_from(random)
        self.n_iter_ = math.ceil(self.n_steps_ * min(int(self.batch_size), rows.count) / rows.count)
        self.inertia_ = mean_inertia * float(rows.weights.sum())
        return self._finish(X, rows, centres)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one step, with all of ``X`` as the batch."""
        self._check_params()
        first = not hasattr(self, "cluster_centers_")
        X, centres = (check_rows(self, X, reset=True), None) if first else self._against_centres(X)
        weights = check_weights(sample_weight, X.shape[0])
        rows = as_rows(*without_weightless(X, weights), self.n_jobs)
        if centres is None:
            check_enough_rows(X, self.n_clusters)
            random = check_random_state(self.random_state)
            centres = self._begin(rows, random, 1)
            self._key = key_from(random)
        expect_array("The count of each cluster", self._counts, np.float64, len(centres))
        centres, self._counts = centres.copy(), self._counts.copy()
        batch = np.arange(rows.count), rows.nearest(centres), rows.weights
        self._step(rows, centres, *batch, np.random.default_rng([self._key, self.n_steps_]))
        return self._finish(X, rows, centres)

    def _begin(self, rows: Rows, random: Any, n_starts: int) -> Array:
        """Reset the counts, and return the start that does best on a sample."""
        size = self.init_size or 3 * min(int(self.batch_size), rows.count)
        if size < self.n_clusters:
            if self.init_size:
                message = f"init_size={size} is too few rows to seed n_clusters={self.n_clusters}"
                warnings.warn(f"{message}; using 3 * n_clusters.", RuntimeWarning, stacklevel=3)
            size = 3 * self.n_clusters

        def sample() -> Rows:
            picks = random.randint(0, rows.count, min(size, rows.count))
            return as_rows(rows.X[picks], rows.weights[picks], self.n_jobs)

        judge, starts, inertias = sample(), [], []
        for start in range(n_starts):
            starts.append(self._start(sample() if size < rows.count else rows, random))
            inertias.append(judge.inertia(starts[-1], judge.nearest(starts[-1])))
            if self.verbose:
                print(f"Inertia for init {start + 1}/{n_starts}: {inertias[-1]}")
        self._counts, self._rows_since_check, self.n_steps_ = np.zeros(self.n_clusters), 0, 0
        return starts[np.argmin(inertias)]

    def _descend(self, rows: Rows, centres: Array, random: Any, weighted: bool) -> float:
        """Step until a rule says stop, and return the smoothed inertia of one row."""
        size = min(int(self.batch_size), rows.count)
        copies = isinstance(rows.X, np.ndarray) and rows.X.size > _CACHED_CELLS
        batch, state = rows, unassigned(size if copies else rows.count)
        tolerance = self.tol and self.tol * rows.variance()
        edges = rows.weights.cumsum() if weighted else None
        memory = max(0.0, 1 - 2 * size / (rows.count + 1))
        smoothed, lowest, idle = 0.0, np.inf, 0
        for step in range(int(self.max_iter) * rows.count // size):
            checkpoint()
            draws = random.random_sample(size)
            if edges is None:
                picks = (draws * rows.count).astype(np.int64)
            else:
                picks = edges[:-1].searchsorted(draws * edges[-1], "right")
            if copies:  # so that only the rows that are drawn are sketched
                batch = as_rows(rows.X.take(picks, axis=0), None, 1, rows.origin[None])
                picks = np.arange(size)
            ready = batch.prepare(centres)
            batch.assign(ready, picks, state)
            labels = state.labels[picks]
            inertia = float(batch.measure(ready, picks, labels).sum()) / size
            shift = self._step(batch, centres, picks, labels, np.ones(size), random)
            # The first batch judges the start, so it stays out of the running mean.
            smoothed = inertia if step < 2 else memory * smoothed + (1 - memory) * inertia
            if self.verbose:
                print(f"Minibatch step {step + 1}: mean batch inertia: {inertia}")
            if step == 0:
                continue
            lowest, idle = (smoothed, 0) if smoothed < lowest else (lowest, idle + 1)
            settled = tolerance > 0 and shift <= tolerance
            if settled or (self.max_no_improvement is not None and idle >= self.max_no_improvement):
                if self.verbose:
                    reason = "small centers change" if settled else "lack of improvement in inertia"
                    print(f"Converged ({reason}) at step {step + 1}")
                break
        return smoothed

    def _step(
        self, rows: Rows, centres: Array, picks: Array, labels: Array, weights: Array, random: Any
    ) -> float:
        """Take in one labelled batch, and return the sum of the centres' squared shifts."""
        self.n_steps_ += 1
        self._rows_since_check += len(picks)
        due = self._rows_since_check >= 10 * len(centres) or not self._counts.all()
        sums, masses = np.zeros(centres.shape), np.bincount(labels, weights, len(centres))
        rows.sum_by_label(picks, labels, weights, sums)
        shift = blend_centres(sums, masses, readonly(rows.origin), self._counts, centres)
        if due:
            self._rows_since_check = 0
            shift += self._move_starved_centres(rows, centres, picks, random)
        return shift

    def _move_starved_centres(self, rows: Rows, centres: Array, picks: Array, random: Any) -> float:
        counts = self._counts
        starved = (counts < min(self.reassignment_ratio, 1) * counts.max()).nonzero()[0]
        if 2 * len(starved) > len(picks):
            starved = np.sort(np.argsort(counts)[: len(picks) // 2])
        if not len(starved):
            return 0.0
        if self.verbose:
            print(f"[MiniBatchKMeans] Reassigning {len(starved)} cluster centers.")
        before = centres[starved]
        centres[starved] = rows.take(picks[random.choice(len(picks), len(starved), replace=False)])
        counts[starved] = np.delete(counts, starved).min()  # so that they are not moved again soon
        return float(np.square(centres[starved] - before).sum())

    def _finish(self, X: Any, rows: Rows, centres: Array) -> Self:
        centres = self.cluster_centers_ = centres.astype(X.dtype, copy=False)
        self.__dict__.pop("labels_", None)
        if self.compute_labels:
            self.labels_ = rows.nearest(centres)
            self.inertia_ = rows.inertia(centres, self.labels_)
            if rows.count < X.shape[0]:
                self.labels_ = as_rows(X, None, self.n_jobs).nearest(centres)
        return self

    def _check_state(self) -> None:
        super()._check_state()
        expect_array("_counts", self._counts, np.float64, len(self.cluster_centers_))
