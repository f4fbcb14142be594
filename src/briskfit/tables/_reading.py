"""From a file to a typed table: bytes, then cells, then types, then values."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from briskfit._core.threads import run
from briskfit.tables import _corpora, _records, _workbook
from briskfit.tables._categories import respellings
from briskfit.tables._cells import Cells
from briskfit.tables._delimited import split_text
from briskfit.tables._inference import infer_types, near_misses
from briskfit.tables._layout import find_table
from briskfit.tables._missing import present
from briskfit.tables._names import find_column, match_names, unique_names
from briskfit.tables._options import CONLLU, DELIMITED, FOLDER, JSON, PARQUET, WORKBOOK, ReadOptions
from briskfit.tables._other_formats import refuse_other_formats
from briskfit.tables._problems import (
    MAX_CELL_BYTES,
    TableError,
    TableWarning,
    check_width,
    counted,
    listed,
    quoted,
)
from briskfit.tables._source import Source, read_bytes, to_utf8
from briskfit.tables._types import ColumnType, Schema


@dataclass
class Table:
    #: The file as it was typed, with each row's place in it.
    cells: Cells
    #: The same rows as floats, datetimes and strings, under the schema's names.
    values: pl.DataFrame
    #: How this file's columns were read. ``types[name].parse`` reads further batches alike.
    schema: Schema
    notes: list[str]
    #: The path that it was read from, if any, and what the user said about it.
    path: str | None = None
    options: ReadOptions = field(default_factory=ReadOptions)


def read_table(
    source: Source,
    *,
    encoding: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    names: Sequence[str] | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    types: Mapping[str, str] | None = None,
    skip_broken: bool = False,
) -> pl.DataFrame:
    """Read a table as people save it, working out its format, layout and column types.

    Whatever is skipped or assumed is told in a `TableWarning`. Where the file could be read in
    two ways, a `TableError` names the option that settles it.

    Parameters
    ----------
    source : path or open file
        Delimited text, a workbook, Parquet, JSON, JSON Lines or CoNLL-U, plain or compressed; a
        folder of text files with one subfolder per label; or ``"-"`` for standard input.
    encoding, separator, decimal : str, optional
        The text's encoding, the character between cells, and the decimal mark.
    header : bool, optional
        Whether the table's first row names the columns.
    names : list of str, optional
        Names for the columns, in place of the header if there is one.
    sheet : str or int, optional
        A workbook's sheet, by name or by number from 1.
    day_first : bool, optional
        Whether 01/02/2024 is in February.
    types : dict, optional
        "number", "category", "text", "date" or "unix", by column.
    skip_broken : bool, default=False
        Leave out rows with too many or too few cells, where otherwise they are an error.

    Returns
    -------
    polars.DataFrame
        Integers, floats, datetimes and strings, with null for what is missing.

    Examples
    --------
    >>> import io
    >>> read_table(io.StringIO("item;price\\n007;1.234,50 €\\n012;n/a\\n")).rows()
    [('007', 1234.5), ('012', None)]
    """
    options = ReadOptions(
        encoding, separator, header, names, sheet, decimal, day_first, types or {}, skip_broken
    )
    table = load_table(source, options)
    for note in table.notes:
        warnings.warn(note, TableWarning, stacklevel=2)
    return pl.DataFrame([_whole_if_possible(column) for column in table.values])


def _whole_if_possible(column: pl.Series) -> pl.Series:
    whole = column.dtype == pl.Float64 and ((column % 1 == 0) & (column.abs() <= 2**53)).all()
    return column.cast(pl.Int64) if whole else column


def load_table(
    source: Source | pl.DataFrame | Cells,
    options: ReadOptions | None = None,
    schema: Schema | None = None,
) -> Table:
    """Read a file or a frame. With a ``schema``, only the columns that it types get values."""
    options = options or ReadOptions()
    cells = read_cells(source, options, schema)
    _check_size(cells)
    _apply_names(cells, options.names, schema)
    named = cells if schema is None else _under_known_names(cells, schema)
    columns = cells.frame.columns
    kinds = {find_column(choice, columns): kind for choice, kind in options.types.items()}
    types = infer_types(named, options, kinds, schema.types if schema else None)
    values, notes = convert(named, types)
    if schema is None:
        values = _merge_spellings(values, types, notes)
        guessed = [name for name in types if name not in kinds | cells.kinds]
        notes += near_misses(cells, [name for name in guessed if types[name].kind == "category"])
    else:
        notes += _compare_types(types, schema.types)
    learned = Schema(named.frame.columns, types, cells.has_header)
    path = os.fspath(source) if isinstance(source, str | os.PathLike) and source != "-" else None
    return Table(cells, values, learned, cells.notes + notes, path, options)


def read_cells(
    source: Source | pl.DataFrame | Cells, options: ReadOptions, schema: Schema | None
) -> Cells:
    if isinstance(source, Cells):
        return source
    if isinstance(source, pl.DataFrame):
        return Cells.numbered(_records.flatten(source))
    notes: list[str] = []
    form, cells = _read_file(source, options, schema, notes)
    cells.notes[:0] = options.unused_by(form) + notes
    return cells


def _read_file(
    source: Source, options: ReadOptions, schema: Schema | None, notes: list[str]
) -> tuple[str, Cells]:
    """The file's format, which its content decides, and its cells."""
    if isinstance(source, str | os.PathLike) and source not in ("-", "") and Path(source).is_dir():
        return FOLDER, _corpora.read_folder(Path(source), options.encoding)
    data = read_bytes(source)
    if _records.is_parquet(data):
        return PARQUET, _records.read_parquet(data)
    if _workbook.is_workbook(data):
        grid, on_sheets = _workbook.read_sheet(data, options.sheet)
        notes += on_sheets
        return WORKBOOK, find_table(grid, options, schema)
    refuse_other_formats(data)
    data, encoding = to_utf8(data, options.encoding)
    if not options.encoding and encoding not in ("utf-8", "ascii"):
        notes.append(f"Read the text as {encoding}; --encoding overrules that.")
    if _records.is_json(data):
        return JSON, _records.read_json(data)
    if _corpora.is_conllu(data):
        return CONLLU, _corpora.read_conllu(data)
    grid = split_text(data, options.separator, schema.names if schema else ())
    return DELIMITED, find_table(grid, options, schema)


def _check_size(cells: Cells) -> None:
    check_width(cells.frame.width)
    if cells.frame.is_empty():
        raise TableError("The table has no rows.")
    for column in cells.frame:
        if column.dtype == pl.String and column.estimated_size() > MAX_CELL_BYTES:
            rows = (column.str.len_bytes() > MAX_CELL_BYTES).arg_true()
            if len(rows):
                raise TableError(
                    f"A cell of column {quoted(column.name)} ({cells.locate(rows[0])}) is larger "
                    f"than {MAX_CELL_BYTES // 10**6} MB, which is the limit."
                )


def _apply_names(cells: Cells, names: Sequence[str] | None, schema: Schema | None) -> None:
    """Name the columns as the user says or, with no header here or in training, as they were."""
    width = cells.frame.width
    if names is not None and len(names) != width:
        raise TableError(
            f"--names gives {counted(len(names), 'name')} for {counted(width, 'column')}."
        )
    if names is None and not cells.has_header:
        if schema is None:
            cells.notes.append(f"Found no header, so the columns are column_1 to column_{width}.")
            return
        if schema.has_header:
            raise TableError(
                f"The file has no header with the model's columns, {listed(list(schema.types))}. "
                "Add one, or name the columns with --names."
            )
        names = [n for n in schema.names if n != schema.target or width == len(schema.names)]
        if len(names) != width:
            raise TableError(
                f"The file has no header and {counted(width, 'column')}, but the model was "
                f"trained on {len(schema.names)}. Name the columns with --names."
            )
    if names is not None:
        cells.frame.columns = unique_names(names)


def _under_known_names(cells: Cells, schema: Schema) -> Cells:
    found = match_names(schema.types, cells.frame.columns)
    if absent := [name for name in schema.types if name not in found]:
        raise TableError(
            f"The file lacks {counted(len(absent), 'column')} that the model needs: "
            f"{listed(absent)}. It has {listed(cells.frame.columns)}."
        )
    return replace(cells, frame=pl.DataFrame({name: cells.frame[found[name]] for name in found}))


def _compare_types(types: Mapping[str, ColumnType], known: Mapping[str, ColumnType]) -> list[str]:
    if changed := [name for name in types if types[name].kind != known[name].kind]:
        raise TableError(f"The model fixes the type of {listed(changed)}; train it again.")
    return [
        f"Column {quoted(name)} had no percent signs in training; here 50% is read as 0.5."
        for name in types
        if types[name].unit == "%" != known[name].unit
    ]


def convert(cells: Cells, types: Mapping[str, ColumnType]) -> tuple[pl.DataFrame, list[str]]:
    """The values of a table or of one batch of it, and notes on cells that could not be read."""
    columns = run(lambda name: types[name].parse(cells.frame[name]), types)
    notes = []
    for (name, each), values in zip(types.items(), columns, strict=True):
        typed = cells.frame[name]
        if each.kind in ("category", "text") or values.null_count() == typed.null_count():
            continue
        lost = values.is_null().arg_true()
        lost = lost.filter(present(typed.gather(lost), each.missing).is_not_null())
        if len(lost):
            noun = "number" if each.kind == "number" else "date"
            cell = f"{quoted(typed[lost[0]])} ({cells.locate(lost[0])})"
            problem = f"In column {quoted(name)}, {cell} is not a {noun}"
            if len(lost) > values.count():
                raise TableError(f"{problem}, as the column's cells should be.")
            others = f", like {len(lost) - 1:,} more" if len(lost) > 1 else ""
            notes.append(f"{problem} and counts as missing{others}.")
    return pl.DataFrame(columns), notes


def _merge_spellings(
    values: pl.DataFrame, types: Mapping[str, ColumnType], notes: list[str]
) -> pl.DataFrame:
    merged = []
    for name, each in types.items():
        if each.kind == "category" and not each.literal and (usual := respellings(values[name])):
            merged.append(values[name].replace(usual))
            odd = min(usual)
            others = f", and {len(usual) - 1:,} more likewise" if len(usual) > 1 else ""
            notes.append(
                f"In column {quoted(name)}, read {quoted(odd)} as {quoted(usual[odd])}{others}."
            )
    return values.with_columns(merged)
