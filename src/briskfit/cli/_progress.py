"""On a terminal, a line that shows how work is going, and then vanishes."""

import contextlib
import datetime
import sys
from collections.abc import Callable, Iterator
from time import perf_counter

#: Begins a step of this name. What it returns is told the rows so far, and their share if known.
Steps = Callable[[str], Callable[[int, float | None], None]]


def rows_and_time_left(rows: int, share: float | None, seconds: float) -> str:
    """
    >>> rows_and_time_left(1_500_000, 0.25, 30)
    '1,500,000 rows, 25%, 0:01:30 left'
    """
    if not share:
        return f"{rows:,} rows"
    left = datetime.timedelta(seconds=round(seconds * (1 - share) / share))
    return f"{rows:,} rows, {share:.0%}, {left} left"


@contextlib.contextmanager
def progress(words: str, shown: bool = True) -> Iterator[Steps]:
    if not (shown and sys.stderr.isatty()):
        yield lambda words: lambda rows, share: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    line = Progress(
        SpinnerColumn("line"),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),  # which keeps results from running into the line
    )
    task = line.add_task(words, total=None)

    def begin(words: str) -> Callable[[int, float | None], None]:
        began = perf_counter()
        line.update(task, description=words)

        def tell(rows: int, share: float | None) -> None:
            state = rows_and_time_left(rows, share, perf_counter() - began)
            line.update(task, description=f"{words}: {state}")

        return tell

    with line:
        yield begin
