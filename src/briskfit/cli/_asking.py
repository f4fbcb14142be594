"""``predict --ask``: one row, typed in column by column."""

import sys
from dataclasses import replace
from typing import Any

import polars as pl

from briskfit.auto import TableModel
from briskfit.auto._findings import ColumnReport
from briskfit.cli._console import as_text, inert, remark, result
from briskfit.tables import ReadOptions, TableError, load_table
from briskfit.tables._categories import category_codes
from briskfit.tables._problems import no_such, quoted

_CHOICES_SHOWN, _CLASSES_SHOWN = 20, 5


def prompt(question: str) -> str:
    print(inert(f"{question}: "), end="", file=sys.stderr, flush=True)
    if not (line := sys.stdin.readline()):
        remark("")
        raise ValueError("The input ended before the last answer.")
    return as_text(line).strip()


def ask_row(model: TableModel, reading: ReadOptions) -> pl.DataFrame:
    remark("Type each value, or nothing if it is unknown.")
    used = [each for each in model.findings.columns if each.name in model.schema.types]
    return pl.DataFrame([_ask_cell(model, column, reading) for column in used])


def _ask_cell(model: TableModel, column: ColumnReport, reading: ReadOptions) -> pl.Series:
    schema = replace(model.schema, types={column.name: model.schema.types[column.name]})
    while True:
        cell = pl.Series(column.name, [prompt(_question(column)) or None], pl.String)
        try:
            value = load_table(cell.to_frame(), reading, schema).values.to_series()
            return cell if value.has_nulls() else _checked(cell, value, column)
        except TableError as error:
            remark(str(error).replace(" (row 1)", ""))


def _question(column: ColumnReport) -> str:
    if column.kind == "category":
        more = ", ..." * (column.distinct > _CHOICES_SHOWN)
        return f"{column.name} ({', '.join(column.values[:_CHOICES_SHOWN])}{more})"
    kind = "date" if column.kind == "unix" else column.kind
    return f"{column.name} ({', '.join(filter(None, [kind, ' to '.join(column.values)]))})"


def _checked(cell: pl.Series, value: pl.Series, column: ColumnReport) -> pl.Series:
    """Refuse a category that is known to be new. A number may well lie beyond those seen."""
    if column.kind == "category" and column.distinct == len(column.values):
        if category_codes(value, column.values).has_nulls():
            raise no_such("choice", value[0], column.values)
    elif column.kind == "number" and column.values:
        low, high = map(float, column.values)
        if not low <= value[0] <= high:
            remark("That is beyond what training saw, so trust the prediction less.")
    return cell


def tell_answer(model: TableModel, answers: tuple[Any, ...]) -> None:
    answer, *shares = answers
    if model.labels is None:
        result(f"{model.findings.target}: {answer:.6g}")
        return
    result(f"{model.findings.target}: {answer}")
    ranked = sorted(zip(shares, model.labels, strict=True), reverse=True)[:_CLASSES_SHOWN]
    result(", ".join(f"{quoted(label)} {share:.1%}" for share, label in ranked))
