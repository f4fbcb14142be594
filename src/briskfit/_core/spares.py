"""Lend scratch space to tasks, making no more of it than there are threads at work."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Spares(Generic[Item]):
    def __init__(self, make: Callable[[], Item], *ready: Item) -> None:
        self._make, self._idle = make, list(ready)

    @contextlib.contextmanager
    def borrow(self) -> Iterator[Item]:
        try:
            item = self._idle.pop()
        except IndexError:
            item = self._make()
        yield item
        self._idle.append(item)
