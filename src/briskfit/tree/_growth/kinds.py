"""Every kind of target and of columns, and the steps that some kinds don't need."""

from typing import Any

from briskfit._core.kernel import Array, helper
from briskfit.tree._growth import contract, many_sums, medians, one_sum  # noqa: F401
from briskfit.tree._growth.bucketed import Bucketed
from briskfit.tree._growth.drawn import Drawn
from briskfit.tree._growth.ordered import Exact, Ordered
from briskfit.tree._growth.sparse import Sparse


@contract.start_tree.case(Bucketed)
@contract.start_tree.case(Drawn)
@helper
def _start_tree(columns: Any, weights: Array) -> None:
    pass


@contract.open_node.case(Bucketed)
@contract.open_node.case(Drawn)
@contract.open_node.case(Exact)
@contract.open_node.case(Ordered)
@helper
def _open_node(columns: Any, rules: Any, node: Any, rows: Array) -> None:
    pass


@contract.divide.case(Bucketed)
@contract.divide.case(Drawn)
@contract.divide.case(Sparse)
@helper
def _divide(columns: Any, node: Any, marks: Array) -> None:
    pass
