"""Tell totals and remarks below a table from its last rows."""

import math
import re

import polars as pl

from briskfit.tables._grid import Grid
from briskfit.tables._missing import NO_VALUE, present
from briskfit.tables._numbers import find_units, parse_numbers

_MOST_ROWS = 10
_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|totalt|sum|summe|summa|suma|gesamt(summe|ergebnis)?"
    r"|total (général|general|geral)|合计|总计|合計|総計|합계|итого|всего|общий итог)\s*[:：]?",
    re.IGNORECASE,
)
_FEWEST_ADDED = 3
_GLANCE = 100  # rows, which rule out most sums before a whole column is read


def find_footer(grid: Grid, width: int) -> list[int]:
    """Last rows that are totals, or lone remarks."""
    rows: list[int] = []
    pending: list[int] = []  # lone cells in whole rows, which are remarks only below a gap
    for index in range(grid.frame.height - 1, max(0, grid.frame.height - 1 - _MOST_ROWS), -1):
        filled = [(n, cell) for n, cell in enumerate(grid.row(index)) if cell]
        lone = len(filled) == 1 and width > 1 and any(map(str.isalpha, filled[0][1]))
        total = _is_total(grid, index, filled, width)
        if not (lone or (total and any(map(str.isdigit, "".join(grid.row(index)))))):
            break
        pending.append(index)
        after_gap = grid.lines[index] > grid.lines[index - 1] + 1
        if total or after_gap or grid.widths[index] == 1:
            rows += pending
            pending = []
    return rows


def _is_total(grid: Grid, index: int, filled: list[tuple[int, str]], width: int) -> bool:
    """Whether a row is labelled as a total or, with no label, holds only its columns' sums."""
    position, first = filled[0]
    if _TOTAL.fullmatch(first):
        return (grid.frame[:, position] == first).sum() <= 1
    return len(filled) < width and all(
        any(map(str.isdigit, cell)) and _ends_in_its_sum(grid.frame[: index + 1, n])
        for n, cell in filled
    )


def _ends_in_its_sum(column: pl.Series) -> bool:
    unit = find_units(column.tail(1)).item() or ""

    def adds_up(decimal: str) -> bool:
        def parts(cells: pl.Series) -> tuple[pl.Series, float]:
            numbers = parse_numbers(present(cells, NO_VALUE), decimal, unit)
            return numbers[:-1].drop_nulls(), numbers[-1] or 0

        above, last = parts(column.tail(_GLANCE))
        if not last or ((above >= 0).all() and above.sum() > 1.001 * last):
            return False
        above, last = parts(column)
        return (above != 0).sum() >= _FEWEST_ADDED and math.isclose(above.sum(), last, rel_tol=1e-6)

    return adds_up(".") or adds_up(",")
