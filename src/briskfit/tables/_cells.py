"""A table before its columns have types."""

from dataclasses import dataclass, field

import polars as pl

from briskfit.tables._problems import quoted


@dataclass
class Cells:
    """Named columns of cells as they were typed, or of values where the format has its own."""

    frame: pl.DataFrame
    #: Where each row is in the file, counted from 1 in units of ``place``.
    lines: pl.Series
    place: str = "line"
    has_header: bool = True
    #: What split the cells, if the file is delimited text.
    separator: str | None = None
    #: Kinds that the format itself settles. Cells of these columns are taken literally.
    kinds: dict[str, str] = field(default_factory=dict)
    #: Sentences on whatever was skipped or assumed.
    notes: list[str] = field(default_factory=list)

    @classmethod
    def numbered(cls, frame: pl.DataFrame, place: str = "row") -> "Cells":
        return cls(frame, pl.int_range(1, frame.height + 1, eager=True), place)

    def locate(self, row: int) -> str:
        return f"{self.place} {self.lines[row]:,}"

    def show(self, name: str, cell: str) -> str:
        """A cell for a message, with the first place where the column has it."""
        row = (self.frame[name].cast(pl.String).str.strip_chars() == cell).arg_true()[0]
        return f"{quoted(cell)} ({self.locate(row)})"
