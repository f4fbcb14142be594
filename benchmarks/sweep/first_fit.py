"""What compiling adds to an estimator's first fit and predict."""

import multiprocessing
import os
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

from benchmarks.sweep.timing import calls
from benchmarks.sweep.twins import Twin


def _first_less_second(cache: str, twin: Twin, size: str, interface: str) -> float | None:
    os.environ["NUMBA_CACHE_DIR"] = cache
    warnings.simplefilter("ignore")
    times = {}
    for step, call in calls(twin, "briskfit", size, interface, 0):
        for sign in (1, -1):
            start = time.perf_counter()
            call()
            times[step, sign] = sign * (time.perf_counter() - start)
    return sum(times.values()) if times else None


def compile_seconds(twin: Twin, size: str, interface: str) -> float | None:
    """Measured in a new process with an empty kernel cache. None if there is no such case."""
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, context) as process:
        return process.submit(_first_less_second, folder, twin, size, interface).result()
