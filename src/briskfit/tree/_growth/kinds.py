"""Every kind of target and of columns, and the steps that several kinds take alike."""

from typing import Any

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper
from briskfit.tree._growth import contract, counts, exact  # noqa: F401
from briskfit.tree._growth.blocks import BLOCK, count_blocks
from briskfit.tree._growth.drawn import Drawn
from briskfit.tree._growth.many_sums import ManySums
from briskfit.tree._growth.medians import Medians
from briskfit.tree._growth.one_sum import OneSum
from briskfit.tree._growth.refined import Refined
from briskfit.tree._growth.sparse import Sparse
from briskfit.tree._growth.vectors import Vectors

contract.share(Vectors, OneSum, contract.set_weight)
contract.share(Medians, OneSum, contract.set_weight)


@contract.side_below.case(ManySums)
@contract.side_below.case(Vectors)
@contract.side_below.case(Medians)
@helper
def _row_by_row(target: Any, node: Any, rows: Array, values: Array, threshold: float) -> Any:
    left = contract.empty_side(target, node)
    for block in range(count_blocks(rows)):
        bits = simd.bitmask(simd.load(values, BLOCK * block, BLOCK) <= threshold)
        while bits:
            row = rows[BLOCK * block + simd.trailing_zeros(bits)]
            left = contract.add_row(target, node, left, row)
            bits &= bits - np.uint64(1)
    return left


@contract.start_tree.case(Refined)
@contract.start_tree.case(Drawn)
@contract.start_tree.case(Sparse)
@helper
def _start_tree(columns: Any, weights: Array) -> None:
    pass


@contract.open_node.case(Refined)
@contract.open_node.case(Drawn)
@helper
def _open_node(columns: Any, rules: Any, node: Any, rows: Array) -> None:
    pass


@contract.close_node.case(Drawn)
@helper
def _close_node(columns: Any, target: Any, rules: Any, node: Any, rows: Array) -> None:
    pass


@contract.divide.case(Refined)
@contract.divide.case(Drawn)
@contract.divide.case(Sparse)
@helper
def _divide(columns: Any, node: Any, rows: Array) -> None:
    pass
