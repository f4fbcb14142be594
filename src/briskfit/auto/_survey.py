"""Find the rows that models can be compared on within the memory: all of them, or a sample."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from briskfit._core.kernel import Array
from briskfit.auto._entrants import enter
from briskfit.auto._files import MOST_SAMPLED, Files
from briskfit.auto._material import Material
from briskfit.auto._options import TrainOptions
from briskfit.auto._problem import Problem, pose
from briskfit.auto._rows import condition, truth_of
from briskfit.auto._tagging import is_corpus
from briskfit.tables._batches import whole_bytes
from briskfit.tables._names import find_column
from briskfit.tables._problems import TableError, counted, quoted
from briskfit.tables._reading import Table
from briskfit.tables._sampling import Drawn, cell_bytes
from briskfit.tables._types import Schema

# The memory that `train` takes: for each byte of the cells, and more of those that are free text;
# for each feature in each form; and for each probability, up to as many as it ever keeps.
_PER_CELL_BYTE, _PER_TEXT_BYTE, _PER_FEATURE = 7, 90, 15
_PER_CHANCE, _MOST_CHANCES = 250, 10_000_000
_SURELY_ENOUGH = 100, 3_000_000_000  # for each byte of the cells, and beside that
_ROWS_TO_MEASURE, _FEWEST_ROWS = 2_000, 300
_OF_ALL_ROWS = re.compile(
    r"\b(avg|corr|count|covar\w*|first|last|max|median|min|over|quantile\w*|std\w+|sum|var\w*)\s*\(",
    re.IGNORECASE,
)


@dataclass(eq=False, repr=False)
class Survey:
    table: Table
    #: What to train on the table with. Its rows have been chosen already.
    options: TrainOptions
    #: Where the table's rows are in the files, unless no others are to be learned from.
    numbers: Array | None = None
    #: On the rows that the options left out, in place of the table's own.
    notes: list[str] = field(default_factory=list)


def survey(files: Files, options: TrainOptions) -> Survey:
    room = files.room - _room_for_test(files, options)
    drawn = files.draw(options.seed, options.target)
    table = files.typed(drawn)
    if drawn.share == 1 and (is_corpus(table) or _fits(table, options, room)):
        return Survey(table, options)
    if is_corpus(table):
        raise TableError(f"A tagger's sentences are read whole, and {files.limit} is too little.")
    notes: list[str] = []
    if options.target is not None and (options.where is not None or options.min_class_rows > 1):
        schema = table.schema
        del drawn, table
        drawn = _draw_wanted(files, schema, options, notes)
        if options.min_class_rows > 1:
            options = replace(options, min_class_rows=1, task=options.task or "classes")
        table = files.typed(drawn)
    problem = pose(table, options)
    rows = _affordable_rows(table, problem, options, room)
    if drawn.share == 1 and rows >= len(problem):
        return Survey(table, options, None, notes)
    if rows < _FEWEST_ROWS:
        raise TableError(
            f"{files.limit} is too little to compare models on this table: it holds "
            f"{counted(rows, 'row')}. Raise --memory, or --drop some columns."
        )
    drawn.pinned[:] = False
    if problem.labels:  # no class may be lost
        drawn.pinned[problem.positions[np.unique(problem.y, return_index=True)[1]]] = True
    drawn = drawn.thinned(drawn.share * min(1, min(rows, MOST_SAMPLED) / len(problem)))
    del table, problem
    return Survey(files.typed(drawn), options, drawn.numbers, notes)


def _room_for_test(files: Files, options: TrainOptions) -> int:
    if not isinstance(options.test, str) or (needed := whole_bytes(options.test)) == np.inf:
        return 0
    if needed > files.room / 2:
        raise TableError(
            f"--test is read whole, and {files.limit} is too little for {options.test}. Raise "
            "--memory, or train without it and score it with briskfit evaluate."
        )
    return int(needed)


def _fits(table: Table, options: TrainOptions, room: int) -> bool:
    if _SURELY_ENOUGH[0] * cell_bytes(table.cells.frame) + _SURELY_ENOUGH[1] < room:
        return True
    problem = pose(table, options)
    return _affordable_rows(table, problem, options, room) >= len(problem)


def _affordable_rows(table: Table, problem: Problem, options: TrainOptions, room: int) -> int:
    """How many rows like these `train` can work on."""
    forms = {each.family.form for each in enter(options.models, {}, problem.n_classes)}
    some = problem.take(np.arange(0, len(problem), 1 + len(problem) // _ROWS_TO_MEASURE))
    material = Material(some, forms, None, options.seed)
    texts = some.X[[name for name in some.X.columns if problem.kinds[name] == "text"]]
    row_bytes = (
        _PER_CELL_BYTE * cell_bytes(table.cells.frame) / table.cells.frame.height
        + _PER_TEXT_BYTE * texts.estimated_size() / len(some)
        + _PER_FEATURE * sum(material.size(form).cells for form in forms)
    )
    with_chances = room / (row_bytes + _PER_CHANCE * problem.n_classes)
    return int(max(with_chances, (room - _PER_CHANCE * _MOST_CHANCES) / row_bytes))


def columns_of(where: str | None, schema: Schema) -> set[str]:
    return set() if where is None else set(condition(where, schema.names)[1].values())


def meets(table: Table, where: str | None) -> Array:
    return np.ones(table.values.height, bool) if where is None else truth_of(table, where)


def _draw_wanted(files: Files, schema: Schema, options: TrainOptions, notes: list[str]) -> Drawn:
    """Draw again, from the rows that ``where`` and ``min_class_rows`` leave. They may all fit."""
    assert options.target is not None
    target, where = find_column(options.target, schema.names), options.where
    if where is not None and _OF_ALL_ROWS.search(where):
        raise TableError(
            f"Within {files.limit}, --where sees a batch of rows at a time, so it cannot work out "
            f"{quoted(where)}. Put in the number itself, or raise --memory."
        )
    columns, least = {target, *columns_of(where, schema)}, options.min_class_rows
    counts: Counter[str] = Counter()
    for table in files.tables("Counting classes", schema, columns) if least > 1 else ():
        labels = table.values[target].filter(meets(table, where)).drop_nulls().cast(pl.String)
        counts.update(dict(labels.alias("label").value_counts().iter_rows()))
    common = pl.Series([label for label in counts if counts[label] >= least], dtype=pl.String)
    if least > 1 and len(common) < 2:
        raise TableError(f"Fewer than two classes have {least:,} rows; lower --min-class-rows.")
    n_met = 0

    def wanted(table: Table) -> Array:
        nonlocal n_met
        met = meets(table, where)
        n_met += int(met.sum())
        if least == 1:
            return met
        labels = table.values[target].cast(pl.String)
        return met & labels.is_in(common.implode()).fill_null(False).to_numpy()

    tables = files.tables("Choosing rows", schema, columns)
    drawn = files.sample(((each.cells, wanted(each)) for each in tables), options.seed, target)
    if where is not None and not n_met:
        raise TableError(f"No row meets {quoted(where)}.")
    if where is not None:
        notes.append(f"Kept the {n_met:,} of {counted(files.height, 'row')} that meet --where.")
    if rare := sum(count for count in counts.values() if count < least):
        notes.append(f"Left out {counted(rare, 'row')} whose class has fewer than {least:,}.")
    return drawn
