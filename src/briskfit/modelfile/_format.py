"""The version and the limits of the format, which docs/model-file.md describes."""

FORMAT = 2
MANIFEST = "manifest.json"

MOST_MANIFEST_BYTES = 2**30
MOST_DEPTH = 100
#: Counting a shared value at each use, as anything that walks the model will.
MOST_VALUES = 10**8

#: These stand in the manifest as themselves, and so do finite floats.
PLAIN = frozenset({type(None), bool, int, str})


class ModelFileError(ValueError):
    """A model cannot be stored, or a file is not a sound model file."""


class Extents:
    """How deep and how large each part is with everything in it, so that limits can be held."""

    def __init__(self) -> None:
        self._depths: list[int] = []
        self._sizes: list[int] = []

    def add(self, fields: list) -> None:
        inner = [field[0] for field in fields if type(field) is list]
        depth = 1 + max((self._depths[index] for index in inner), default=0)
        size = len(fields) + sum(self._sizes[index] for index in inner)
        if depth > MOST_DEPTH:
            raise ValueError(f"it is nested more than {MOST_DEPTH} deep")
        if size > MOST_VALUES:
            raise ValueError(f"it holds more than {MOST_VALUES:,} values outside arrays")
        self._depths.append(depth)
        self._sizes.append(size)
