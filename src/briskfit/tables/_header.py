"""Tell a header from titles above it, units below it, and data."""

import functools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

from briskfit.tables._missing import NO_VALUE
from briskfit.tables._names import name_key

Row = Sequence[str]

_HEADER_WITHIN = 40  # rows from the top
#: A number or a date, loosely: digits, with at most a sign, a currency or a month before them.
_FIGURE = re.compile(
    r"(?!1/[^\W\d])"  # which is a unit
    r"[-+−(.,$€£¥￥₹\s]*\d[\d\W]*(?:e[-+]?\d+|T[\d\W]+Z?|[^\W\d]{0,4}(?:[\d\W]+[^\W\d]{0,2})*+)"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? \d\d?,? \d{4}.*|[-+]?inf",
    re.IGNORECASE,
)
_SORTS = re.compile(r"\d[^\W\d]+$"), re.compile(r"^\d+[-/]\d+[-/]\d+$|^\d{4}-\d\d$")
_DASHES = {"", "-", "--", "–", "—"}


@functools.lru_cache(maxsize=4096)
def _matches_figure(cell: str) -> bool:
    return _FIGURE.fullmatch(cell) is not None


def _is_figure(cell: str) -> bool:
    return len(cell) < 50 and _matches_figure(cell)


def _is_word(cell: str) -> bool:
    return cell.lower() not in NO_VALUE and not _is_figure(cell)


def _is_name(cell: str, figures_below: Collection[str]) -> bool:
    """A word, or a figure of a sort that none below it is, such as ``2nd``, ``24h`` or a day."""
    return _is_word(cell) or any(
        sort.search(cell) and not any(map(sort.search, figures_below)) for sort in _SORTS
    )


class Top:
    """The first rows of a grid, stripped, with "" for an empty cell.

    ``whole`` says which rows have the table's width, and ``lines`` where they are in the file.
    """

    def __init__(self, rows: list[Row], whole: Sequence[bool], lines: Sequence[int]) -> None:
        self.rows, self.whole, self.lines = rows, whole, lines

    def find_header(self, known: Collection[str] = (), likely: bool = True) -> int | None:
        """The header's row, which may hold ``known`` names. Unless ``likely``, it needs proof."""
        keys = {name_key(name) for name in known}
        found, most = None, 0
        for index, row in enumerate(self.rows[:_HEADER_WITHIN]):
            if not self.whole[index]:
                continue
            if keys and 2 * len(keys & set(map(name_key, row))) > min(len(keys), self._count(row)):
                return index
            # Titles have fewer cells than the header, or else an empty line below them.
            fuller = self._count(row) > most and not self.is_title(index)
            after_gap = index > 0 and self.lines[index] > self.lines[index - 1] + 1
            if fuller and likely:
                found = index if self._is_header(index, found is None) else found
            elif (fuller or (after_gap and self._count(row) >= most)) and self._heads_figures(
                index
            ):
                found = index
            if not row[0].startswith("#"):
                most = max(most, self._count(row))
        return found

    def is_title(self, index: int) -> bool:
        """Whether a row is a lone remark: no other cell beside it, and none like it below."""
        row = self.rows[index]
        if not self.whole[index]:
            return sum(map(bool, row)) <= max(1, len(row) // 2) and _is_word(row[0])
        alone = len(row) > 1 and not any(row[1:]) and _is_word(row[0])
        return alone and all(other[0] != row[0] for other in self.rows[index + 1 :])

    def is_units(self, index: int) -> bool:
        """Whether the row below the header gives units, and not values."""
        if index >= len(self.rows) - 1:
            return False
        row, columns = self.rows[index], self._columns_below(index)
        if len(row) > 1 and set(row) <= _DASHES:
            return True
        figures = self._figure_columns(columns)
        words = sum(_is_word(row[n]) or row[n] == "%" for n in figures)
        others = sum(row[n].lower() not in NO_VALUE for n in range(len(row))) - words
        if any(_is_figure(row[n]) for n in figures) or self._repeats(row, columns):
            return False
        return words >= (2 if others else 1)

    @staticmethod
    def _count(row: Row) -> int:
        """Different names in a row. A blank above row labels counts as one."""
        return len(set(row) - {""}) + (not row[0] and all(row[1:]))

    def _columns_below(self, index: int) -> list[Counter[str]]:
        """How often each value occurs in each column, leaving out copies of the row itself."""
        below = zip(self.rows[index + 1 :], self.whole[index + 1 :], strict=True)
        rows = [row for row, whole in below if whole and row != self.rows[index]]
        return [
            Counter(row[n] for row in rows if row[n].lower() not in NO_VALUE)
            for n in range(len(self.rows[index]))
        ]

    @staticmethod
    def _figure_columns(columns: list[Counter[str]]) -> list[int]:
        return [
            position
            for position, counts in enumerate(columns)
            if sum(n for cell, n in counts.items() if _is_figure(cell)) > 0.7 * counts.total()
        ]

    @staticmethod
    def _repeats(row: Row, columns: list[Counter[str]]) -> int:
        return sum(_is_word(cell) and cell in seen for cell, seen in zip(row, columns, strict=True))

    def _heads_figures(self, index: int) -> bool:
        row = self.rows[index]
        if any(map(_is_figure, row)):
            return False
        columns = self._columns_below(index)
        figures = self._figure_columns(columns)
        named = bool(figures) and all(_is_word(row[n]) for n in figures)
        return named and not self._repeats(row, columns)

    def _is_header(self, index: int, first: bool) -> bool:
        """Whether a row is unlike those below. Only the ``first`` gets the benefit of doubt."""
        row, columns = self.rows[index], self._columns_below(index)
        figures = self._figure_columns(columns)
        names = sum(_is_name(row[n], columns[n]) for n in figures)
        figures = [n for n in figures if _is_figure(row[n]) and not _is_name(row[n], columns[n])]
        values = [row[n] for n in figures]
        repeats = self._repeats(row, columns)
        if values and _are_numbered(values, [columns[n] for n in figures]):
            return first and not repeats
        if names:
            return names > repeats and (first or not values) and _may_be_names(values, names)
        if any(map(_is_figure, row)) and (values or not any(columns)):
            return False
        few_valued = sum(len(counts) <= counts.total() / 2 for counts in columns)
        return 2 * repeats < max(1, few_valued) and (first or (few_valued > 0 and not repeats))


def _may_be_names(figures: list[str], words: int) -> bool:
    """Whether figures head columns beside some words, and are not a first row with a slip in it."""
    if words >= len(figures):
        return True
    try:
        numbers = [float(cell) for cell in figures]
    except ValueError:
        return 4 * words >= len(figures)
    in_order = numbers in (sorted(set(numbers)), sorted(set(numbers), reverse=True))
    return in_order and (4 * words >= len(figures) or len(figures) >= 8)


def _are_numbered(cells: list[str], columns: list[Counter[str]]) -> bool:
    """Whether cells count up, as years or positions do, above values of another sort."""
    if len(cells) < 2 or not all(cell.isdecimal() for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    years = min(steps) > 0 and numbers[0] >= 1900 and numbers[-1] <= 2100
    if len(cells) >= 8 and len(steps) == 1 and min(steps) > 0:
        return True
    if not (years or (steps == {1} and numbers[0] <= 1)):
        return False
    below = [cell for counts in columns for cell in counts]
    if years:
        return not any(cell.isdecimal() and 1900 <= int(cell) <= 2100 for cell in below)
    return 2 * sum(cell.isdecimal() for cell in below) < len(below)
