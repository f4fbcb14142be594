"""Decision trees."""

from briskfit._core.passthrough import from_peer

__getattr__ = from_peer(__name__)
