"""The options for large jobs."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from briskfit.cli._console import plain_errors, remark
from briskfit.cli._process import hold_little, import_lightly

Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Compare models on a Dask scheduler's workers.")
]
Memory = Annotated[
    str | None,
    Option(metavar="SIZE", help="The most to use, as in 500MB. By default, most of what is free."),
]


def start_lean(command: str, arguments: dict[str, Any], models: list[str]) -> None:
    """Fit the process to ``--memory``, which can only be done before the imports."""
    if "sklearn" in sys.modules or "polars" in sys.modules:
        return
    from briskfit._core.memory import TIGHT, Budget

    budget, learns = Budget.of(arguments["memory"]), command in ("train", "cluster")
    if budget.limit < TIGHT:
        hold_little(budget.limit)
        budget.room(to_learn=learns)  # which refuses a limit that is too small
        if learns and not budget.allows_compiling:
            from briskfit.cli._rehearsal import rehearse

            path = Path(arguments["file"])
            piped = arguments["file"] == "-" or (path.exists() and not path.is_file())
            file = None if piped else str(path.absolute())
            job = {"command": command, "file": file, "target": arguments.get("target")}
            rehearse(job | {"models": models}, budget.limit)
    import_lightly()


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
