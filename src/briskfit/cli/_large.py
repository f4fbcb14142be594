"""The options for large jobs, and the progress of commands that go through large files."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import Annotated

from typer import Option

from briskfit.cli._console import plain_errors, remark

_DELAY_SECONDS = 2.0

Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Compare models on a Dask scheduler's workers.")
]
Memory = Annotated[
    str | None,
    Option(metavar="SIZE", help="The most to use, as in 500MB. By default, most of what is free."),
]


def check_scheduler(address: str | None) -> None:
    """Refuse before the work, not in the middle of it."""
    from briskfit._core.workers import connected, count_worker_threads

    if address is not None:
        try:
            with connected(address) as client:
                count_worker_threads(client)
        except (ConnectionError, ImportError) as error:
            raise ValueError(str(error)) from error


@contextlib.contextmanager
def within(memory: str | None) -> Iterator[int]:
    """Yields the limit in bytes, and owns up afterwards if it was not kept."""
    from briskfit._core.compiler import compile_listeners
    from briskfit._core.memory import Budget, megabytes, peak

    with plain_errors():
        limit = Budget.of(memory).limit
    compiled: list[str] = []
    compile_listeners.append(compiled.append)
    try:
        yield limit
    finally:
        compile_listeners.remove(compiled.append)
    if memory is not None and peak() > limit:
        cause = " Compiling took part of that; briskfit warm-up does it beforehand." * bool(
            compiled
        )
        remark(f"Warning: this took {megabytes(peak())}, which is more than --memory.{cause}")


@contextlib.contextmanager
def showing_progress(wanted: bool = True) -> Iterator[Callable[[int, float | None], None]]:
    """Yields a function to tell the rows read and their share. Long work gets a bar."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda rows, share: None
        return
    from rich import console, progress

    columns = "{task.fields[rows]:,} rows", progress.BarColumn(), progress.TimeRemainingColumn()
    terminal = console.Console(stderr=True)
    bar = progress.Progress(
        *columns, "left", console=terminal, transient=True, redirect_stdout=False
    )
    task, started = bar.add_task("", total=None, rows=0), time.perf_counter()

    def show(rows: int, share: float | None) -> None:
        bar.update(task, rows=rows, completed=share, total=share and 1)
        if share == 1:
            bar.live.stop()
        elif time.perf_counter() - started > _DELAY_SECONDS:
            bar.start()

    try:
        yield show
    finally:
        bar.live.stop()
