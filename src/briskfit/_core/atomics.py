"""What threads need in order to meet inside a kernel.

Each operation acts on the first cell of an ``int64`` array and returns the value that it found.
A thread that sees another's change also sees all that the other wrote before it.
"""

import ctypes
import sys
from typing import Any

from llvmlite.binding import add_symbol
from numba import types
from numba.extending import intrinsic

if sys.platform == "win32":
    _system_yield = ctypes.windll.kernel32.SwitchToThread
else:
    _system_yield = ctypes.CDLL(None).sched_yield
# Called by name, so that no address ends up in the kernel cache.
add_symbol("briskfit_yield", ctypes.cast(_system_yield, ctypes.c_void_p).value)
yield_core = types.ExternalFunction("briskfit_yield", types.intc())


def _first_cell(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, args[0]).data


@intrinsic
def fetch(typing: Any, line: Any) -> Any:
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


fetch_add, fetch_max = _atomic("add"), _atomic("max")
