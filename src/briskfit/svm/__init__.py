"""Linear support vector machines."""

from briskfit._core.passthrough import from_peer
from briskfit.svm._linear import LinearSVC, LinearSVR

__all__ = ["LinearSVC", "LinearSVR"]
__getattr__ = from_peer(__name__)
