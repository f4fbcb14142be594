"""The only user of Numba's private API: compile options and a disk cache that is safe to ship.

Numba's own cache misses edits to helpers in other files, lets two processes claim one file, and
raises on a damaged index or a read-only disk. Here each signature has a file of its own, named by
a hash of everything that decides its machine code. A file that cannot be read is a miss, and a
write that fails is forgotten. Other versions' files are deleted once they have lain unused.
"""

import contextlib
import functools
import gc
import hashlib
import pickle
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import config, serialize, types
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.registry import CPUDispatcher

from briskfit import __version__
from briskfit._core.files import cache_folder, replacing

_IMPORT = re.compile(rb"^from ([\w.]+) import (\([^)]*\)|.*)|^import ([\w.]+)", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_VERSIONS = __version__, numba.__version__, np.__version__, sys.implementation.cache_tag
#: How the names of these versions' files end.
_ENDING = f"-{hashlib.sha256(repr(_VERSIONS).encode()).hexdigest()[:8]}.kernel"
_YOUNG_OBJECTS = 50_000  # between garbage collections, while compiling
_GRACE_SECONDS = 30 * 86_400  # another environment may share the folder

#: Called with a kernel's name just before it is compiled, so that a front end can explain the wait.
compile_listeners: list[Callable[[str], None]] = []


def bounds_are_checked() -> bool:
    return bool(config.BOUNDSCHECK)


@functools.cache
def _read_module(name: str) -> tuple[bytes, frozenset[str]]:
    """A module's source, and the modules of its own package, or of ours, that it may import."""
    source = Path(getattr(sys.modules.get(name), "__file__", None) or "").read_bytes()
    imported = set()
    for origin, members, plain in _IMPORT.findall(source):
        module = (origin or plain).decode()
        imported.add(module)
        imported.update(f"{module}.{member.decode()}" for member in re.findall(rb"\w+", members))
    packages = {"briskfit", name.partition(".")[0]}
    return source, frozenset(each for each in imported if each.partition(".")[0] in packages)


def _sources(name: str) -> list[bytes]:
    """Every source file from which the module's kernels could take code or constants."""
    reached, waiting = set(), {name}
    while waiting:
        reached |= waiting
        named = {found for module in waiting for found in _read_module(module)[1]} - reached
        waiting = set(filter(_has_source, named))
    return [_read_module(each)[0] for each in sorted(reached)]


def _has_source(name: str) -> bool:
    return name in sys.modules and bool(vars(sys.modules[name]).get("__file__"))


@functools.cache
def _remember_sources(name: str) -> None:
    """Read them at import: after an upgrade, the files on disk are not the code that runs."""
    with contextlib.suppress(OSError):  # code with no file is not cached
        _sources(name)


@functools.cache
def _source_hash(name: str) -> str:
    return hashlib.sha256(b"".join(_sources(name))).hexdigest()


@functools.cache
def _prune(folder: Path) -> None:
    """Delete other versions' files that nobody has read lately. This version's all stay."""
    for path in folder.glob("*.kernel"):
        with contextlib.suppress(OSError):
            status = path.stat()
            idle = time.time() - max(status.st_atime, status.st_mtime)
            if idle > _GRACE_SECONDS and not path.name.endswith(_ENDING):
                path.unlink()


class _Cache(NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._name = function.__module__, function.__qualname__
        _remember_sources(self._module)

    def _path(self, signature: Any, codegen: Any) -> Path:
        identity = (
            (self._module, self._name, _source_hash(self._module), str(signature)),
            (codegen.magic_tuple(), bounds_are_checked(), int(config.OPT)),
        )
        digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
        return cache_folder() / f"{self._name}-{digest}{_ENDING}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with contextlib.suppress(Exception):
            entry = self._path(signature, context.codegen()).read_bytes()
            checksum, payload = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
            if hashlib.sha256(payload).digest() == checksum:
                return CompileResult._rebuild(context, *pickle.loads(payload))
        for listener in compile_listeners:
            listener(self._name)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            raise TypeError(f"Kernel {self._name} holds an address or a large array as a global.")
        with contextlib.suppress(OSError):
            payload = serialize.dumps(compiled._reduce())
            path = self._path(signature, compiled.codegen)
            path.parent.mkdir(parents=True, exist_ok=True)
            _prune(path.parent)
            with replacing(path) as file:
                file.write(hashlib.sha256(payload).digest() + payload)


class _LinkedOnly(JITCodeLibrary):
    """A helper's code, which is only ever copied into its callers.

    Numba would optimise it and make machine code of it, with all that it calls, at every level of
    nesting. Here each level is only simplified, and the kernel does the rest once.
    """

    @property
    def codegen(self) -> Any:
        return _WithoutMachineCode(self._codegen)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager(opt=0)  # it only inlines
        passes.run(self._final_module, builder)

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _WithoutMachineCode:
    def __init__(self, codegen: Any) -> None:
        self._codegen = codegen

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def set_env(self, name: str, environment: Any) -> None:
        """There is no address to store it at."""


class _HelperCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, library: Any, *rest: Any) -> None:
        super().__init__(typing, target, _LinkedOnly(target.codegen(), "helper"), *rest)


class _KernelCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        """Collect only young garbage, and seldom: a full collection goes through all of Numba."""
        thresholds = gc.get_threshold()
        gc.set_threshold(_YOUNG_OBJECTS, 2**30, 2**30)
        try:
            return super().compile_extra(function)
        finally:
            gc.set_threshold(*thresholds)


class _Helper(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile a helper again for each constant that a caller passes to it.
        return super().get_call_template([types.unliteral(each) for each in args], kws)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.py_func(*args, **kwargs)


class _Generic(_Helper):
    """A helper with one body for each class of named tuple that its first argument may be."""

    bodies: dict[type, Any]

    def case(self, kind: type) -> Callable[[Any], Any]:
        return lambda body: self.bodies.setdefault(kind, body)

    def compile(self, signature: Any) -> Any:
        body = self.bodies[signature[0].instance_class]
        entry_point = body.compile(signature)
        self.overloads[signature] = body.overloads[signature]
        return entry_point


def _options(allocates: bool, reorder: bool) -> dict[str, Any]:
    return {
        "nopython": True,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "_nrt": allocates,
        "fastmath": {"reassoc", "contract", "nsz"} if reorder else False,
    }


def make_kernel(function: Callable[..., Any], allocates: bool, reorder: bool) -> Any:
    options = _options(allocates, reorder) | {"nogil": True, "forceinline": False}
    dispatcher = CPUDispatcher(function, targetoptions=options, pipeline_class=_KernelCompiler)
    dispatcher._cache = _Cache(function)
    return dispatcher


def make_helper(function: Callable[..., Any], inline: bool, reorder: bool) -> Any:
    options = _options(False, reorder) | {"no_cpython_wrapper": True, "forceinline": inline}
    return _Helper(function, targetoptions=options, pipeline_class=_HelperCompiler)


def make_generic(declaration: Callable[..., Any]) -> Any:
    dispatcher = _Generic(declaration, targetoptions={"nopython": True})
    dispatcher.bodies = {}
    return dispatcher
