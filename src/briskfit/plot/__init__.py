"""Pictures of data, of models and of their mistakes.

Each function draws on ``ax``, or on a new figure, and returns the axes.
"""

from briskfit.plot._classes import (
    calibration_curve,
    confusion_matrix,
    precision_recall_curve,
    roc_curve,
)
from briskfit.plot._numbers import prediction_error, residuals
from briskfit.plot._space import decision_boundary, scatter_by_class
from briskfit.plot._training import (
    bars,
    k_choice,
    learning_curve,
    loss_curve,
    search_heat_map,
    validation_curve,
)
from briskfit.tree._plot import plot_tree

__all__ = [
    "bars",
    "calibration_curve",
    "confusion_matrix",
    "decision_boundary",
    "k_choice",
    "learning_curve",
    "loss_curve",
    "plot_tree",
    "precision_recall_curve",
    "prediction_error",
    "residuals",
    "roc_curve",
    "scatter_by_class",
    "search_heat_map",
    "validation_curve",
]
