"""Linear models for regression and classification."""

from briskfit._core.passthrough import from_peer
from briskfit.linear_model._sgd import Perceptron, SGDClassifier, SGDRegressor

__all__ = ["Perceptron", "SGDClassifier", "SGDRegressor"]
__getattr__ = from_peer(__name__)
