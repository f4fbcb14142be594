"""Set the process up for a command: to end tidily, and to be sparing where memory is short."""

import atexit
import gc
import os
import signal
import sys
from typing import Any

_BYTES_PER_THREAD = 120_000_000
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # glibc's numbers for these settings
_LARGE_BLOCK = 1 << 23


def take_over() -> None:
    """For a process that is ours alone."""
    # The libraries' many objects are no garbage, and walking them outlasts a small fit.
    gc.set_threshold(100_000, 50, 100)
    atexit.register(gc.freeze)
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:  # and not ignored, as by nohup
            signal.signal(number, _unwind)


def _unwind(number: int, frame: Any) -> None:
    """End as on an error, so that temporary files are removed."""
    signal.signal(number, signal.SIG_IGN)
    raise SystemExit(128 + number)


def import_lightly() -> None:
    """scikit-learn imports pandas and Arrow if it can, which no command needs."""
    sys.modules["pandas"] = None  # type: ignore[assignment]
    try:
        import sklearn  # noqa: F401
    finally:
        del sys.modules["pandas"]


def hold_little(limit: int) -> None:
    """Have the allocators return what is freed, and run no more threads than the limit feeds."""
    from briskfit._core.memory import glibc

    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    # Polars' allocator. A parent that uses Polars has set this too, and the last word counts.
    settings = os.environ.get("_RJEM_MALLOC_CONF"), "dirty_decay_ms:0,muzzy_decay_ms:0"
    os.environ["_RJEM_MALLOC_CONF"] = ",".join(filter(None, settings))
    if (threads := max(1, limit // _BYTES_PER_THREAD)) < (os.cpu_count() or 1):
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
            os.environ.setdefault(name, str(threads))
    if library := glibc():
        library.mallopt(_ARENA_MAX, 1)
        library.mallopt(_MMAP_THRESHOLD, _LARGE_BLOCK)
        library.mallopt(_TRIM_THRESHOLD, 2 * _LARGE_BLOCK)
