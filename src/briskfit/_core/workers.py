"""Hand tasks to the workers of a Dask scheduler. Dask is imported only when it is asked for."""

import contextlib
import copy
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self

import sklearn

import briskfit
from briskfit._core import params, threads
from briskfit._core.estimator import Estimator

_CONNECT_SECONDS, _WORKER_SECONDS = 5, 15
_MOST_SENDS = 3
_TASKS_PER_THREAD = 2  # under way, so that no thread waits for its next


def _is_client(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("distributed"), "Client", ()))


CLIENT = params.NONE | params.Rule(
    "a Dask client or a scheduler's address",
    lambda value: _is_client(value) or (isinstance(value, str) and value.strip()),
)


class TakesClient(Estimator):
    """A connection cannot be copied: clones share it, and a stored estimator has none."""

    client: Any = None

    def __sklearn_clone__(self) -> Self:
        if self.client is None:
            return super().__sklearn_clone__()
        detached = copy.copy(self)
        detached.client = None
        twin = detached.__sklearn_clone__()
        twin.client = self.client
        return twin

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__getstate__())
        if self.client is not None:
            twin.client = self.client
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state if self.client is None else state | {"client": None}


def _distributed() -> Any:
    try:
        return import_module("distributed")
    except ImportError as error:
        message = "Work on several machines needs Dask: pip install 'briskfit[dask]'."
        raise ImportError(message) from error


@contextlib.contextmanager
def connected(client: Any) -> Iterator[Any]:
    """``client`` itself or, for an address, a client that lasts as long as the block."""
    if not isinstance(client, str):
        yield client
        return
    try:
        opened = _distributed().Client(client, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"No Dask scheduler answers at {client!r}. Start one with `dask scheduler`, and give "
            "the address that it prints, such as tcp://HOST:8786."
        ) from error
    with opened:
        yield opened


def count_worker_threads(client: Any) -> int:
    _require_open(client)
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError as error:
        address = client.scheduler.address
        raise ConnectionError(
            f"The Dask scheduler at {address} has no workers. Start one: dask worker {address}"
        ) from error
    return max(1, sum(client.nthreads().values()))


def _require_open(client: Any) -> None:
    if client.status != "running":
        raise ConnectionError("The Dask client is closed, or has lost its scheduler.")


@dataclass(repr=False, eq=False)
class _Parcel:
    """All that any task needs. It travels to each worker once; a task is then only a number."""

    function: Callable[[Any, Any], Any]
    common: Any
    tasks: Sequence[Any]
    config: dict[str, Any]
    version: str


def _perform(parcel: _Parcel, index: int) -> Any:
    if parcel.version != briskfit.__version__:
        raise RuntimeError(
            f"A worker has briskfit {briskfit.__version__}, and the caller {parcel.version}."
        )
    task = copy.deepcopy(parcel.tasks[index])  # it may be used up, and may have to run again
    with sklearn.config_context(**parcel.config):
        # Dask has a task for each of the worker's threads, so each keeps to one.
        return threads.run(lambda _: parcel.function(parcel.common, task), [None], 1)[0]


def spread(
    client: Any,
    function: Callable[[Any, Any], Any],
    common: Any,
    tasks: Sequence[Any],
    done: Callable[[int, Any], None],
    admit: Callable[[int], bool] = lambda index: True,
) -> None:
    """Call ``done(index, function(common, tasks[index]))`` for each task that is admitted.

    Dask repeats the tasks of a worker that dies. If the parcel dies with the last worker that held
    it, it is sent again.
    """
    parcel = _Parcel(function, common, tasks, sklearn.get_config(), briskfit.__version__)
    admitted, lost = filter(admit, range(len(tasks))), list[int]()

    def claim() -> int | None:
        return lost.pop() if lost else next(admitted, None)

    for _ in range(_MOST_SENDS):
        if not (cancelled := _send(client, parcel, claim, done)):
            return
        lost += cancelled
    _require_open(client)
    raise ConnectionError(f"The Dask workers were lost {_MOST_SENDS} times. Their logs say why.")


def _send(
    client: Any, parcel: _Parcel, claim: Callable[[], int | None], done: Callable[[int, Any], None]
) -> list[int]:
    """Run tasks until none is left or the parcel is lost. Returns those that were cancelled."""
    room = _TASKS_PER_THREAD * count_worker_threads(client)
    sent = client.scatter(parcel, broadcast=True, hash=False)
    finished = _distributed().as_completed(loop=client.loop)
    running: dict[Any, int] = {}
    cancelled: list[int] = []
    try:
        while True:
            while not cancelled and len(running) < room and (index := claim()) is not None:
                future = client.submit(_perform, sent, index, pure=False)
                running[future] = index
                finished.add(future)
            if not running:
                return cancelled
            future = next(finished)
            index = running.pop(future)
            try:
                result = future.result()
            except _distributed().CancelledError:
                cancelled.append(index)
            else:
                done(index, result)
            future.release()
    finally:
        for future in (*running, sent):
            future.release()
