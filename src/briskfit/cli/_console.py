"""Results go to standard output and all else to standard error, on any console."""

import contextlib
import errno
import functools
import io
import os
import sys
import threading
from collections.abc import Callable, Iterator

from briskfit.cli._progress import Steps, progress


def prepare_streams() -> None:
    """Show what the console cannot encode as escapes, where Python would stop."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def as_text(argument: str) -> str:
    """An argument that is no path, with bytes that the locale could not decode read as UTF-8."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")


def inert(text: str) -> str:
    """Text from a user's file must not steer their terminal."""
    return "".join(
        ascii(letter)[1:-1] if letter < " " or "\x7f" <= letter <= "\x9f" else letter
        for letter in text
    )


def result(line: str) -> None:
    print(inert(line), flush=True)


def remark(line: str) -> None:
    print(inert(line), file=sys.stderr, flush=True)


def remarking_once() -> Callable[[str], None]:
    """A `remark` that does not repeat itself."""
    return functools.cache(remark)


def result_bytes(data: bytes) -> None:
    """UTF-8 to a file or a pipe, whatever the locale; to a terminal, what it can show."""
    if sys.stdout.isatty():
        for line in data.decode().removesuffix("\n").split("\n"):
            result(line)
    else:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


@contextlib.contextmanager
def plain_errors(subject: object = None) -> Iterator[None]:
    """End with one line, not a traceback, for faults in what the user supplied."""
    try:
        yield
    except OSError as error:
        if error.errno == errno.EPIPE:
            raise  # the reader has seen enough, and Typer ends quietly
        name = subject if error.filename is None else os.fsdecode(error.filename)
        _stop(name, f"{error.strerror or error}.")
    except ValueError as error:
        _stop(subject, str(error))
    except MemoryError:
        _stop(subject, "There is not enough memory.")


def _stop(subject: object, message: str) -> None:
    named = subject is None or str(subject) in message
    remark(" ".join(f"Error: {'' if named else f'{subject}: '}{message}".splitlines()))
    raise SystemExit(1)


@contextlib.contextmanager
def explaining_compilation() -> Iterator[None]:
    """Say, once, why the first run takes longer."""
    from briskfit._core.compiler import compile_listeners

    first = threading.Lock()

    def announce(kernel: str) -> None:
        if first.acquire(blocking=False):
            remark("Compiling for this machine. That takes a moment, and is kept for next time.")

    compile_listeners.append(announce)
    try:
        yield
    finally:
        compile_listeners.remove(announce)


@contextlib.contextmanager
def working(words: str, *, shown: bool = True) -> Iterator[Steps]:
    """Around any work that may take long. Yields a function with which to begin its next step."""
    with explaining_compilation(), progress(words, shown) as steps:
        yield steps
