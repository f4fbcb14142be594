"""Write a table that comes in batches, to the file that `write_table` would make of the whole."""

import codecs
import gzip
import itertools
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from briskfit._core.files import replacing
from briskfit._core.memory import megabytes
from briskfit._core.threads import blocks
from briskfit.tables._problems import TableError
from briskfit.tables._writing import NUMBER_TYPES, as_numbers, csv_bytes, output_format, write_table

_SHEET_CELL_BYTES = 400
_MOVED_AT_ONCE = 1 << 23


def csv_pieces(frames: Iterable[pl.DataFrame], verbatim: bool, mark: str = ",") -> Iterator[bytes]:
    for number, frame in enumerate(frames):
        yield csv_bytes(frame, verbatim=verbatim, separator=mark, with_header=not number)


def write_batches(
    frames: Iterable[pl.DataFrame], path: str | os.PathLike[str], room: int, *, verbatim: bool
) -> None:
    """``room`` is the memory that a workbook, which is made whole, may take."""
    ending, frames = output_format(path), iter(frames)
    first = list(itertools.islice(frames, 2))
    frames, alone = _rejoined(first, frames), len(first) == 1
    if alone or ending == ".xlsx":
        whole = _gathered(frames, room) if ending == ".xlsx" else next(frames)
        write_table(whole, path, verbatim=verbatim)
        return
    with replacing(path) as file:
        if ending == ".csv.gz":
            with gzip.GzipFile("", "wb", 6, file) as packed:
                packed.writelines(csv_pieces(frames, verbatim))
        elif ending in (".parquet", ".json", ".jsonl"):
            with tempfile.TemporaryDirectory(prefix="briskfit-") as folder:
                _write_records(*_set_aside(frames, Path(folder)), ending, file)
        else:
            _write_text(csv_pieces(frames, verbatim, "\t" if ending == ".tsv" else ","), file)


def _rejoined(first: list[pl.DataFrame], rest: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    while first:
        yield first.pop(0)
    yield from rest


def _gathered(frames: Iterable[pl.DataFrame], room: int) -> pl.DataFrame:
    parts = []
    for frame in frames:
        parts.append(frame)
        if sum(part.height for part in parts) * frame.width * _SHEET_CELL_BYTES > room:
            raise TableError(
                f"A workbook is made whole, and {megabytes(room)} is too little for this one. "
                "Write .csv or .parquet instead, or raise --memory."
            )
    return pl.concat(parts, how="vertical_relaxed")


def _write_text(pieces: Iterable[bytes], file: BinaryIO) -> None:
    """Text beyond ASCII needs a byte-order mark, however late it shows."""
    marked = False
    for number, piece in enumerate(pieces):
        if not marked and not piece.isascii() and (not number or Path(file.name).is_file()):
            if number:
                _prepend(codecs.BOM_UTF8, file)
            else:
                file.write(codecs.BOM_UTF8)
            marked = True
        file.write(piece)


def _prepend(start: bytes, file: BinaryIO) -> None:
    file.flush()
    with Path(file.name).open("rb", buffering=0) as written:
        for low, high in reversed(blocks(file.tell(), _MOVED_AT_ONCE)):
            written.seek(low)
            file.seek(low + len(start))
            file.write(written.read(high - low))
    file.seek(0)
    file.write(start)
    file.seek(0, os.SEEK_END)


def _set_aside(frames: Iterable[pl.DataFrame], folder: Path) -> tuple[list[Path], dict[str, Any]]:
    """Put the batches on disk, and find the type that suits each column in all of them."""
    paths, empties = [], []
    possible: dict[str, list[Any]] = {}
    for number, frame in enumerate(frames):
        for column in frame:
            kinds = possible.get(column.name, NUMBER_TYPES)
            if column.dtype != pl.String or column.count():
                possible[column.name] = [each for each in kinds if _suits(column, each)]
        paths.append(folder / f"{number}.parquet")
        frame.write_parquet(paths[-1], compression="lz4", statistics=False)
        empties.append(frame.clear())
    types = dict(pl.concat(empties, how="vertical_relaxed").schema)
    texts = (name for name in types if types[name] == pl.String and possible.get(name))
    return paths, types | {name: possible[name][0] for name in texts}


def _suits(column: pl.Series, dtype: Any) -> bool:
    if column.dtype == pl.String:
        return as_numbers(column, dtype) is not None
    return column.dtype == dtype  # as where a pattern mixes text with Parquet


def _write_records(paths: list[Path], types: Any, ending: str, file: BinaryIO) -> None:
    parts = [pl.scan_parquet(path, glob=False).cast(types) for path in paths]
    if ending == ".parquet":
        rows = max(1, parts[0].select(pl.len()).collect().item())
        pl.concat(parts, parallel=False).sink_parquet(file, row_group_size=rows)
    elif ending == ".jsonl":
        for part in parts:
            file.write(part.collect().write_ndjson().encode())
    else:
        for number, part in enumerate(parts):
            file.write(b"," if number else b"[")
            file.write(part.collect().write_json()[1:-1].encode())
        file.write(b"]")
