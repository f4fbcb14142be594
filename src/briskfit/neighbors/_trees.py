"""The search trees as objects of their own."""

import functools
from typing import Any, ClassVar

import numpy as np
from sklearn.metrics import DistanceMetric
from sklearn.utils import check_array

from briskfit._core.distance import check_scale
from briskfit._core.estimator import Storable, expect, expect_array
from briskfit._core.kernel import Array
from briskfit._core.targets import check_weights
from briskfit.neighbors._density import log_density
from briskfit.neighbors._index import Index
from briskfit.neighbors._metrics import BALL_TREE_METRICS, KD_TREE_METRICS
from briskfit.neighbors._partition import partition
from briskfit.neighbors._routes import Effort


class SearchTree(Storable):
    valid_metrics: ClassVar[list[str]]
    _algorithm: ClassVar[str]
    _leaf_size = 40
    _last_query = (0, 0, 0)

    def __init__(
        self,
        X: Any,
        leaf_size: int = 40,
        metric: Any = "minkowski",
        sample_weight: Any = None,
        **metric_params: Any,
    ) -> None:
        self.data = check_array(X, dtype=np.float64, order="C")
        check_scale(self, self.data, reference=True)
        if leaf_size < 1:
            raise ValueError(f"leaf_size must be at least 1; got {leaf_size}.")
        custom = callable(metric) or isinstance(metric, DistanceMetric)
        if ("pyfunc" if custom else metric) not in self.valid_metrics:
            raise ValueError(
                f"{type(self).__name__} cannot use the metric {metric!r}; it takes "
                f"{self.valid_metrics}."
            )
        if metric in ("minkowski", "p") and metric_params.get("p", 2) < 1:
            raise ValueError(f"p must be at least 1 in a tree; got {metric_params['p']}.")
        self.sample_weight = check_weights(sample_weight, len(self.data))
        self._metric, self._metric_params, self._leaf_size = metric, metric_params, leaf_size
        self._index  # noqa: B018  (built now, so that a bad parameter raises now)

    @functools.cached_property
    def _index(self) -> Index:
        index = Index(self.data, self._metric, self._metric_params, self._algorithm, 5, None)
        index.route.effort = self._effort
        return index

    @functools.cached_property
    def _effort(self) -> Effort:
        return Effort()

    def _queries(self, X: Any) -> tuple[Array, tuple[int, ...]]:
        """The queries as a table, and the shape in which they came."""
        X = check_array(X, dtype=np.float64, allow_nd=True)
        if X.shape[-1] != self.data.shape[1]:
            raise ValueError(
                f"The queries have {X.shape[-1]} columns, but the tree has {self.data.shape[1]}."
            )
        check_scale(self, X, reference=False)
        return X.reshape(-1, X.shape[-1]), X.shape[:-1]

    def query(
        self,
        X: Any,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
    ) -> Any:
        """The distances and row numbers of the k nearest rows, always nearest first."""
        queries, shape = self._queries(X)
        if not 1 <= k <= len(self.data):
            raise ValueError(f"k must be from 1 to the number of rows, {len(self.data)}; got {k}.")
        self._effort.trims = self._effort.leaves = self._effort.splits = 0
        found = [each.reshape(*shape, k) for each in self._index.nearest(queries, int(k), None)]
        self._last_query = self._effort.trims, self._effort.leaves, self._effort.splits
        return tuple(found) if return_distance else found[1]

    def query_radius(
        self,
        X: Any,
        r: Any,
        return_distance: bool = False,
        count_only: bool = False,
        sort_results: bool = False,
    ) -> Any:
        """The row numbers within ``r`` of each query and then, if asked, their distances."""
        if count_only and return_distance:
            raise ValueError(
                "count_only=True gives no distances, so it needs return_distance=False."
            )
        if sort_results and not return_distance:
            raise ValueError(
                "sort_results=True sorts by distance, and so needs return_distance=True."
            )
        queries, shape = self._queries(X)
        if count_only:
            return self._index.count(queries, r, None).reshape(shape)
        found = self._index.within(queries, r, None, "distance" if sort_results else "row")
        rows = found.split(found.rows).reshape(shape)
        return (rows, found.split(found.distances).reshape(shape)) if return_distance else rows

    def kernel_density(
        self,
        X: Any,
        h: float,
        kernel: str = "gaussian",
        atol: float = 0,
        rtol: float = 1e-8,
        breadth_first: bool = True,
        return_log: bool = False,
    ) -> Array:
        """At each query, the sum over the rows of a kernel of bandwidth ``h`` and volume 1.

        ``kernel`` is "gaussian", "tophat", "epanechnikov", "exponential", "linear" or "cosine".
        """
        queries, shape = self._queries(X)
        weights = np.ones(len(self.data)) if self.sample_weight is None else self.sample_weight
        logs = log_density(self._index, queries, weights, h, kernel, rtol).reshape(shape)
        return logs if return_log else np.exp(logs)

    def two_point_correlation(self, X: Any, r: Any, dualtree: bool = False) -> Array:
        """For each radius, the number of pairs of a query and a row that lie within it."""
        queries, _ = self._queries(X)
        return np.array([self._index.count(queries, each, None).sum() for each in np.ravel(r)])

    def get_tree_stats(self) -> tuple[int, int, int]:
        """In the last `query`: the nodes ruled out, the leaves measured, and the nodes opened."""
        return self._last_query

    def get_n_calls(self) -> int:
        """The distances to rows that searches have computed since `reset_n_calls`."""
        return self._effort.distances

    def reset_n_calls(self) -> None:
        self._effort.distances = 0

    def get_arrays(self) -> tuple[Array, Array, Array, Array]:
        """The rows, and a binary tree over them with up to ``2 * leaf_size`` rows in a leaf.

        The tree comes as an order of the rows, a record for each node, and the nodes' bounds: two
        corners each for a `KDTree`, and a centre for a `BallTree`. Node i has children 2i + 1 and
        2i + 2, and holds ``order[idx_start:idx_end]``. It is made at each call, since searches
        use a layout of their own.
        """
        order, nodes, boxes = partition(self.data, self._leaf_size)
        bounds, nodes["radius"] = self._bound(order, nodes, boxes)
        return self.data, order, nodes, bounds

    def _bound(self, order: Array, nodes: Array, boxes: Array) -> tuple[Array, Any]:
        """The nodes' bounds and radii."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        passing = "_index", "_effort", "_last_query"
        return {name: value for name, value in vars(self).items() if name not in passing}

    def _check_state(self) -> None:
        expect_array("data", self.data, np.float64, None, None)
        expect(self.data.size and self._metric in self.valid_metrics, "the tree is unusable")
        expect(self._leaf_size >= 1, "the leaf size is below 1")
        check_scale(self, self.data, reference=True)
        if self.sample_weight is not None:
            expect_array("sample_weight", self.sample_weight, np.float64, len(self.data))


class KDTree(SearchTree):
    """A k-d tree over the rows of ``X``, for the Minkowski family of metrics.

    Parameters
    ----------
    X : array of shape (rows, columns)
    leaf_size : int, default=40
        For `get_arrays` alone. Searches ignore it, as they do ``dualtree`` and ``breadth_first``:
        those would only pick a route to the same answer.
    metric : str, default="minkowski"
        One of ``valid_metrics``. Further keywords are its parameters.
    sample_weight : array, optional
        For `kernel_density`.

    Examples
    --------
    >>> KDTree([[0, 0], [3, 4], [9, 9]]).query([[0, 0]], k=2)
    (array([[0., 5.]]), array([[0, 1]]))
    """

    valid_metrics = KD_TREE_METRICS
    _algorithm = "kd_tree"

    def _bound(self, order: Array, nodes: Array, boxes: Array) -> tuple[Array, Any]:
        half_sides = (boxes[1] - boxes[0]) / 2
        return boxes, self._index.metric.from_point(np.zeros(boxes.shape[2]), half_sides)


class BallTree(SearchTree):
    """Like `KDTree`, for more metrics, and for any function that obeys the triangle inequality.

    Rows are bounded by boxes wherever the metric allows, as those are tighter, and else by balls.

    Examples
    --------
    >>> tree = BallTree(np.radians([[0, 179], [0, 90]]), metric="haversine")
    >>> np.degrees(tree.query(np.radians([[0, -179]]))[0]).round(6)
    array([[2.]])
    """

    valid_metrics = BALL_TREE_METRICS
    _algorithm = "ball_tree"

    def _bound(self, order: Array, nodes: Array, boxes: Array) -> tuple[Array, Any]:
        centres, radii = np.empty_like(boxes[:1]), np.empty(len(nodes))
        for node, (start, stop, *_) in enumerate(nodes.tolist()):
            own = order[start:stop]
            weights = None if self.sample_weight is None else self.sample_weight[own]
            weights = weights if weights is not None and weights.any() else None
            centres[0, node] = centre = np.average(self.data[own], 0, weights)
            radii[node] = self._index.metric.from_point(centre, self.data[own]).max()
        return centres, radii
