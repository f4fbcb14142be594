"""Turn a model into a list of parts, each ``[kind, field, ...]``.

A field is a JSON scalar, or ``[n]`` for part n, which always comes earlier. So a value that is
held twice is stored once, and no file can describe a cycle.
"""

import datetime
import decimal
import itertools
import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from briskfit.modelfile._arrays import ArrayWriter
from briskfit.modelfile._format import MOST_DEPTH, PLAIN, Extents
from briskfit.modelfile._names import class_name, constant_name
from briskfit.modelfile._objects import rebuild, state_of

_AS_TEXT = (float, decimal.Decimal, datetime.date, datetime.datetime, datetime.time)


class Encoder:
    def __init__(self) -> None:
        self.parts: list[list[Any]] = []
        self.arrays = ArrayWriter()
        #: The way from the model to the value at hand, for errors.
        self.trail: list[str] = []
        self._extents = Extents()
        self._seen: dict[int, tuple[Any, list[int] | None]] = {}  # holding a value keeps its id

    def field(self, value: Any, step: str = "") -> Any:
        if type(value) in PLAIN or (type(value) is float and math.isfinite(value)):
            return value
        self.trail.append(step)
        if id(value) not in self._seen:
            if len(self.trail) > MOST_DEPTH:
                raise ValueError(f"it is nested more than {MOST_DEPTH} deep")
            self._seen[id(value)] = value, None
            part = self._part(value)
            self._extents.add(part)
            self._seen[id(value)] = value, [len(self.parts)]
            self.parts.append(part)
        if (reference := self._seen[id(value)][1]) is None:
            raise ValueError("it contains itself")
        self.trail.pop()
        return reference

    def _fields(self, values: Any) -> list[Any]:
        if set(map(type, values)) <= PLAIN:
            return list(values)
        return [self.field(value, f"[{index}]") for index, value in enumerate(values)]

    def _part(self, value: Any) -> list[Any]:
        kind: Any = type(value)
        if kind in (list, tuple):
            return [kind.__name__, *self._fields(value)]
        if kind in (set, frozenset):
            return [kind.__name__, *self._fields(sorted(value, key=repr))]
        if kind is dict:
            plain = set(map(type, value.values())) <= PLAIN
            items = (self.field(each, f"[{key!r}]") for key, each in value.items())
            return ["dict", *self._fields(value), *(value.values() if plain else items)]
        if kind in (slice, range):
            return [kind.__name__, *self._fields((value.start, value.stop, value.step))]
        if kind in _AS_TEXT:
            return [kind.__name__.lower(), str(value)]
        if kind is bytes:
            return ["bytes", value.hex()]
        if kind in (np.ndarray, np.memmap):
            return self._array(np.asarray(value))
        if name := class_name(kind):
            state = state_of(value)
            pairs = [(key, self.field(each, f".{key}")) for key, each in state.items()]
            rebuild(kind, state)  # a file that would not load must not replace one that does
            return ["object", name, *itertools.chain.from_iterable(pairs)]
        return self._numeric(value) or self._named(value)

    def _array(self, array: Any) -> list[Any]:
        if array.dtype.kind in "OT":
            kind = "objects" if array.dtype.kind == "O" else "strings"
            return [kind, self.field(array.shape), *self._fields(array.ravel().tolist())]
        if array.dtype.hasobject:
            raise TypeError("a record array that holds objects cannot be stored")
        return ["array", *self.arrays.add(array)]

    def _numeric(self, value: Any) -> list[Any] | None:
        """The types of NumPy, SciPy and pandas, other than the plain array."""
        module = type(value).__module__
        if isinstance(value, np.generic):
            return ["scalar", *self.arrays.add(np.asarray(value))]
        if isinstance(value, np.dtype) and value.kind not in "VT":
            return ["dtype", value.str]
        if type(value) is np.ma.MaskedArray:
            return ["masked", *self._fields((value.data, np.ma.getmaskarray(value)))]
        if type(value) is np.random.RandomState and isinstance(state := value.get_state(), tuple):
            return ["random", *self._fields(state[1:])]
        if sp.issparse(value) and value.ndim == 2:
            matrix = value if value.format == "csc" else value.tocsr()
            arrays = self._fields((matrix.data, matrix.indices, matrix.indptr, *matrix.shape))
            return ["sparse", type(matrix).__name__, *arrays]
        if module.startswith("pandas") and getattr(value, "ndim", None) == 1:
            return self._array(np.asarray(value))  # such as the names of a transformer's columns
        if module.startswith("scipy.stats") and hasattr(value, "kwds"):
            import scipy.stats

            name = value.dist.name
            if type(getattr(scipy.stats, name, None)) is type(value.dist):
                return ["distribution", name, *self._fields((value.args, value.kwds))]
        return None

    def _named(self, value: Any) -> list[Any]:
        if name := constant_name(value):
            return ["constant", name]
        kind = type(value)
        if callable(value):
            raise TypeError(
                f"{getattr(value, '__name__', kind.__name__)} is code, and a model file holds only "
                "data. Use a named option in its place, or pickle the model"
            )
        raise TypeError(
            f"a model file cannot hold a {kind.__module__}.{kind.__qualname__}. Use one of "
            "briskfit's own classes in its place, or pickle the model"
        )
