"""The decorators behind every compiled loop.

A *kernel* is called from Python, releases the GIL and is cached on disk. A *helper* is called from
kernels and inlined into them; called from Python, it runs as plain Python.

By default neither may allocate or return an array: the caller passes in outputs and scratch space.
That spares Numba's reference counting, an atomic operation per array per call, so views and named
tuples of arrays cost nothing.
"""

import functools
from typing import Any

import numpy as np

from briskfit._core.compiler import make_generic, make_helper, make_kernel

#: In annotations, a NumPy array of any type and shape.
Array = np.ndarray[Any, np.dtype[Any]]


def kernel(function: Any = None, /, *, allocates: bool = False, reorder: bool = False) -> Any:
    """Compile a function for calls from Python.

    ``reorder`` lets the compiler reassociate and fuse arithmetic, which a sum needs in order to be
    vectorised. NaN and infinity keep their meaning either way.
    """
    if function is None:
        return functools.partial(kernel, allocates=allocates, reorder=reorder)
    return make_kernel(function, allocates, reorder)


def helper(function: Any = None, /, *, inline: bool = True, reorder: bool = False) -> Any:
    """Compile a function for calls from kernels. Give a large one ``inline=False``."""
    if function is None:
        return functools.partial(helper, inline=inline, reorder=reorder)
    return make_helper(function, inline, reorder)


def generic(declaration: Any) -> Any:
    """Declare a helper whose body is chosen, when compiling, by the class of its first argument.

    ``@declaration.case(SomeNamedTuple)`` above a helper supplies a body. A kernel's module must
    import the modules of the bodies, so that its cache notices when they change.
    """
    return make_generic(declaration)


def readonly(array: Any, dtype: Any = None) -> Array:
    """The door for a kernel's inputs: C order, aligned and read-only, copied only if need be.

    Numba compiles again for each layout and write flag, so an array that may come from a caller,
    a memory map or a file passes through here first.
    """
    array = np.ascontiguousarray(array, dtype)
    view = array.view() if array.flags.aligned else array.copy()
    view.setflags(write=False)
    return view
