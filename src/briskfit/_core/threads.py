"""One pool of threads for all kernels.

The caller of `run` works on its own tasks, and idle workers join it. So a task may call `run`
again without deadlock, and the pool needs no size of its own. Cut work by the size of the data,
never by the number of threads, and the result will not depend on that number.
"""

import contextlib
import contextvars
import functools
import os
import threading
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import joblib
import sklearn

from briskfit._core.blas import make_thread_serial, native_libraries

Task = TypeVar("Task")
Result = TypeVar("Result")

_WAKE_SECONDS = 0.1  # Windows delivers Ctrl-C only between waits


class _Abandoned(BaseException):
    """Unwinds a task whose job has already failed or been interrupted."""


class _Job:
    def __init__(self, function: Callable[[Any], Any], tasks: list[Any], threads: int) -> None:
        self.function, self.tasks, self.threads = function, tasks, threads
        self.results: list[Any] = [None] * len(tasks)
        self.unclaimed = iter(range(len(tasks)))
        self.seats = min(threads, len(tasks)) - 1
        self.guests = 0
        self.error: BaseException | None = None
        parent = _current.get()
        self.lineage: tuple[_Job, ...] = () if parent is None else (*parent.lineage, parent)
        self.most_threads: int = max(threads, 1 if parent is None else parent.most_threads)
        self.helpers = 0  # of a root: the workers that are on it or on a job within it
        self.context = contextvars.copy_context()
        self.config = sklearn.get_config()

    @property
    def root(self) -> "_Job":
        return self.lineage[0] if self.lineage else self

    def work(self) -> None:
        token = _current.set(self)
        try:
            for index in self.unclaimed:
                checkpoint()
                self.results[index] = self.function(self.tasks[index])
        except BaseException as error:
            self.error = self.error or error
            if isinstance(error, KeyboardInterrupt):
                raise
        finally:
            _current.reset(token)


_current: contextvars.ContextVar[_Job | None] = contextvars.ContextVar("job", default=None)


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.changed = threading.Condition(threading.Lock())
        self.open: list[_Job] = []
        self.workers = 0

    def complete(self, job: _Job) -> None:
        try:
            with self.changed:
                while self.workers < job.threads - 1:
                    threading.Thread(target=self._serve, name="briskfit", daemon=True).start()
                    self.workers += 1
                self.open.append(job)
                self.changed.notify_all()
            job.work()
            self._drain(job)
        except BaseException as error:
            job.error = error
            self._drain(job)
            raise

    def _drain(self, job: _Job) -> None:
        """Wait for the job's guests to leave, and meanwhile help with jobs that they open."""
        while True:
            with self.changed:
                if job in self.open:
                    self.open.remove(job)
                if not job.guests:
                    return
                nested = self._take_seat(within=job)
                if nested is None:
                    self.changed.wait(_WAKE_SECONDS)
                    continue
            self._visit(nested)

    def _serve(self) -> None:
        make_thread_serial()
        while True:
            with self.changed:
                while (job := self._take_seat()) is None:
                    self.changed.wait()
                job.root.helpers += 1
            with contextlib.suppress(KeyboardInterrupt):  # the job's caller raises it
                self._visit(job)
            with self.changed:
                job.root.helpers -= 1
                if self.open:
                    self.changed.notify_all()
            del job  # an idle worker must not keep the caller's arrays alive

    def _take_seat(self, within: _Job | None = None) -> _Job | None:
        for job in self.open:
            has_room = job.root.helpers < job.most_threads - 1
            if job.seats and (has_room if within is None else within in job.lineage):
                job.seats -= 1
                job.guests += 1
                return job
        return None

    def _visit(self, job: _Job) -> None:
        own_config = sklearn.get_config()
        try:
            if job.config != own_config:
                sklearn.set_config(**job.config)
            job.context.copy().run(job.work)
        finally:
            with self.changed:
                job.seats = 0  # no task is left to claim
                job.guests -= 1
                self.changed.notify_all()
            if job.config != own_config:
                sklearn.set_config(**own_config)


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)

_cpu_count = functools.cache(joblib.cpu_count)


def count_threads(n_jobs: int | None) -> int:
    """The threads that ``n_jobs`` stands for. ``None`` is all that we are allowed."""
    if n_jobs is not None:
        return int(n_jobs) if n_jobs > 0 else max(1, _cpu_count() + 1 + int(n_jobs))
    if (job := _current.get()) is not None:
        return job.threads
    limits = [_cpu_count(), *(library.num_threads for library in native_libraries("openmp"))]
    if (variable := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()).isdecimal():
        limits.append(int(variable))
    return max(1, min(limits))


def checkpoint() -> None:
    """Leave a task whose caller has been interrupted. Long loops over kernels call this."""
    job = _current.get()
    if job is not None and (job.error or any(outer.error for outer in job.lineage)):
        raise _Abandoned


def run(
    function: Callable[[Task], Result], tasks: Iterable[Task], n_jobs: int | None = None
) -> list[Result]:
    """``[function(task) for task in tasks]``, on several threads.

    Tasks start in order, under the caller's scikit-learn configuration and context variables, and
    inherit ``n_jobs`` as the meaning of ``None``. The first error stops the rest and is raised
    here, after every running task has ended.
    """
    tasks = list(tasks)
    if len(tasks) == 1 and n_jobs is None:
        checkpoint()
        return [function(tasks[0])]
    job = _Job(function, tasks, count_threads(n_jobs))
    if job.seats > 0:
        _pool.complete(job)
    else:
        job.work()
    if job.error is not None:
        raise job.error
    return job.results


def blocks(count: int, size: int) -> list[tuple[int, int]]:
    """``range(count)`` as (start, stop) pairs of nearly equal length, at most ``size`` each."""
    pieces = max(1, -(-count // max(1, size)))
    return [(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces)]


def paired_blocks(count: int, size: int) -> list[tuple[int, int]]:
    """`blocks`, but one or an even number of them: an odd one would leave a thread idle."""
    pieces = -(-count // max(1, size))
    pieces += pieces > 1 and pieces % 2
    return blocks(count, -(-count // pieces))
