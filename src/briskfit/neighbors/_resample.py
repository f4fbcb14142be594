"""Drop the training rows that mislead k-NN, or that it does not need."""

from abc import ABC, abstractmethod
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from sklearn.base import OneToOneFeatureMixin, clone
from sklearn.utils import check_random_state

from briskfit._core import params
from briskfit._core.estimator import Estimator, expect_array
from briskfit._core.inputs import check_features
from briskfit._core.kernel import Array
from briskfit._core.targets import check_target, encode_labels
from briskfit.neighbors._k_nearest import KNeighborsClassifier
from briskfit.neighbors._supervised import ALL, winners_of
from briskfit.neighbors._weights import EQUAL

_STRATEGIES = "auto", "all", "majority", "not majority", "not minority"


def _take(table: Any, rows: Array) -> Any:
    """Some rows, in the container in which they came."""
    if sp.issparse(table):
        return table.tocsr()[rows]
    if isinstance(table, list | tuple):
        return [table[row] for row in rows]
    frame = nw.from_native(table, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.Series):
        return frame[rows].to_native()
    return np.asarray(table)[rows]


class _Sampler(OneToOneFeatureMixin, Estimator, ABC):
    _rules = {
        "sampling_strategy": params.one_of(*_STRATEGIES) | params.ARRAY,
        "n_neighbors": params.integer(1) | params.having("kneighbors") | params.NONE,
        "kind_sel": params.one_of("all", "mode"),
        "n_seeds_S": params.integer(1),
        "random_state": params.RANDOM_STATE,
        "n_jobs": params.N_JOBS,
    }

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the rows to keep, as ``sample_indices_``."""
        self._check_params()
        X = check_features(self, X, reset=True, sparse="csr")
        classes, codes = encode_labels(check_target(self, y, X.shape[0], numeric=False))
        self.sample_indices_ = np.flatnonzero(self._keep(X, codes, self._thinned(classes, codes)))
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """The rows of ``X`` and ``y`` that are kept, in their order and their own containers."""
        rows = self.fit(X, y).sample_indices_
        return _take(X, rows), _take(y, rows)

    @abstractmethod
    def _keep(self, X: Any, codes: Array, thinned: Array) -> Array:
        """A mask of rows. ``thinned`` is a mask of the classes that may lose some."""

    def _thinned(self, classes: Array, codes: Array) -> Array:
        strategy, sizes = self.sampling_strategy, np.bincount(codes)
        if not isinstance(strategy, str):
            if unknown := set(strategy) - set(classes.tolist()):
                raise ValueError(f"sampling_strategy names classes that y lacks: {unknown}.")
            return np.isin(classes, strategy)
        largest, smallest = (np.arange(len(sizes)) == at for at in (sizes.argmax(), sizes.argmin()))
        masks = {"all": sizes > 0, "majority": largest, "not majority": ~largest}
        return masks.get(strategy, ~smallest)

    def _searcher(self, extra: int = 0) -> tuple[Any, int]:
        """An unfitted estimator, and its k. A given one counts ``extra`` rows that are no use."""
        given = self.n_neighbors
        if hasattr(given, "kneighbors"):
            return clone(given), given.n_neighbors - extra
        return KNeighborsClassifier(given or 1, n_jobs=self.n_jobs), given or 1

    def _check_state(self) -> None:
        expect_array("sample_indices_", self.sample_indices_, np.integer, None)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags


def _votes(labels: Array) -> Array:
    starts = np.arange(0, labels.size + 1, labels.shape[1])
    return winners_of(labels.ravel(), EQUAL, starts, ALL)[0]


class EditedNearestNeighbours(_Sampler):
    """Drop the rows whose neighbours disagree with their class: Wilson's rule.

    Parameters
    ----------
    sampling_strategy : str or list of classes, default="auto"
        The classes that may lose rows: "all", "majority", "not majority" or "not minority",
        which "auto" means.
    n_neighbors : int or estimator, default=3
        An estimator such as `NearestNeighbors` brings its own metric. As in imbalanced-learn, its
        ``n_neighbors`` counts the row itself.
    kind_sel : {"all", "mode"}, default="all"
        Keep a row if all its neighbours share its class, or if their vote does.
    n_jobs : int, optional

    Attributes
    ----------
    sample_indices_ : ndarray
        The numbers of the rows that are kept.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [4]], ["a", "a", "b", "a", "a"]
    >>> EditedNearestNeighbours(sampling_strategy="all", kind_sel="mode").fit_resample(X, y)[0]
    [[0], [1], [3], [4]]
    """

    def __init__(
        self,
        *,
        sampling_strategy: Any = "auto",
        n_neighbors: Any = 3,
        kind_sel: str = "all",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def _keep(self, X: Any, codes: Array, thinned: Array) -> Array:
        searcher, k = self._searcher(extra=1)
        labels = codes[searcher.fit(X, codes).kneighbors(None, k, return_distance=False)]
        labels = labels if self.kind_sel == "all" else _votes(labels)[:, None]
        return (labels == codes[:, None]).all(axis=1) | ~thinned[codes]


class CondensedNearestNeighbour(_Sampler):
    """Keep only the rows that k-NN needs in order to get the others right: Hart's rule.

    From a few seeds, misclassified rows are added until none is left. They are found in random
    batches that grow with the kept set, so that one search serves many rows.

    Parameters
    ----------
    sampling_strategy, n_jobs
        As in `EditedNearestNeighbours`.
    random_state : int or RandomState, optional
    n_neighbors : int or estimator, optional
        By default, 1.
    n_seeds_S : int, default=1
        The random rows of each class to start from.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [20], [21]], [0, 0, 0, 1, 1]
    >>> CondensedNearestNeighbour(sampling_strategy="all").fit_resample(X, y)[1]
    [0, 1]
    """

    def __init__(
        self,
        *,
        sampling_strategy: Any = "auto",
        random_state: Any = None,
        n_neighbors: Any = None,
        n_seeds_S: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def _keep(self, X: Any, codes: Array, thinned: Array) -> Array:
        searcher, k = self._searcher()
        order, kept = check_random_state(self.random_state).permutation(len(codes)), ~thinned[codes]
        by_class = order[np.argsort(codes[order], kind="stable")]
        ranks = np.arange(len(codes)) - np.searchsorted(codes[by_class], codes[by_class])
        kept[by_class[ranks < self.n_seeds_S]] = True
        first = count = np.count_nonzero(kept)
        while True:
            waiting, before = order[~kept[order]], count
            while len(waiting):
                store = np.flatnonzero(kept)
                searcher.fit(X[store], codes[store])
                # Scan until the store can grow by a sixteenth of what has been added so far.
                room, size = 1 + (count - first) // 16, 16 + (count - first) // 4
                while room and len(waiting):
                    rows = searcher.kneighbors(X[waiting[:size]], min(k, len(store)), False)
                    misses = _votes(codes[store[rows]]) != codes[waiting[:size]]
                    wrong = np.flatnonzero(misses)[:room]
                    kept[waiting[wrong]] = True
                    room, count = room - len(wrong), count + len(wrong)
                    waiting, size = waiting[size if room else wrong[-1] + 1 :], 2 * size
            if count == before:
                return kept
