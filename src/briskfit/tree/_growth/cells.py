"""Read single cells of the user's matrix where it lies, whatever its type and layout."""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.partial import gather
from briskfit.tree._growth.blocks import BLOCK, count_blocks, lanes_inside, read_block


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
    return read_entry(cells, at)


@helper
def read_entry(cells: Cells, at: int) -> float:
    return cells.doubles[np.uint64(at)] if len(cells.doubles) else cells.singles[np.uint64(at)]


@helper
def read_cells(cells: Cells, rows: Any, column: int) -> Any:
    """A column's cells in a block of rows."""
    if len(cells.indptr):
        found = simd.splat(0.0, BLOCK)
        for lane in range(BLOCK):
            found = simd.with_lane(found, lane, read_cell(cells, simd.lane(rows, lane), column))
        return found
    places = simd.convert(rows, np.uint64) * np.uint32(cells.row_step)
    start = np.uint64(column * cells.column_step)
    if len(cells.doubles):
        return gather(cells.doubles[start:], places)
    return simd.convert(gather(cells.singles[start:], places), np.float64)


@helper
def read_rows(cells: Cells, rows: Array, column: int, values: Array) -> Any:
    """Copy some cells of a column. Returns the lowest, the highest and whether any is missing.

    ``values`` is filled up with NaN to the end of a block.
    """
    lows, highs, missing = simd.splat(np.inf, BLOCK), simd.splat(-np.inf, BLOCK), np.uint64(0)
    for number in range(count_blocks(rows)):
        block, inside = (
            read_cells(cells, read_block(rows, number), column),
            lanes_inside(rows, number),
        )
        missing |= simd.bitmask((block != block) & inside)
        block = simd.select(inside, block, simd.splat(np.nan, BLOCK))
        lows, highs = simd.minimum(block, lows), simd.maximum(block, highs)
        simd.store(values, BLOCK * number, block)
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
            at = start * cells.row_step + (first + column) * cells.column_step
            for row in range(len(part)):
                part[row] = read_entry(cells, at)
                at += cells.row_step
