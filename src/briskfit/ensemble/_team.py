"""Keep threads of the pool at a board (`briskfit._core.board`) while a leader grows trees.

A tree takes a hundred short steps, and waking the pool for each would cost more than the step.
"""

import threading
import time
from collections.abc import Callable
from typing import Any

from briskfit._core.board import is_closed, new_board, set_closed
from briskfit._core.threads import run

_NAP_SECONDS = 0.0005


class Team:
    def __init__(self, size: int) -> None:
        self.size = size
        self.board = new_board(size)
        self._gathered = False

    def gather(self, lead: Callable[[], Any], follow: Callable[[int], Any]) -> Any:
        """Return ``lead()``, while idle threads of the pool keep calling ``follow(member)``."""
        if self.size == 1 or self._gathered:
            return lead()
        leader, members, results = threading.get_ident(), iter(range(1, self.size)), []

        def take_part(_: int) -> None:
            if is_closed(self.board):
                return
            try:
                if threading.get_ident() == leader:
                    results.append(lead())
                    return
                member = next(members)
                follow(member)
                while not is_closed(self.board):
                    time.sleep(_NAP_SECONDS)
                    follow(member)
            finally:
                set_closed(self.board, True)

        self._gathered = True
        set_closed(self.board, False)
        try:
            run(take_part, range(self.size), self.size)
        finally:
            self._gathered = False
        return results[0]
