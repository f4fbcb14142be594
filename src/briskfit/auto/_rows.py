"""Which of a table's rows take part, and which of them belong together."""

import math
import re
from dataclasses import replace

import numpy as np
import polars as pl

from briskfit._core.kernel import Array
from briskfit.tables._encoder import first_of_equal_rows
from briskfit.tables._names import find_column
from briskfit.tables._problems import TableError, counted, quoted
from briskfit.tables._reading import Table
from briskfit.tables._types import ColumnType

_ROOM = 20  # possible rows per real one, above which equal rows are copies and not chance
_ROWS_TO_TELL_COPIES = 10
_FEWEST_UNITS = 3  # to train, to choose and to judge


def condition(where: str, names: list[str]) -> tuple[pl.Expr, dict[str, str]]:
    """The SQL as an expression, and the column that each name in it stands for."""
    try:
        expression = pl.sql_expr(where)
    except pl.exceptions.PolarsError as error:
        raise _unusable(where, error) from None
    return expression, {name: find_column(name, names) for name in expression.meta.root_names()}


def meeting(table: Table, where: str | None, notes: list[str]) -> Array | None:
    """Which rows meet the condition, if there is one."""
    if where is None:
        return None
    met = truth_of(table, where)
    if not met.any():
        raise TableError(f"No row meets {quoted(where)}.")
    notes.append(f"Kept the {met.sum():,} of {counted(len(met), 'row')} that meet --where.")
    return met


def truth_of(table: Table, where: str) -> Array:
    _, columns = condition(where, table.values.columns)
    named = pl.DataFrame({name: table.values[column] for name, column in columns.items()})
    try:
        met = _select(named, where)
    except pl.exceptions.PolarsError as error:
        types = [table.schema.types[column] for column in columns.values()]
        try:
            met = _select(named, _with_iso_dates(where, types))
        except pl.exceptions.PolarsError:
            raise _unusable(where, error) from None
    if met.dtype != pl.Boolean or len(met) != table.values.height:
        raise TableError(f"--where must be true or false of each row, and {quoted(where)} is not.")
    return met.fill_null(False).to_numpy()


def _select(frame: pl.DataFrame, expression: str) -> pl.Series:
    """As a query, where the columns' types are known, '2024-02-01' can stand for a date."""
    return frame.sql(f"SELECT {expression}\nFROM self").to_series()


def _with_iso_dates(where: str, types: list[ColumnType]) -> str:
    """Respell each quoted date, such as '2024-Q1', whose day and month cannot be confused."""
    dates = ColumnType("date", year_last=any(each.year_last for each in types))

    def respell(literal: re.Match[str]) -> str:
        cell = pl.Series([literal[1].replace("''", "'")])
        one, other = (replace(dates, day_first=first).parse(cell)[0] for first in (True, False))
        return f"'{one}'" if one is not None and one == other else literal[0]

    return re.sub(r"'((?:[^']|'')*)'", respell, where)


def _unusable(where: str, error: Exception) -> TableError:
    cause = str(error).partition("\n")[0].rstrip(".")
    return TableError(f"Cannot apply --where {quoted(where)}: {cause}.")


def ranks_by(table: Table, name: str, positions: Array, in_time: bool) -> Array:
    """Each row's rank among a column's distinct values, from 0."""
    option, column = "--time-order" if in_time else "--group", table.values[name].gather(positions)
    if in_time and column.dtype == pl.String:
        raise TableError(f"{option} needs dates or numbers, and {quoted(name)} holds words.")
    if column.null_count():
        where = table.cells.locate(int(positions[column.is_null().arg_true()[0]]))
        raise TableError(
            f"{option} needs {quoted(name)} in every row, and {where} has none. "
            "--where can leave such rows out."
        )
    if column.n_unique() < _FEWEST_UNITS:
        raise TableError(f"{option} needs at least {_FEWEST_UNITS} values in {quoted(name)}.")
    return column.rank("dense").to_numpy().astype(np.intp) - 1


def copied_rows(frame: pl.DataFrame, notes: list[str]) -> tuple[Array, Array]:
    """The rows to keep, and for each a number that it shares with its copies.

    A file that was joined to itself is kept once. With a few columns of few values, other rows
    repeat by nature and new rows will repeat them too, so those are no copies. The target is last.
    """
    originals = first_of_equal_rows(frame)
    kept, counts = np.arange(frame.height), np.bincount(originals)
    times = int(np.gcd.reduce(counts))
    if times > 1 and np.count_nonzero(counts) >= _ROWS_TO_TELL_COPIES:
        turns = pl.DataFrame({"row": originals}).select(pl.int_range(pl.len()).over("row"))
        kept = np.flatnonzero(turns.to_series().to_numpy() < counts[originals] // times)
        copies = counted(frame.height - len(kept), "row")
        notes.append(f"The table holds everything {times:,} times; left out {copies} as copies.")
    room, enough = 0.0, math.log(_ROOM * len(kept))
    for column in frame.get_columns()[:-1]:
        if (room := room + math.log(column.n_unique())) >= enough:
            units = np.unique(originals[kept], return_inverse=True)[1]
            if units.max() + 1 >= _FEWEST_UNITS:
                return kept, units
    return kept, np.arange(len(kept))
