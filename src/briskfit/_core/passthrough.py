"""Make ``briskfit.X`` work for scikit-learn's plumbing, and explain the learners that we lack."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

_PLUMBING = frozenset(
    {
        "base",
        "calibration",
        "callback",
        "compose",
        "datasets",
        "decomposition",
        "dummy",
        "exceptions",
        "experimental",
        "feature_selection",
        "frozen",
        "impute",
        "inspection",
        "kernel_approximation",
        "metrics",
        "multioutput",
        "pipeline",
        "preprocessing",
        "random_projection",
        "utils",
    }
)


def _peer_name(name: str) -> str:
    return "sklearn" + name.removeprefix("briskfit")


class _Plumbing:
    """An import hook, asked last, that answers with scikit-learn's own module."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        family = rest.partition(".")[0]
        if package != "briskfit" or not rest or find_spec(f"sklearn.{family}") is None:
            return None
        # The peer's learners live in its private modules, and must not pass for ours.
        if (family not in _PLUMBING and "._" in name) or find_spec(_peer_name(name)) is None:
            return None
        if family not in _PLUMBING and rest == family:
            if path != sys.modules[package].__path__:  # pytest looks in other folders first
                return None
            message = f"briskfit has no {family} module; import {_peer_name(name)} instead."
            raise ModuleNotFoundError(message, name=name)
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        peer = import_module(_peer_name(module.__name__))
        public = getattr(peer, "__all__", [name for name in vars(peer) if name[0] != "_"])
        vars(module).update(
            __doc__=peer.__doc__,
            __all__=public,
            __getattr__=lambda name: getattr(peer, name),
            __dir__=lambda: dir(peer),
        )


def install() -> None:
    sys.meta_path.append(_Plumbing())


def from_peer(module: str) -> Callable[[str], Any]:
    """A module-level ``__getattr__`` for a module that mirrors one of scikit-learn's.

    Plumbing that lives beside the learners (``KFold``, ``DictVectorizer``) passes through. A
    learner does not: nobody should believe that they run ours when they don't.
    """

    def lookup(name: str) -> Any:
        peer = _peer_name(module)
        found = None if name.startswith("_") else getattr(import_module(peer), name, None)
        if found is None or isinstance(found, ModuleType):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        if hasattr(found, "predict") or hasattr(found, "fit_predict"):
            raise ImportError(f"briskfit has no {name}; use `from {peer} import {name}`.")
        return found

    return lookup
