"""Offer one random threshold per column, as extra trees do. Nothing is sorted or bucketed."""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper
from briskfit.tree._growth import contract
from briskfit.tree._growth.blocks import BLOCK, count_blocks
from briskfit.tree._growth.cells import Cells, read_rows

_LEAST_NUMBER = np.finfo(np.float64).min


class Drawn(NamedTuple):
    cells: Cells
    values: Array  # scratch: two rows of cells. The node's cut says which has the best split's.


@contract.search.case(Drawn)
@helper
def _search(columns: Drawn, target: Any, rules: Any, node: Any, rows: Array) -> Any:
    free = ~node.cut & 1
    values = columns.values[free]
    lowest, highest, missing = read_rows(columns.cells, rows, node.trying, values)
    if not (lowest < highest or (missing and lowest == highest)):
        return False
    threshold = contract.draw_threshold(node, lowest, highest)
    for side in range(1 + missing):  # the missing on the right, and then on the left
        for place in range(len(rows) * side):
            values[place] = values[place] if values[place] == values[place] else -np.inf
        left = contract.side_below(target, node, rows, values, threshold)
        if contract.consider(target, rules, node, left):
            node.threshold, node.cut = threshold, free
            if missing:
                node.missing_left = side
    return True


@contract.mark_left.case(Drawn)
@helper
def _mark_left(columns: Drawn, node: Any, rows: Array, marks: Array) -> None:
    """A missing cell is NaN or, once it has been tried on the left, -inf."""
    values, threshold = columns.values[node.cut], node.threshold
    lowest = -np.inf if node.missing_left else _LEAST_NUMBER
    for block in range(count_blocks(rows)):
        cells = simd.load(values, BLOCK * block, BLOCK)
        marks[block] = simd.bitmask((cells <= threshold) & (cells >= lowest))
