"""Turn raw data into columns of numbers. The text vectorizers are in `text`."""

from briskfit._core.passthrough import from_peer
from briskfit.feature_extraction import text

__all__ = ["text"]
__getattr__ = from_peer(__name__)
