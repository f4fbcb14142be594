"""Searches and cross-validation that do common work once. Splitters are scikit-learn's."""

from briskfit._core.passthrough import from_peer
from briskfit.model_selection._curves import learning_curve, validation_curve
from briskfit.model_selection._predict import cross_val_predict
from briskfit.model_selection._search import GridSearchCV, RandomizedSearchCV
from briskfit.model_selection._validation import cross_val_score, cross_validate

__all__ = [
    "GridSearchCV",
    "RandomizedSearchCV",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "learning_curve",
    "validation_curve",
]
__getattr__ = from_peer(__name__)
