"""Hold BLAS at one thread while we use it.

BLAS's thread count belongs to the whole process and changes its rounding, so products run
single-threaded and our pool supplies the parallelism. The guard counts its holders: the first one
in lowers the count, and the last one out puts back what the caller had.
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


class _Guard:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: list[int] = []
        self._counts: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._counts = [(each, each.num_threads) for each in native_libraries("blas")]
                for library, _ in self._counts:
                    library.set_num_threads(1)
            self._holders.append(threading.get_ident())

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._holders.remove(threading.get_ident())
            self._restore_if_free()

    def _restore_if_free(self) -> None:
        if not self._holders:
            for library, count in self._counts:
                library.set_num_threads(count)
            self._counts = []

    def after_fork(self) -> None:
        """Only the forking thread lives on in the child, so only its holds do."""
        self._lock = threading.Lock()
        self._holders = [each for each in self._holders if each == threading.get_ident()]
        self._restore_if_free()


#: ``with serial_blas:`` goes around every BLAS call that affects a result.
serial_blas = _Guard()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.after_fork)
