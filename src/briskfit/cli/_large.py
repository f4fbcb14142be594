"""The options for large jobs."""

import contextlib
from collections.abc import Iterator
from typing import Annotated

from typer import Option

from briskfit.cli._console import plain_errors, remark
from briskfit.cli._process import start_lean

Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Compare models on a Dask scheduler's workers.")
]
Memory = Annotated[
    str | None,
    Option(
        metavar="SIZE",
        help="The most to use, as in 500MB. By default, most of what is free.",
        callback=start_lean,
    ),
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
