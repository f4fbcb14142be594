"""Rows' features on disk, dealt out at random, so that each pile is a fair sample of them all."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from briskfit._core.batches import Batch, Batches, join_rows, take_rows
from briskfit._core.kernel import Array
from briskfit._core.spool import Spool
from briskfit._core.threads import blocks, checkpoint
from briskfit.tables._forms import Features

_ROOM_PER_PILE = 14  # times its size: it is held twice as it is joined, and a learner works on it
_MOST_PILE_BYTES = 100_000_000


def _flat(features: Features, y: Array) -> list[Any]:
    codes = [each.astype(np.int16) for each in features.codes.values()]
    return [y, np.ascontiguousarray(features.numbers), *codes, *features.terms.values()]


def _size(arrays: Sequence[Any]) -> int:
    return sum(
        each.data.nbytes + each.indices.nbytes if sp.issparse(each) else each.nbytes
        for each in arrays
    )


class Piles:
    """Takes about ``expected`` rows whose features are ``like`` these."""

    def __init__(self, disk: Spool, like: Features, expected: float, room: int, seed: int) -> None:
        self._disk, self._random = disk, np.random.default_rng(seed)
        self._coded, self._termed = list(like.codes), list(like.terms)
        self._most_bytes = min(room / _ROOM_PER_PILE, _MOST_PILE_BYTES)
        row_bytes = _size(_flat(like, np.zeros(len(like.numbers)))) / len(like.numbers)
        self._count = max(1, math.ceil(expected * row_bytes / self._most_bytes))
        self._waiting: list[list[Any]] = []
        self.n_rows = 0

    def add(self, features: Features, y: Array) -> None:
        self._waiting.append(_flat(features, y))
        self.n_rows += len(y)
        if sum(map(_size, self._waiting)) > self._most_bytes:
            self._deal()

    def _deal(self) -> None:
        if self._waiting:
            arrays, self._waiting = join_rows(self._waiting), []
            self._disk.deal(arrays, self._count, self._random)

    def readers(self, size: int) -> list[Callable[[], Iterator[tuple[Features, Array]]]]:
        """For each pile, a function that gives its rows in a random order, ``size`` at a time."""
        self._deal()
        loads = self._disk.batches().parts
        return [partial(self._read, load, seed, size) for seed, load in enumerate(loads)]

    def _read(self, load: Any, seed: int, size: int) -> Iterator[tuple[Features, Array]]:
        arrays = load()
        order = np.random.default_rng(seed).permutation(len(arrays[0]))
        for start, stop in blocks(len(order), size):
            y, numbers, *rest = take_rows(arrays, order[start:stop])
            codes = dict(zip(self._coded, rest, strict=False))
            terms = dict(zip(self._termed, rest[len(codes) :], strict=True))
            yield Features(numbers, codes, terms), y


class Shaped(Batches):
    """Piles' rows in one learner's form. Each part is a reader, and gives several batches."""

    def __init__(
        self, readers: Sequence[Any], n_rows: int, shape: Callable[[Features], Any] | None
    ) -> None:
        super().__init__(readers)
        self.n_rows, self._shape = n_rows, shape
        #: Is told the number of rows in each batch that is read.
        self.tell: Callable[[int], None] = lambda count: None

    def __add__(self, other: "Shaped") -> "Shaped":
        return Shaped([*self.parts, *other.parts], self.n_rows + other.n_rows, self._shape)

    def without_features(self) -> Any:
        bare = Shaped(self.parts, self.n_rows, None)
        bare.tell = self.tell
        return self if self._steps else bare

    def fold(self, step: Callable[[Any, Batch], Any], state: Any) -> Any:
        for batch in self:
            state = step(state, batch)
        return state

    def _compute(self, work: Callable[[Any], list[Any]]) -> Iterator[list[Any]]:
        for read in self.parts:
            for features, y in read():
                checkpoint()
                yield work((self._shape and self._shape(features), y))
                self.tell(len(y))
