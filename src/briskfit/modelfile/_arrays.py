"""Arrays as flat ``.npy`` members of the zip file.

A large array has a member of its own. Small ones of one type lie end to end in a shared member,
in the order in which the manifest names them, since a member costs far more than a small array.
"""

import math
import zipfile
from typing import Any

import numpy as np
from numpy.lib import format as npy

from briskfit._core.estimator import expect
from briskfit._core.kernel import Array

_SMALL_BYTES = 1 << 16


def _member_name(number: int) -> str:
    return f"arrays/{number}.npy"


class ArrayWriter:
    def __init__(self) -> None:
        self._members: list[list[Array]] = []
        self._pools: dict[Any, int] = {}

    def add(self, array: Array) -> list[Any]:
        """The fields by which `ArrayReader.take` finds the array: member, order, then shape."""
        order: Any = "F" if array.flags.fnc else "C"
        number = len(self._members)
        if array.nbytes < _SMALL_BYTES:
            number = self._pools.setdefault(array.dtype, number)
        if number == len(self._members):
            self._members.append([])
        self._members[number].append(array.T if order == "F" else array)
        return [number, order, *array.shape]

    def write(self, archive: zipfile.ZipFile) -> None:
        for number, arrays in enumerate(self._members):
            flat = arrays[0].ravel() if len(arrays) == 1 else np.concatenate(arrays, axis=None)
            entry = zipfile.ZipInfo(_member_name(number))
            with archive.open(entry, "w", force_zip64=True) as member:
                npy.write_array(member, flat, version=(1, 0), allow_pickle=False)


class ArrayReader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._unused: dict[str, Array] = {}

    def take(self, number: int, order: Any, *shape: int) -> Array:
        """The next array of a member. No byte is handed out twice."""
        name = _member_name(number)
        if name not in self._unused:
            self._unused[name] = self._read(name)
        size, unused = count_cells(shape), self._unused[name]
        expect(size <= len(unused), f"{name} is shorter than the manifest says")
        self._unused[name] = unused[size:]
        return unused[:size].reshape(shape, order=order)

    def _read(self, name: str) -> Array:
        entry = self._archive.getinfo(name)
        with self._archive.open(entry) as member:
            expect(npy.read_magic(member) == (1, 0), f"{name} has an unknown version")
            (size,), _, dtype = npy.read_array_header_1_0(member)
            fits = dtype.itemsize > 0 and size * dtype.itemsize == entry.file_size - member.tell()
            expect(fits, f"{name} does not have the size that it claims")
        with self._archive.open(entry) as member:
            flat = npy.read_array(member, allow_pickle=False)
        if flat.dtype == bool:
            expect(flat.view(np.uint8).max(initial=0) <= 1, f"{name} is not true or false")
        return flat if dtype.isnative else flat.astype(dtype.newbyteorder("="))


def count_cells(shape: Any) -> int:
    sound = len(shape) <= 64 and all(type(side) is int and 0 <= side < 2**63 for side in shape)
    expect(sound, "an array has an impossible shape")
    return math.prod(shape)
