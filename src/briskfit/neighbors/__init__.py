"""Nearest neighbours: exact at any offset, and the same by every algorithm."""

from briskfit._core.passthrough import from_peer
from briskfit.neighbors._graph import (
    KNeighborsTransformer,
    RadiusNeighborsTransformer,
    kneighbors_graph,
    radius_neighbors_graph,
)
from briskfit.neighbors._k_nearest import KNeighborsClassifier, KNeighborsRegressor
from briskfit.neighbors._radius import RadiusNeighborsClassifier, RadiusNeighborsRegressor
from briskfit.neighbors._resample import CondensedNearestNeighbour, EditedNearestNeighbours
from briskfit.neighbors._trees import BallTree, KDTree
from briskfit.neighbors._unsupervised import NearestNeighbors

__all__ = [
    "BallTree",
    "CondensedNearestNeighbour",
    "EditedNearestNeighbours",
    "KDTree",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "kneighbors_graph",
    "radius_neighbors_graph",
]
__getattr__ = from_peer(__name__)
