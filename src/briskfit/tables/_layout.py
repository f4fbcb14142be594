"""Find the table in a grid: past titles, empty rows and remarks, under its header."""

from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from briskfit.tables._cells import Cells
from briskfit.tables._footer import find_footer
from briskfit.tables._grid import RULE, Grid
from briskfit.tables._header import Top
from briskfit.tables._names import default_name, unique_names
from briskfit.tables._options import ReadOptions
from briskfit.tables._problems import TableError, counted
from briskfit.tables._types import Schema

_TOP_ROWS, _TOP_CELLS = 200, 30_000
_UNIT_ROWS = 3
_BLANK = rf"^(?:[\s\x1a]*|{RULE}|```\w*)$"  # nothing, a rule or Markdown's fence


@dataclass
class Head:
    """What the top of a table settles about all its rows."""

    header: list[str]
    has_header: bool
    width: int
    #: Each column's position in a row. The first rows to be read decide which are in use.
    columns: dict[str, int] | None = None


def find_table(grid: Grid, options: ReadOptions, schema: Schema | None) -> Cells:
    """The table's rows and names. The ``schema`` of training says what header to expect."""
    notes: list[str] = []
    grid, head = find_head(grid, options, schema, notes)
    return rows_under(head, grid, options, notes, last=True)


def find_head(
    grid: Grid, options: ReadOptions, schema: Schema | None, notes: list[str]
) -> tuple[Grid, Head]:
    """The rows below the header, and the header."""
    grid = _without_empty_rows(grid)
    if grid.frame.is_empty():
        raise TableError("The file is empty.")
    width = _table_width(grid)
    grid = _name_row_labels(grid, width)
    top = _top(grid, width)
    known = [*(schema.names if schema else ()), *(options.names or ())]
    likely = schema is None or schema.has_header
    at = None if options.header is False else top.find_header(known, likely)
    start = (
        at if at is not None else next((n for n in range(len(top.rows)) if not top.is_title(n)), 0)
    )
    if options.header:
        at = start
    if at is not None:
        units = list(takewhile(top.is_units, range(at + 1, at + 1 + _UNIT_ROWS)))
        grid = _without(grid, units, "it gives units", notes)
    grid = _without(grid, slice(start), "it is above the table", notes)
    if at is None:
        return grid, Head([""] * width, False, width)
    return grid.take(slice(1, None)), Head(grid.row(0), True, width)


def rows_under(
    head: Head, grid: Grid, options: ReadOptions, notes: list[str], *, last: bool
) -> Cells:
    """Some of a table's rows. Only the ``last`` can end in totals and remarks."""
    named = _filled_width(head.header)
    width = max(head.width, named)
    if head.columns is not None:  # a later batch, whose grid has a width of its own
        absent = range(grid.frame.width, width)
        padding = (pl.lit(None, pl.String).alias(str(position)) for position in absent)
        grid = _without_empty_rows(replace(grid, frame=grid.frame.with_columns(padding)))
    if head.has_header:
        header = head.header + [""] * grid.frame.width
        grid = _without(grid, _rows_equal_to(grid, header), "it repeats the header", notes)
    if last:
        footer = find_footer(grid, head.width)
        grid = _without(grid, footer, "it is a total or a remark below the table", notes)
    broken = _broken_rows(grid, width, named)
    remarks = broken & grid.frame.to_series().str.starts_with("#").fill_null(False).to_numpy()
    if (broken & ~remarks).any() and not options.skip_broken:
        raise _broken_error(grid, np.flatnonzero(broken & ~remarks), width)
    grid = _without(grid, broken, f"it does not have {counted(width, 'cell')}", notes)
    used = _named(grid.frame[:, :width], head.header[:width])
    head.columns = used if head.columns is None else head.columns
    if late := set(used.values()) - set(head.columns.values()):
        raise TableError(
            f"Column {max(late) + 1} has no name, and no value before about line "
            f"{grid.lines[0]:,}. Give it a name in a header."
        )
    frame = pl.DataFrame({name: grid.frame.to_series(at) for name, at in head.columns.items()})
    lines = pl.Series(grid.lines)
    return Cells(frame, lines, grid.place, head.has_header, grid.separator, notes=notes)


def _without(grid: Grid, rows: Any, reason: str, notes: list[str]) -> Grid:
    kept = np.ones(grid.frame.height, bool)
    kept[rows] = False
    if kept.all():
        return grid
    notes.append(f"Skipped {grid.describe(np.flatnonzero(~kept))}: {reason}.")
    return grid.take(kept)


def _rows_where(frame: pl.DataFrame, test: Any) -> NDArray[np.intp]:
    """Rows in which every cell passes ``test(cells, position)``. Few get past the first column."""
    rows = np.arange(frame.height)
    for position, column in enumerate(frame.iter_columns()):
        if len(rows) == 0:
            break
        cells = column if len(rows) == len(column) else column.gather(rows)
        rows = rows[test(cells.fill_null(""), position).to_numpy()]
    return rows


def _without_empty_rows(grid: Grid) -> Grid:
    kept = np.ones(grid.frame.height, bool)
    kept[_rows_where(grid.frame, lambda cells, _: cells.str.contains(_BLANK))] = False
    return grid if kept.all() else grid.take(kept)


def _rows_equal_to(grid: Grid, row: list[str]) -> NDArray[np.intp]:
    return _rows_where(grid.frame, lambda cells, n: cells.str.strip_chars("\ufeff ") == row[n])


def _filled_width(row: list[str]) -> int:
    return max((position + 1 for position, cell in enumerate(row) if cell), default=0)


def _table_width(grid: Grid) -> int:
    """The commonest width; among equals, the first. A lone cell is a remark if others have more."""
    widths = grid.widths[grid.widths > 1] if grid.widths.max() > 1 else grid.widths
    counts = np.bincount(widths)
    return min(int(widths[counts[widths].argmax()]), grid.frame.width)


def _name_row_labels(grid: Grid, width: int) -> Grid:
    """Widen a header that is one short of its rows: by a trailing separator, or R's row labels."""
    if width < 3 or grid.widths[0] != width - 1 or len(grid.widths) < 2 or grid.lines[1] > 2:
        return grid
    labels, last = grid.frame[1:, 0], grid.frame[1:, width - 1]
    frame = grid.frame
    if last.null_count() < len(last):
        if not labels.is_unique().all() or _top(grid, width).find_header() is not None:
            return grid
        cells = [None, *frame.row(0)[:-1]]
        frame = pl.concat([pl.DataFrame([cells], frame.schema, orient="row"), frame[1:]])
    return replace(grid, frame=frame, widths=np.concatenate([[width], grid.widths[1:]]))


def _top(grid: Grid, width: int) -> Top:
    count = min(grid.frame.height, _TOP_ROWS, max(12, _TOP_CELLS // width))
    rows = [[(cell or "").strip() for cell in row] for row in grid.frame[:count].rows()]
    used = [n for n in range(width) if any(row[n] for row in rows)] or [0]
    whole = [
        cells > used[-1]
        and (cells <= width or not any(row[width:]) or (all(row) and row[0][0] != "#"))
        for row, cells in zip(rows, grid.widths, strict=False)
    ]
    return Top([[row[n] for n in used] for row in rows], whole, grid.lines[:count].tolist())


def _broken_rows(grid: Grid, width: int, named: int) -> NDArray[np.bool_]:
    """Rows with a cell beyond the last column, or without a place for one that is in use."""
    broken = grid.widths > grid.frame.width
    for column in grid.frame[:, width:].iter_columns():
        broken |= (column.str.strip_chars().fill_null("") != "").to_numpy()
    while width > max(1, named) and grid.frame[:, width - 1].null_count() == grid.frame.height:
        width -= 1
    return broken | (grid.widths < width)


def _broken_error(grid: Grid, rows: NDArray[np.intp], width: int) -> TableError:
    others = f" ({counted(len(rows), 'such line')} in all)" if len(rows) > 1 else ""
    return TableError(
        f"Line {grid.lines[rows[0]]:,} has {counted(grid.widths[rows[0]], 'cell')}, but the table "
        f"has {counted(width, 'column')}{others}. Mend it, or pass --skip-broken."
    )


def _named(frame: pl.DataFrame, header: list[str]) -> dict[str, int]:
    """The columns' positions by name, less those with neither a name nor a value."""
    columns = frame.get_columns()
    filled = [
        position
        for position, column in enumerate(columns)
        if header[position] or (column.str.strip_chars().str.len_bytes() > 0).any()
    ]
    if filled and not any(header):  # only its position names a column, so gaps must stay
        filled = list(range(filled[-1] + 1))
    names = unique_names(header[n] or default_name(place) for place, n in enumerate(filled))
    return dict(zip(names, filled, strict=True))
