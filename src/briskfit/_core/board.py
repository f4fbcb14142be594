"""Several threads inside one kernel, for steps far shorter than a trip through the pool.

The threads share a *board*. In each step a thread claims the tasks that nobody has yet, and hands
them in. It waits only for tasks that are running, never for a thread to arrive, so any number of
threads completes the work, and with the same result. Either every thread runs the same loop over
the steps and `meet`s the others after each, or a leader `announce`s steps and the others follow.
"""

import numpy as np

from briskfit._core.atomics import fetch, fetch_add, fetch_max, yield_core
from briskfit._core.kernel import Array, helper

# The rows of the board, each a pair of cache lines. One for each task follows.
_STEPS, _CLOSED, _FINISHED, _CLAIMS = range(4)

_EAGER_LOOKS = 4000  # after this many, a waiting thread offers its core to others between looks
_PATIENT_LOOKS = 20_000  # after this many, a follower stops looking


def new_board(tasks: int) -> Array:
    return np.zeros((_CLAIMS + tasks, 16), np.int64)


def set_closed(board: Array, closed: bool) -> None:
    """Nobody goes on waiting at a closed board."""
    board[_CLOSED, 0] = closed


def is_closed(board: Array) -> bool:
    return bool(board[_CLOSED, 0])


@helper
def _wait_for(board: Array, place: int, least: int, most_looks: int) -> int:
    """The count at ``place`` once it reaches ``least``, or -1 if that is not going to happen."""
    for look in range(most_looks):
        count = fetch(board[place])
        if count >= least:
            return count
        if look > _EAGER_LOOKS:
            if fetch(board[_CLOSED]):
                break
            yield_core()
    return -1


@helper
def announce(board: Array) -> int:
    """Open the next step, and return its number. Followers see all that was written before."""
    return fetch_add(board[_STEPS], 1) + 1


@helper
def next_step(board: Array, last: int) -> int:
    """The number of a step after ``last``, or 0 if none comes soon."""
    step = _wait_for(board, _STEPS, last + 1, _PATIENT_LOOKS)
    return step if step > 0 else 0


@helper
def claim(board: Array, task: int, step: int) -> bool:
    """Whether the caller is the one to do this task. Steps count from 1."""
    line = board[_CLAIMS + task]
    return fetch(line) < step and fetch_max(line, step) < step


@helper
def hand_in(board: Array, finished: int) -> None:
    fetch_add(board[_FINISHED], finished)


@helper
def meet(board: Array, finished: int, due: int) -> None:
    """Hand in ``finished`` more tasks, and wait until ``due`` have been in all."""
    if finished:
        hand_in(board, finished)
    if _wait_for(board, _FINISHED, due, 2**62) < 0:
        raise RuntimeError("A thread failed in the middle of its work.")
