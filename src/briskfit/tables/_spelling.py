"""Settle how a column spells its numbers or dates.

Every cell of the column has a say. Where they cannot tell, the file's other columns do, and then
training; otherwise it is an error.
"""

import re

import polars as pl

from briskfit._core.threads import run
from briskfit.tables._cells import Cells
from briskfit.tables._dates import (
    ends_with_years,
    order_evidence,
    starts_with_years,
    with_whole_years,
)
from briskfit.tables._missing import NO_VALUE, present
from briskfit.tables._numbers import (
    EITHER_MARK,
    MAGNITUDES,
    are_plain,
    commonest_unit,
    decimal_evidence,
    multiplied_out,
)
from briskfit.tables._problems import TableError, quoted
from briskfit.tables._types import ColumnType


def settle_numbers(
    cells: Cells, types: dict[str, ColumnType], decimal: str | None, trained: bool
) -> None:
    shown, doubts = set(), {}
    columns = [cells.frame[name] for name in types]
    evidence = run(_number_evidence, columns)
    for column, (unit, marks, doubt) in zip(columns, evidence, strict=True):
        name, each = column.name, types[column.name]
        if trained and unit in MAGNITUDES and each.unit not in MAGNITUDES:
            unit = ""
        if each.unit == "%" and not unit:  # training had signs: 0.12 and 12 both mean 12%
            bare = ColumnType("number", each.decimal).parse(column)
            each.unit = "%" if (bare.abs() > 1).any() else ""
        if unit and each.unit and unit != each.unit:
            raise TableError(
                f"Column {quoted(name)} is in {quoted(unit)}, but the model learned it in "
                f"{quoted(each.unit)}."
            )
        each.unit = unit or each.unit
        shown |= marks
        if len(marks) == 1 and not (decimal and doubt):
            each.decimal = marks.pop()
        elif doubt:
            doubts[name] = (doubt, bool(marks))
        else:
            each.decimal = "." if cells.separator is None else each.decimal
    for name, (doubt, mixed) in doubts.items():
        mark = _likely_mark(doubt, mixed, shown, cells.separator, decimal, types[name].decimal)
        if not mark:
            raise TableError(
                f"In column {quoted(name)}, {cells.show(name, doubt)} could have a decimal "
                "mark or a thousands separator. Say which with --decimal . or --decimal ,"
            )
        types[name].decimal = mark


def _likely_mark(
    doubt: str, mixed: bool, shown: set[str], separator: str | None, given: str | None, trained: str
) -> str | None:
    """The mark in a cell such as 1.234, where other columns have ``shown`` theirs.

    A ``mixed`` column shows both marks itself.
    """
    if separator is None and "." in doubt and re.match(EITHER_MARK, doubt) and not mixed:
        # A workbook's own numbers have points. Only beside typed commas could this be text too.
        return (given or trained) if "," in shown else "."
    by_file = next(iter(shown)) if len(shown) == 1 else None
    usual = separator == "," or ("." in doubt and separator != ";")
    by_custom = "." if usual and not mixed else None
    last_resort = (by_custom or trained) if separator == "," else (trained or by_custom)
    return given or by_file or last_resort


def _number_evidence(column: pl.Series) -> tuple[str, set[str], str | None]:
    """The unit, the decimal marks that cells call for, and a cell that could be read either way."""
    if column.dtype != pl.String:
        return "", set(), None
    mark = "," if column.str.contains(",", literal=True).any() else "."
    if not (are_plain(column, mark) or are_plain(column := present(column, NO_VALUE), mark)):
        distinct = column.drop_nulls().unique(maintain_order=True)
        return commonest_unit(distinct), *decimal_evidence(multiplied_out(distinct))
    marked = column.filter(column.str.contains(mark, literal=True))
    if not len(marked):
        return "", set(), None
    unclear = all(part.str.contains(EITHER_MARK).all() for part in (marked.head(50), marked))
    return ("", set(), marked[0]) if unclear else ("", {mark}, None)


def settle_dates(cells: Cells, types: dict[str, ColumnType], day_first: bool | None) -> None:
    shown, doubts = set(), {}
    for name, each in types.items():
        text = cells.frame[name].cast(pl.String).str.strip_chars()
        text = text.filter(~text.str.contains(r"^\d{4}")).unique(maintain_order=True)
        each.year_first = day_first is None and (each.year_first or starts_with_years(text))
        each.year_last = each.year_last or ends_with_years(text)
        day, month, either = order_evidence(with_whole_years(text) if each.year_first else text)
        if day and month and day_first is None:
            raise TableError(
                f"Column {quoted(name)} has the day first in {cells.show(name, day)} but the "
                f"month first in {cells.show(name, month)}. Mend it, or pass --day-first or "
                "--month-first to read one kind only."
            )
        if bool(day) != bool(month):
            each.day_first = bool(day)
            shown.add(each.day_first)
        elif day_first is not None:
            each.day_first = day_first
        elif either:
            doubts[name] = either
    for name, doubt in doubts.items():
        if len(shown) == 1:
            types[name].day_first = next(iter(shown))
        elif re.match(r"\d+\.", doubt):  # nobody who writes dots puts the month first
            types[name].day_first = True
        elif types[name].day_first is None:
            raise TableError(
                f"In column {quoted(name)}, {cells.show(name, doubt)} could have the day or "
                "the month first. Say which with --day-first or --month-first."
            )
