"""From a path or a stream to bytes, and from bytes to UTF-8."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

import chardet

from briskfit.tables._problems import FREE_BYTES, MAX_GROWTH, TableError, listed, quoted

Source = str | os.PathLike[str] | IO[Any]

_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "gb18030", "cp932", "cp1251"),
)
_MOST_FOREIGN_CELLS = 5_000
PACKERS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY&SY": bz2, rb"\xfd7zXZ\x00": lzma}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_PIECE_BYTES = 1 << 24


def read_bytes(source: Source) -> bytes:
    """The content of a file, of a stream or, for ``-``, of standard input, unpacked."""
    if isinstance(source, str | os.PathLike):
        data = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
    else:
        data = source.read()
    if isinstance(data, str):
        return data.encode()
    try:
        return _unpack(data)
    except DAMAGE as error:
        raise TableError(f"The compressed file cannot be unpacked: {error}.") from error


def _unpack(data: bytes) -> bytes:
    for magic, packer in PACKERS.items():
        if re.match(magic, data):
            return _read_within_limit(packer.open(io.BytesIO(data)), len(data))
    if data.startswith(b"\x28\xb5\x2f\xfd"):
        raise TableError("The file is compressed with Zstandard; unpack it, or use gzip or xz.")
    if not data.startswith(b"PK\x03\x04"):
        return data
    archive = zipfile.ZipFile(io.BytesIO(data))
    if _WORKBOOK_PARTS & set(archive.namelist()):
        check_growth(sum(member.file_size for member in archive.infolist()), len(data))
        return data
    members = [
        name
        for name in archive.namelist()
        if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")
    ]
    if len(members) != 1:
        raise TableError(f"The archive holds {listed(members, 3)}; unpack it and name one table.")
    return _read_within_limit(archive.open(members[0]), len(data))


def _read_within_limit(stream: IO[bytes], packed: int) -> bytes:
    unpacked = io.BytesIO()
    with stream:
        while piece := stream.read(_PIECE_BYTES):
            check_growth(unpacked.tell() + len(piece), packed)
            unpacked.write(piece)
    return unpacked.getvalue()


def check_growth(unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_BYTES, MAX_GROWTH * packed):
        raise TableError(
            f"The file unpacks to more than {MAX_GROWTH} times its size, which is the limit. "
            "If you trust it, unpack it first."
        )


def _foreign_cells(data: bytes) -> bytes:
    """The header's words and the distinct cells beyond ASCII, which numbers would drown."""
    cells = islice(re.finditer(rb"[\x80-\xff][^\n,;\t]*", data), _MOST_FOREIGN_CELLS)
    ends = ((data[max(0, cell.start() - 20) : cell.start()], cell[0]) for cell in cells)
    words = (re.split(rb"[\n,;\t\d]", before)[-1] + rest for before, rest in ends)
    header = re.sub(rb"[\d.,;\t\n-]", b" ", data[: data.find(b"\n") + 1])
    return b" ".join(dict.fromkeys([header, *words]))


def to_utf8(data: bytes, encoding: str | None, first_line: int = 1) -> tuple[bytes, str]:
    """The text in UTF-8 with ``\\n`` for every line end, and the encoding that it was in."""
    if encoding is None:
        found = chardet.detect(
            _foreign_cells(data),
            max_bytes=len(data) + 1,
            include_encodings=_ENCODINGS,
            no_match_encoding="utf-8",
        )
        encoding = found["encoding"] or "utf-8"
    try:
        text = data.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
    except LookupError:
        raise TableError(f"There is no text encoding {quoted(encoding)}.") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + first_line
        raise TableError(f"Line {line:,} is not in {encoding}; try another --encoding.") from None
    if 10 * text.count(b"\0", 0, 1000) > min(len(text), 1000):
        raise TableError("The file is no table, or it needs another --encoding, such as utf-32.")
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text, codecs.lookup(encoding).name.removesuffix("-sig")
