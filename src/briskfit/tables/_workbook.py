"""Read a sheet of an Excel or OpenDocument workbook as a grid of text."""

import io
import re
import zipfile
import zlib

import fastexcel
import numpy as np
import polars as pl

from briskfit.tables._grid import Grid
from briskfit.tables._problems import MAX_SHEET_CELLS, TableError, listed, no_such, quoted

_SMALL_SHARE = 0.2  # of the largest sheet's cells: such a sheet is a cover or notes


def is_workbook(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_sheet(data: bytes, choice: str | int | None) -> tuple[Grid, list[str]]:
    """The chosen sheet, or the only one that holds a table, and a note if there were others."""
    try:
        book = fastexcel.read_excel(data)
        _check_extent(data)
        name = _only_table(book) if choice is None else _find_sheet(choice, book.sheet_names)
        texts, numbers = (
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()
            for kind in ("string", "float")
        )
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
        reason = str(error).splitlines()[0]
        raise TableError(
            f"The workbook is damaged, has a password or spans too many cells: {reason}."
        ) from error
    frame = pl.DataFrame([_as_shown(text, numbers[text.name]) for text in texts])
    grid = Grid(frame, np.arange(1, frame.height + 1), np.full(frame.height, frame.width))
    guessed = choice is None and len(book.sheet_names) > 1
    return grid, [f"Read sheet {quoted(name)}; --sheet picks another."] if guessed else []


def _check_extent(data: bytes) -> None:
    """A sheet is loaded as one rectangle, so a stray cell in its far corner would fill memory."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return
    archive = zipfile.ZipFile(io.BytesIO(data))
    for part in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part):
            xml = archive.read(part)
            # The declared corner also counts cells that have only a format.
            declared = re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', xml[:2000])
            if declared and _area(declared) <= MAX_SHEET_CELLS:
                continue
            if _area(re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*><[^/]', xml)) > MAX_SHEET_CELLS:
                raise TableError(
                    f"A sheet spans more than {MAX_SHEET_CELLS:,} cells, which is the limit. "
                    "Look for a stray cell far from the table."
                )


def _area(addresses: list[tuple[bytes, bytes]]) -> int:
    width = 0
    for letter in max((column for column, _ in addresses), key=lambda c: (len(c), c), default=b""):
        width = 26 * width + letter - ord("A") + 1
    return width * max((int(row) for _, row in addresses), default=0)


def _as_shown(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Cells as text. The library's own text rounds to nine places, so numbers are spelled anew."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    exact = numbers.cast(pl.String).zip_with(rounded, text).alias(text.name)
    return exact.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1").str.strip_prefix("1899-12-31 ")


def _find_sheet(choice: str | int, names: list[str]) -> str:
    for name in names:
        if isinstance(choice, str) and name.casefold() == choice.casefold():
            return name
    if str(choice).isdecimal() and 1 <= int(choice) <= len(names):
        return names[int(choice) - 1]
    raise no_such("sheet", str(choice), names)


def _only_table(book: fastexcel.ExcelReader) -> str:
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    sizes = {}
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
        sizes[name] = sheet.height * sheet.width if sheet.visible == "visible" else 0
    tables = [name for name, size in sizes.items() if size > _SMALL_SHARE * max(sizes.values())]
    if len(tables) > 1:
        raise TableError(f"Sheets {listed(tables)} all hold tables; pick one with --sheet.")
    return (tables or book.sheet_names)[0]
