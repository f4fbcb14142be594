"""Several threads inside one kernel, for phases far shorter than a trip through the pool.

Every thread runs the same loop over phases. In each it claims the tasks that nobody has yet, and
then waits until all are finished. It waits only for tasks that are running, never for a thread to
arrive, so any number of threads completes the work, and with the same result.
"""

import ctypes
import sys
from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import intrinsic

from briskfit._core.kernel import Array, helper

_SPINS = 4096  # a microsecond or two

if sys.platform == "win32":
    _system_yield = ctypes.windll.kernel32.SwitchToThread
else:
    _system_yield = ctypes.CDLL(None).sched_yield
# Called by name, so that no address ends up in the kernel cache.
add_symbol("briskfit_yield", ctypes.cast(_system_yield, ctypes.c_void_p).value)
_yield_core = types.ExternalFunction("briskfit_yield", types.intc())


def new_board(tasks: int) -> Array:
    """A cache line for the count of finished tasks, and one for each task's latest phase."""
    return np.zeros((1 + tasks, 8), np.int64)


def _first_cell(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, args[0]).data


@intrinsic
def _read(typing: Any, line: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_first_cell(context, builder, signature, args), "acquire", 8)

    return types.int64(line), emit


def _atomic(operation: str) -> Any:
    def change(typing: Any, line: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            cell = _first_cell(context, builder, signature, args)
            return builder.atomic_rmw(operation, cell, args[1], "acq_rel")

        return types.int64(line, types.int64), emit

    return intrinsic(change)


_fetch_add, _fetch_max = _atomic("add"), _atomic("max")


@helper
def claim(board: Array, task: int, phase: int) -> bool:
    """Whether the caller is the one to do this task. Phases count from 1."""
    return _read(board[1 + task]) < phase and _fetch_max(board[1 + task], phase) < phase


@helper
def meet(board: Array, finished: int, due: int) -> None:
    """Report ``finished`` more tasks, and wait until ``due`` have been reported in all."""
    if finished:
        _fetch_add(board[0], finished)
    spins = 0
    while _read(board[0]) < due:
        spins += 1
        if spins % _SPINS == 0:
            _yield_core()  # the thread that we wait for may be waiting for this core
