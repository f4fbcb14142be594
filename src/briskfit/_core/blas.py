"""Hold BLAS at one thread while we use it.

BLAS's thread count belongs to the whole process and changes its rounding, so products run
single-threaded and our pool supplies the parallelism. The guard counts its holders: the first one
in lowers the count, and the last one out puts back what the caller had. Some builds keep a count
for each thread instead, and there each holder lowers its own.
"""

import functools
import os
import threading
from typing import Any

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the scan finds it)
from threadpoolctl import ThreadpoolController

_scan = functools.cache(ThreadpoolController)


@functools.cache
def native_libraries(kind: str) -> list[Any]:
    """The loaded libraries of one kind, "blas" or "openmp"."""
    return _scan().select(user_api=kind).lib_controllers


@functools.cache
def _blas(*, per_thread: bool) -> list[Any]:
    """The BLAS libraries whose count belongs to the calling thread, or else the others."""
    return [
        library
        for library in native_libraries("blas")
        if per_thread
        == (
            library.internal_api == "mkl"
            or (library.internal_api == "openblas" and library.threading_layer == "openmp")
        )
    ]


def _set_count(library: Any, count: int) -> None:
    # threadpoolctl lets only one thread steer OpenBLAS, and silently ignores the others.
    release = getattr(library, "clear_controlling_thread", lambda force: None)
    release(force=True)
    library.set_num_threads(count)
    release(force=True)


def _lower(*, per_thread: bool) -> list[tuple[Any, int]]:
    """Set the libraries to one thread, and return the counts to put back."""
    counts = [(library, library.num_threads) for library in _blas(per_thread=per_thread)]
    for library, count in counts:
        if count != 1:
            _set_count(library, 1)
    return counts


def _restore(counts: list[tuple[Any, int]]) -> None:
    for library, count in counts:
        if count != 1:
            _set_count(library, count)


def make_thread_serial() -> None:
    """For the pool's workers, which another thread's hold covers only if the count is shared."""
    _lower(per_thread=True)


class _Guard:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holds: dict[int, list[Any]] = {}  # by thread: its own counts before each hold
        self._counts: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._holds:
                self._counts = _lower(per_thread=False)
            self._holds.setdefault(threading.get_ident(), []).append(_lower(per_thread=True))

    def __exit__(self, *error: object) -> None:
        with self._lock:
            own = self._holds[threading.get_ident()]
            _restore(own.pop())
            if not own:
                del self._holds[threading.get_ident()]
            self._restore_if_free()

    def _restore_if_free(self) -> None:
        if not self._holds:
            _restore(self._counts)
            self._counts = []

    def before_fork(self) -> None:
        self._lock.acquire()

    def after_fork(self, *, in_child: bool) -> None:
        """Only the forking thread lives on in the child, so only its holds do."""
        if in_child:
            survivor = threading.get_ident()
            self._holds = {key: own for key, own in self._holds.items() if key == survivor}
            self._restore_if_free()
        self._lock.release()


#: ``with serial_blas:`` goes around every BLAS call that affects a result.
serial_blas = _Guard()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=serial_blas.before_fork,
        after_in_parent=functools.partial(serial_blas.after_fork, in_child=False),
        after_in_child=functools.partial(serial_blas.after_fork, in_child=True),
    )
