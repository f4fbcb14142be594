"""A file or a sheet as rows of text, before the table in it has been found."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from briskfit.tables._problems import quoted

#: A line drawn between rows.
RULE = r"\s*[:+|]?[-=_]{3}[-=_:+|\s]*"


@dataclass
class Grid:
    """Every record of a file or sheet, as text."""

    frame: pl.DataFrame
    lines: NDArray[np.intp]
    widths: NDArray[np.intp]  # cells in each record, which may be more than the frame has
    separator: str | None = None

    @property
    def place(self) -> str:
        return "row" if self.separator is None else "line"

    def take(self, rows: Any) -> "Grid":
        """The rows in a slice or a mask."""
        frame = self.frame[rows] if isinstance(rows, slice) else self.frame.filter(rows)
        return replace(self, frame=frame, lines=self.lines[rows], widths=self.widths[rows])

    def row(self, index: int) -> list[str]:
        return [(cell or "").strip() for cell in self.frame.row(index)]

    def describe(self, rows: NDArray[np.intp]) -> str:
        first = f"{self.place} {self.lines[rows[0]]:,}"
        shown = quoted(" ".join(filter(None, self.row(rows[0]))))
        more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        return f"{first} ({shown}){more}"
