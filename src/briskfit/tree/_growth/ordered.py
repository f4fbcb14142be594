"""Search every threshold of a column that was sorted once.

Each column is a list of *items*: a row number, with a bit that says whether its value differs from
the one before. A node owns the same stretch of every list, and a stable partition keeps the
children's stretches sorted, so values are read only to place the winning threshold.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper, kernel
from briskfit.tree._growth import contract
from briskfit.tree._growth.bucketed import Bucketed
from briskfit.tree._growth.cells import Cells, read_cell

NEW_VALUE, IS_MISSING = np.uint32(1 << 31), np.uint32(1 << 30)
ROW = np.uint32((1 << 30) - 1)


class Ordered(NamedTuple):
    cells: Cells
    list_of: Array  # per feature: which list is its own, or -1
    all_items: Array  # per list: every row, with the missing last
    items: Array  # the same for the current tree's rows; may be ``all_items`` itself
    spare: Array  # scratch, per row


class Exact(NamedTuple):
    """Buckets for the columns where each value has its own, which is faster; lists for the rest."""

    bucketed: Bucketed
    ordered: Ordered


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


@contract.search.case(Ordered)
@helper
def _search(columns: Ordered, target: Any, rules: Any, node: Any, rows: Array) -> Any:
    items = columns.items[columns.list_of[node.trying]][node.start : node.stop]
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
            node.cut = best
            if present < len(items):
                node.missing_left = side
    return True


@contract.mark_left.case(Ordered)
@helper
def _mark_left(columns: Ordered, node: Any, rows: Array, marks: Array) -> None:
    items = columns.items[columns.list_of[node.feature]][node.start : node.stop]
    cut, left_if_missing = node.cut, IS_MISSING * node.missing_left
    for place in range(len(items)):
        marks[items[place] & ROW] = (place < cut) | (items[place] & left_if_missing != 0)


@contract.divide.case(Ordered)
@helper
def _divide(columns: Ordered, node: Any, marks: Array) -> None:
    """An item starts a new value on its side if any item did since the side's last one."""
    for index in range(len(columns.items)):
        items, spare = columns.items[index][node.start : node.stop], columns.spare
        left = right = np.uint64(0)
        left_news = right_news = np.uint64(NEW_VALUE)
        for place in range(len(items)):
            item = np.uint64(items[place])
            goes_left = np.uint64(marks[item & ROW])
            items[left], spare[right] = item | left_news, item | right_news
            keep_left = goes_left - np.uint64(1)  # all ones if the item goes right
            left_news = (left_news | item) & keep_left & NEW_VALUE
            right_news = (right_news | item) & ~keep_left & NEW_VALUE
            left += goes_left
            right -= keep_left
        contract.copy_rows(spare, items[left:])


@contract.start_tree.case(Ordered)
@helper
def _start_tree(columns: Ordered, weights: Array) -> None:
    for index in range(len(columns.items)):
        all_items, items = columns.all_items[index], columns.items[index]
        kept, news = np.uint64(0), np.uint64(0)
        for place in range(len(all_items)):
            item = items[kept] = all_items[place] | news
            stays = np.uint64(weights[item & ROW] > 0)
            news = item & NEW_VALUE & (stays - np.uint64(1))
            kept += stays


@contract.search.case(Exact)
@helper
def _search_either(columns: Exact, target: Any, rules: Any, node: Any, rows: Array) -> Any:
    if columns.ordered.list_of[node.trying] < 0:
        return contract.search(columns.bucketed, target, rules, node, rows)
    return _search(columns.ordered, target, rules, node, rows)


@contract.mark_left.case(Exact)
@helper
def _mark_either(columns: Exact, node: Any, rows: Array, marks: Array) -> None:
    if columns.ordered.list_of[node.feature] < 0:
        contract.mark_left(columns.bucketed, node, rows, marks)
    else:
        _mark_left(columns.ordered, node, rows, marks)


@contract.divide.case(Exact)
@helper
def _divide_lists(columns: Exact, node: Any, marks: Array) -> None:
    _divide(columns.ordered, node, marks)


@contract.start_tree.case(Exact)
@helper
def _start_lists(columns: Exact, weights: Array) -> None:
    _start_tree(columns.ordered, weights)
