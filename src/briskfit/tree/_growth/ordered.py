"""Search every threshold of a column, going through the node's rows in the order of their values.

Such a list is of *items*: a row number, with a bit that says whether its value differs from the one
before, so values are read only to place the winning threshold. A node gets its list in one of three
ways:

- It owns the same stretch of every column's list, and a stable partition keeps its children's
  stretches sorted. That suits a deep tree that tries most columns at each node.
- It picks its rows out of the list of all rows, which then needs no copy for each tree.
- It sorts them, if so few columns are tried that they were not worth sorting beforehand.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.partial import gather
from briskfit.tree._growth import blocks, contract
from briskfit.tree._growth.cells import Cells, read_cell, read_cells
from briskfit.tree._growth.sorting import Pairs, sort_pairs

NEW_VALUE, IS_MISSING = np.uint32(1 << 31), np.uint32(1 << 30)
ROW = np.uint32((1 << 30) - 1)


class Ordered(NamedTuple):
    cells: Cells
    list_of: Array  # per feature: which list is its own, or -1 if it needs none
    all_items: Array  # per list: every row, with the missing last; or no lists
    divided: Array  # per list: the current tree's rows, node by node; or no lists
    flags: Array  # scratch, per row; all zero between uses
    spare: Array  # scratch, per row: the items of ``pairs``, if any
    pairs: Pairs | None  # None if there are lists, which spares compiling the sort


@kernel
def list_items(columns: Array, orders: Array, lists: Array, all_items: Array) -> None:
    """Make ``lists`` from the ``orders`` that sort columns in which infinity stands for missing."""
    for index in range(len(lists)):
        column, order, items = columns[index], orders[index], all_items[lists[index]]
        previous = np.nan
        for place in range(len(order)):
            cell = column[order[place]]
            flags = NEW_VALUE * (cell != previous) + IS_MISSING * (cell == np.inf)
            items[place], previous = order[place] + flags, cell


@helper
def scan_items(target: Any, rules: Any, node: Any, left: Any, items: Array, only: int) -> int:
    """Offer the split before each new value (for random splits, ``only`` that one).

    Returns the place of the item that starts the right side of the new best split, or -1.
    """
    best = -1
    for place in range(len(items)):
        offered = place == only if rules.random else items[place] >= NEW_VALUE
        if offered and contract.consider(target, rules, node, left):
            best = place
        left = contract.add_row(target, node, left, items[place] & ROW)
    return best


@helper
def _value(columns: Ordered, node: Any, item: Any) -> float:
    return read_cell(columns.cells, item & ROW, node.trying)


@helper
def _flagged(flags: Array, items: Array, block: int) -> Any:
    """A block of items, with the marks of those whose rows are flagged and of the others."""
    own, inside = blocks.read_block(items, block), simd.bitmask(blocks.lanes_inside(items, block))
    mark = simd.bitmask(gather(flags, own & ROW) != 0)
    return own, mark & inside, ~mark & inside


@helper
def _append(items: Array, count: int, carry: Any, block: Any, mark: Any) -> Any:
    """`blocks.append_marked`, in which an item starts a new value if any did since the last one.

    An addition carries those bits along each run of unmarked lanes, and on to the next block.
    """
    others = mark ^ np.uint64(255)
    carried = others + (simd.bitmask(block >= NEW_VALUE) & others) + carry
    block = blocks.with_top_bits(block, carried & mark)
    return blocks.append_marked(items, count, block, mark), carried >> np.uint64(8)


@helper(inline=False)
def _pick(flags: Array, source: Array, items: Array) -> None:
    """Fill ``items`` with those of ``source`` whose rows are flagged."""
    count, carry = 0, np.uint64(0)
    for block in range(blocks.count_blocks(source)):
        own, mark, _ = _flagged(flags, source, block)
        count, carry = _append(items, count, carry, own, mark)


@helper
def _sort(pairs: Any, cells: Cells, feature: int, rows: Array) -> None:
    if pairs is not None:
        present, last = 0, len(rows)
        for row in rows:
            cell = read_cell(cells, row, feature)
            if cell == cell:
                pairs.values[present], pairs.items[present], present = cell, row, present + 1
            else:
                pairs.items[last - 1], last = row | IS_MISSING, last - 1
        sort_pairs(pairs, present)
        flag_new_values(pairs, present)
        pairs.items[present] |= NEW_VALUE


@helper
def flag_new_values(pairs: Pairs, count: int) -> None:
    previous = np.nan
    for place in range(count):
        pairs.items[place] |= NEW_VALUE * (pairs.values[place] != previous)
        previous = pairs.values[place]


@helper
def _picks(columns: Ordered, rows: Array) -> bool:
    """Whether a node picks its rows out of all. One that has them all takes the lists whole."""
    whole_lists = (len(columns.all_items) > 0) & (len(columns.divided) == 0)
    return whole_lists & (len(rows) < len(columns.flags))


@contract.search.case(Ordered)
@helper
def _search(columns: Ordered, target: Any, rules: Any, node: Any, rows: Array) -> Any:
    own, items = columns.list_of[node.trying], columns.spare[: len(rows)]
    if len(columns.divided):
        items = columns.divided[own][node.start : node.stop]
    elif _picks(columns, rows):
        _pick(columns.flags, columns.all_items[own], items)
    elif len(columns.all_items):
        items = columns.all_items[own]
    else:
        _sort(columns.pairs, columns.cells, node.trying, rows)
    present = len(items)
    while present and items[present - 1] & IS_MISSING:
        present -= 1
    second = 1
    while second < len(items) and items[second] < NEW_VALUE:
        second += 1
    if second == len(items):
        return False
    for side in range(1 + (present < len(items))):
        left = contract.empty_side(target, node)
        for place in range(present, len(items) if side else 0):
            left = contract.add_row(target, node, left, items[place] & ROW)
        best = scan_items(target, rules, node, left, items[: present + 1 - side], -1)
        if best >= 0:
            below = _value(columns, node, items[best - 1]) if best else -np.inf
            node.threshold = contract.between(below, _value(columns, node, items[best]))
            if present < len(items):
                node.missing_left = side
    return True


@contract.mark_left.case(Ordered)
@helper
def _mark_left(columns: Ordered, node: Any, rows: Array, marks: Array) -> None:
    feature, threshold, if_missing = node.feature, node.threshold, np.uint64(-node.missing_left)
    for block in range(blocks.count_blocks(rows)):
        found = read_cells(columns.cells, blocks.read_block(rows, block), feature)
        marks[block] = simd.bitmask(found <= threshold) | simd.bitmask(found != found) & if_missing


@contract.open_node.case(Ordered)
@helper
def _open_node(columns: Ordered, rules: Any, node: Any, rows: Array) -> None:
    if _picks(columns, rows):
        blocks.flag_rows(rows, columns.flags, 1)


@contract.close_node.case(Ordered)
@helper
def _close_node(columns: Ordered, target: Any, rules: Any, node: Any, rows: Array) -> None:
    if _picks(columns, rows):
        blocks.flag_rows(rows, columns.flags, 0)


@contract.divide.case(Ordered)
@helper
def _divide(columns: Ordered, node: Any, rows: Array) -> None:
    if not len(columns.divided):
        return
    blocks.flag_rows(rows[: node.left_rows], columns.flags, 1)
    for index in range(len(columns.divided)):
        items, spare = columns.divided[index][node.start : node.stop], columns.spare
        left, right, left_carry, right_carry = 0, 0, np.uint64(0), np.uint64(0)
        for block in range(blocks.count_blocks(items)):
            own, going_left, going_right = _flagged(columns.flags, items, block)
            left, left_carry = _append(items, left, left_carry, own, going_left)
            right, right_carry = _append(spare, right, right_carry, own, going_right)
        blocks.copy_rows(spare, items[left:])
    blocks.flag_rows(rows[: node.left_rows], columns.flags, 0)


@contract.start_tree.case(Ordered)
@helper
def _start_tree(columns: Ordered, weights: Array) -> None:
    if len(columns.divided) and len(columns.all_items):
        for row in range(len(weights)):
            columns.flags[row] = weights[row] > 0
        for index in range(len(columns.divided)):
            _pick(columns.flags, columns.all_items[index], columns.divided[index])
        for row in range(len(weights)):
            columns.flags[row] = 0
