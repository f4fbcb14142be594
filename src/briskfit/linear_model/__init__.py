"""Linear models for regression and classification."""

from briskfit._core.passthrough import from_peer

__all__: list[str] = []
__getattr__ = from_peer(__name__)
