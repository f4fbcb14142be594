"""Decide each column's kind, from a sample of its cells."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from briskfit.tables._cells import Cells
from briskfit.tables._dates import ends_with_years, parse_dates, ticks_per_second, with_marked_years
from briskfit.tables._missing import MISSING, NO_VALUE, present
from briskfit.tables._names import name_words
from briskfit.tables._numbers import (
    are_plain,
    commonest_unit,
    find_units,
    looks_numeric,
    parse_numbers,
)
from briskfit.tables._options import ReadOptions
from briskfit.tables._problems import quoted
from briskfit.tables._spelling import settle_dates, settle_numbers
from briskfit.tables._types import ColumnType

_SAMPLE_ROWS = 2_000
_MANY_VALUES = 20
_STRAY_SHARE = 0.05  # of cells that may be unreadable in a column of numbers or dates
_TIME_NAME = re.compile(r"time|\bdate|stamp|epoch|unix|created|updated|\b(ts|at)$|时间|日期")
_DAY_NAME = re.compile(r"\b(date|datum|dob)\b|日期")
_SERIAL_DAYS = (10_000, 60_000)  # 1927 to 2064, as a spreadsheet counts
_UNIX_YEARS = (3e8, 4.2e9)  # 1979 to 2103, in seconds
#: Two numbers with something between them, or a year: a quick test before the real one.
_DATE_HINT = (
    r"[0-9０-９][^0-9０-９]+[0-9０-９]|(?:^|[^0-9])(?:19|20)[0-9]{2}(?:$|[^0-9])|['’][0-9]{2}$"
)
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
    settle_numbers(cells, numbers, options.decimal, trained=known is not None)
    dates = {name: each for name, each in types.items() if each.kind == "date"}
    settle_dates(cells, dates, options.day_first)
    for name, each in numbers.items():
        if each.kind == "unix":
            each.ticks = ticks_per_second(replace(each, kind="number").parse(cells.frame[name]))
    return types


def near_misses(cells: Cells, categories: list[str]) -> list[str]:
    """Notes on columns that hold mostly numbers or dates, but too many other cells to be such."""
    notes = []
    for name in categories:
        sample = _sample(cells.frame[name])
        if sample.n_unique() < _MANY_VALUES or not _most(sample.str.contains("[0-9]")):
            continue
        sample = present(sample, NO_VALUE).drop_nulls()
        for kind, read in (("date", _dates), ("number", _numbers)):
            readable = read(sample)
            if not readable.all() and 2 * sample.filter(readable).n_unique() > sample.n_unique():
                stray = cells.show(name, sample.filter(~readable)[0])
                notes.append(
                    f"Column {quoted(name)} is read as categories, since cells such as {stray} "
                    f"are not {kind}s; --type {quoted(f'{name}={kind}')} counts those as missing."
                )
                break
    return notes


def _sample(column: pl.Series) -> pl.Series:
    cells = column.drop_nulls()
    cells = cells.sample(_SAMPLE_ROWS, seed=0) if len(cells) > _SAMPLE_ROWS else cells
    return cells.cast(pl.String)


def _guess(column: pl.Series) -> ColumnType:
    if column.dtype in (pl.Date, pl.Datetime, pl.Time):
        return ColumnType("date")
    if column.dtype in (pl.Boolean, pl.Categorical, pl.Enum):
        return ColumnType("category", literal=True)
    sample = _sample(column)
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
    year_last = ends_with_years(sample)
    if _mostly(sample, _dates(with_marked_years(sample) if year_last else sample)):
        return ColumnType("date", year_last=year_last)
    if _mostly(sample, _numbers(sample)):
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
    compact = any(low >= 19000101 * scale and high < 20991232 * scale for scale in (1, 10**6))
    if compact and not parse_dates(sample, True).null_count():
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
    """Which cells are dates, in either order of day and month; none unless most may be."""
    if not _most(sample.str.contains(_DATE_HINT)):
        return pl.repeat(False, len(sample), eager=True)
    readable = parse_dates(sample, True).is_not_null()
    return readable if readable.all() else readable | parse_dates(sample, False).is_not_null()


def _numbers(sample: pl.Series) -> pl.Series:
    """Which cells are numbers in the commonest unit, with either mark; none unless most may be."""
    if not _most(looks_numeric(sample)):
        return pl.repeat(False, len(sample), eager=True)
    ordinal = find_units(sample).is_in(["st", "nd", "rd", "th"]).fill_null(False)
    return ~ordinal & parse_numbers(sample, ".", commonest_unit(sample)).is_not_null()


def _most(cells: pl.Series) -> bool:
    return 2 * cells.sum() > len(cells)


def _mostly(sample: pl.Series, readable: pl.Series) -> bool:
    """Whether what cannot be read is a slip here and there, and not a category such as ``5+``."""
    if not readable.any():
        return False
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
