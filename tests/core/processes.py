"""Run Python programs in fresh processes."""

import multiprocessing
import os
import subprocess
import sys
import textwrap
import warnings
from pathlib import Path

import pytest

import briskfit

PATIENCE = 120  # seconds; only a failing test waits this long
needs_fork = pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork here"
)


def start(code, folder=None, **variables):
    """``folder`` holds modules for the program to import."""
    paths = [Path(briskfit.__file__).parents[1], *filter(None, [folder])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    environment |= {name: str(value) for name, value in variables.items()}
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """The words that the program printed. It must end well, and print no errors."""
    try:
        output, errors = process.communicate(timeout=PATIENCE)
    finally:
        process.kill()
    assert (process.returncode, errors) == (0, "")
    return output.split()


def in_a_fork(function):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(function()))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of threads
        child.start()
    try:
        assert ours.poll(PATIENCE)
        return ours.recv()
    finally:
        child.kill()
        child.join()
