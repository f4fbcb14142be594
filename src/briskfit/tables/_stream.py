"""Cut a stream of bytes into pieces of UTF-8 text that end where records do."""

import codecs
import contextlib
import io
import itertools
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from briskfit.tables._problems import MAX_CELL_BYTES, TableError
from briskfit.tables._source import DAMAGE, PACKERS, check_growth, to_utf8

_MARKS = {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
#: A quoted cell under any usual separator, or the start of one that the text cuts short.
_QUOTED_CELL = rb'(?<![^\n ,;\t|%b])"[^"]*+(?:""[^"]*+)*+(?:"(?=[\n ,;\t|%b]|\Z)|\Z)'


class _Counted(io.RawIOBase):
    """Counts what is read, since a pipe cannot tell, and leaves its source open."""

    def __init__(self, source: IO[bytes]) -> None:
        self._source, self.count = source, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._source.read(len(buffer))
        buffer[: len(data)] = data
        self.count += len(data)
        return len(data)


class Stream:
    """The bytes of a file, unpacked as they are read."""

    def __init__(self, source: IO[bytes]) -> None:
        self._raw, self._unpacked = _Counted(source), 0
        self._file: Any = io.BufferedReader(self._raw)
        head = self._file.peek(16)
        for magic, packer in PACKERS.items():
            if re.match(magic, head):
                self._file = packer.open(self._file)

    @property
    def consumed(self) -> int:
        """Bytes of the file as it is stored."""
        return self._raw.count

    def read(self, size: int) -> bytes:
        try:
            data = self._file.read(size)
        except DAMAGE as error:
            raise TableError(f"The file cannot be read or unpacked: {error}.") from error
        self._unpacked += len(data)
        check_growth(self._unpacked, self.consumed)
        return data


@contextlib.contextmanager
def open_stream(path: str) -> Iterator[Stream]:
    with contextlib.nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
        yield Stream(file)


def decoded(chunks: Iterator[bytes], encoding: str | None, notes: list[str]) -> Iterator[bytes]:
    """Whole lines in UTF-8. The encoding is told from the first piece that is not plain ASCII."""
    first, given = next(chunks), encoding is not None
    chunks, encoding = itertools.chain([first], chunks), encoding or _MARKS.get(first[:2])
    if encoding and re.search("16|32", encoding):  # a line does not end in one byte
        chunks, encoding = map(str.encode, codecs.iterdecode(chunks, encoding)), "utf-8"
    line = 1
    for data in _whole_lines(chunks):
        plain = encoding is None and line > 1 and data.isascii()
        text, found = to_utf8(data, "ascii" if plain else encoding, line)
        if encoding is None and not data.isascii():
            encoding = found
            if not given and found != "utf-8":
                notes.append(f"Read the text as {found}; --encoding overrules that.")
        line += text.count(b"\n")
        yield text


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        data = rest + chunk
        cut = 1 + max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1))  # a last \r may be half an end
        if len(rest := data[cut:]) > 5 * MAX_CELL_BYTES:
            raise TableError(f"A line is longer than {5 * MAX_CELL_BYTES // 10**6} MB, the limit.")
        if cut:
            yield data[:cut]
    if rest:
        yield rest


def whole_records(
    texts: Iterable[bytes], separator: str | None, least: int
) -> Iterator[tuple[bytes, bool]]:
    """Pieces that cut no quoted cell, and whether each is the last, which is never a mere scrap."""
    mark = re.escape((separator or "").encode())
    quoted_cell, ready, rest = re.compile(_QUOTED_CELL % (mark, mark)), b"", b""
    for text in texts:
        rest += text
        if len(rest) >= least and (cut := _last_record_end(rest, quoted_cell)):
            if ready:
                yield ready, False
            ready, rest = rest[:cut], rest[cut:]
    yield ready + rest, True


def _last_record_end(text: bytes, quoted_cell: re.Pattern[bytes]) -> int:
    if b'"' not in text:
        return text.rfind(b"\n") + 1
    outside = quoted_cell.sub(lambda cell: b"q" * len(cell[0]), text)
    cut = outside.rfind(b"\n") + 1
    # No cell is this long, so its opening quote was only text.
    return text.rfind(b"\n") + 1 if len(text) - cut > MAX_CELL_BYTES else cut
