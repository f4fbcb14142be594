"""Decide each column's kind, and then its spelling.

The kind is judged from a sample. The spelling is settled by every cell of the column; where they
cannot tell, by the file's other columns, then by training, and otherwise it is an error.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from briskfit._core.threads import run
from briskfit.tables._cells import Cells
from briskfit.tables._dates import order_evidence, parse_dates, ticks_per_second
from briskfit.tables._missing import MISSING, NO_VALUE, present
from briskfit.tables._names import name_words
from briskfit.tables._numbers import (
    EITHER_MARK,
    are_plain,
    decimal_evidence,
    find_units,
    looks_numeric,
    parse_numbers,
)
from briskfit.tables._options import ReadOptions
from briskfit.tables._problems import TableError, quoted
from briskfit.tables._types import ColumnType

_SAMPLE_ROWS = 2_000
_STRAY_SHARE = 0.05  # of cells that may be unreadable in a column of numbers or dates
_TIME_NAME = re.compile(r"time|\bdate|stamp|epoch|unix|created|updated|\b(ts|at)$|时间|日期")
_DAY_NAME = re.compile(r"\b(date|datum|dob)\b|日期")
_SERIAL_DAYS = (10_000, 60_000)  # 1927 to 2064, as a spreadsheet counts
_UNIX_YEARS = (3e8, 4.2e9)  # 1979 to 2103, in seconds
#: Two numbers with something between them, or a year: a quick test before the real one.
_DATE_HINT = r"[0-9０-９][^0-9０-９]+[0-9０-９]|(?:^|[^0-9])(?:19|20)[0-9]{2}(?:$|[^0-9])"
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|[\p{Thai}\p{Lao}\p{Khmer}]{1,4}|[^\s\p{Han}]+"


def infer_types(
    cells: Cells,
    options: ReadOptions,
    kinds: Mapping[str, str],
    known: Mapping[str, ColumnType] | None,
) -> dict[str, ColumnType]:
    """The type of every column or, if types are ``known`` from training, of those columns."""
    types = {}
    for name in cells.frame.columns if known is None else known:
        if name in kinds:
            types[name] = ColumnType(kinds[name])
        elif known is not None:
            types[name] = replace(known[name])
        elif name in cells.kinds:
            types[name] = ColumnType(cells.kinds[name], literal=True)
        else:
            types[name] = _guess(cells.frame[name])
    numbers = {name: each for name, each in types.items() if each.kind in ("number", "unix")}
    _settle_numbers(cells, numbers, options.decimal)
    dates = {name: each for name, each in types.items() if each.kind == "date"}
    _settle_dates(cells, dates, options.day_first)
    for name, each in numbers.items():
        if each.kind == "unix":
            each.ticks = ticks_per_second(replace(each, kind="number").parse(cells.frame[name]))
    return types


def _guess(column: pl.Series) -> ColumnType:
    if column.dtype in (pl.Date, pl.Datetime, pl.Time):
        return ColumnType("date")
    if column.dtype in (pl.Boolean, pl.Categorical, pl.Enum):
        return ColumnType("category", literal=True)
    sample = column.drop_nulls()
    sample = sample.sample(_SAMPLE_ROWS, seed=0) if len(sample) > _SAMPLE_ROWS else sample
    sample = sample.cast(pl.String)
    numbers = sample.cast(pl.Float64, strict=False)
    if numbers.null_count() or not len(sample):
        sample = present(sample, NO_VALUE).drop_nulls()
        if not len(sample):
            sample = present(column, NO_VALUE).drop_nulls().head(_SAMPLE_ROWS)
        numbers = sample.cast(pl.Float64, strict=False)
    if not len(sample):
        return ColumnType("category")
    if not numbers.null_count():
        return ColumnType(_kind_of_plain_numbers(column, sample, numbers))
    if are_plain(sample, ","):
        return ColumnType("number")
    if 2 * sample.str.contains(_DATE_HINT).sum() > len(sample) and _mostly(sample, _dates(sample)):
        return ColumnType("date")
    if 2 * looks_numeric(sample).sum() > len(sample) and _mostly(sample, _numbers(sample)):
        return ColumnType("number")
    if _is_free_text(sample):
        return ColumnType("text")
    codes = sample.filter(sample.str.contains("^[A-Z]{2}$"))
    return ColumnType("category", literal=codes.n_unique() >= 3 and _has_only_na(column))


def _has_only_na(column: pl.Series) -> bool:
    text = present(column, frozenset({""}))
    return set(text.filter(present(text, MISSING).is_null()).drop_nulls().unique()) <= {"NA"}


def _kind_of_plain_numbers(column: pl.Series, sample: pl.Series, numbers: pl.Series) -> str:
    low: Any = numbers.min()
    high: Any = numbers.max()
    if low >= _UNIX_YEARS[0] and _TIME_NAME.search(name_words(column.name)):
        ticks = ticks_per_second(numbers)
        if _UNIX_YEARS[0] <= low / ticks and high / ticks <= _UNIX_YEARS[1]:
            return "unix"
    if low >= 19000101 and high <= 20991231 and not parse_dates(sample, True).null_count():
        return "date"
    if (
        low >= _SERIAL_DAYS[0]
        and high <= _SERIAL_DAYS[1]
        and _DAY_NAME.search(name_words(column.name))
    ):
        return "date"
    # Leading zeros, or more digits than a float holds, mark a code.
    coded = sample.str.contains(r"^(?:0\d+|\d{17,})$").any() and sample.str.contains(r"^\d+$").all()
    return "category" if coded else "number"


def _dates(sample: pl.Series) -> pl.Series:
    """Which cells are dates, in either order of day and month."""
    readable = parse_dates(sample, True).is_not_null()
    return readable if readable.all() else readable | parse_dates(sample, False).is_not_null()


def _numbers(sample: pl.Series) -> pl.Series:
    """Which cells are numbers in the commonest unit, with either decimal mark."""
    ordinal = find_units(sample).is_in(["st", "nd", "rd", "th"]).fill_null(False)
    return ~ordinal & parse_numbers(sample, ".", _commonest_unit(sample)).is_not_null()


def _commonest_unit(text: pl.Series) -> str:
    """A unit in letters must be on most cells: on a few it is a slip, or means something else."""
    odd = text.filter(text.cast(pl.Float64, strict=False).is_null())
    units = find_units(odd.filter(looks_numeric(odd))).drop_nulls()
    if not len(units):
        return ""
    unit = units.mode().sort()[0]
    return unit if not unit.isalpha() or 2 * (units == unit).sum() > len(text) else ""


def _mostly(sample: pl.Series, readable: pl.Series) -> bool:
    """Whether what cannot be read is a slip here and there, and not a category such as ``5+``."""
    strays = sample.filter(~readable)
    few = len(strays) <= max(1, _STRAY_SHARE * len(sample))
    return few and sample.filter(readable).n_unique() >= 4 * strays.n_unique()


def _is_free_text(sample: pl.Series) -> bool:
    distinct = sample.unique()
    words: Any = distinct.str.head(400).str.count_matches(_WORD).mean()
    varied = len(distinct) > 0.3 * len(sample)
    return (words >= 3 and varied and len(distinct) >= 30) or (
        words >= 5 and (len(distinct) >= 200 or len(distinct) > 0.7 * len(sample))
    )


def _settle_numbers(cells: Cells, types: dict[str, ColumnType], decimal: str | None) -> None:
    shown, doubts = set(), {}
    columns = [cells.frame[name] for name in types]
    evidence = run(lambda column: _number_evidence(column, cells.separator), columns)
    for column, (unit, marks, doubt) in zip(columns, evidence, strict=True):
        name, each = column.name, types[column.name]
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
        by_file = next(iter(shown)) if len(shown) == 1 else None
        usual = cells.separator == "," or ("." in doubt and cells.separator != ";")
        by_custom = "." if usual and not mixed else None
        mark = decimal or by_file or (by_custom if cells.separator == "," else None)
        mark = mark or types[name].decimal or by_custom
        if not mark:
            raise TableError(
                f"In column {quoted(name)}, {_where(cells, name, doubt)} could have a decimal "
                "mark or a thousands separator. Say which with --decimal . or --decimal ,"
            )
        types[name].decimal = mark


def _number_evidence(column: pl.Series, separator: str | None) -> tuple[str, set[str], str | None]:
    """The unit, the decimal marks that cells call for, and a cell that could be read either way."""
    if column.dtype != pl.String:
        return "", set(), None
    mark = "," if column.str.contains(",", literal=True).any() else "."
    if not (are_plain(column, mark) or are_plain(column := present(column, NO_VALUE), mark)):
        distinct = column.drop_nulls().unique(maintain_order=True)
        return _commonest_unit(distinct), *decimal_evidence(distinct)
    marked = column.filter(column.str.contains(mark, literal=True))
    if not len(marked):
        return "", set(), None
    unclear = all(part.str.contains(EITHER_MARK).all() for part in (marked.head(50), marked))
    if unclear and (separator is not None or mark == ","):
        return "", set(), marked[0]
    return "", {mark}, None


def _settle_dates(cells: Cells, types: dict[str, ColumnType], day_first: bool | None) -> None:
    shown, doubts = set(), {}
    for name, each in types.items():
        text = cells.frame[name].cast(pl.String).str.strip_chars()
        text = text.filter(~text.str.contains(r"^\d{4}")).unique(maintain_order=True)
        day, month, either = order_evidence(text)
        if day and month and day_first is None:
            raise TableError(
                f"Column {quoted(name)} has the day first in {_where(cells, name, day)} but the "
                f"month first in {_where(cells, name, month)}. Mend it, or pass --day-first or "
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
                f"In column {quoted(name)}, {_where(cells, name, doubt)} could have the day or "
                "the month first. Say which with --day-first or --month-first."
            )


def _where(cells: Cells, name: str, cell: str) -> str:
    row = (cells.frame[name].cast(pl.String).str.strip_chars() == cell).arg_true()[0]
    return f"{quoted(cell)} ({cells.locate(row)})"
