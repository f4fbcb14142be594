"""Draw rows evenly from a table that comes in batches, in bounded memory."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from briskfit._core.kernel import Array
from briskfit.tables._batches import MOST_NOTES
from briskfit.tables._cells import Cells

_CELL_BYTES = 16  # beside its text
_THINNING = 0.7


def cell_bytes(frame: pl.DataFrame) -> float:
    return frame.estimated_size() + _CELL_BYTES * frame.height * frame.width


@dataclass
class Drawn:
    """Some of a table's rows. Those whose lot is below any share up to `share` are a fair draw."""

    cells: Cells
    #: Each row's place in the whole table, from 0, and its lot, from 0 to 1.
    numbers: Array
    lots: Array
    #: Which rows are kept whatever their lot.
    pinned: Array
    share: float = 1.0

    @classmethod
    def of(cls, cells: Cells, random: np.random.Generator, first: int = 0) -> "Drawn":
        count = cells.frame.height
        return cls(cells, first + np.arange(count), random.random(count), np.zeros(count, bool))

    def only(self, kept: Array) -> "Drawn":
        if kept.all():
            return self
        # Adding nothing copies a string out of the batch's buffer, which frees that.
        frame = self.cells.frame.filter(kept).with_columns(pl.col(pl.String) + "")
        cells = replace(self.cells, frame=frame, lines=self.cells.lines.filter(kept))
        return Drawn(cells, self.numbers[kept], self.lots[kept], self.pinned[kept], self.share)

    def thinned(self, share: float) -> "Drawn":
        return replace(self.only((self.lots < share) | self.pinned), share=share)


def _joined(parts: list[Drawn]) -> Drawn:
    cells = [each.cells for each in parts]
    frame = pl.concat([each.frame for each in cells], how="vertical_relaxed", rechunk=True)
    places = {each.place for each in cells}
    whole = replace(
        cells[0],
        frame=frame,
        lines=pl.concat([each.lines.cast(pl.Int64) for each in cells]),
        place=places.pop() if len(places) == 1 else "some file's line",
        notes=list(dict.fromkeys(note for each in cells for note in each.notes))[:MOST_NOTES],
    )
    arrays = zip(*((each.numbers, each.lots, each.pinned) for each in parts), strict=True)
    numbers, lots, pinned = map(np.concatenate, arrays)
    return Drawn(whole, numbers, lots, pinned, parts[-1].share)


class Sample:
    """Keeps all the rows that are added, for as long as they fit."""

    def __init__(self, most_bytes: float, most_rows: float = np.inf, seed: int = 0) -> None:
        self._most_bytes, self._most_rows = most_bytes, most_rows
        self._random = np.random.default_rng(seed)
        self._parts: list[Drawn] = []
        self._share, self._bytes, self._rows = 1.0, 0.0, 0
        self._labels: set[str | None] | None = set()
        self.seen = 0

    def add(self, cells: Cells, among: Array | None = None, label: int | None = None) -> None:
        """Only rows ``among`` a mask count. The first with each value in column ``label`` is
        pinned, unless the values turn out to be too many for classes.
        """
        rows = Drawn.of(cells, self._random, self.seen)
        self.seen += cells.frame.height
        rows = rows if among is None else rows.only(among)
        if label is not None:
            self._pin(rows, label)
        self._keep(rows)
        while self._bytes > self._most_bytes or self._rows > self._most_rows:
            self._share *= _THINNING
            parts, self._parts, self._bytes, self._rows = self._parts[::-1], [], 0, 0
            while parts:
                self._keep(parts.pop())
            self._parts = [_joined(self._parts)]

    def _pin(self, rows: Drawn, label: int) -> None:
        frame = rows.cells.frame
        if self._labels is None or not frame.height:
            return
        column = frame.to_series(label).cast(pl.String)
        firsts = column.arg_unique()
        fresh = {value: row for row, value in zip(firsts, column[firsts], strict=True)}
        rows.pinned[[row for value, row in fresh.items() if value not in self._labels]] = True
        self._labels |= fresh.keys()
        if 4 * len(self._labels) * cell_bytes(frame) / frame.height > self._most_bytes:
            self._labels = None
            for part in (*self._parts, rows):
                part.pinned[:] = False

    def _keep(self, rows: Drawn) -> None:
        self._parts.append(rows := rows.thinned(self._share))
        count = int((rows.lots < self._share).sum())  # the pinned have room of their own
        self._rows += count
        self._bytes += cell_bytes(rows.cells.frame) * count / max(1, len(rows.lots))

    def take(self) -> Drawn:
        """Hand the rows over, once."""
        parts, self._parts = self._parts, []
        return _joined(parts)
