"""Register a case, and time its contenders in turns."""

import contextlib
import ctypes
import gc
import re
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

OURS = "briskfit"
_MOST_TURNS = 11


@dataclass
class Race:
    """The same work, done by us and by each peer.

    A contender takes no arguments. ``score`` turns what it returns into a figure, untimed.
    """

    contenders: dict[str, Callable[[], Any]]
    score: Callable[[Any], float] | None = None
    metric: str = ""
    calls: int = 1  # per timing, for work too short to time alone
    warm: bool = False  # whether ours needs no first run, since building the race has compiled it
    peak: Callable[[Any], float] | None = None  # megabytes, from the result of work in a subprocess


@dataclass
class Case:
    name: str
    description: str
    build: Callable[[int], Race]
    target: float | None
    against: str | None
    heavy: bool = False


@dataclass
class Measure:
    times: list[float] = field(default_factory=list)
    megabytes: float = 0.0
    score: float | None = None

    @property
    def seconds(self) -> float:
        return statistics.median(self.times)


CASES: dict[str, Case] = {}


def case(
    name: str,
    description: str,
    *,
    target: float | None = None,
    against: str | None = None,
    heavy: bool = False,
):
    """Register ``build(seed) -> Race``.

    ``target`` is the wanted ratio to the peer named by ``against``, or else to the fastest peer.
    A ``heavy`` case runs only when it is named.
    """

    def register(build):
        CASES[name] = Case(name, description, build, target, against, heavy)
        return build

    return register


def _megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024


@contextlib.contextmanager
def _peak_memory(measure: Measure):
    """Record how far resident memory rises. Only Linux lets a process reset its peak."""
    if sys.platform != "linux":
        yield
        return
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _megabytes("VmRSS")
    yield
    measure.megabytes = max(0.0, _megabytes("VmHWM") - before)


def _time(work: Callable[[], Any], calls: int) -> tuple[float, Any]:
    start = time.perf_counter()
    for _ in range(calls):
        result = work()
    return (time.perf_counter() - start) / calls, result


def settle() -> None:
    """Wait until the last contender's threads have stopped spinning."""
    for _ in range(30):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            break


def run_race(race: Race, seconds: float) -> dict[str, Measure]:
    """Time each contender, in turns, until it has had ``seconds``.

    A first run gives the score and the peak memory. It counts as a timing only if it used up the
    contender's time, so that a slow peer runs once. Ours has one more before it, to compile.
    """
    if not race.warm:
        race.contenders[OURS]()
    measures = {name: Measure() for name in race.contenders}
    for name, work in race.contenders.items():
        settle()
        with _peak_memory(measures[name]):
            elapsed, result = _time(work, 1)
        measures[name].score = race.score(result) if race.score else None
        if race.peak:
            measures[name].megabytes = race.peak(result)
        del result
        if elapsed > seconds:
            measures[name].times.append(elapsed)
    for _ in range(_MOST_TURNS):
        for name, work in race.contenders.items():
            if sum(measures[name].times) * race.calls < seconds:
                settle()
                measures[name].times.append(_time(work, race.calls)[0])
    return measures


def speedup(case: Case, measures: dict[str, Measure]) -> tuple[str, float]:
    """The peer to beat, and its time divided by ours."""
    peers = {name: measure.seconds for name, measure in measures.items() if name != OURS}
    peer = case.against or min(peers, key=peers.get)
    return peer, peers[peer] / measures[OURS].seconds
