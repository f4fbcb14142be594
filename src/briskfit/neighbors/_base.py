"""What all the neighbour estimators share: their parameters, their rows and their queries."""

import functools
import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import MultiOutputMixin
from sklearn.metrics import DistanceMetric
from sklearn.utils.validation import check_array, check_non_negative

from briskfit._core import params
from briskfit._core.distance import check_scale
from briskfit._core.estimator import Estimator, expect, expect_array
from briskfit._core.inputs import FLOATS, check_columns, check_features, check_finite, check_sparse
from briskfit._core.kernel import Array
from briskfit.neighbors import _gower
from briskfit.neighbors._index import Index, Neighbours
from briskfit.neighbors._metrics import BALL_TREE_METRICS, KD_TREE_METRICS, METRICS, SPARSE_METRICS
from briskfit.neighbors._trees import SearchTree

_NAMES_OF_POWERS = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
_TAKE_NAN = ("nan_euclidean", "gower")
_FEW_COLUMNS = 15
_FEW_QUERIES = 256


class NeighborsBase(MultiOutputMixin, Estimator):
    """Stores the training rows. The search index is derived from them, and is never saved."""

    _rules = {
        "n_neighbors": params.integer(1) | params.NONE,
        "radius": params.real(0, ends="[]") | params.NONE,
        "weights": params.one_of("uniform", "distance", "gaussian") | params.CALLABLE | params.NONE,
        "algorithm": params.one_of("auto", "ball_tree", "kd_tree", "brute"),
        "leaf_size": params.integer(1),
        "p": params.real(0, ends="(]") | params.NONE,
        "metric": params.one_of(*METRICS) | params.CALLABLE | params.instance(DistanceMetric),
        "metric_params": params.instance(dict) | params.NONE,
        "outlier_label": params.real() | params.instance(str) | params.ARRAY | params.NONE,
        "mode": params.one_of("distance", "connectivity"),
        "n_jobs": params.N_JOBS,
    }

    _fit_X: Any
    _index: Index | None

    def _fit(self, X: Any, y: Any) -> Self:
        self._check_params()
        self._name_metric()
        if isinstance(X, NeighborsBase | SearchTree):
            X = X._fit_X if isinstance(X, NeighborsBase) else X.data
        X = self._check_rows(X, reset=True)
        self._check_metric_suits(X)
        self._fit_targets(y, X.shape[0])
        self._index = None  # the last one must not outlive its rows, should the new one fail
        self._fit_X = X.copy() if sp.issparse(X) else np.ascontiguousarray(X)
        self.n_samples_fit_ = X.shape[0]
        index = self._ready_index()
        if self._is_tree_likely(X):
            index.build()
        return self

    def _is_tree_likely(self, X: Any) -> bool:
        """Whether to index in ``fit``. Otherwise that is left to the first query."""
        if sp.issparse(X) or self.algorithm == "brute":
            return False
        few_rows = X.shape[0] <= 2 * (getattr(self, "n_neighbors", None) or 0)
        return self.algorithm != "auto" or (X.shape[1] <= _FEW_COLUMNS and not few_rows)

    def _fit_targets(self, y: Any, n_rows: int) -> None:
        """Nothing, unless the estimator predicts."""

    def _name_metric(self) -> None:
        metric, given = self.metric, dict(self.metric_params or {})
        if "p" in given and self.p is not None:
            message = f"metric_params holds a 'p', which overrules p={self.p}."
            warnings.warn(message, SyntaxWarning, stacklevel=4)
        if metric in ("minkowski", "p"):
            power, weights = given.pop("p", self.p), given.pop("w", None)
            if weights is None and power in _NAMES_OF_POWERS:
                metric = _NAMES_OF_POWERS[power]
            else:
                given.update(p=power, w=weights)
        self.effective_metric_, self.effective_metric_params_ = metric, given

    def _check_metric_suits(self, X: Any) -> None:
        metric, given = self.effective_metric_, self.effective_metric_params_
        allowed = {"kd_tree": KD_TREE_METRICS, "ball_tree": BALL_TREE_METRICS}.get(self.algorithm)
        named = isinstance(metric, str)
        if self.algorithm == "kd_tree" and (callable(metric) or given.get("w") is not None):
            raise ValueError(
                "algorithm='kd_tree' cannot use a function as metric, or weights 'w'; use 'auto'."
            )
        if allowed and named and metric not in allowed:
            raise ValueError(
                f"algorithm={self.algorithm!r} cannot use the metric {metric!r}; use 'auto'."
            )
        if metric == "minkowski" and (given["p"] or 1) < 1:
            if allowed:
                raise ValueError(
                    f"p={given['p']} breaks the triangle inequality, on which "
                    f"algorithm={self.algorithm!r} relies. Use 'brute', or a p of 1 or more."
                )
            message = (
                f"p={given['p']} breaks the triangle inequality, so it gives no true distance."
            )
            warnings.warn(message, stacklevel=4)
        if metric == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(
                f"metric='precomputed' needs a square X in fit; its shape is {X.shape}."
            )
        if sp.issparse(X):
            if allowed:
                warnings.warn(
                    "X is sparse, so no tree is built and every row is compared.", stacklevel=4
                )
            if named and (metric not in SPARSE_METRICS or given):
                raise ValueError(
                    f"With a sparse X, metric must be one of {SPARSE_METRICS}, without "
                    f"metric_params; got {metric!r}."
                )

    def _check_rows(self, X: Any, *, reset: bool) -> Any:
        metric = self.effective_metric_
        if metric == "gower":
            return self._encode_mixed(X, reset)
        if metric == "precomputed" and getattr(X, "format", "") in ("dia", "bsr", "dok"):
            raise TypeError(f"A sparse matrix in {X.format!r} format loses distances of zero.")
        if metric == "precomputed":
            check_array(
                check_sparse(X) if sp.issparse(X) else X, accept_sparse="csr", input_name="X"
            )
        X = check_features(self, X, reset=reset, sparse="csr", finite=False)
        if metric == "nan_euclidean":
            check_finite(self, X, allow_nan=True)
        elif metric == "precomputed":
            check_non_negative(X, "precomputed distance matrix.")
        else:
            check_scale(self, X, reference=reset)
        return X

    def _encode_mixed(self, X: Any, reset: bool) -> Array:
        if sp.issparse(X):
            raise ValueError("metric='gower' needs a dense table, and X is sparse.")
        if reset:
            self._categories = _gower.find_categories(X)
        check_columns(self, X, reset=reset)
        X = _gower.encode(X, self._categories)
        if not len(X):
            raise ValueError("The table has no rows.")
        check_finite(self, X, allow_nan=True)
        if reset:
            given, names = self.effective_metric_params_, getattr(self, "feature_names_in_", None)
            chosen = given.get("categorical")
            given["categorical"] = _gower.categorical_mask(chosen, self._categories, names)
        return X

    def _ready_index(self) -> Index:
        index = self._index
        if index is None:
            metric = self.effective_metric_, self.effective_metric_params_
            k = getattr(self, "n_neighbors", None) or 5
            index = self._index = Index(self._fit_X, *metric, self.algorithm, k, self.n_jobs)
        return index

    def _queries(self, X: Any) -> Any:
        self._require("_fit_X")
        if sp.issparse(X) and self.algorithm.endswith("tree") and not sp.issparse(self._fit_X):
            raise ValueError(
                f"algorithm={self.algorithm!r} cannot take sparse queries; use 'auto'."
            )
        return self._fit_X if X is None else self._check_rows(X, reset=False)

    def _graph(self, neighbours: Neighbours, mode: str) -> Any:
        distances, rows, starts = neighbours
        values = distances if mode == "distance" else np.ones(len(rows))
        as_array = get_config().get("sparse_interface") == "sparray"
        shape = len(starts) - 1, self.n_samples_fit_
        return (sp.csr_array if as_array else sp.csr_matrix)((values, rows, starts), shape)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        state.pop("_index", None)
        if sp.issparse(state.get("_fit_X")):
            X = self._fit_X
            state["_fit_X"] = {"data": X.data, "indices": X.indices, "indptr": X.indptr}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if isinstance(X := state.get("_fit_X"), dict):
            shape = self.n_samples_fit_, self.n_features_in_
            self._fit_X = sp.csr_array((X["data"], X["indices"], X["indptr"]), shape)
        if X is not None:
            self._index = None

    def _check_state(self) -> None:
        X, metric = self._fit_X, self.effective_metric_
        self._check_params()
        expect(metric in METRICS, "the metric is unknown")
        expect(X.shape == (self.n_samples_fit_, self.n_features_in_), "_fit_X has the wrong shape")
        expect(X.dtype in FLOATS and min(X.shape) > 0, "_fit_X is empty or has the wrong type")
        if sp.issparse(X):
            expect(check_sparse(X).has_canonical_format, "_fit_X has unsorted indices")
            expect(metric in SPARSE_METRICS, "the metric does not suit sparse rows")
        if metric == "precomputed":
            expect(X.shape[0] == X.shape[1], "_fit_X is not square")
        elif metric == "gower":
            mask = self.effective_metric_params_["categorical"]
            expect_array("categorical", mask, np.bool_, X.shape[1])
            expect(len(self._categories) == X.shape[1], "_categories has the wrong length")
        elif metric not in _TAKE_NAN:
            check_scale(self, X, reference=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.metric != "gower"
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric in _TAKE_NAN
        return tags


def _check_mode(mode: str) -> None:
    if mode not in ("connectivity", "distance"):
        raise ValueError(f'Unsupported mode {mode!r}; use "connectivity" or "distance".')


def as_lists(distances: Array, rows: Array) -> Neighbours:
    return Neighbours(distances.ravel(), rows.ravel(), np.arange(0, rows.size + 1, rows.shape[1]))


class KNeighborsBase(NeighborsBase):
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances and row numbers of each row's nearest training rows, nearest first.

        Equal distances are ordered by row number. With no ``X``, the training rows are the
        queries, and none is its own neighbour.
        """
        queries = self._queries(X)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if not isinstance(k, int | Integral):
            raise TypeError(f"n_neighbors must be an integer, not {k!r}.")
        if k <= 0:
            raise ValueError(f"n_neighbors must be 1 or more, not {k}.")
        if k + (X is None) > self.n_samples_fit_:
            itself = ", and no row is its own neighbour" if X is None else ""
            raise ValueError(
                f"n_neighbors={k} is too many: fit had n_samples={self.n_samples_fit_}{itself}."
            )
        distances, rows = self._ready_index().nearest(
            queries, int(k) + (X is None), self.n_jobs, rows_only=not return_distance
        )
        if X is None:
            others = rows != np.arange(len(rows))[:, None]
            others[others.all(axis=1), -1] = False
            distances, rows = distances[others].reshape(-1, k), rows[others].reshape(-1, k)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """`kneighbors` as a sparse matrix of ones or, with ``mode="distance"``, of distances."""
        _check_mode(mode)
        return self._graph(self._lists(X, n_neighbors, mode == "distance"), mode)

    def _neighbours(self, X: Any) -> Neighbours:
        return self._lists(X, None, self.weights not in (None, "uniform"))

    def _lists(self, X: Any, k: int | None, with_distances: bool) -> Neighbours:
        if with_distances:
            return as_lists(*self.kneighbors(X, k))
        return as_lists(np.empty(0), self.kneighbors(X, k, return_distance=False))


class RadiusNeighborsBase(NeighborsBase):
    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """The distances and row numbers of the training rows within a radius, its edge included.

        Each is an array with one array for each query, in the order of the rows or, with
        ``sort_results``, nearest first. With no ``X``, the training rows are the queries, and none
        is its own neighbour.
        """
        if sort_results and not return_distance:
            raise ValueError(
                "sort_results=True sorts by distance, and so needs return_distance=True."
            )
        neighbours = self._within(X, radius, sort_results)
        rows = neighbours.split(neighbours.rows)
        return (neighbours.split(neighbours.distances), rows) if return_distance else rows

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """`radius_neighbors` as a sparse matrix of ones, or of distances."""
        _check_mode(mode)
        return self._graph(self._within(X, radius, sort_results), mode)

    def _within(self, X: Any, radius: Any, nearest_first: bool) -> Neighbours:
        queries, radius = self._queries(X), self.radius if radius is None else radius
        by = "distance" if nearest_first else "row"
        neighbours = self._ready_index().within(queries, radius, self.n_jobs, by)
        return neighbours.keep(neighbours.rows != neighbours.owners()) if X is None else neighbours

    def _neighbours(self, X: Any) -> Neighbours:
        """Nearest first, wherever the order can change a prediction."""
        if X is None or self.weights not in (None, "uniform"):
            return self._within(X, None, True)
        queries, index = self._queries(X), self._ready_index()
        search = functools.partial(index.within, radius=self.radius, n_jobs=self.n_jobs)
        if queries.shape[0] < _FEW_QUERIES or np.size(self.radius) > 1 or index.foreign:
            return search(queries, by="distance")
        neighbours = search(queries, by=None, exact=False)
        if (tied := self._ties(neighbours)).any():
            entries = np.repeat(tied, np.diff(neighbours.starts))
            neighbours.rows[entries] = search(queries[np.flatnonzero(tied)], by="distance").rows
        return neighbours

    def _ties(self, neighbours: Neighbours) -> Array:
        """Which queries have an equal vote that the nearest neighbour must settle."""
        return np.zeros(0, bool)
