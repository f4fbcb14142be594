"""Small runs of ``train`` and ``cluster``, which compile what a large one will need."""

import io
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl

from briskfit.auto._cluster import cluster
from briskfit.auto._diagnostics import diagnose
from briskfit.auto._model import TableModel
from briskfit.auto._options import TrainOptions
from briskfit.auto._sample import deliveries
from briskfit.auto._training import train
from briskfit.tables._batches import cell_batches
from briskfit.tables._names import find_column
from briskfit.tables._options import ReadOptions
from briskfit.tables._problems import TableError
from briskfit.tables._reading import Table, load_table

_ROWS, _MOST_CELLS, _ROOM = 3_000, 100_000, 60_000_000


def rehearsals(
    command: str, file: str | None = None, target: str | None = None, models: Sequence[str] = ()
) -> list[Callable[[], Any]]:
    """On a file's first rows if they can be read unaided, and else on made-up ones of each sort."""
    fonts = partial(import_module, "matplotlib.font_manager")  # which lists the machine's, once
    try:
        tables = [] if file is None else [_first_rows(file)]
    except TableError:
        tables = []
    targets = [target]
    if not tables:
        tables, targets = _made_up_tables(), ["arrival", "vehicle", "km"]
    if command == "cluster":
        return [fonts, *(partial(cluster, table) for table in tables)]
    return [fonts, *(partial(_train, *each, models) for each in itertools.product(tables, targets))]


def _first_rows(file: str) -> Table:
    for cells in cell_batches(file, ReadOptions(), None, _ROOM):
        count = min(_ROWS, _MOST_CELLS // cells.frame.width)
        return load_table(replace(cells, frame=cells.frame[:count], lines=cells.lines[:count]))
    raise TableError("The table has no rows.")


def _made_up_tables() -> list[Table]:
    """With categories, with text too, and with neither but for a target."""
    frame = deliveries(_ROWS // 2, seed=0)
    notes = "Went by " + frame["vehicle"] + " in the " + frame["weather"] + " for " + frame["value"]
    numbers = frame.drop("weather").with_columns(pl.col("arrival", "vehicle").rank("dense"))
    frames = frame, frame.with_columns(note=notes), numbers
    return [load_table(io.StringIO(each.write_csv())) for each in frames]


def _train(table: Table, target: str | None, models: Sequence[str]) -> TableModel:
    name = find_column(target or "last", table.values.columns)
    if table.values[name].n_unique() == 1:  # the file is sorted by its classes
        labels = pl.Series(name, np.arange(table.values.height) % 2)
        table = load_table(table.cells.frame.with_columns(labels))
    diagnose(trained := train(table, TrainOptions(name, models=models)))
    return trained.model
