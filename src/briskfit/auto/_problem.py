"""State what is to be learned from a table: which rows, which columns, classes or numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from briskfit.auto._labels import Rows, rows_with_target
from briskfit.tables._categories import category_codes
from briskfit.tables._names import find_column
from briskfit.tables._problems import TableError, counted, listed, quoted
from briskfit.tables._reading import Table
from briskfit.tables._usable import is_named_as_id, unusable_columns

MAX_CLASSES = 10_000
_FEWEST_ROWS = 4
_FEW_VALUES = 10  # whole numbers with no more values than this are classes
_ROWS_TO_TELL_A_COPY = 30


@dataclass(frozen=True)
class TrainOptions:
    """Columns are given by name, by number from 1, or as ``first`` or ``last``."""

    target: str | int
    #: "classes", "numbers", or None to tell from the target.
    task: str | None = None
    drop: Sequence[str | int] = ()
    keep: Sequence[str | int] = ()
    seed: int = 0


@dataclass
class Problem(Rows):
    target: str
    #: Each class as the file spells it; None where the target is a number.
    labels: list[str] | None
    kinds: dict[str, str]
    #: Why each unused column is unused.
    left_out: dict[str, str]
    notes: list[str]


def pose(table: Table, options: TrainOptions) -> Problem:
    target = find_column(options.target, table.values.columns)
    notes: list[str] = []
    known = rows_with_target(table, target, notes)
    values = table.values[known]
    column = values[target]
    if len(column) < _FEWEST_ROWS:
        raise TableError(
            f"Column {quoted(target)} has a value in {counted(len(column), 'row')}; "
            f"training takes at least {_FEWEST_ROWS}."
        )
    if column.n_unique() == 1:
        raise TableError(
            f"Column {quoted(target)} has only one value, so there is nothing to learn."
        )
    labels = None
    if _holds_classes(column, options.task):
        labels, y = _number_classes(column, table.cells.frame[target].gather(known))
        notes += _note_rare_classes(labels, y)
    else:
        y = column.to_numpy()
    left_out = _left_out(table, values, target, labels is not None, options)
    X = pl.DataFrame([each for each in values if each.name not in (target, *left_out)])
    if not X.width:
        reasons = "".join(f" Left out {quoted(n)}: {why}." for n, why in list(left_out.items())[:3])
        raise TableError(f"There is no column to predict {quoted(target)} from.{reasons}")
    kinds = {name: table.schema.types[name].kind for name in X.columns}
    return Problem(X, y, known, np.arange(len(y)), target, labels, kinds, left_out, notes)


def _holds_classes(column: pl.Series, task: str | None) -> bool:
    name, distinct = quoted(column.name), column.n_unique()
    if task not in (None, "classes", "numbers"):
        raise TableError(f"The task is 'classes' or 'numbers', not {quoted(task)}.")
    if task == "classes":
        return True
    if column.dtype.is_float():
        repeated = (column % 1 == 0).all() and distinct <= len(column) / 2
        few = distinct == 2 or (
            repeated and (distinct <= _FEW_VALUES or is_named_as_id(column.name))
        )
        return task is None and few
    if task == "numbers" or column.dtype != pl.String:
        raise TableError(
            f"Column {name} holds {quoted(column[0])}, which is not a number. "
            f"Pass --task classes, or --type {column.name}=number."
        )
    if distinct > max(20, 0.9 * len(column)):
        raise TableError(
            f"Nearly every row has another {name}, so these are hardly classes. "
            "Is it the right --target? If so, pass --task classes."
        )
    return True


def _number_classes(column: pl.Series, typed: pl.Series) -> tuple[list[str], NDArray[Any]]:
    if column.n_unique() > MAX_CLASSES:
        raise TableError(
            f"Column {quoted(column.name)} has {column.n_unique():,} classes; "
            f"the limit is {MAX_CLASSES:,}."
        )
    if column.dtype == pl.String:
        labels = column.unique().sort().to_list()
        return labels, category_codes(column, labels).to_numpy()
    _, first, codes = np.unique(column.to_numpy(), return_index=True, return_inverse=True)
    spelled = typed.gather(first).cast(pl.String).str.strip_chars()
    return (spelled.str.strip_suffix(".0") if typed.dtype.is_float() else spelled).to_list(), codes


def _note_rare_classes(labels: list[str], y: NDArray[Any]) -> list[str]:
    rare = [labels[code] for code in np.flatnonzero(np.bincount(y) < _FEWEST_ROWS)]
    return [f"Too rare to score, with under {_FEWEST_ROWS} rows: {listed(rare)}."] if rare else []


def _left_out(
    table: Table, values: pl.DataFrame, target: str, classes: bool, options: TrainOptions
) -> dict[str, str]:
    dropped, kept = (
        {find_column(choice, values.columns) for choice in choices}
        for choices in (options.drop, options.keep)
    )
    if target in dropped:
        raise TableError(f"Column {quoted(target)} is the target, so it cannot be dropped.")
    # Repeated rows would hide an id, as in a file that was joined to itself.
    rows = values.unique(maintain_order=True)
    others = pl.DataFrame([each for each in rows if each.name not in (target, *dropped)])
    reasons = unusable_columns(others, table.schema.types)
    if others.width == 1 and others.n_unique() > 1:  # the only column is meant, whatever it seems
        reasons = {}
    if classes and others.width > 1 and rows.height >= _ROWS_TO_TELL_A_COPY:
        copies = [each.name for each in others if _recodes(each, rows[target])]
        reasons |= dict.fromkeys(copies, "it is the target under other names")
    reasons = {name: reason for name, reason in reasons.items() if name not in kept}
    return reasons | dict.fromkeys(sorted(dropped), "it was dropped")


def _recodes(column: pl.Series, target: pl.Series) -> bool:
    classes = target.n_unique()
    return column.n_unique() == classes and pl.DataFrame([column, target]).n_unique() == classes
