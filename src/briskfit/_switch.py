"""Answer a program's imports from scikit-learn and hmmlearn with briskfit's classes.

The peers' modules keep their contents, and only get a class that looks at who is asking. The
program gets ours. The peers themselves, installed libraries and pickle get the originals: the
first two lean on private details, and pickle would pour one class's state into another.
"""

import dis
import functools
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import PurePath
from types import FrameType, ModuleType
from typing import Any

#: Each of the peers' public modules that we mirror, and our own.
MIRRORS = {
    f"sklearn.{name}": f"briskfit.{name}"
    for name in (
        "cluster",
        "ensemble",
        "feature_extraction.text",
        "linear_model",
        "model_selection",
        "multiclass",
        "naive_bayes",
        "neighbors",
        "neural_network",
        "svm",
        "tree",
    )
} | {"hmmlearn.hmm": "briskfit.hmm"}

# The instructions behind `from module import name`, `import *` and `module.name`.
_SPELLED_OUT = {"IMPORT_FROM", "IMPORT_STAR", "CALL_INTRINSIC_1", "LOAD_ATTR", "LOAD_METHOD"}

#: The public names for which ours has been handed out since `patch`.
replaced: set[str] = set()
_included: set[str] = set()
_mirrored_by: dict[str, str] = {}  # each patched module, and the public module that it serves


def patch(*packages: str) -> None:
    """Make later imports from scikit-learn and hmmlearn give briskfit's class, where it has one.

    Parameters
    ----------
    *packages : str
        Installed packages that should get briskfit's classes too. Otherwise only code outside
        ``site-packages`` does.
    """
    if not _mirrored_by:
        replaced.clear()
    _included.update(packages)
    for public in MIRRORS:
        if find_spec(public.partition(".")[0]) is None:
            continue
        import_module(public)
        for name, module in list(sys.modules.items()):
            if _is_within(name, public) and type(module) is ModuleType:
                _mirrored_by[name] = public
                module.__class__ = _Patched


def unpatch() -> None:
    """Undo `patch`. Names that are already imported stay as they are."""
    for name in _mirrored_by:
        if isinstance(sys.modules.get(name), _Patched):
            sys.modules[name].__class__ = ModuleType
    _mirrored_by.clear()
    _included.clear()


class _Patched(ModuleType):
    def __reduce__(self) -> tuple[Any, ...]:
        """joblib sends a function's modules to its workers, but knows only plain ones."""
        return import_module, (self.__name__,)

    def __getattribute__(self, name: str) -> Any:
        found = super().__getattribute__(name)
        if name.startswith("_") or not callable(found):
            return found
        public, caller = _mirrored_by.get(self.__name__), sys._getframe().f_back
        if public is None or caller is None or not _is_program(caller):
            return found
        if vars(sys.modules[public]).get(name) is not found:
            return found
        # Pickle asks the defining module from C, and so seems to be the program making a call.
        if getattr(found, "__module__", None) == self.__name__ and not _spells_out(caller):
            return found
        ours = import_module(MIRRORS[public])
        if name not in ours.__all__:
            return found
        replaced.add(f"{public}.{name}")
        return getattr(ours, name)


def _is_within(module: str, package: str) -> bool:
    return f"{module}.".startswith(f"{package}.")


def _is_program(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__") or ""
    if module == "__main__" or any(_is_within(module, package) for package in _included):
        return True
    package = module.partition(".")[0]
    if package in ("sklearn", "hmmlearn", "briskfit") or package in sys.stdlib_module_names:
        return False
    return not _is_installed(frame.f_code.co_filename)


@functools.cache
def _is_installed(file: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(PurePath(file).parts)


def _spells_out(frame: FrameType) -> bool:
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] in _SPELLED_OUT
