"""Where tasks run: our pool for code known to be thread-safe, joblib for any other, or Dask."""

import math
import threading
import warnings
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Protocol

import joblib
import scipy.sparse as sp
from sklearn.utils.parallel import Parallel, delayed

from briskfit._core import threads
from briskfit._core.estimator import Estimator
from briskfit._core.parts import code_within, is_thread_safe
from briskfit._core.random import key_from
from briskfit._core.workers import count_worker_threads, spread
from briskfit.model_selection._data import Params
from briskfit.model_selection._progress import no_progress_bar, progress_bar

#: Each running task copies its rows. Past this total, threads go to the fits within fewer tasks.
_MOST_COPIED_BYTES = 2**30
# On few rows, tasks that come faster than two in this time are mostly Python, and threads would
# only wait for each other's interpreter lock.
_FEW_BYTES, _BRIEF_SECONDS = 2**20, 0.005


class Executor(Protocol):
    """Runs ``function(common, task)`` for many tasks. Both arguments can be pickled."""

    #: How many tasks may run at once.
    workers: int
    #: Whether tasks see the caller's objects, and not copies of them.
    shares_memory: bool
    #: For `give_seeds`, if tasks would otherwise draw from one generator in no fixed order.
    seed: int | None

    def run(
        self,
        function: Callable[[Any, Any], Any],
        common: Any,
        tasks: Sequence[Any],
        admit: Callable[[int], bool],
        done: Callable[[int, Any], None],
    ) -> None:
        """Start tasks in order. ``admit`` is asked, as late as can be, whether one is still wanted,
        and ``done`` gets its result. Both take the task's index, in the caller's process.
        """

    def call(self, function: Callable[[], Any]) -> Any:
        """Do one piece of work in the caller's process, within this executor's limits."""


class Pool:
    shares_memory = True

    def __init__(self, n_jobs: int | None, task_bytes: int, seed: int | None) -> None:
        self._threads, self.seed = threads.count_threads(n_jobs), seed
        self.workers = max(1, min(self._threads, _MOST_COPIED_BYTES // max(1, task_bytes)))
        self._may_be_brief = task_bytes < _FEW_BYTES

    def run(self, function: Any, common: Any, tasks: Sequence[Any], admit: Any, done: Any) -> None:
        lock, admitted = threading.Lock(), filter(admit, range(len(tasks)))

        finished, over = 0, threading.Event()

        def claim() -> int | None:
            threads.checkpoint()
            with lock:
                return next(admitted, None)

        def stand_by() -> None:
            before = -2
            while finished - before >= 2:
                before = finished
                if over.wait(_BRIEF_SECONDS):
                    return

        def work(worker: int) -> None:
            nonlocal finished
            if worker and self._may_be_brief:
                stand_by()
            try:
                while (index := claim()) is not None:
                    result = function(common, tasks[index])
                    with lock:
                        done(index, result)
                        finished += 1
            finally:
                over.set()

        # scikit-learn saves and restores the warning filters, which threads can leave mixed up.
        with warnings.catch_warnings():
            threads.run(work, range(min(self.workers, len(tasks))), self._threads)

    def call(self, function: Callable[[], Any]) -> Any:
        return threads.run(lambda _: function(), [None], self._threads)[0]


class Joblib:
    seed: int | None = None

    def __init__(self, n_jobs: int | None, pre_dispatch: Any) -> None:
        self._options = {"n_jobs": n_jobs, "pre_dispatch": pre_dispatch or "2*n_jobs"}
        self.workers = joblib.effective_n_jobs(n_jobs)
        self.shares_memory = self.workers == 1

    def run(self, function: Any, common: Any, tasks: Sequence[Any], admit: Any, done: Any) -> None:
        if self.workers == 1:
            for index in filter(admit, range(len(tasks))):
                threads.checkpoint()
                done(index, function(common, tasks[index]))
            return
        try:
            parallel = Parallel(return_as="generator", **self._options)
        except ValueError:  # the backend can return results only at the end
            parallel = Parallel(**self._options)
        admitted = filter(admit, range(len(tasks)))
        calls = (delayed(_numbered)(index, function, common, tasks[index]) for index in admitted)
        for index, result in parallel(calls):
            done(index, result)

    def call(self, function: Callable[[], Any]) -> Any:
        return function()


class Dask(Pool):
    """Tasks go to a client's workers. What `call` does stays here, on our pool."""

    shares_memory = False

    def __init__(self, client: Any, n_jobs: int | None, seed: int | None) -> None:
        super().__init__(n_jobs, 0, seed)
        self._client, self.workers = client, count_worker_threads(client)

    def run(self, function: Any, common: Any, tasks: Sequence[Any], admit: Any, done: Any) -> None:
        spread(self._client, function, common, tasks, done, admit)


def _numbered(index: int, function: Any, common: Any, task: Any) -> tuple[int, Any]:
    return index, function(common, task)


def map_tasks(executor: Executor, function: Any, common: Any, tasks: Sequence[Any]) -> list[Any]:
    """``function(common, (number, task))`` for each task."""
    results: list[Any] = [None] * len(tasks)
    with progress_bar(len(tasks), wanted=True) as advance:

        def done(index: int, result: Any) -> None:
            results[index] = result
            advance(1)

        executor.run(
            partial(_quietly, function), common, list(enumerate(tasks)), lambda _: True, done
        )
    return results


def _quietly(function: Any, common: Any, task: Any) -> Any:
    with no_progress_bar():
        return function(common, task)


def choose_executor(
    estimator: Any,
    candidates: Iterable[Params],
    X: Any,
    n_jobs: int | None,
    pre_dispatch: Any,
    *,
    runs_user_code: bool = False,
    client: Any = None,
) -> Executor:
    values = {id(value): value for candidate in candidates for value in candidate.values()}
    parts = list(code_within([estimator, *values.values()]))
    is_ours = any(isinstance(part, Estimator) for part in parts)
    if client is None and not (is_ours and not runs_user_code and all(map(is_thread_safe, parts))):
        return Joblib(n_jobs, pre_dispatch)
    seed = key_from(None) if any(map(_is_unseeded, parts)) else None
    return Pool(n_jobs, _count_bytes(X), seed) if client is None else Dask(client, n_jobs, seed)


def give_seeds(model: Any, seed: int | None, fold: int) -> Any:
    """Seed what is unseeded in a clone, so that ``np.random.seed`` fixes the result."""
    for place, part in enumerate(() if seed is None else code_within([model])):
        if _is_unseeded(part):
            part.random_state = zlib.crc32(repr((seed, fold, place)).encode())
    return model


def _is_unseeded(part: Any) -> bool:
    return getattr(part, "random_state", 0) is None


def _count_bytes(X: Any) -> int:
    """Roughly. A list's copy holds only references."""
    return 12 * X.nnz if sp.issparse(X) else 8 * math.prod(getattr(X, "shape", None) or [len(X)])
