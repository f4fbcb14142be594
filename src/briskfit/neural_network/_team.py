"""Several threads inside one kernel, for phases far shorter than a trip through the pool.

Every thread runs the same loop over phases. In each it claims the tasks that nobody has yet, and
then waits until all are finished. It waits only for tasks that are running, never for a thread to
arrive, so any number of threads completes the work, and with the same result.
"""

import numpy as np

from briskfit._core.atomics import fetch, fetch_add, fetch_max, yield_core
from briskfit._core.kernel import Array, helper

_SPINS = 4096  # a microsecond or two


def new_board(tasks: int) -> Array:
    """A cache line for the count of finished tasks, and one for each task's latest phase."""
    return np.zeros((1 + tasks, 8), np.int64)


@helper
def claim(board: Array, task: int, phase: int) -> bool:
    """Whether the caller is the one to do this task. Phases count from 1."""
    return fetch(board[1 + task]) < phase and fetch_max(board[1 + task], phase) < phase


@helper
def meet(board: Array, finished: int, due: int) -> None:
    """Report ``finished`` more tasks, and wait until ``due`` have been reported in all."""
    if finished:
        fetch_add(board[0], finished)
    spins = 0
    while fetch(board[0]) < due:
        spins += 1
        if spins % _SPINS == 0:
            yield_core()  # the thread that we wait for may be waiting for this core
