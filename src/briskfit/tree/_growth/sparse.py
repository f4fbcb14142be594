"""Search every threshold of a sparse column, at a cost that follows its stored cells.

Each column's cells are sorted by value once, and a large node picks out its own. A small one goes
through its rows instead, and chains their cells together by column. A node's zeros move as one
block, found by subtraction.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import simd
from briskfit._core.inputs import Compressed
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.partial import gather
from briskfit.tree._growth import blocks, contract
from briskfit.tree._growth.cells import Cells, read_entry
from briskfit.tree._growth.ordered import ROW, flag_new_values, scan_items
from briskfit.tree._growth.sorting import Pairs, sort_pairs

# What it takes to chain a cell, and to start on a column, in cells passed over when picking.
CHAINING_COST, _COLUMN_COST = 4, 64

#: A cell of the node, and the place of the previous one in its column, or 0.
LINK = np.dtype([("value", "f8"), ("row", "u4"), ("previous", "u4")], align=True)


class Sparse(NamedTuple):
    cells: Cells
    by_value: Compressed  # CSC without zeros, each column ascending
    flags: Array  # scratch, per row: whether the node holds it; all zero between uses
    links: Array  # LINK, from place 1
    last_links: Array  # per feature, or 0; then whether the node's cells are chained
    pairs: Pairs


@kernel
def sort_columns(values: Array, rows: Array, starts: Array, pairs: Pairs) -> None:
    """Sort the cells of some CSC columns by value, in place."""
    for column in range(len(starts) - 1):
        first, count = starts[column], starts[column + 1] - starts[column]
        for place in range(count):
            pairs.values[place], pairs.items[place] = values[first + place], rows[first + place]
        sort_pairs(pairs, count)
        for place in range(count):
            values[first + place], rows[first + place] = pairs.values[place], pairs.items[place]


@contract.open_node.case(Sparse)
@helper
def _open_node(columns: Sparse, rules: Any, node: Any, rows: Array) -> None:
    cells, n_features, stored = columns.cells, len(columns.last_links) - 1, 0
    for row in rows:
        columns.flags[row] = 1
        stored += cells.indptr[row + 1] - cells.indptr[row]
    picking = rules.max_features * (len(columns.by_value.data) / n_features + _COLUMN_COST)
    chained = stored < len(columns.links) and stored * CHAINING_COST < picking
    columns.last_links[n_features], count = chained, np.uint64(1)
    for row in rows[: len(rows) * chained]:
        features = cells.indices[cells.indptr[row] : cells.indptr[row + 1]]
        first = cells.indptr[row]
        for place in range(len(features)):
            link, feature = columns.links[count], np.uint32(features[place])
            link.value, link.row = read_entry(cells, first + place), row
            if link.value != 0:
                link.previous, columns.last_links[feature] = columns.last_links[feature], count
                count += np.uint64(1)


@contract.close_node.case(Sparse)
@helper
def _close_node(columns: Sparse, target: Any, rules: Any, node: Any, rows: Array) -> None:
    cells, chained = columns.cells, columns.last_links[len(columns.last_links) - 1]
    blocks.flag_rows(rows, columns.flags, 0)
    for row in rows[: len(rows) * chained]:
        for feature in cells.indices[cells.indptr[row] : cells.indptr[row + 1]]:
            columns.last_links[np.uint32(feature)] = 0


@helper
def _gather(columns: Sparse, feature: Any) -> Any:
    """Put the node's cells that aren't zero into ``pairs``, by value, and return their count."""
    values, items, count = columns.pairs.values, columns.pairs.items, np.uint64(0)
    if columns.last_links[np.uint64(len(columns.last_links) - 1)]:
        place = columns.last_links[feature]
        while place:
            link = columns.links[place]
            values[count], items[count], place = link.value, link.row, link.previous
            count += np.uint64(1)
        if count > 1:
            sort_pairs(columns.pairs, np.int64(count))
    else:
        stored = columns.by_value
        first, last = stored.indptr[feature], stored.indptr[feature + np.uint64(1)]
        rows, cells = stored.indices[first:last], stored.data[first:last]
        for entry in range(len(rows)):
            values[count], items[count] = cells[entry], rows[entry]
            count += columns.flags[np.uint32(rows[entry])]
    return np.int64(count)


@contract.search.case(Sparse)
@helper
def _search(columns: Sparse, target: Any, rules: Any, node: Any, rows: Array) -> Any:
    count = _gather(columns, np.uint64(node.trying))
    if not count:
        return False
    items, values, zeros = columns.pairs.items, columns.pairs.values, count < len(rows)
    lowest, highest = values[0], values[count - 1]
    if zeros:
        lowest, highest = lowest if lowest < 0 else 0.0, highest if highest > 0 else 0.0
    if lowest == highest:
        return False
    drawn = contract.draw_threshold(node, lowest, highest) if rules.random else np.nan
    negatives = only = 0
    while negatives < count and values[negatives] < 0:
        negatives += 1
    while only < count and values[only] <= drawn:
        only += 1
    flag_new_values(columns.pairs, count)
    items[count] = items[0]  # its flag offers the split after the last item
    _scan(columns, target, rules, node, items[: count + 1], negatives if zeros else -1, only, drawn)
    return True


@helper
def _scan(
    columns: Sparse,
    target: Any,
    rules: Any,
    node: Any,
    items: Array,
    gap: int,
    only: int,
    drawn: float,
) -> None:
    """Offer the splits below the zeros, which belong at ``gap`` (-1 if none), then those above."""
    count = len(items) - 1
    for above_zero in range(1 + (gap >= 0)):
        first, last = (gap, count) if above_zero else (0, gap + 1 if gap >= 0 else count)
        if gap >= 0 and (drawn < 0 if above_zero else drawn >= 0):
            continue
        left = contract.empty_side(target, node)
        if above_zero:
            for place in range(gap, count):
                left = contract.add_row(target, node, left, items[place] & ROW)
            left = contract.other_side(target, node, left)
        best = scan_items(target, rules, node, left, items[first:last], only - first)
        if best >= 0:
            best += first
            below = 0.0 if above_zero and best == gap else columns.pairs.values[best - 1]
            above = 0.0 if not above_zero and best == gap else columns.pairs.values[best]
            node.threshold = drawn if rules.random else contract.between(below, above)


@contract.mark_left.case(Sparse)
@helper
def _mark_left(columns: Sparse, node: Any, rows: Array, marks: Array) -> None:
    """Flag the rows that don't go with the zeros, whether the node holds them or not."""
    stored, zeros_go_left = columns.by_value, node.threshold >= 0
    first, last = stored.indptr[node.feature], stored.indptr[node.feature + 1]
    others, cells = stored.indices[first:last], stored.data[first:last]
    for entry in range(len(others)):
        columns.flags[np.uint32(others[entry])] = (cells[entry] <= node.threshold) != zeros_go_left
    for block in range(blocks.count_blocks(rows)):
        flagged = gather(columns.flags, blocks.read_block(rows, block))
        marks[block] = simd.bitmask(flagged != zeros_go_left)
    blocks.flag_rows(others, columns.flags, 0)
