"""What a user can say about training."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import polars as pl

from briskfit.tables._options import ReadOptions
from briskfit.tables._problems import TableError, quoted
from briskfit.tables._reading import Table
from briskfit.tables._source import Source


@dataclass(frozen=True)
class TrainOptions:
    """The options of ``briskfit train``.

    Columns are given by name, by number from 1, or as ``first`` or ``last``.
    """

    #: Only CoNLL-U needs none.
    target: str | int | None = None
    #: "classes", "numbers", or None to tell from the target.
    task: str | None = None
    drop: Sequence[str | int] = ()
    keep: Sequence[str | int] = ()
    seed: int = 0
    use: Sequence[str | int] = ()
    #: A condition in Polars' SQL.
    where: str | None = None
    min_class_rows: int = 1
    #: Rows to score on, in place of held-out ones.
    test: Source | pl.DataFrame | None = None
    group: str | int | None = None
    time_order: str | int | None = None
    models: Sequence[str] = ()
    #: Values to try, by ``parameter`` or ``model.parameter``.
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    metric: str | None = None
    positive: str | None = None
    select_features: int | None = None
    #: In seconds.
    time: float | None = None
    #: The address of a Dask scheduler, whose workers take part in the comparison.
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.task not in (None, "classes", "numbers"):
            raise TableError(f"The task is 'classes' or 'numbers', not {quoted(self.task)}.")
        if self.group is not None and self.time_order is not None:
            raise TableError("Rows are held out either by --group or by --time-order; give one.")
        if self.time is not None and not 0 < self.time < math.inf:
            raise TableError(f"--time takes a number of seconds above 0, not {self.time}.")
        if self.select_features is not None and self.select_features < 1:
            raise TableError("--select-features takes the number of columns to keep, from 1.")
        for name in ("drop", "keep", "use", "models"):
            if isinstance(getattr(self, name), str):
                raise TableError(f"Give {name} as a list, not as one string.")


def rebuilding_code(table: Table, options: TrainOptions, function: str = "train") -> str:
    """Python that trains the same model. Names in capitals stand for what was not a file."""
    reading = _changed(table.options, ReadOptions())
    source = "SOURCE" if table.path is None else repr(table.path)
    return (
        "import briskfit\n"
        f"from briskfit.auto import TrainOptions, {function}\n"
        f"from briskfit.tables import {'ReadOptions, ' * bool(reading)}load_table\n\n"
        f"table = load_table({source}{f', ReadOptions({reading})' * bool(reading)})\n"
        f"model = {function}(table, TrainOptions({_changed(options, TrainOptions())})).model\n"
        "briskfit.save(model, 'model.brisk')\n"
    )


def rebuilding_code_for_files(
    source: str, reading: ReadOptions, options: TrainOptions, limit: int
) -> str:
    """The same for a table that was read in passes."""
    return (
        "import briskfit\n"
        "from briskfit.auto import TrainOptions, train_files\n"
        "from briskfit.tables import ReadOptions\n\n"
        f"options = TrainOptions({_changed(options, TrainOptions())})\n"
        f"reading = ReadOptions({_changed(reading, ReadOptions())})\n"
        f"model = train_files({source!r}, options, reading, memory={limit:_}).model\n"
        "briskfit.save(model, 'model.brisk')\n"
    )


def _changed(options: Any, defaults: Any) -> str:
    arguments = []
    for name in (each.name for each in fields(options)):
        value = getattr(options, name)
        value = value.__fspath__() if hasattr(value, "__fspath__") else value
        if not isinstance(value, str | int | float | Sequence | Mapping | None):
            arguments.append(f"{name}={name.upper()}")
        elif value != getattr(defaults, name) and value != []:
            arguments.append(f"{name}={value!r}")
    return ", ".join(arguments)
