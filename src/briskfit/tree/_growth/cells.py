"""Read single cells of the user's matrix where it lies, whatever its type and layout."""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper, kernel

#: Rows are read this many at a time, so that most nodes take one turn of a loop.
BLOCK = 8
_LANE_NUMBERS = np.arange(BLOCK)


class Cells(NamedTuple):
    """One of ``doubles`` and ``singles`` is empty. So is ``indptr``, unless the matrix is CSR."""

    doubles: Array
    singles: Array
    row_step: int
    column_step: int
    indices: Array
    indptr: Array


@helper
def read_cell(cells: Cells, row: Any, column: int) -> float:
    at = np.int64(row) * cells.row_step + column * cells.column_step
    if len(cells.indptr):
        at, length = cells.indptr[row], cells.indptr[row + 1] - cells.indptr[row]
        while length > 1:
            half = length >> 1
            at += half * (cells.indices[at + half] <= column)
            length -= half
        if not length or cells.indices[at] != column:
            return 0.0
    return cells.doubles[np.uint64(at)] if len(cells.doubles) else cells.singles[np.uint64(at)]


@helper
def count_blocks(rows: Array) -> int:
    return (len(rows) + BLOCK - 1) >> 3


@helper
def _gather(cells: Array, row_step: int, rows: Array) -> Any:
    """The cells of the first `BLOCK` rows. If there are too few, the last is repeated."""
    block, last = simd.splat(0.0, BLOCK), np.uint64(len(rows) - 1)
    for lane in range(BLOCK):
        row = rows[simd.select(np.uint64(lane) < last, np.uint64(lane), last)]
        block = simd.with_lane(block, lane, cells[row * np.uint64(row_step)])
    return block


@helper
def _read_block(cells: Cells, rows: Array, column: int) -> Any:
    if len(cells.indptr):
        block = simd.splat(np.nan, BLOCK)
        for lane in range(len(rows[:BLOCK])):
            block = simd.with_lane(block, lane, read_cell(cells, rows[lane], column))
        return block
    start = np.uint64(column * cells.column_step)
    if len(cells.doubles):
        return _gather(cells.doubles[start:], cells.row_step, rows)
    return _gather(cells.singles[start:], cells.row_step, rows)


@helper
def read_rows(cells: Cells, rows: Array, column: int, values: Array) -> Any:
    """Copy some cells of a column. Returns the lowest, the highest and whether any is missing.

    ``values`` is filled up with NaN to the end of a block.
    """
    lows, highs, missing = simd.splat(np.inf, BLOCK), simd.splat(-np.inf, BLOCK), np.uint64(0)
    for number in range(count_blocks(rows)):
        first = BLOCK * number
        block = _read_block(cells, rows[first:], column)
        lows, highs = simd.minimum(block, lows), simd.maximum(block, highs)
        inside = simd.load(_LANE_NUMBERS, 0, BLOCK) < len(rows) - first
        missing |= simd.bitmask((block != block) & inside)
        simd.store(values, first, simd.select(inside, block, simd.splat(np.nan, BLOCK)))
    for distance in (4, 2, 1):
        lows = simd.minimum(lows, _turned(lows, distance))
        highs = simd.maximum(highs, _turned(highs, distance))
    return simd.lane(lows, 0), simd.lane(highs, 0), missing != 0


@helper
def _turned(block: Any, distance: int) -> Any:
    turned = block
    for lane in range(BLOCK):
        turned = simd.with_lane(turned, lane, simd.lane(block, lane ^ distance))
    return turned


@kernel
def read_columns(cells: Cells, first: int, out: Array) -> None:
    """Copy neighbouring dense columns into the rows of ``out``, fetching each cache line once."""
    for start in range(0, out.shape[1], 256):
        for column in range(len(out)):
            part = out[column][start : start + 256]
            at = np.uint64(start * cells.row_step + (first + column) * cells.column_step)
            for row in range(len(part)):
                part[row] = cells.doubles[at] if len(cells.doubles) else cells.singles[at]
                at += np.uint64(cells.row_step)
