"""Kernels that walk a dense table once, a tile of rows at a time.

A *tile* is a few rows of a dense table copied into the cache as ``float64``: shifted, followed by a
1 for the intercept, and padded with zeros to whole vectors. Only `pack` knows the table's type and
memory order, and which of its rows take part.
"""

from typing import NamedTuple

import numpy as np

from briskfit._core.aligned import aligned_zeros
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import convert, load, multiply_add, prefetch, splat, store

LANES = 8
TILE_ROWS = 64
_FEW_CHUNKS = 4


class Table(NamedTuple):
    """Row i, column j is ``cells[rows[i] * row_step + j * column_step] - shift[j]``."""

    cells: Array
    row_step: int
    column_step: int
    rows: Array
    shift: Array


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def padded_zeros(rows: int, columns: int) -> Array:
    """Zeros whose rows are whole vectors, each of which lies in one cache line."""
    return aligned_zeros((rows, padded(columns)))


@helper(inline=False, reorder=True)
def inner(left: Array, right: Array, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += left[index] * right[index]
    return total


@helper
def _pack_chunk(table: Table, source: int, chunk: int, tile: Array, row: int) -> None:
    column = min(chunk * LANES, len(table.shift) - LANES)  # the last vector overlaps
    values = convert(load(table.cells, source * table.row_step + column, LANES), np.float64)
    store(tile, row * tile.shape[1] + column, values - load(table.shift, column, LANES))


@helper(inline=False)
def pack(table: Table, start: int, count: int, tile: Array) -> None:
    """Copy ``count`` rows to the first columns of ``tile``."""
    cells, shift, rows = table.cells, table.shift, table.rows[start : start + count]
    width = len(shift)
    if table.column_step == 1 and width >= LANES:
        chunks = (width + LANES - 1) // LANES
        if chunks <= _FEW_CHUNKS:  # an inner loop of so few turns would be mostly overhead
            for chunk in range(chunks):
                for row in range(count):
                    _pack_chunk(table, np.int64(rows[row]), chunk, tile, row)
        else:
            for row in range(count):
                for chunk in range(chunks):
                    _pack_chunk(table, np.int64(rows[row]), chunk, tile, row)
        return
    for column in range(width):
        first, centre = column * table.column_step, shift[column]
        if table.row_step == 1 and count:
            for ahead in range(TILE_ROWS, 2 * TILE_ROWS, LANES):
                prefetch(cells, first + np.int64(rows[0]) + ahead)
        for row in range(count):
            tile[row, column] = (
                cells[np.uint64(first + np.int64(rows[row]) * table.row_step)] - centre
            )


@helper
def fetch(table: Table, row: int) -> None:
    """Start loading a row of a later tile, so that waiting for memory overlaps with arithmetic."""
    if table.column_step == 1 and row < len(table.rows):
        first = np.int64(table.rows[np.uint64(row)]) * table.row_step
        for column in range(
            0, len(table.shift), LANES
        ):  # a step that is not constant costs a division
            prefetch(table.cells, first + column)


@helper
def add_to(out: Array, index: int, vector: Array) -> None:
    store(out, index, load(out, index, LANES) + vector)


@helper(inline=False)
def multiply_block(
    left: Array, across: int, down: int, right: Array, depth: int, out: Array, row: int, column: int
) -> None:
    """``out[row + i, column + j] += Σ left[(row + i) * across + k * down] * right[k, column + j]``

    for i and j below 8, summed over k below ``depth``. The 64 sums stay in registers.
    """
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = sum6 = sum7 = splat(0.0, LANES)
    cells = left.flat
    for step in range(depth):
        vector, at = load(right, step * right.shape[1] + column, LANES), row * across + step * down
        sum0 = multiply_add(vector, cells[at], sum0)
        sum1 = multiply_add(vector, cells[at + across], sum1)
        sum2 = multiply_add(vector, cells[at + 2 * across], sum2)
        sum3 = multiply_add(vector, cells[at + 3 * across], sum3)
        sum4 = multiply_add(vector, cells[at + 4 * across], sum4)
        sum5 = multiply_add(vector, cells[at + 5 * across], sum5)
        sum6 = multiply_add(vector, cells[at + 6 * across], sum6)
        sum7 = multiply_add(vector, cells[at + 7 * across], sum7)
    at, width = row * out.shape[1] + column, out.shape[1]
    add_to(out, at, sum0)
    add_to(out, at + width, sum1)
    add_to(out, at + 2 * width, sum2)
    add_to(out, at + 3 * width, sum3)
    add_to(out, at + 4 * width, sum4)
    add_to(out, at + 5 * width, sum5)
    add_to(out, at + 6 * width, sum6)
    add_to(out, at + 7 * width, sum7)


@kernel
def pack_weighted(
    table: Table, extra: Array, weights: Array, start: int, count: int, tile: Array
) -> None:
    """Fill a tile with rows of [X, 1, extra], times the roots of their weights, if any."""
    width = len(table.shift)
    pack(table, start, count, tile)
    for row in range(count):
        tile[row, width] = 1.0
        for column in range(extra.shape[1]):
            tile[row, width + 1 + column] = extra[start + row, column]
    for row in range(count if len(weights) else 0):
        root = np.sqrt(weights[start + row])
        for at in range(row * tile.shape[1], (row + 1) * tile.shape[1], LANES):
            store(tile, at, load(tile, at, LANES) * root)


@kernel
def add_gram(
    table: Table, extra: Array, weights: Array, start: int, stop: int, tile: Array, gram: Array
) -> None:
    """Add Zᵀ diag(weights) Z, for Z = [X, 1, extra], to the lower triangle of ``gram``."""
    strips = len(gram) // LANES
    share = -(-TILE_ROWS // (strips * (strips + 1) // 2))
    for first in range(start, stop, TILE_ROWS):
        count, fetched = min(TILE_ROWS, stop - first), 0
        pack_weighted(table, extra, weights, first, count, tile)
        for row in range(0, len(gram), LANES):
            for column in range(0, row + 1, LANES):
                for ahead in range(fetched, min(fetched + share, TILE_ROWS)):
                    fetch(table, first + TILE_ROWS + ahead)
                fetched += share
                multiply_block(tile, 1, tile.shape[1], tile, count, gram, row, column)


@kernel
def add_powers(
    table: Table, weights: Array, start: int, stop: int, tile: Array, sums: Array
) -> None:
    """Add each column's weighted sum to ``sums[0]``, and its sum of squares to ``sums[1]``."""
    width = tile.shape[1]
    for first in range(start, stop, len(tile)):
        count = min(len(tile), stop - first)
        pack(table, first, count, tile)
        for row in range(count):
            for column in range(0, width, LANES):
                values = load(tile, row * width + column, LANES)
                weighted = values * weights[first + row]
                add_to(sums, column, weighted)
                add_to(sums, width + column, weighted * values)
