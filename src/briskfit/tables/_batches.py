"""Read one file, or a pattern of them, a batch of rows at a time.

A batch goes through the same steps as a whole table. What the first settles about the layout holds
for the rest of its file, and what it settles about spelling holds for all.
"""

import contextlib
import glob
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from briskfit._core.memory import megabytes
from briskfit._core.threads import blocks
from briskfit.tables import _corpora, _records, _workbook
from briskfit.tables._cells import Cells
from briskfit.tables._delimited import split_text
from briskfit.tables._layout import find_head, rows_under
from briskfit.tables._names import match_names
from briskfit.tables._options import DELIMITED, PARQUET, ReadOptions
from briskfit.tables._problems import TableError, listed, quoted
from briskfit.tables._reading import Table, load_table, read_cells
from briskfit.tables._source import PACKERS
from briskfit.tables._stream import decoded, open_stream, whole_records
from briskfit.tables._types import ColumnType, Schema

#: Is told the rows read so far, and the share of the input that they are, if that is known.
Progress = Callable[[int, float | None], None]

_GROWTH = 64  # of text in memory, at worst, as it is split, typed, answered and written
_BATCH_BYTES = (200_000, 32_000_000)
_WHOLE_GROWTH = 12  # of the formats that are read whole
_PACKING = 20  # how much smaller than its text a packed file may well be
MOST_NOTES = 20


def find_files(source: str) -> list[str]:
    """The files of a pattern such as ``logs/*.csv``, by name. A file that exists is no pattern."""
    if source == "-" or Path(source).exists() or not any(mark in source for mark in "*?["):
        return [source]
    found = sorted(each for each in glob.glob(source, recursive=True) if Path(each).is_file())  # noqa: PTH207
    if not found:
        raise TableError(f"No file matches {source}.")
    return found


def whole_bytes(file: str) -> float:
    """About the most memory that reading a file whole could take."""
    path = Path(file)
    if not path.is_file():
        return np.inf
    with path.open("rb") as stored:
        start = stored.read(100_000)
    packed = any(re.match(magic, start) for magic in PACKERS) or not _is_delimited(start)
    return path.stat().st_size * _WHOLE_GROWTH * (_PACKING if packed else 1)


def batch_bytes(room: int) -> int:
    return int(np.clip(room // _GROWTH, *_BATCH_BYTES))


def cell_batches(
    source: str,
    options: ReadOptions,
    schema: Schema | None,
    room: int,
    progress: Progress | None = None,
) -> Iterator[Cells]:
    """Every batch has the first one's columns. ``room`` is the memory that reading may take."""
    files = find_files(source)
    sizes = [Path(file).stat().st_size if file != "-" else 0 for file in files]
    names: list[str] = []
    rows = 0
    for number, file in enumerate(files):
        with _naming(file if len(files) > 1 else None):
            for cells, consumed in _file_batches(file, options, schema, room):
                if len(files) > 1:
                    cells.place = f"{file} {cells.place}"
                names = names or cells.frame.columns
                rows += cells.frame.height
                if progress:
                    done = sum(sizes[:number]) + min(consumed, sizes[number])
                    progress(rows, done / sum(sizes) if sum(sizes) else None)
                yield _with_columns(cells, names)


@contextlib.contextmanager
def _naming(file: str | None) -> Iterator[None]:
    try:
        yield
    except TableError as error:
        raise error if file is None else TableError(f"{file}: {error}") from None


def _with_columns(cells: Cells, names: list[str]) -> Cells:
    if cells.frame.columns != names:
        found = match_names(names, cells.frame.columns)
        if not len(found) == len(names) == cells.frame.width:
            raise TableError(
                f"The columns are {listed(cells.frame.columns)}, but the first file's are "
                f"{listed(names)}."
            )
        cells.frame = pl.DataFrame({name: cells.frame[found[name]] for name in names})
    return cells


def _file_batches(
    file: str, options: ReadOptions, schema: Schema | None, room: int
) -> Iterator[tuple[Cells, float]]:
    """Each batch, and how many of the file's bytes have been read."""
    if file not in ("-", "") and Path(file).is_dir():
        yield read_cells(file, options, schema), 0
        return
    size = batch_bytes(room)
    with open_stream(file) as stream:
        chunks = iter(lambda: stream.read(size), b"")
        first, second = next(chunks, b""), next(chunks, b"")
        chunks = itertools.chain([first, second], chunks)
        if _records.is_parquet(first) and _is_stored_plainly(file):
            yield from _parquet_batches(Path(file), options, size)
        elif second and _is_delimited(first):
            for cells in _text_batches(chunks, options, schema, size):
                yield cells, stream.consumed
        else:
            yield read_cells(_whole(chunks, room), options, schema), stream.consumed


def _is_stored_plainly(file: str) -> bool:
    if file == "-" or not Path(file).is_file():
        return False
    with Path(file).open("rb") as stored:
        return stored.read(4) == b"PAR1"


def _is_delimited(start: bytes) -> bool:
    text = start[:100_000].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").replace(b"\r", b"")
    packed = start.startswith((b"PK\x03\x04", b"\x28\xb5\x2f\xfd"))
    binary = packed or _records.is_parquet(start) or _workbook.is_workbook(start)
    return not (binary or _records.is_json(text) or _corpora.is_conllu(text))


def _whole(chunks: Iterable[bytes], room: int) -> io.BytesIO:
    data = io.BytesIO()
    for chunk in chunks:
        data.write(chunk)
        if data.tell() * _WHOLE_GROWTH > room:
            raise TableError(
                f"A file of this format is read whole, and {megabytes(room)} is too little for "
                "it. Save it as CSV or Parquet, which are read in batches, or raise --memory."
            )
    data.seek(0)
    return data


def _text_batches(
    chunks: Iterator[bytes], options: ReadOptions, schema: Schema | None, size: int
) -> Iterator[Cells]:
    notes = options.unused_by(DELIMITED)
    head, separator, lines = None, options.separator, 0
    for text, last in whole_records(decoded(chunks, options.encoding, notes), separator, size // 2):
        grid = split_text(text, separator, schema.names if schema else ())
        grid.lines += lines
        lines, separator = lines + text.count(b"\n"), grid.separator
        if head is None:
            grid, head = find_head(grid, options, schema, notes)
        cells = rows_under(head, grid, options, notes.copy(), last=last)
        notes.clear()
        if cells.frame.height:
            yield cells
        else:
            notes += cells.notes


def _parquet_batches(path: Path, options: ReadOptions, size: int) -> Iterator[tuple[Cells, float]]:
    with _records.parquet_errors():
        table = pl.scan_parquet(path, glob=False, hive_partitioning=False, low_memory=True)
        count, top = table.select(pl.len()).collect().item(), table.head(1000).collect()
        row_bytes = max(top.estimated_size() / max(1, top.height), 4 * top.width, 1)
        for start, stop in blocks(count, int(2 * size / row_bytes)):
            cells = Cells.numbered(_records.flatten(table.slice(start, stop - start).collect()))
            cells.lines += start
            cells.notes += [] if start else options.unused_by(PARQUET)
            yield cells, path.stat().st_size * stop / max(1, count)


def typed_batches(
    batches: Iterable[Cells], options: ReadOptions, schema: Schema
) -> Iterator[Table]:
    """Tables with the ``schema``'s columns. Past a few, notes are only counted."""
    told, untold = set[str](), 0
    for number, (cells, last) in enumerate(marking_last(batches)):
        table = (_load_later if number else load_table)(cells, options, schema)
        types = table.schema.types
        if number:
            for name, before in schema.types.items():
                _expect_same_spelling(name, before, types[name], cells, options)
        schema = replace(schema, types=types)
        fresh = [note for note in table.notes if note not in told]
        table.notes = fresh[: max(0, MOST_NOTES - len(told))] if number else fresh
        told.update(table.notes)
        untold += len(fresh) - len(table.notes)
        if last and untold:
            table.notes.append(f"Left out {untold:,} more notes like these.")
        yield table


def _load_later(cells: Cells, options: ReadOptions, schema: Schema) -> Table:
    """`load_table`, but plain numbers between commas are not searched again for a spelling."""
    numbers = {name: each for name, each in schema.types.items() if each.kind == "number"}
    if cells.separator != "," or any(each.decimal == "," for each in numbers.values()):
        return load_table(cells, options, schema)
    named = cells.has_header and options.names is None
    found = match_names(schema.types, cells.frame.columns) if named else {}
    columns = {n: cells.frame[found[n]] for n in numbers if n in found and not numbers[n].unit}
    floats = pl.DataFrame(columns).cast(pl.Float64, strict=False)
    sound = [each for each in floats if each.null_count() == columns[each.name].null_count()]
    plain = pl.DataFrame(sound).fill_nan(None).to_dict()
    others = {name: each for name, each in schema.types.items() if name not in plain}
    table = load_table(cells, options, replace(schema, types=others))
    values = table.values.to_dict() | plain
    table.values = pl.DataFrame([values[name] for name in schema.types])
    table.schema.types = schema.types | table.schema.types
    return table


def _expect_same_spelling(
    name: str, before: ColumnType, now: ColumnType, cells: Cells, options: ReadOptions
) -> None:
    """Earlier rows have been read, and perhaps answered, by what they or training showed."""
    if (
        before.kind == "date"
        and options.day_first is None
        and before.day_first not in (None, now.day_first)
    ):
        what, cure = "order of day and month", "pass --day-first or --month-first"
    elif (
        before.kind == "number" and not options.decimal and before.decimal not in ("", now.decimal)
    ):
        what, cure = "decimal mark", "pass --decimal"
    elif (before.unit == "%") != (now.unit == "%"):
        what, cure = "use of the percent sign", "spell the column alike throughout"
    else:
        return
    raise TableError(
        f"From about {cells.locate(0)}, column {quoted(name)} shows another {what} than the rows "
        f"above were read with; {cure}."
    )


def marking_last(items: Iterable[Any]) -> Iterator[tuple[Any, bool]]:
    """Each item, and whether it is the last."""
    rest = iter(items)
    item = next(rest, None)
    while item is not None:
        following = next(rest, None)
        yield item, following is None
        item = following
