"""Feed-forward neural networks."""

from briskfit._core.passthrough import from_peer
from briskfit.neural_network._mlp import MLPClassifier, MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
__getattr__ = from_peer(__name__)
