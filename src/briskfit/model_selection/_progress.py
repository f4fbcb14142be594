"""A progress bar that appears only on a terminal, and only once the work has proved long."""

import contextlib
import contextvars
import sys
import threading
from collections.abc import Callable, Iterator

_DELAY_SECONDS = 2.0
_hidden = contextvars.ContextVar("hidden", default=False)


@contextlib.contextmanager
def no_progress_bar() -> Iterator[None]:
    """Searches inside this block draw nothing, because something else reports on them."""
    token = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(token)


@contextlib.contextmanager
def progress_bar(total: int, *, wanted: bool) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each number of fits that has been finished."""
    if not wanted or _hidden.get() or not getattr(sys.stderr, "isatty", bool)():
        yield lambda count: None
        return
    from rich import console, progress

    bar = progress.Progress(
        progress.SpinnerColumn("line"),
        "Fitting",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task("", total=total)
    timer = threading.Timer(_DELAY_SECONDS, bar.start)
    timer.start()
    try:
        yield lambda count: bar.advance(task, count)
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
