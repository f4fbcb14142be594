"""Keep batches of rows on this machine's disk."""

import contextlib
import pickle
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from briskfit._core.batches import Batches, join_rows, take_rows

_MOST_HANDS = 512  # of one deal, or the pieces on disk would grow as the square of the rows


class Spool:
    """Batches that are built up piece by piece in a temporary folder."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._pieces = folder, dict[int, int]()

    def add(self, number: int, piece: Sequence[Any]) -> None:
        with (self._folder / str(number)).open("ab") as file:
            pickle.dump(piece, file, pickle.HIGHEST_PROTOCOL)
        self._pieces[number] = self._pieces.get(number, 0) + 1

    def deal(self, arrays: Sequence[Any], count: int, random: Any) -> None:
        """Share some rows out evenly, at random, among ``count`` batches."""
        order = random.permutation(arrays[0].shape[0])
        hands = np.array_split(order, min(count, _MOST_HANDS))
        for number, rows in zip(random.permutation(count), hands, strict=False):
            if len(rows):
                self.add(number, take_rows(arrays, rows))

    def _load(self, number: int) -> Sequence[Any]:
        with (self._folder / str(number)).open("rb") as file:
            pieces = [pickle.load(file) for _ in range(self._pieces[number])]
        return pieces[0] if len(pieces) == 1 else join_rows(pieces)

    def batches(self) -> Batches:
        return Batches([partial(self._load, number) for number in sorted(self._pieces)])


@contextlib.contextmanager
def spool() -> Iterator[Spool]:
    """The folder is private to the user, and goes away however the block ends."""
    with tempfile.TemporaryDirectory(prefix="briskfit-") as folder:
        yield Spool(Path(folder))
