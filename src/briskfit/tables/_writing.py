"""Write a table whole or not at all, with its text staying text."""

import codecs
import gzip
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from briskfit._core.files import replacing
from briskfit.tables._problems import TableError, quoted

_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS, _EXCEL_DIGITS = 1_048_575, 16_384, 32_767, 15
NUMBER_TYPES = (pl.Int64, pl.Float64)
_FORMULA = r"^\s*[-+=@＝＋－＠]"
#: Starts like a formula, but a spreadsheet shows it: a signed number, or signs and nothing else.
_HARMLESS = (
    r"^\s*(?:[-+] ?\p{Sc}?[\d.,' \u00a0\u202f]+(?:[eE][-+]?\d+)? ?[%\p{Sc}]?|[-+]+|-inf)\s*$"
)


def csv_bytes(
    frame: pl.DataFrame, *, verbatim: bool = False, separator: str = ",", with_header: bool = True
) -> bytes:
    """UTF-8. Unless ``verbatim``, an apostrophe goes before what a spreadsheet would run."""
    if not verbatim:
        names = _escaped(pl.Series(frame.columns))
        likely = _of_numbers(frame.head(20))  # which is quicker to tell than the patterns
        safe = _of_numbers(pl.DataFrame([each for each in frame if each.name in likely]))
        frame = pl.DataFrame([each if each.name in safe else _escaped(each) for each in frame])
        header = pl.DataFrame([names.to_list()], orient="row")
    else:
        header = pl.DataFrame([frame.columns], orient="row")
    parts = (header, frame) if with_header else (frame,)
    return "".join(
        each.write_csv(separator=separator, include_header=False) for each in parts
    ).encode()


def _escaped(column: pl.Series) -> pl.Series:
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    risky = text.str.contains(_FORMULA).fill_null(False)
    if not risky.any():
        return text
    risky &= ~text.str.contains(_HARMLESS).fill_null(False)
    return ("'" + text).zip_with(risky, text).alias(column.name)


def _of_numbers(frame: pl.DataFrame) -> set[str]:
    """The columns of text that hold only finite numbers."""
    texts = pl.selectors.string()
    found = frame.select(texts.cast(pl.Float64, strict=False).is_finite().sum() == texts.count())
    return {column.name for column in found if column.item()}


def _write_text(frame: pl.DataFrame, file: BinaryIO, verbatim: bool, separator: str = ",") -> None:
    data = csv_bytes(frame, verbatim=verbatim, separator=separator)
    if not data.isascii():
        file.write(codecs.BOM_UTF8)  # without it Excel assumes the system's code page
    file.write(data)


def as_numbers(column: pl.Series, dtype: Any) -> pl.Series | None:
    """A column of text as numbers, if those would be spelled just the same."""
    numbers = column.cast(dtype, strict=False)
    spelled = numbers.cast(pl.String)
    same = spelled.eq_missing(column) | spelled.str.strip_suffix(".0").eq_missing(column)
    return numbers if same.all() and numbers.is_finite().all() else None


def _with_numbers(frame: pl.DataFrame) -> pl.DataFrame:
    def restored(column: pl.Series) -> pl.Series:
        for dtype in NUMBER_TYPES if column.dtype == pl.String and column.count() else ():
            if (numbers := as_numbers(column, dtype)) is not None:
                return numbers
        return column

    return pl.DataFrame([restored(column) for column in frame])


def _write_workbook(frame: pl.DataFrame, file: BinaryIO, verbatim: bool) -> None:
    import xlsxwriter

    if frame.height > _EXCEL_ROWS or frame.width > _EXCEL_COLUMNS:
        raise TableError(
            f"A sheet holds {_EXCEL_ROWS:,} rows and {_EXCEL_COLUMNS:,} columns, and the table has "
            f"{frame.height:,} and {frame.width:,}. Write .csv or .parquet instead."
        )
    columns = [_sheet_cells(column) for column in frame]
    settings = {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with xlsxwriter.Workbook(file, settings | {"remove_timezone": True}) as book:
        sheet = book.add_worksheet()
        # `write` would otherwise look in each string for a formula or a link.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        for position, cells in enumerate(columns):
            sheet.write_column(1, position, cells)
            if frame.dtypes[position].is_temporal():
                sheet.set_column(position, position, 19)


def _sheet_cells(column: pl.Series) -> list[Any]:
    """Numbers where a sheet keeps every digit that was typed, and text elsewhere."""
    if column.dtype.is_temporal() or column.dtype == pl.Boolean:
        return column.to_list()
    text = column.cast(pl.String)
    if (text.str.len_chars() > _EXCEL_CHARACTERS).any():
        raise TableError(
            f"Column {quoted(column.name)} has a cell of more than {_EXCEL_CHARACTERS:,} "
            "characters, which a sheet cannot hold. Write .csv or .parquet instead."
        )
    numbers = text.cast(pl.Float64, strict=False)
    fits = numbers.is_finite()
    if not column.dtype.is_float():
        fits &= text.str.contains(r"^-?(?:0|[1-9]\d*)(?:\.\d+)?$")
        fits &= text.str.count_matches(r"\d") <= _EXCEL_DIGITS
    return [number if fit else cell for cell, number, fit in zip(text, numbers, fits, strict=True)]


_WRITERS: dict[str, Callable[[pl.DataFrame, Any, bool], Any]] = {
    ".csv": _write_text,
    ".txt": _write_text,
    "": _write_text,
    ".tsv": lambda frame, file, verbatim: _write_text(frame, file, verbatim, "\t"),
    ".csv.gz": lambda frame, file, verbatim: file.write(
        gzip.compress(csv_bytes(frame, verbatim=verbatim), 6)
    ),
    ".xlsx": _write_workbook,
    ".parquet": lambda frame, file, _: _with_numbers(frame).write_parquet(file),
    ".jsonl": lambda frame, file, _: _with_numbers(frame).write_ndjson(file),
    ".json": lambda frame, file, _: _with_numbers(frame).write_json(file),
}


def output_format(path: str | os.PathLike[str]) -> str:
    """The ending that picks the format. Call it before long work, since it may refuse."""
    name = Path(path).name.lower()
    ending = ".csv.gz" if name.endswith(".csv.gz") else Path(name).suffix
    if ending not in _WRITERS:
        endings = ", ".join(filter(None, _WRITERS))
        raise TableError(f"Cannot write {quoted(ending)} files. The endings are {endings}.")
    return ending


def write_table(
    frame: pl.DataFrame, path: str | os.PathLike[str], *, verbatim: bool = False
) -> None:
    """Write in the format that the name's ending asks for. A failure leaves an old file whole."""
    writer = _WRITERS[output_format(path)]
    with replacing(path) as file:
        writer(frame, file, verbatim)
