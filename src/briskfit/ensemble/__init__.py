"""Forests, boosting and other ensembles."""

from briskfit._core.passthrough import from_peer
from briskfit.ensemble._hist_boosting import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

__all__ = [
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
]

__getattr__ = from_peer(__name__)
