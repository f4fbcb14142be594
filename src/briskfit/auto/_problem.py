"""State what is to be learned from a table: which rows, which columns, classes or numbers."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from briskfit._core.kernel import Array
from briskfit.auto._labels import Rows, match_labels, rows_with_target
from briskfit.auto._options import TrainOptions
from briskfit.auto._rows import copied_rows, meeting, ranks_by
from briskfit.tables._categories import category_codes
from briskfit.tables._names import find_column
from briskfit.tables._problems import TableError, counted, listed, no_such, quoted
from briskfit.tables._reading import Table
from briskfit.tables._usable import is_named_as_id, unusable_columns

MAX_CLASSES = 10_000
FEWEST_ROWS = 4
_FEW_VALUES = 10  # whole numbers or dates with no more values than this are classes
_ROWS_TO_TELL_A_COPY = 30
_YES = {"1", "yes", "y", "true", "t", "positive", "是"}


@dataclass
class Problem(Rows):
    target: str
    #: Each class as the file spells it; None where the target is a number.
    labels: list[str] | None
    #: Of two classes, the place of the one that is looked for.
    positive: int | None
    kinds: dict[str, str]
    #: "random", "groups", or "latest", for which ``units`` rise with time.
    split_by: str
    #: Why each unused column is unused.
    left_out: dict[str, str]
    notes: list[str]

    @property
    def n_classes(self) -> int:
        return len(self.labels or ())


def pose(table: Table, options: TrainOptions) -> Problem:
    names = table.values.columns
    if options.target is None:
        raise TableError(f"Say with --target which column to predict: {listed(names)}.")
    target = find_column(options.target, names)
    notes: list[str] = []
    positions = rows_with_target(table, target, notes, meeting(table, options.where, notes))
    _check_target(table.values[target].gather(positions))
    classes = _holds_classes(table.values[target].gather(positions), options)
    if options.min_class_rows > 1:
        positions = _in_common_classes(table.values[target], positions, options, notes)
    values = table.values[positions]
    left_out = _left_out(table, values, target, classes, options)
    used = [name for name in names if name != target and name not in left_out]
    if not used:
        reasons = "".join(f" Left out {quoted(n)}: {why}." for n, why in list(left_out.items())[:3])
        raise TableError(f"There is no column to predict {quoted(target)} from.{reasons}")
    split_by, units = "random", None
    if (choice := options.time_order if options.group is None else options.group) is not None:
        split_by = "latest" if options.group is None else "groups"
        units = ranks_by(table, find_column(choice, names), positions, split_by == "latest")
    else:
        kept, units = copied_rows(values[[*used, target]], notes)
        positions, values = positions[kept], values[kept]
    labels, y = None, values[target].to_numpy()
    if classes:
        labels, y = _number_classes(values[target], table.cells.frame[target].gather(positions))
    kinds = {name: table.schema.types[name].kind for name in used}
    positive = _positive(labels, y, options.positive)
    return Problem(
        values[used],
        y,
        positions,
        units,
        target,
        labels,
        positive,
        kinds,
        split_by,
        left_out,
        notes,
    )


def _check_target(column: pl.Series) -> None:
    name = quoted(column.name)
    if len(column) < FEWEST_ROWS:
        raise TableError(
            f"Column {name} has a value in {counted(len(column), 'row')}; "
            f"training takes at least {FEWEST_ROWS}."
        )
    if column.n_unique() == 1:
        raise TableError(f"Column {name} has only one value, so there is nothing to learn.")


def _holds_classes(column: pl.Series, options: TrainOptions) -> bool:
    name, distinct, task = quoted(column.name), column.n_unique(), options.task
    if task == "numbers" and options.min_class_rows > 1:
        raise TableError("--min-class-rows is for classes, and the task is numbers.")
    if task == "classes" or options.min_class_rows > 1:
        return True
    if column.dtype.is_float():
        repeated = (column % 1 == 0).all() and distinct <= len(column) / 2
        few = distinct == 2 or (
            repeated and (distinct <= _FEW_VALUES or is_named_as_id(column.name))
        )
        return task is None and few
    if task == "numbers" or (column.dtype != pl.String and distinct > _FEW_VALUES):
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


def _in_common_classes(
    column: pl.Series, positions: Array, options: TrainOptions, notes: list[str]
) -> Array:
    least = options.min_class_rows
    codes = column.gather(positions).rank("dense").to_numpy() - 1
    common = np.bincount(codes) >= least
    if common.sum() < 2:
        raise TableError(f"Fewer than two classes have {least:,} rows; lower --min-class-rows.")
    if not common.all():
        rows = counted(int((~common[codes]).sum()), "row")
        notes.append(f"Left out {rows} whose class has fewer than {least:,}.")
    return positions[common[codes]]


def _number_classes(column: pl.Series, typed: pl.Series) -> tuple[list[str], Array]:
    if column.n_unique() > MAX_CLASSES:
        raise TableError(
            f"Column {quoted(column.name)} has {column.n_unique():,} classes; "
            f"the limit is {MAX_CLASSES:,}. --where and --min-class-rows leave fewer."
        )
    if column.dtype == pl.String:
        labels = column.unique().sort().to_list()
        return labels, category_codes(column, labels).to_numpy()
    _, first, codes = np.unique(column.to_numpy(), return_index=True, return_inverse=True)
    spelled = typed.gather(first).cast(pl.String).str.strip_chars()
    return (spelled.str.strip_suffix(".0") if typed.dtype.is_float() else spelled).to_list(), codes


def _positive(labels: list[str] | None, y: Array, wanted: str | None) -> int | None:
    """The class that the user names, or else one that means yes, or else the rarer."""
    if labels is None or len(labels) != 2:
        if wanted is not None:
            raise TableError("--positive is for a target of two classes.")
        return None
    if wanted is None:
        yes = [place for place in (0, 1) if labels[place].lower() in _YES]
        return yes[0] if yes else int(2 * y.sum() <= len(y))
    if wanted not in (places := match_labels([wanted], labels)):
        raise no_such("label", wanted, labels)
    return places[wanted]


def _left_out(
    table: Table, values: pl.DataFrame, target: str, classes: bool, options: TrainOptions
) -> dict[str, str]:
    groups = [] if options.group is None else [options.group]
    dropped, kept, used, grouping = (
        {find_column(choice, values.columns) for choice in choices}
        for choices in (options.drop, options.keep, options.use, groups)
    )
    if target in dropped:
        raise TableError(f"Column {quoted(target)} is the target, so it cannot be dropped.")
    if both := sorted(dropped & (kept | used)):
        raise TableError(f"Column {quoted(both[0])} is both dropped and asked for.")
    unasked = [name for name in values.columns if used and name not in used | kept | {target}]
    given = dict.fromkeys(unasked, "it is not among --use")
    given |= dict.fromkeys(grouping - kept - used - {target}, "it names the groups")
    given |= dict.fromkeys(sorted(dropped), "it was dropped")
    # Repeated rows would hide an id, as in a file that was joined to itself.
    rows = values.unique(maintain_order=True)
    others = pl.DataFrame([each for each in rows if each.name != target and each.name not in given])
    reasons = unusable_columns(others, table.schema.types)
    if others.width == 1 and others.n_unique() > 1:  # the only column is meant, whatever it seems
        reasons = {}
    if others.width > 1 and rows.height >= _ROWS_TO_TELL_A_COPY:
        is_copy, words = (
            (_recodes, "under other names") if classes else (_rescales, "in other units")
        )
        copies = [each.name for each in others if is_copy(each, rows[target])]
        reasons |= dict.fromkeys(copies, f"it is the target {words}")
    return {name: why for name, why in reasons.items() if name not in kept} | given


def _recodes(column: pl.Series, target: pl.Series) -> bool:
    classes = target.n_unique()
    if column.head(20 * classes).n_unique() > classes or column.n_unique() != classes:
        return False
    return pl.DataFrame([column, target]).n_unique() == classes


def _rescales(column: pl.Series, target: pl.Series) -> bool:
    if not column.dtype.is_float() or column.null_count():
        return False
    with np.errstate(all="ignore"):
        return bool(abs(np.corrcoef(column.to_numpy(), target.to_numpy())[0, 1]) > 1 - 1e-9)
