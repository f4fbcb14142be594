"""Graphs of neighbours, from functions and from transformers."""

from typing import Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from briskfit.neighbors._base import KNeighborsBase, NeighborsBase, RadiusNeighborsBase
from briskfit.neighbors._unsupervised import NearestNeighbors


def _searcher(X: Any, mode: str, include_self: Any, n_jobs: Any, **metric: Any) -> tuple[Any, Any]:
    """A fitted estimator, and the queries that make its graph."""
    if include_self not in (True, False, "auto"):
        raise ValueError(f"include_self must be True, False or 'auto'; got {include_self!r}.")
    if isinstance(X, NeighborsBase):
        for name, value in metric.items():
            if value != getattr(X, name):
                raise ValueError(f"Got {name}={value}, but the estimator has {getattr(X, name)}.")
        model, X = X, X._fit_X
    else:
        model = NearestNeighbors(n_jobs=n_jobs, **metric).fit(X)
    included = mode == "connectivity" if include_self == "auto" else include_self
    return model, X if included else None


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Link each row of ``X`` to its nearest rows, in a sparse matrix of ones or of distances.

    Examples
    --------
    >>> kneighbors_graph([[0], [1], [3]], 1, mode="distance").toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 2., 0.]])
    """
    options = {"metric": metric, "p": p, "metric_params": metric_params}
    model, queries = _searcher(X, mode, include_self, n_jobs, **options)
    return model.kneighbors_graph(queries, n_neighbors, mode)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Link each row of ``X`` to the rows within a radius, as `kneighbors_graph` does."""
    options = {"metric": metric, "p": p, "metric_params": metric_params}
    model, queries = _searcher(X, mode, include_self, n_jobs, **options)
    return model.radius_neighbors_graph(queries, radius, mode)


class _GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NeighborsBase):
    def fit(self, X: Any, y: Any = None) -> Self:
        """Store the training rows, and index them."""
        return self._fit(X, None)

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_


class KNeighborsTransformer(_GraphTransformer, KNeighborsBase):
    """Turn rows into their `kneighbors_graph`, for a later step with ``metric="precomputed"``.

    The parameters are those of `NearestNeighbors`, and ``mode``.
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def transform(self, X: Any) -> Any:
        """A graph of distances has one more neighbour, as a training row is its own nearest."""
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)


class RadiusNeighborsTransformer(_GraphTransformer, RadiusNeighborsBase):
    """Turn rows into their `radius_neighbors_graph`. See `KNeighborsTransformer`."""

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def transform(self, X: Any) -> Any:
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)
