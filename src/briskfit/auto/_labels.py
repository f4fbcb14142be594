"""Rows with their answers, and how another file's answers are matched to a model's classes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from briskfit._core.kernel import Array
from briskfit.tables._categories import category_key
from briskfit.tables._problems import TableError, counted, listed, quoted
from briskfit.tables._reading import Table


@dataclass
class Rows:
    X: pl.DataFrame
    #: Floats, or places in the model's ``labels``, where -1 is a class that it does not know.
    y: Array
    #: Where each row is in its table, from 0.
    positions: Array
    #: Rows that share a number here belong together, as a group or as copies of one row.
    units: Array

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Array) -> Self:
        X, y, positions, units = self.X[rows], self.y[rows], self.positions[rows], self.units[rows]
        return replace(self, X=X, y=y, positions=positions, units=units)


def rows_with_target(
    table: Table, target: str, notes: list[str], among: Array | None = None
) -> Array:
    """The positions of the rows that have an answer. The others are counted in ``notes``."""
    column = table.values[target]
    known = column.is_finite().fill_null(False) if column.dtype.is_float() else column.is_not_null()
    wanted = np.ones(len(column), bool) if among is None else among
    if len(rows := np.flatnonzero(wanted & ~known.to_numpy())):
        where = table.cells.locate(int(rows[0]))
        notes.append(f"Left out {counted(len(rows), 'row')} with no target, the first at {where}.")
    return np.flatnonzero(wanted & known.to_numpy())


def labelled_rows(
    table: Table, target: str, labels: list[str] | None, among: Array | None = None
) -> tuple[Rows, list[str]]:
    """A table's rows for scoring a model that has these ``labels``, and notes on them."""
    notes: list[str] = []
    positions = rows_with_target(table, target, notes, among)
    if not len(positions):
        raise TableError(f"Column {quoted(target)} is empty, so there is nothing to score.")
    values = table.values[positions]
    column = values.drop_in_place(target)
    y = column.to_numpy() if labels is None else _match(column.cast(pl.String), labels, notes)
    return Rows(values, y, positions, np.arange(len(y))), notes


def match_labels(found: list[str], labels: list[str]) -> dict[str, int]:
    """The place in ``labels`` of each found label that has one.

    Labels that differ only in case, spaces or a final stop match, if they do so one to one.
    """
    places = {label: place for place, label in enumerate(labels)}
    codes = {label: places[label] for label in found if label in places}
    ours = _by_key([label for label in labels if label not in codes])
    for key, theirs in _by_key([label for label in found if label not in codes]).items():
        if len(theirs) == len(ours.get(key, ())) == 1:
            codes[theirs[0]] = places[ours[key][0]]
    return codes


def _match(column: pl.Series, labels: list[str], notes: list[str]) -> Array:
    found = column.unique().sort().to_list()
    codes = match_labels(found, labels)
    respelled = [
        f"{quoted(label)} as {quoted(labels[code])}"
        for label, code in codes.items()
        if label.removesuffix(".0") != labels[code] != label
    ]
    if not codes:
        raise TableError(f"The labels are {listed(found)}, but the model's are {listed(labels)}.")
    if respelled:
        notes.append(f"Read the label {', '.join(respelled[:3])}{', ...' * (len(respelled) > 3)}.")
    y = column.replace_strict(codes, default=-1, return_dtype=pl.Int64).to_numpy()
    if unknown := [label for label in found if label not in codes]:
        rows = counted(int((y < 0).sum()), "row")
        notes.append(f"Training had no label {listed(unknown)}, so the model is wrong on {rows}.")
    return y


def _by_key(labels: list[str]) -> dict[str, list[str]]:
    keys = category_key(pl.Series(labels, dtype=pl.String)).str.replace_all(" ", "")
    alike: dict[str, list[str]] = {}
    for key, label in zip(keys.str.strip_chars_end(".。"), labels, strict=True):
        alike.setdefault(key, []).append(label)
    return alike
