"""Turn a classifier for two classes into one for many."""

from briskfit._core.passthrough import from_peer
from briskfit.multiclass._one_vs_rest import OneVsRestClassifier

__all__ = ["OneVsRestClassifier"]
__getattr__ = from_peer(__name__)
