"""Build a model from its parts, trusting nothing about them."""

import datetime
import decimal
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from briskfit._core.estimator import expect, expect_array
from briskfit._core.inputs import check_sparse
from briskfit.modelfile._arrays import ArrayReader, count_cells
from briskfit.modelfile._format import Extents
from briskfit.modelfile._names import find_class, find_constant
from briskfit.modelfile._objects import rebuild

_SPARSE = {
    kind.__name__: kind for kind in (sp.csr_array, sp.csr_matrix, sp.csc_array, sp.csc_matrix)
}
_TWISTER_WORDS = 624


def decode(parts: list[Any], model: Any, arrays: ArrayReader) -> Any:
    builders = _BUILDERS | {"array": arrays.take, "scalar": lambda *at: arrays.take(*at)[()]}
    built: list[Any] = []
    extents = Extents()

    def value_of(field: Any) -> Any:
        if type(field) is not list:
            return field
        (index,) = field
        expect(0 <= index < len(built), "a part refers to one that does not precede it")
        return built[index]

    for kind, *fields in parts:
        expect(kind in builders, f"it has a part of the unknown kind {kind!r}")
        kinds = set(map(type, fields))
        expect(dict not in kinds, "a field is neither a scalar nor a reference")
        values = list(map(value_of, fields)) if list in kinds else fields
        extents.add(fields)
        built.append(builders[kind](*values))
    return value_of(model)


def _dictionary(*fields: Any) -> dict[Any, Any]:
    half = len(fields) // 2
    return dict(zip(fields[:half], fields[half:], strict=True))


def _object(name: str, *fields: Any) -> Any:
    return rebuild(find_class(name), dict(zip(fields[::2], fields[1::2], strict=True)))


def _objects(shape: Any, *items: Any) -> Any:
    expect(count_cells(shape) == len(items), "an array's items do not fill its shape")
    return np.fromiter(items, object, len(items)).reshape(shape)


def _strings(shape: Any, *items: Any) -> Any:
    expect(set(map(type, items)) <= {str}, "an array of strings holds something else")
    return _objects(shape, *items).astype(np.dtypes.StringDType())


def _masked(data: Any, mask: Any) -> Any:
    expect_array("a mask", mask, np.bool_, *data.shape)
    return np.ma.MaskedArray(data, mask)


def _sparse(name: str, data: Any, indices: Any, indptr: Any, *shape: int) -> Any:
    expect_array("a sparse matrix's values", data, np.generic, None)
    expect_array("a sparse matrix's indices", indices, np.signedinteger, None)
    expect_array("a sparse matrix's offsets", indptr, np.signedinteger, None)
    return check_sparse(_SPARSE[name]((data, indices, indptr), shape=shape))


def _random(words: Any, position: int, has_normal: int, normal: float) -> Any:
    expect_array("a random state", words, np.uint32, _TWISTER_WORDS)
    # NumPy checks neither, and a state of all zeros never gives anything but zero.
    expect(0 <= position <= _TWISTER_WORDS and words[1:].any(), "a random state is impossible")
    random = np.random.RandomState(0)
    random.set_state(("MT19937", words, position, has_normal, normal))
    return random


def _distribution(name: str, args: Any, kwds: Any) -> Any:
    import scipy.stats

    family = getattr(scipy.stats, name)
    known = isinstance(family, scipy.stats.rv_continuous | scipy.stats.rv_discrete)
    expect(known, f"{name} is not a distribution")
    expect(all(map(np.isscalar, [*args, *kwds.values()])), f"{name} has an array for a parameter")
    return family(*args, **kwds)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "list": lambda *items: list(items),
    "tuple": lambda *items: items,
    "set": lambda *items: set(items),
    "frozenset": lambda *items: frozenset(items),
    "dict": _dictionary,
    "slice": slice,
    "range": range,
    "float": {"nan": np.nan, "inf": np.inf, "-inf": -np.inf}.__getitem__,
    "decimal": decimal.Decimal,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "time": datetime.time.fromisoformat,
    "bytes": bytes.fromhex,
    "objects": _objects,
    "strings": _strings,
    "dtype": lambda text: np.dtype(str(text)),
    "masked": _masked,
    "sparse": _sparse,
    "random": _random,
    "distribution": _distribution,
    "constant": find_constant,
    "object": _object,
}
