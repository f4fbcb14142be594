"""Split text into a grid of cells.

Polars does the splitting, but takes only regular quoting and says nothing of lines or short rows.
So irregular text is rewritten first, line for line, and one pass over the positions of quotes,
separators and line ends gives each record's line and width.
"""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np
import polars as pl
from numpy.typing import NDArray

from briskfit.tables._grid import RULE, Grid
from briskfit.tables._names import match_names, name_key
from briskfit.tables._problems import check_width

_SEPARATORS = ",;\t|"
_RARE_SEPARATORS = ("，", "；", "::", "~")
_NO_SEPARATOR = "\x1f"
_QUOTE, _NEWLINE = ord('"'), ord("\n")
_QUOTED = r'"[^"]*(?:""[^"]*)*"'
#: A cell among spaces: one word or, in aligned columns, words with single spaces between them.
_SPACED_CELLS = (rf"{_QUOTED}|[^ \t]+", rf"{_QUOTED}|[^ \t]+(?: [^ \t]+)*")
_SAMPLE_LINES, _SAMPLE_BYTES = 100, 2_000_000
_DETECTOR_CHARACTERS = 20_000
_SPARE_COLUMNS = 16  # read beyond the usual width, to tell trailing separators from extra cells


def split_text(text: bytes, separator: str | None, known: Collection[str] = ()) -> Grid:
    """The cells of UTF-8 text whose lines end in ``\\n``, under a header of ``known`` names."""
    if declared := re.match(rb'"?sep=([ -~\t])"?\n', text):  # Excel's own way to say it
        separator, text = separator or declared[1].decode(), text[declared.end() - 1 :]
    text = text if text.endswith(b"\n") else text + b"\n"
    if separator != _NO_SEPARATOR:
        text = _opened_up(text, separator, known)
    lines = _sample_lines(text)
    separator = separator or _find_separator(lines, known)
    splitter = separator
    if separator == " ":
        text = _without_header_mark(text, lines)
        text, splitter = _spaces_to_tabs(text, _spaced_cell(lines)[0]), "\t"
    if not _is_regular(text, splitter):
        text = _requote(text, splitter)
    starts, widths = _measure_records(text, splitter)
    usual = int(np.bincount(widths[widths > 1], minlength=2)[1:].argmax()) + 1
    check_width(usual)
    frame = pl.read_csv(
        text,
        has_header=False,
        separator=splitter,
        schema={str(n): pl.String for n in range(min(widths.max(), usual + _SPARE_COLUMNS))},
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
    )
    return Grid(frame, starts, widths, separator)


def _opened_up(text: bytes, separator: str | None, known: Collection[str]) -> bytes:
    """Text with ordinary separators, where every line would otherwise be one cell.

    A spreadsheet that opened a file with the wrong separator saves each line in quotes, and some
    people type a wide comma or two colons between cells.
    """
    lines = text[:_DETECTOR_CHARACTERS].decode(errors="ignore").split("\n")[:-1]
    lines = [line for line in lines if line.strip()]
    if len(lines) < 3 or name_key(lines[0].strip('"')) in map(name_key, known):
        return text

    def splits_evenly(mark: str, lines: list[str]) -> bool:
        return mark in lines[0] and len({line.count(mark) for line in lines}) == 1

    if all(re.fullmatch(_QUOTED, line) for line in lines):
        inner = [re.sub(_QUOTED, "q", line[1:-1].replace('""', '"')) for line in lines]
        named = re.search(r"[^\W\d]", inner[0]) and ", " not in inner[0]  # no number or sentence
        if named and any(splits_evenly(mark, inner) for mark in separator or _SEPARATORS):
            return re.sub(rb'(?m)^"(.*)"$', lambda line: line[1].replace(b'""', b'"'), text)
    elif separator in (None, "\t") and not re.search(f'[{_SEPARATORS} "]', "".join(lines)):
        for mark in _RARE_SEPARATORS:
            if splits_evenly(mark, lines):
                return text.replace(mark.encode(), b"\t")
    return text


def _without_header_mark(text: bytes, lines: list[str]) -> bytes:
    """NumPy and gnuplot write the header as a comment, whose ``#`` names no column."""
    found = re.match(rb"(?:#.*\n)*(#)[ \t]+(.*)\n(?!#)", text)
    if found and len(found[2].split()) == len(lines[0].split()):
        return text[: found.start(1)] + text[found.start(2) :]
    return text


def _sample_lines(text: bytes) -> list[str]:
    """The first records that have content, each quoted cell cut down to one letter."""
    head = text[:_SAMPLE_BYTES].decode(errors="ignore")
    if '"' in head:
        head = re.sub(r'(?<![^\s,;|])"[^"]*+(?:""[^"]*+)*+"(?![^\s,;|])', "q", head)
    lines = head.split("\n", 1000)
    filled = [line for line in lines[:-1] or lines if line.strip() and not re.fullmatch(RULE, line)]
    return ([line for line in filled if line[0] != "#"] or filled)[:_SAMPLE_LINES]


def _agreement(widths: list[int]) -> float:
    """The share of lines that have the commonest width above 1."""
    return max(Counter(width for width in widths if width > 1).values(), default=0) / len(widths)


def _is_one_column(lines: list[str], known: Collection[str]) -> bool:
    """Whether a lone name heads the lines, so that their spaces and commas are within cells."""
    name, *cells = (line.strip() for line in lines)
    if len(known) > 0 and name_key(name) in map(name_key, known):
        return not any(match_names(known, re.split(r"[,;\t|]", cell)) for cell in cells[:5])
    if re.search(r"[\s,;|]", name):
        return False
    words = r"[^\t,;|]*(?:[^\W\d]{2}|:)[^\t,;|]*"
    aligned = any("  " in cell for cell in cells)
    return not aligned and all(
        re.fullmatch(rf"[-+]?[\d.]+(?:,\d+)?|{words}", c[:200]) for c in cells
    )


def _find_separator(lines: list[str], known: Collection[str]) -> str:
    if not lines or _is_one_column(lines, known):
        return _NO_SEPARATOR
    shares = {mark: _agreement([line.count(mark) + 1 for line in lines]) for mark in _SEPARATORS}
    best = max(shares.values())
    fitting = [mark for mark, share in shares.items() if share == best]
    _, spaced = _spaced_cell(lines)
    if spaced >= 0.8 and (best < 0.5 or (fitting == [","] and spaced == 1 and _in_numbers(lines))):
        return " "
    if best == 0 or (
        best < 0.5 and not any(mark in line for mark in fitting for line in lines[:1])
    ):
        return _NO_SEPARATOR
    if len(fitting) == 1:
        return fitting[0]
    import clevercsv  # which is large, and seldom needed

    sample = "\n".join(lines)[:_DETECTOR_CHARACTERS]
    dialect = clevercsv.Detector().detect(sample, delimiters=fitting)
    return (dialect and dialect.delimiter) or fitting[-1]


def _in_numbers(lines: list[str]) -> bool:
    """Whether every comma is the decimal mark of a number that stands between spaces."""
    return "," not in re.sub(r"(?<!\S)[-+]?\d++,\d++(?!\S)", "", "\n".join(lines))


def _spaced_cell(lines: list[str]) -> tuple[str, float]:
    """The pattern of a cell that makes the lines agree best in width, and how well."""
    sample = pl.Series(lines, dtype=pl.String)
    shares = {
        cell: _agreement(sample.str.count_matches(cell).to_list() or [1]) for cell in _SPACED_CELLS
    }
    return max(shares.items(), key=lambda pair: pair[1])


def _spaces_to_tabs(text: bytes, cell: str) -> bytes:
    if cell == _SPACED_CELLS[0] and not any(
        odd in text for odd in (b"  ", b"\t", b'"', b"\n ", b" \n")
    ):
        return text.lstrip(b" ").replace(b" ", b"\t")
    lines = pl.read_lines(text).to_series().str.extract_all(cell).list.join("\t")
    return lines.str.join("\n").cast(pl.Binary).item() + b"\n"


def _positions(text: bytes, byte: int) -> NDArray[np.intp]:
    return np.flatnonzero(np.frombuffer(text, np.uint8) == byte)


def _is_regular(text: bytes, separator: str) -> bool:
    """Whether every quote opens a cell, closes one, or is doubled inside one."""
    if b'"' not in text:
        return True
    codes, quotes = np.frombuffer(text, np.uint8), _positions(text, _QUOTE)
    neighbours = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
    edges = [_QUOTE, _NEWLINE, ord(separator)]
    return len(quotes) % 2 == 0 and bool(np.isin(neighbours, edges).all())


def _requote(text: bytes, separator: str) -> bytes:
    """Allow spaces around quoted cells and ``\\"`` or "pairs" in them. Other quotes are text."""
    mark = re.escape(separator)
    end = rf" *+(?=[{mark}\n])"
    cell = (
        rf"(?<![^{mark}\n])(?:"
        rf' *+("[^"]*+(?:""[^"]*+)*+"){end}'
        rf'| *+"((?:[^"\\\n]|\\.)*+)"{end}'
        rf'| *+"([^"\n]*+(?:"[^"{mark}\n]++"[^"\n]*+)++)"{end}'
        rf'|([^{mark}\n"]*+"[^{mark}\n]*+))'
    )

    def regular(found: re.Match[bytes]) -> bytes:
        sound, escaped, nested, stray = found.groups()
        return sound or b'"%s"' % (stray or nested or escaped.replace(b'\\"', b'"')).replace(
            b'"', b'""'
        )

    return re.sub(cell.encode(), regular, text)


def _measure_records(text: bytes, separator: str) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The line on which each record starts, and its number of cells."""
    ends, splits = _positions(text, _NEWLINE), _positions(text, ord(separator))
    last_lines = np.arange(1, len(ends) + 1)
    if b'"' in text:
        quotes = _positions(text, _QUOTE)
        outside = np.searchsorted(quotes, ends) % 2 == 0
        ends, last_lines = ends[outside], last_lines[outside]
        splits = splits[np.searchsorted(quotes, splits) % 2 == 0]
    widths = np.diff(np.searchsorted(splits, ends), prepend=0) + 1
    return np.concatenate([[1], last_lines[:-1] + 1]), widths
