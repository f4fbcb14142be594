"""Classical machine learning with scikit-learn's API, compiled for speed."""

from importlib import import_module
from typing import Any

from briskfit._core import passthrough

__version__ = "0.3.0"

# Imported on first use, so that `briskfit --help` waits for neither NumPy nor Numba.
_HOMES = {
    "AutoClassifier": "briskfit.auto",
    "AutoRegressor": "briskfit.auto",
    "ModelFileError": "briskfit.modelfile",
    "load": "briskfit.modelfile",
    "save": "briskfit.modelfile",
    "clone": "sklearn",
    "config_context": "sklearn",
    "get_config": "sklearn",
    "patch": "briskfit._switch",
    "read_table": "briskfit.tables",
    "set_config": "sklearn",
    "unpatch": "briskfit._switch",
}

passthrough.install()


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    try:
        if not name.startswith("_"):
            return import_module(f"briskfit.{name}")
    except ModuleNotFoundError as error:
        if error.name != f"briskfit.{name}":
            raise
    raise AttributeError(f"module 'briskfit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*globals(), *_HOMES])
