"""The options for large jobs."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Annotated

from typer import Context, Option

from briskfit.cli._console import plain_errors, remark
from briskfit.cli._process import hold_little, import_lightly


def _start_lean(context: Context, memory: str | None) -> str | None:
    """Runs as ``--memory`` is parsed, since all this only counts before the imports."""
    if "sklearn" in sys.modules or "polars" in sys.modules:
        return memory
    from briskfit._core.memory import TIGHT, Budget

    with plain_errors():
        budget = Budget.of(memory)
    if budget.limit < TIGHT:
        hold_little(budget.limit)
        from briskfit.cli._rehearsal import COMMANDS, rehearse

        command = context.info_name or ""
        with plain_errors():
            budget.room(to_learn=command in COMMANDS)  # which refuses a limit that is too small
        if command in COMMANDS and not budget.allows_compiling:
            rehearse(command, budget.limit)
    import_lightly()
    return memory


Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Compare models on a Dask scheduler's workers.")
]
Memory = Annotated[
    str | None,
    Option(
        metavar="SIZE",
        help="The most to use, as in 500MB. By default, most of what is free.",
        callback=_start_lean,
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
