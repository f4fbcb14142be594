"""What a column holds and how it is spelled: enough to read any batch of its cells alike."""

from dataclasses import dataclass

import polars as pl

from briskfit._core.estimator import Storable
from briskfit.tables._dates import (
    DATETIME,
    from_serial,
    from_unix,
    parse_dates,
    with_marked_years,
    with_whole_years,
)
from briskfit.tables._missing import MISSING, NO_VALUE, present
from briskfit.tables._numbers import parse_numbers, plain_floats
from briskfit.tables._options import KINDS


@dataclass
class ColumnType(Storable):
    kind: str
    #: The decimal mark, or "" if no cell showed it.
    decimal: str = ""
    #: The currency, unit or percent sign that numbers may carry.
    unit: str = ""
    #: Whether 01/02 is in February, or None if no cell showed it.
    day_first: bool | None = None
    #: Per second, in Unix times.
    ticks: int = 1
    #: Whether only an empty cell is missing, as where NA is a country.
    literal: bool = False
    #: Whether 24/03/25 is in 2024.
    year_first: bool = False
    #: Whether Mar-24 is in 2024.
    year_last: bool = False

    @property
    def missing(self) -> frozenset[str]:
        if self.kind in ("category", "text"):
            return frozenset({""}) if self.literal else MISSING
        return NO_VALUE

    def parse(self, cells: pl.Series) -> pl.Series:
        """Floats, datetimes or strings; null where a cell is missing or cannot be read."""
        if self.kind in ("category", "text"):
            return _tidy(present(cells, self.missing))
        if self.kind == "date":
            return self._dates(cells).alias(cells.name)
        if self.kind == "number":
            return self._numbers(cells).alias(cells.name)
        times = from_unix(self._numbers(cells), self.ticks)
        if times.null_count() > cells.null_count():
            times = times.fill_null(self._dates(cells))
        return times.alias(cells.name)

    def _numbers(self, cells: pl.Series) -> pl.Series:
        if cells.dtype.is_numeric():
            return cells.cast(pl.Float64).fill_nan(None) / (100 if self.unit == "%" else 1)
        if cells.dtype == pl.String and not self.unit:
            plain = plain_floats(cells, self.decimal)
            if plain.null_count() == cells.null_count():
                return plain.fill_nan(None)
        return parse_numbers(present(cells, NO_VALUE), self.decimal or ".", self.unit)

    def _dates(self, cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.Datetime:
            return cells.dt.epoch("us").cast(DATETIME)
        text = present(cells, NO_VALUE)
        text = with_whole_years(text) if self.year_first else text
        text = with_marked_years(text) if self.year_last else text
        dates = parse_dates(text, self.day_first is not False)
        if dates.null_count() > text.null_count():
            dates = dates.fill_null(from_serial(text.cast(pl.Float64, strict=False)))
        return dates

    def _check_state(self) -> None:
        sound = (
            self.kind in KINDS
            and self.decimal in ("", ".", ",")
            and isinstance(self.unit, str)
            and self.ticks in (1, 10**3, 10**6, 10**9)
        )
        if not sound:
            raise ValueError("a column's type is unknown")


def _tidy(text: pl.Series) -> pl.Series:
    """One spelling for accents and spaces that look the same."""
    if text.str.len_bytes().sum() == text.str.len_chars().sum():
        return text
    return text.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)


@dataclass
class Schema(Storable):
    """What training learned about a file, by which later files are read."""

    #: Every column, in the file's order.
    names: list[str]
    #: The columns that a later file must have.
    types: dict[str, ColumnType]
    has_header: bool = True
    #: The column that a later file without a header may lack.
    target: str | None = None

    def _check_state(self) -> None:
        sound = all(isinstance(name, str) for name in self.names) and all(
            name in self.names and isinstance(kind, ColumnType) for name, kind in self.types.items()
        )
        if not sound or self.target not in (None, *self.names):
            raise ValueError("the columns and their types do not agree")
