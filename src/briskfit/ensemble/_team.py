"""Share steps of a few microseconds among threads, without returning to Python.

A tree takes a hundred short steps, and waking the pool for each would cost more than the step.
So one thread, the *leader*, runs the algorithm in a kernel and announces each step on a *board*,
which the other members watch from inside that kernel. A step has one part per member. Each member
claims its own part and then any that is still free, so the leader never waits for a member that
has not come, and alone it does everything.
"""

import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from briskfit._core.atomics import fetch, fetch_add, fetch_max, yield_core
from briskfit._core.kernel import Array, helper
from briskfit._core.threads import run

# The rows of the board, each a pair of cache lines. One for each part follows.
_STEPS, _CLOSED, _PARTS_DONE, _CLAIMS = range(4)

_EAGER_LOOKS = 4000  # after this many, a waiting thread offers its core to others between looks
_PATIENT_LOOKS = 20_000  # after this many, a member goes to sleep
_NAP_SECONDS = 0.0005


@helper
def _wait_for(board: Array, place: int, least: int, most_looks: int) -> int:
    """The count at ``place`` once it reaches ``least``, or 0 if that is not going to happen."""
    for look in range(most_looks):
        count = fetch(board[place])
        if count >= least:
            return count
        if look > _EAGER_LOOKS:
            if fetch(board[_CLOSED]):
                break
            yield_core()
    return 0


@helper
def announce(board: Array) -> int:
    """Open the next step, and return its number. Members see all that was written before."""
    return fetch_add(board[_STEPS], 1) + 1


@helper
def next_step(board: Array, last: int) -> int:
    """The number of a step after ``last``, or 0 if none comes soon."""
    return _wait_for(board, _STEPS, last + 1, _PATIENT_LOOKS)


@helper
def claim(board: Array, step: int, part: int) -> bool:
    line = board[_CLAIMS + part]
    return fetch(line) < step and fetch_max(line, step) < step


@helper
def hand_in(board: Array) -> None:
    fetch_add(board[_PARTS_DONE], 1)


@helper
def await_parts(board: Array, step: int, size: int) -> None:
    if not _wait_for(board, _PARTS_DONE, step * size, 2**62):
        raise RuntimeError("A thread failed in the middle of its work.")


class Team:
    def __init__(self, size: int) -> None:
        self.size = size
        self.board = np.zeros((_CLAIMS + size, 16), np.int64)
        self._gathered = False

    def gather(self, lead: Callable[[], Any], follow: Callable[[int], Any]) -> Any:
        """Return ``lead()``, while idle threads of the pool keep calling ``follow(member)``."""
        if self.size == 1 or self._gathered:
            return lead()
        leader, members, results = threading.get_ident(), iter(range(1, self.size)), []

        def take_part(_: int) -> None:
            if self.board[_CLOSED, 0]:
                return
            try:
                if threading.get_ident() == leader:
                    results.append(lead())
                    return
                member = next(members)
                follow(member)
                while not self.board[_CLOSED, 0]:
                    time.sleep(_NAP_SECONDS)
                    follow(member)
            finally:
                self.board[_CLOSED, 0] = 1

        self._gathered, self.board[_CLOSED, 0] = True, 0
        try:
            run(take_part, range(self.size), self.size)
        finally:
            self._gathered = False
        return results[0]
