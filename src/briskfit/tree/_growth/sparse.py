"""Search every threshold of a sparse column, at a cost that follows its stored cells.

Each column's cells are sorted by value once. A node picks out its own, or, if it has far fewer rows
than the column has cells, looks them up. Its zeros move as one block, found by subtraction.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.inputs import Compressed
from briskfit._core.kernel import Array, helper, kernel
from briskfit.tree._growth import contract
from briskfit.tree._growth.cells import Cells, read_cell
from briskfit.tree._growth.ordered import NEW_VALUE, ROW, scan_items

_LOOKUP_COST = 16  # of one cell, in cells passed over


class Sparse(NamedTuple):
    cells: Cells
    by_value: Compressed  # CSC without zeros, each column ascending
    owner: Array  # per row: the key of the last node that held it
    seen: Array  # per feature: the key of the last listed node to store it; then that node's key
    items: Array  # scratch, per row and one more
    values: Array  # scratch, per row


@kernel
def sort_columns(matrix: Compressed, first: int, last: int, order: Array) -> None:
    for column in range(first, last):
        contract.sort_by(order[matrix.indptr[column] : matrix.indptr[column + 1]], matrix.data)


@contract.open_node.case(Sparse)
@helper
def _open_node(columns: Sparse, rules: Any, node: Any, rows: Array) -> None:
    """Claim the rows and, where that is less work than the search, list the features they store."""
    indptr, n_features = columns.cells.indptr, len(columns.seen) - 1
    for place in range(len(rows)):
        columns.owner[rows[place]] = node.key
    if len(rows) * n_features <= len(columns.owner) * rules.max_features * 4:
        columns.seen[n_features] = node.key
        for row in rows:
            for entry in range(indptr[row], indptr[row + 1]):
                columns.seen[np.uint32(columns.cells.indices[entry])] = node.key


@helper
def _gather(columns: Sparse, node: Any, rows: Array) -> int:
    """Put the node's rows that aren't zero into ``items``, by value, and return their count."""
    stored, items, values, count = columns.by_value, columns.items, columns.values, 0
    first, last = stored.indptr[node.trying], stored.indptr[node.trying + 1]
    if last - first < _LOOKUP_COST * len(rows):
        for entry in range(first, last):
            row = np.uint32(stored.indices[entry])
            if columns.owner[row] == node.key:
                items[count], values[row] = row, stored.data[entry]
                count += 1
    else:
        for row in rows:
            items[count], values[row] = row, read_cell(columns.cells, row, node.trying)
            count += values[row] != 0
        contract.sort_by(items[:count], values)
    return count


@contract.search.case(Sparse)
@helper
def _search(columns: Sparse, target: Any, rules: Any, node: Any, rows: Array) -> Any:
    if columns.seen[len(columns.seen) - 1] == node.key != columns.seen[node.trying]:
        return False
    count = _gather(columns, node, rows)
    if not count:
        return False
    items, values, zeros = columns.items, columns.values, count < len(rows)
    lowest, highest = values[items[0]], values[items[count - 1]]
    if zeros:
        lowest, highest = lowest if lowest < 0 else 0.0, highest if highest > 0 else 0.0
    if lowest == highest:
        return False
    drawn = contract.draw_threshold(node, lowest, highest) if rules.random else np.nan
    negatives, only, previous = 0, 0, np.nan
    for place in range(count):
        value = values[items[place]]
        negatives += value < 0
        only += value <= drawn
        items[place] |= NEW_VALUE * (value != previous)
        previous = value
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
            below = 0.0 if above_zero and best == gap else columns.values[items[best - 1] & ROW]
            above = 0.0 if not above_zero and best == gap else columns.values[items[best] & ROW]
            node.threshold = drawn if rules.random else contract.between(below, above)


@contract.mark_left.case(Sparse)
@helper
def _mark_left(columns: Sparse, node: Any, rows: Array, marks: Array) -> None:
    node.trying = node.feature
    for place in range(len(rows)):
        marks[rows[place]] = node.threshold >= 0
    for row in columns.items[: _gather(columns, node, rows)]:
        marks[row] = columns.values[row] <= node.threshold


@contract.start_tree.case(Sparse)
@helper
def _start_tree(columns: Sparse, weights: Array) -> None:
    """Forget the last tree, which may have had the same keys."""
    for row in range(len(columns.owner)):
        columns.owner[row] = 0
    for feature in range(len(columns.seen)):
        columns.seen[feature] = 0
