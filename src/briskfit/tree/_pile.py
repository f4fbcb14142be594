"""Lay arrays end to end as they arrive, without knowing their total length."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from briskfit._core.kernel import Array


class Pile:
    """Room that is reserved but never written costs no memory, so a generous guess is cheap."""

    def __init__(self, like: Array, expected: float) -> None:
        self._room, self.length = np.empty((int(expected), *like.shape[1:]), like.dtype), 0

    def add(self, part: Array) -> None:
        start, self.length = self.length, self.length + len(part)
        if self.length > len(self._room):
            self._room = resized(self._room[:start], 2 * self.length)
        _copy(self._room[start : self.length], part)

    def finish(self) -> Array:
        return shrunk(self._room, self.length)


class SparsePile:
    """The same for the rows of CSR matrices."""

    def __init__(self, like: Any, expected: float) -> None:
        cells = expected * like.nnz / like.shape[0]
        self._data, self._indices = Pile(like.data, cells), Pile(like.indices, cells)
        self._indptr, self._width = Pile(like.indptr, expected + 1), like.shape[1]
        self._indptr.add(like.indptr[:1])

    def add(self, part: Any) -> None:
        if self._data.length + part.nnz >= 2**31:
            raise MemoryError("The forest holds over 2**31 class shares; limit its trees' size.")
        self._indptr.add(part.indptr[1:] + self._data.length)
        self._data.add(part.data)
        self._indices.add(part.indices)

    def finish(self) -> Any:
        arrays = self._data.finish(), self._indices.finish(), self._indptr.finish()
        return sp.csr_array(arrays, shape=(len(arrays[2]) - 1, self._width))


def pile_for(like: Any, expected: float) -> Pile | SparsePile:
    return (Pile if isinstance(like, np.ndarray) else SparsePile)(like, expected)


def shrunk(array: Array, length: int) -> Array:
    """The array itself, cut short. No view of it may be in use."""
    array.resize((length, *array.shape[1:]), refcheck=False)
    return array


def resized(array: Array, length: int) -> Array:
    """A copy, cut short or with room at its end."""
    copy = np.empty((length, *array.shape[1:]), array.dtype)
    _copy(copy[: len(array)], array[:length])
    return copy


def _copy(target: Array, source: Array) -> None:
    if target.dtype.names:  # NumPy copies records field by field
        target, source = target.view(np.uint8), source.view(np.uint8)
    target[:] = source
