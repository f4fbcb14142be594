"""Whether scikit-learn's metadata routing is on, and the error for metadata that needs it."""

from collections.abc import Collection
from typing import Any

from sklearn import get_config


def routes_metadata() -> bool:
    return get_config()["enable_metadata_routing"]


def refuse_unrouted(owner: Any, method: str, given: Collection[str]) -> None:
    if given and not routes_metadata():
        raise ValueError(
            f"{type(owner).__name__}.{method} cannot pass on {sorted(given)} until you call "
            "sklearn.set_config(enable_metadata_routing=True)."
        )
