"""Turn a metric's name and parameters into something that a route can search.

Most metrics are a norm of the difference between two rows, once the rows are *embedded*: cosine
distance is half the squared distance between unit vectors, haversine follows from the chord through
the globe, and so on. The rest give a table of distances.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric, pairwise_distances

from briskfit._core.blas import serial_blas
from briskfit._core.distance import middle
from briskfit._core.kernel import Array, readonly
from briskfit.neighbors._gower import gower_table, nan_euclidean_table
from briskfit.neighbors._tables import fill_set_distances
from briskfit.neighbors._tree_search import LARGEST, POWERS, SIZES, SQUARES, UNEQUAL, Norm

# Embedding rounds. Dropping the last 12 bits lets distances that should be equal tie again.
_GRAIN = 1 << 12

_POWERS = {
    **dict.fromkeys(["euclidean", "l2"], 2),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], 1),
    **dict.fromkeys(["chebyshev", "infinity"], np.inf),
}
# The weights of (both, one, neither) in the numerator and in the denominator.
_SET_FORMULAS = {
    "jaccard": ((0, 1, 0), (1, 1, 0)),
    "dice": ((0, 1, 0), (2, 1, 0)),
    "rogerstanimoto": ((0, 2, 0), (1, 2, 1)),
    "sokalmichener": ((0, 2, 0), (1, 2, 1)),
    "sokalsneath": ((0, 2, 0), (1, 2, 0)),
    "russellrao": ((0, 1, 1), (1, 1, 1)),
}
_PARAMETERS = {
    **dict.fromkeys(["minkowski", "p"], ("p", "w")),
    "nan_euclidean": (),
    "seuclidean": ("V",),
    "mahalanobis": ("V", "VI"),
    "gower": ("categorical",),
}

KD_TREE_METRICS = [*_POWERS, "minkowski", "p"]
BALL_TREE_METRICS = [
    *KD_TREE_METRICS,
    *_SET_FORMULAS,
    *["seuclidean", "mahalanobis", "hamming", "canberra", "braycurtis", "haversine", "pyfunc"],
]
SPARSE_METRICS = ["euclidean", "l2", "manhattan", "cityblock", "l1", "cosine", "precomputed"]
METRICS = [
    *BALL_TREE_METRICS,
    *["cosine", "correlation", "sqeuclidean", "yule", "nan_euclidean", "precomputed", "gower"],
]


def _unchanged(values: Any, is_query: bool = False) -> Any:
    return values


class Metric(NamedTuple):
    """Either a ``norm`` or a ``table``; precomputed distances have neither."""

    norm: Norm | None = None
    finish: Callable[[Array], Array] = _unchanged  # from reduced distances to true ones
    embed: Callable[[Any, bool], Any] = _unchanged  # takes rows, and whether they are queries
    table: Callable[[Any, Any], Array] | None = None

    def from_point(self, point: Array, X: Array) -> Array:
        """The distance to each dense row, without a search."""
        point, X = self.embed(point[None], True), self.embed(X, False)
        if self.table is not None:
            return self.table(point, X)[0]
        assert self.norm is not None
        gaps, kind = abs(X - point), self.norm.kind
        if kind == LARGEST:
            return self.finish(gaps.max(axis=1))
        terms = gaps > 0 if kind == UNEQUAL else gaps ** (1 if kind == SIZES else self.norm.power)
        return self.finish(terms.sum(axis=1))


def resolve(name: Any, params: dict[str, Any], X: Any) -> Metric:
    """The metric, for the training rows ``X``."""
    if isinstance(name, DistanceMetric):
        return Metric(table=name.pairwise)
    if name == "pyfunc":
        if "func" not in params:
            raise ValueError('metric="pyfunc" needs metric_params={"func": a function}.')
        params = dict(params)
        name = params.pop("func")
    if callable(name):
        return Metric(table=functools.partial(_call_on_pairs, name, params))
    if set(params) - set(_PARAMETERS.get(name, ())):
        if name in _PARAMETERS or (name in _POWERS and set(params) != {"w"}):
            raise TypeError(f"The {name} metric cannot take the parameters {sorted(params)}.")
        return _from_library(name, params)
    if name in _POWERS or name in ("minkowski", "p"):
        return _minkowski(_POWERS.get(name, params.get("p", 2)), params.get("w"), X)
    if name in _SET_FORMULAS:
        table = functools.partial(_set_table, X.shape[1], np.array(_SET_FORMULAS[name]))
        return Metric(embed=_pack_bits, table=table)
    match name:
        case "sqeuclidean":
            return Metric(Norm(SQUARES))
        case "hamming":
            return Metric(Norm(UNEQUAL), lambda counts: counts / X.shape[1])
        case "cosine" | "correlation":
            embed = functools.partial(_directions, centred=name == "correlation")
            return Metric(Norm(SQUARES, grain=_GRAIN), lambda squares: squares / 2, embed)
        case "haversine":
            return Metric(Norm(SQUARES, grain=_GRAIN), _arcs, _on_globe)
        case "seuclidean":
            return _standardised(params.get("V"), X)
        case "mahalanobis":
            return _mahalanobis(params, X)
        case "gower":
            return Metric(table=gower_table(X, params["categorical"]))
        case "nan_euclidean":
            return Metric(table=nan_euclidean_table(X))
        case "precomputed":
            return Metric()
    return _from_library(name, params)


def _call_on_pairs(function: Any, params: dict[str, Any], queries: Any, X: Any) -> Array:
    if sp.issparse(X) or sp.issparse(queries):
        return pairwise_distances(queries, X, metric=function, **params)
    return cdist(queries, X, functools.partial(function, **params) if params else function)


def _from_library(name: str, params: dict[str, Any]) -> Metric:
    def table(queries: Any, X: Array) -> Array:
        if name == "yule" or name in _SET_FORMULAS:
            queries, X = queries != 0, X != 0
        return cdist(queries, X, "cityblock" if _POWERS.get(name) == 1 else name, **params)

    return Metric(table=table)


def _per_column(name: str, values: Any, *shape: int) -> Array:
    values = np.asarray(values, np.float64)
    if values.shape != shape or not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite and of shape {shape}; got shape {values.shape}.")
    return values


def _mapped(X: Array, norm: Norm, finish: Any, change: Callable[[Array], Array]) -> Metric:
    """A norm after a linear map, which is applied around an origin among the rows."""
    origin = middle(X)
    return Metric(norm._replace(grain=_GRAIN), finish, lambda rows, _: change(rows - origin))


def _minkowski(power: Any, weights: Any, X: Any) -> Metric:
    if power is None or not power > 0:
        raise ValueError(f"The Minkowski metric needs a p above 0, not {power}.")
    special: dict[float, Metric] = {
        1: Metric(Norm(SIZES)),
        2: Metric(Norm(SQUARES), np.sqrt),
        np.inf: Metric(Norm(LARGEST)),
    }
    plain = special.get(power, Metric(Norm(POWERS, float(power)), lambda sums: sums ** (1 / power)))
    if weights is None:
        return plain
    weights = _per_column("w", weights, X.shape[1])
    if weights.min() < 0:
        raise ValueError("A weight in w is negative.")
    scales = np.where(weights > 0, weights ** (1 / power), 0)
    assert plain.norm is not None
    return _mapped(X, plain.norm, plain.finish, lambda rows: rows * scales)


def _standardised(variances: Any, X: Array) -> Metric:
    if variances is None:
        variances = np.var(X - middle(X), axis=0, ddof=len(X) > 1)
        variances[variances == 0] = 1
    variances = _per_column("V", variances, X.shape[1])
    if variances.min() <= 0:
        raise ValueError(f"V must be positive; column {variances.argmin()} has {variances.min()}.")
    deviations = np.sqrt(variances)
    return _mapped(X, Norm(SQUARES), np.sqrt, lambda rows: rows / deviations)


def _mahalanobis(params: dict[str, Any], X: Array) -> Metric:
    """Whiten by a square root of the inverse covariance, found with its diagonal scaled to 1."""
    name = "V" if params.get("VI") is None else "VI"
    with serial_blas:
        matrix = params.get(name)
        if matrix is None:
            matrix = np.atleast_2d(np.cov(X - middle(X), rowvar=False))
        matrix = _per_column(name, matrix, X.shape[1], X.shape[1])
        units = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
        values, vectors = np.linalg.eigh((matrix + matrix.T) / 2 / np.outer(units, units))
    if values[0] < -1e-9 * abs(values[-1]):  # no change of coordinates makes this a norm
        with serial_blas:
            inverse = matrix if name == "VI" else np.linalg.inv(matrix)
        return Metric(table=functools.partial(_indefinite_table, name, inverse))
    if name == "VI":
        root = units[:, None] * vectors * np.sqrt(values.clip(0))
    else:
        root = vectors / units[:, None] / np.sqrt(np.where(values > 1e-14, values, np.inf))
    # Not BLAS, whose rounding depends on a row's place: equal rows must stay equal.
    return _mapped(X, Norm(SQUARES), np.sqrt, lambda rows: np.einsum("ij,jk", rows, root))


def _indefinite_table(name: str, inverse: Array, queries: Array, X: Array) -> Array:
    table = cdist(queries, X, "mahalanobis", VI=inverse)
    if np.isnan(table).any():
        raise ValueError(
            f"A squared Mahalanobis distance is negative: {name} must be positive semi-definite."
        )
    return table


def _directions(X: Any, is_query: bool, *, centred: bool) -> Any:
    """Unit vectors. A row of zeros points along an extra column, at right angles to all others."""
    if sp.issparse(X):
        X = sp.csr_array(X, dtype=np.float64, copy=True)
        owners = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        lengths = np.sqrt(np.bincount(owners, X.data**2, X.shape[0]))
        X.data /= np.where(lengths > 0, lengths, 1)[owners]
        extra = sp.csr_array(np.outer(lengths == 0, [is_query, not is_query]))
        return sp.hstack([X, extra], "csr")
    result = np.zeros((len(X), X.shape[1] + 2))
    rows = result[:, :-2]
    rows[:] = X
    if centred:
        rows -= rows[:, :1].copy()
        rows -= rows.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    rows /= np.where(lengths > 0, lengths, 1)[:, None]
    result[:, -2 if is_query else -1] = lengths == 0
    return result


def _on_globe(X: Array, is_query: bool) -> Array:
    if X.shape[1] != 2:
        raise ValueError("metric='haversine' takes 2 dimensions: latitude and longitude.")
    latitude, longitude = np.asarray(X, np.float64).T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


def _arcs(squared_chords: Array) -> Array:
    return 2 * np.arcsin(np.minimum(np.sqrt(squared_chords) / 2, 1))


def _pack_bits(X: Array, is_query: bool) -> Array:
    packed = np.packbits(X != 0, axis=1)
    return np.ascontiguousarray(np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8)))).view(np.uint64)


def _set_table(width: int, formula: Array, queries: Array, X: Array) -> Array:
    table = np.empty((len(queries), len(X)))
    fill_set_distances(readonly(queries), readonly(X), width, formula, table)
    return table
