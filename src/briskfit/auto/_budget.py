"""Plan the work from the table's size, and keep it within the time allowed.

Work is planned in *nominal seconds*: those of one present-day core, estimated from sizes alone. So
the plan, and with it the model, is the same on every machine. The clock only ever cuts it.
"""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import polars as pl
from numba.core import event

_USUAL_EFFORT, _USUAL_CELLS = 7.0, 600_000
_GROWTH = 0.3  # of the effort with the number of cells, as a power
_LEAST_SECONDS, _MOST_SECONDS = 60.0, 300.0
_MOST_EFFORT_PER_SECOND = 0.5
_BYTES_PER_CELL = 8  # of text


def count_cells(X: pl.DataFrame, kinds: dict[str, str]) -> float:
    texts = [name for name in X.columns if kinds[name] == "text"]
    return X.height * X.width + sum(X[name].estimated_size() for name in texts) / _BYTES_PER_CELL


class _CompileClock(event.Listener):
    """The seconds that Numba has spent compiling, which happens on one thread at a time."""

    def __init__(self) -> None:
        self.seconds, self._depth = 0.0, 0

    def on_start(self, event: Any) -> None:
        self.seconds -= time.perf_counter() * (self._depth == 0)
        self._depth += 1

    def on_end(self, event: Any) -> None:
        self._depth -= 1
        self.seconds += time.perf_counter() * (self._depth == 0)

    def now(self) -> float:
        """A time that stands still during compilation."""
        return -self.seconds if self._depth else time.perf_counter() - self.seconds


class Budget:
    """``seconds`` is what the user allows, if they said; ``spent`` of it is gone already."""

    def __init__(self, cells: float, seconds: float | None, spent: float = 0.0) -> None:
        effort = _USUAL_EFFORT * max(1, cells / _USUAL_CELLS) ** _GROWTH
        usual = min(max(_LEAST_SECONDS, 8 * effort), _MOST_SECONDS)
        self.seconds = usual if seconds is None else seconds
        effort *= min(max(1, self.seconds / usual), 8)
        #: The nominal seconds to plan for.
        self.effort = min(effort, _MOST_EFFORT_PER_SECOND * self.seconds)
        #: Whether the clock has changed the plan.
        self.cut_short = False
        self._clock = _CompileClock()
        self._start, self._available = self._clock.now(), self.seconds - spent
        self._nominal = self._real = 0.3  # the pace before anything has been measured is 1

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Within this block, compiling for a new machine is not counted."""
        with event.install_listener("numba:compile", self._clock):
            yield

    @property
    def elapsed(self) -> float:
        return self._clock.now() - self._start

    @property
    def left(self) -> float:
        return self._available - self.elapsed

    @contextlib.contextmanager
    def measuring(self, nominal: float) -> Iterator[None]:
        """Learn this machine's pace from a piece of work."""
        start = self.elapsed
        yield
        self._nominal, self._real = self._nominal + nominal, self._real + self.elapsed - start

    def allows(self, nominal: float, until: float) -> float:
        """The share of some work, up to 1, that ends before the share ``until`` of the time."""
        left = until * self._available - self.elapsed
        share = min(max(left / max(nominal * self._real / self._nominal, 1e-9), 0.0), 1.0)
        self.cut_short |= share < 1
        return share
