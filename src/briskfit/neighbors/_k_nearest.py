"""Predict from the k nearest training rows."""

from typing import Any

from briskfit.neighbors._base import KNeighborsBase
from briskfit.neighbors._shared import SharesQueries
from briskfit.neighbors._supervised import Averager, Voter


class _KNearest(SharesQueries, KNeighborsBase):
    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())


class KNeighborsClassifier(Voter, _KNearest):
    """Give each row the commonest class among its k nearest training rows.

    A tied vote goes to the tied class with the nearest neighbour.

    Parameters
    ----------
    n_neighbors : int, default=5
    weights : {"uniform", "distance", "gaussian"} or callable, default="uniform"
        A neighbour at distance d counts 1, 1/d or exp(-2 (d/h)²), where h is the distance of the
        farthest neighbour. Under "distance", exact matches take the whole vote. A function is
        given the array of distances, and returns weights of the same shape.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As in `NearestNeighbors`.

    Attributes
    ----------
    classes_ : ndarray, or a list of them for several outputs
    outputs_2d_ : bool
    effective_metric_, effective_metric_params_, n_samples_fit_
        As in `NearestNeighbors`.

    Examples
    --------
    >>> model = KNeighborsClassifier(2).fit([[0], [10]], ["z", "b"])
    >>> model.predict([[1], [9]]).tolist()
    ['z', 'b']
    """


class KNeighborsRegressor(Averager, _KNearest):
    """Give each row the mean target of its k nearest training rows.

    The parameters are those of `KNeighborsClassifier`.

    Examples
    --------
    >>> KNeighborsRegressor(2).fit([[0], [1], [5]], [10, 20, 90]).predict([[0.4]])
    array([15.])
    """
