"""Offer one random threshold per column, as extra trees do. Nothing is sorted or bucketed."""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper
from briskfit.tree._growth import contract
from briskfit.tree._growth.cells import Cells, mark_by_value, read_rows


class Drawn(NamedTuple):
    cells: Cells
    values: Array  # scratch, per row
    lefts: Array  # scratch, per row


@contract.search.case(Drawn)
@helper
def _search(columns: Drawn, target: Any, rules: Any, node: Any, rows: Array) -> Any:
    values, lefts = columns.values[: len(rows)], columns.lefts
    lowest, highest, missing = read_rows(columns.cells, rows, node.trying, values)
    if not (lowest < highest or (missing and lowest == highest)):
        return False
    threshold = contract.draw_threshold(node, lowest, highest) if lowest < highest else np.inf
    left = contract.empty_side(target, node)
    for side in range(1 + missing):  # the missing on the right, and then on the left
        count = np.uint64(0)
        for place in range(len(rows)):
            lefts[count] = rows[place]
            count += np.uint64(np.isnan(values[place]) if side else values[place] <= threshold)
        for row in lefts[:count]:
            left = contract.add_row(target, node, left, row)
        if contract.consider(target, rules, node, left):
            node.threshold = threshold
            if missing:
                node.missing_left = side
    return True


@contract.mark_left.case(Drawn)
@helper
def _mark_left(columns: Drawn, node: Any, rows: Array, marks: Array) -> None:
    mark_by_value(columns.cells, node, rows, marks)
