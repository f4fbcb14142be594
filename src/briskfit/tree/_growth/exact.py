"""Search every threshold: by buckets where each value has its own, and otherwise in order."""

from typing import Any, NamedTuple

from briskfit._core.kernel import Array, helper
from briskfit.tree._growth import contract
from briskfit.tree._growth.bucketed import Bucketed
from briskfit.tree._growth.ordered import Ordered


class Exact(NamedTuple):
    bucketed: Bucketed
    ordered: Ordered


@contract.search.case(Exact)
@helper
def _search(columns: Exact, target: Any, rules: Any, node: Any, rows: Array) -> Any:
    if columns.ordered.list_of[node.trying] < 0:
        return contract.search(columns.bucketed, target, rules, node, rows)
    return contract.search(columns.ordered, target, rules, node, rows)


@contract.mark_left.case(Exact)
@helper
def _mark_left(columns: Exact, node: Any, rows: Array, marks: Array) -> None:
    if columns.ordered.list_of[node.feature] < 0:
        contract.mark_left(columns.bucketed, node, rows, marks)
    else:
        contract.mark_left(columns.ordered, node, rows, marks)


@contract.start_tree.case(Exact)
@helper
def _start_tree(columns: Exact, weights: Array) -> None:
    contract.start_tree(columns.ordered, weights)


@contract.open_node.case(Exact)
@helper
def _open_node(columns: Exact, rules: Any, node: Any, rows: Array) -> None:
    contract.open_node(columns.ordered, rules, node, rows)


@contract.close_node.case(Exact)
@helper
def _close_node(columns: Exact, target: Any, rules: Any, node: Any, rows: Array) -> None:
    contract.close_node(columns.ordered, target, rules, node, rows)


@contract.divide.case(Exact)
@helper
def _divide(columns: Exact, node: Any, rows: Array) -> None:
    contract.divide(columns.ordered, node, rows)
