import contextvars
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import sklearn
from threadpoolctl import threadpool_limits

from briskfit._core import blas, threads
from briskfit._core.blas import native_libraries, serial_blas
from briskfit._core.threads import blocks, checkpoint, count_threads, run
from tests.core.processes import PATIENCE, in_a_fork, needs_fork


def together(function, count=2):
    """Run ``function`` once on each of ``count`` threads of the pool."""
    barrier = threading.Barrier(count, timeout=PATIENCE)

    def task(_):
        barrier.wait()
        return function()

    return run(task, range(count), count)


@pytest.mark.parametrize("n_jobs", [None, 1, 3, -1])
def test_results_keep_their_order_even_when_nested(n_jobs):
    found = run(lambda row: run(lambda column: row * column, range(5)), range(7), n_jobs)
    assert found == np.outer(range(7), range(5)).tolist()
    assert run(abs, [], n_jobs) == []


def test_tasks_run_at_once_under_the_callers_settings():
    variable = contextvars.ContextVar("variable")
    variable.set("set")

    def look():
        return sklearn.get_config()["assume_finite"], variable.get(), count_threads(None)

    with sklearn.config_context(assume_finite=True):
        assert together(look, 3) == [(True, "set", 3)] * 3
    assert together(look, 3) == [(False, "set", 3)] * 3


def test_nested_work_stays_within_n_jobs():
    together(lambda: None, 6)  # leaves idle workers
    lock, running, most = threading.Lock(), 0, 0

    def leaf(_):
        nonlocal running, most
        with lock:
            running += 1
            most = max(most, running)
        time.sleep(0.005)
        with lock:
            running -= 1

    run(lambda _: run(leaf, range(6)), range(4), 2)
    assert most <= 2


def test_nested_work_may_ask_for_more_threads():
    assert run(lambda _: together(lambda: 1, 3), range(2), 1) == [[1, 1, 1]] * 2


def test_an_error_stops_the_other_tasks_before_it_is_raised():
    caller, ended = threading.get_ident(), []

    def task():
        if threading.get_ident() != caller:
            raise ArithmeticError("from a worker")
        try:
            for _ in range(PATIENCE * 1000):
                checkpoint()
                time.sleep(0.001)
            ended.append("ran on")
        finally:
            ended.append("unwound")

    with pytest.raises(ArithmeticError, match="from a worker"):
        together(task)
    assert ended == ["unwound"]


def test_an_interrupt_that_reaches_a_worker_does_not_kill_it(monkeypatch):
    caller, deaths = threading.get_ident(), []
    monkeypatch.setattr(threading, "excepthook", deaths.append)

    def task():
        if threading.get_ident() != caller:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        together(task)
    together(lambda: None, threads._pool.workers + 1)
    assert not deaths


def test_idle_workers_hold_no_data():
    array = np.zeros(3)
    reference = weakref.ref(array)
    together(array.sum)
    del array
    together(lambda: None, threads._pool.workers + 1)
    assert reference() is None


def test_count_threads(monkeypatch):
    assert (count_threads(5), count_threads(-1), count_threads(-999)) == (5, joblib.cpu_count(), 1)
    with serial_blas:
        held = count_threads(None)
    assert held == count_threads(None)
    with threadpool_limits(1, "openmp"):
        assert count_threads(None) == 1 or not native_libraries("openmp")
    monkeypatch.setenv("OMP_NUM_THREADS", "1,4")
    assert count_threads(None) == 1


def test_blocks():
    assert blocks(10, 4) == [(0, 3), (3, 6), (6, 10)]
    assert blocks(0, 4) == [(0, 0)]
    assert blocks(2, 0) == [(0, 1), (1, 2)]


def blas_threads():
    return {library.num_threads for library in native_libraries("blas")}


needs_blas = pytest.mark.skipif(not native_libraries("blas"), reason="BLAS cannot be controlled")


@needs_blas
def test_blas_is_as_the_caller_left_it_after_overlapping_holds():
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        with pytest.raises(ArithmeticError), serial_blas:
            other.submit(serial_blas.__enter__).result()
            raise ArithmeticError
        assert blas_threads() == {1}
        other.submit(serial_blas.__exit__).result()
        assert blas_threads() == {2}


class PerThreadBlas(threading.local):
    internal_api, num_threads = "mkl", 4

    def set_num_threads(self, count):
        self.num_threads = count


def test_a_blas_with_a_count_for_each_thread_is_held_on_the_workers_too(monkeypatch):
    library = PerThreadBlas()
    monkeypatch.setattr(blas, "_blas", lambda per_thread: [library] if per_thread else [])
    monkeypatch.setattr(threads, "_pool", threads._Pool())
    with serial_blas:
        with serial_blas:
            pass
        assert together(lambda: library.num_threads) == [1, 1]
    assert library.num_threads == 4


@needs_blas
def test_any_thread_can_hold_blas():
    def held():
        with serial_blas:
            return blas_threads()

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        assert other.submit(held).result() == {1}
        assert blas_threads() == {2}


@needs_fork
@needs_blas
def test_a_fork_gets_its_own_workers_and_drops_other_threads_holds_on_blas():
    together(lambda: None)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        other.submit(serial_blas.__enter__).result()
        try:
            assert in_a_fork(lambda: together(blas_threads)) == [{2}, {2}]
        finally:
            other.submit(serial_blas.__exit__).result()
