"""Read collections of text: a folder with one subfolder per label, and CoNLL-U."""

import os
import re
from pathlib import Path

import polars as pl

from briskfit.tables._cells import Cells
from briskfit.tables._problems import TableError, quoted
from briskfit.tables._source import read_bytes, to_utf8

_CONLLU_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_SYSTEM_FILES = ("Thumbs.db", "desktop.ini")


def read_folder(folder: Path, encoding: str | None) -> Cells:
    """Columns ``file``, ``text`` and, if the files are in subfolders, ``label``."""
    files = sorted(
        path.relative_to(folder)
        for path in folder.rglob("*")
        if path.is_file() and path.name not in _SYSTEM_FILES
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    if not files:
        raise TableError("The folder holds no files.")
    labelled = [file for file in files if len(file.parts) > 1]
    notes = [
        f"Skipped {quoted(_printable(file.name))}: it is in no label's subfolder."
        for file in files
        if labelled and len(file.parts) == 1
    ]
    files = labelled or files
    texts, encodings = zip(*(_read_text(folder / file, encoding) for file in files), strict=True)
    if others := sorted(set(encodings) - {"utf-8", "ascii", encoding}):
        notes.append(f"Read some of the files as {', '.join(others)}; --encoding overrules that.")
    columns = {"file": [_printable(file.as_posix()) for file in files], "text": list(texts)}
    if labelled:
        columns["label"] = [_printable(file.parts[0]) for file in files]
    cells = Cells.numbered(pl.DataFrame(columns), "file")
    cells.kinds, cells.notes = dict.fromkeys(columns, "category") | {"text": "text"}, notes
    return cells


def _printable(name: str) -> str:
    """A file's name as text, which it may not be where the locale is not UTF-8."""
    try:
        return name.encode().decode()
    except UnicodeError:
        return os.fsencode(name).decode(errors="replace")


def _read_text(path: Path, encoding: str | None) -> tuple[str, str]:
    try:
        text, used = to_utf8(read_bytes(path), encoding)
    except TableError as error:
        raise TableError(f"{quoted(path.name)}: {error}") from error
    return text.decode(), used


def is_conllu(text: bytes) -> bool:
    """Whether the first line past the comments is word 1 of a sentence, with its ten fields."""
    word = rb"1(?:-\d+)?\t[^\t\n]+\t[^\t\n]+\t(?:[A-Z]+|_)\t[^\t\n]+\t(?:_|[^\t\n]+=[^\t\n]+)"
    return re.match(rb"(?:#.*\n|\n)*+" + word + rb"(?:\t[^\t\n]+){4}\n", text) is not None


def read_conllu(text: bytes) -> Cells:
    """One row per word, with its sentence's number. Ranges and empty nodes are not words."""
    line = pl.col("line")
    rows = (
        pl.read_lines(text)
        .with_row_index("number", offset=1)
        .filter(line.str.strip_chars() != "", ~line.str.contains(r"^(?:#|\d+[-.]\d+\t)"))
    )
    broken = rows.filter(~line.str.contains(r"^\d+(?:\t[^\t]*){9}$"))
    if broken.height:
        raise TableError(f"Line {broken['number'][0]:,} is not a CoNLL-U word with ten fields.")
    words = rows["line"].str.split_exact("\t", 9).struct.rename_fields(_CONLLU_FIELDS)
    frame = words.struct.unnest().select(
        (pl.col("id") == "1").cum_sum().cast(pl.Int64).alias("sentence"), pl.all()
    )
    return Cells(frame, rows["number"], kinds=dict.fromkeys(_CONLLU_FIELDS[1:], "category"))
