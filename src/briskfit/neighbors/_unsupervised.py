"""Search for neighbours, with nothing to predict."""

from typing import Any, Self

from briskfit.neighbors._base import KNeighborsBase, RadiusNeighborsBase


class NearestNeighbors(KNeighborsBase, RadiusNeighborsBase):
    """Find the training rows nearest to a query, exactly.

    Parameters
    ----------
    n_neighbors : int, default=5
    radius : float, default=1.0
        The defaults of `kneighbors` and of `radius_neighbors`.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default="auto"
        All give the same neighbours in the same order. "auto" picks the fastest for the data.
    leaf_size : int, default=30
        Accepted and unused: leaves are sized for the processor.
    p : float, default=2
        The power of the Minkowski metric.
    metric : str or callable, default="minkowski"
        Any of scikit-learn's names, "gower", "precomputed", or a function of two rows.
    metric_params : dict, optional
        ``w`` for "minkowski"; ``V`` for "seuclidean"; ``V`` or ``VI`` for "mahalanobis";
        ``categorical`` for "gower"; or a function's keyword arguments.
    n_jobs : int, optional
        Threads. None uses every core.

    Attributes
    ----------
    effective_metric_, effective_metric_params_
        The metric under its plainest name: "euclidean" for Minkowski with ``p=2``.
    n_samples_fit_ : int

    Examples
    --------
    >>> NearestNeighbors(n_neighbors=1).fit([[1.7e9], [1.7e9 + 4]]).kneighbors([[1.7e9 + 3]])
    (array([[1.]]), array([[1]]))
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store the training rows, and index them."""
        return self._fit(X, None)
