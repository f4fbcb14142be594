"""What the growing loop asks of a target and of columns, and the records that they share.

A search moves rows, or buckets of rows, into the *left side* of a node, and after each move calls
`consider`. A side is a tuple (rows, weight, sum); a target may keep more about it in its arrays.
"""

from typing import Any

import numpy as np

from briskfit._core.kernel import Array, generic, helper
from briskfit._core.random import uniform

SQUARED, GINI, ENTROPY, POISSON, ABSOLUTE = range(5)

#: Gains closer than this share of a node's cost are tied, and the first one found wins. Otherwise
#: the order in which rows were summed would choose between them.
TIE = 1e-12


def record(integers: str, reals: str = "") -> np.dtype[Any]:
    fields = [(name, "i8") for name in integers.split()] + [(name, "f8") for name in reals.split()]
    return np.dtype(fields, align=True)


RULES = record(
    "criterion random max_features max_depth max_leaves min_split min_rows branch_rows",
    "min_weight_fraction min_impurity_decrease "
    "min_decrease "  # the same as a cost, for the current tree
    "unit",  # the impurity of a cost of 1 at a weight of 1
)

NODE = record(
    "start stop "  # its stretch of the array of rows
    "depth key parent "  # parent: only for a right child, else -1
    "constant "  # bit f is set if feature f is known not to vary in it
    "index pure width "  # width: for the target's own use
    "trying direction "  # the feature being searched, and its monotonic constraint
    "feature cut missing_left left_rows",  # the best split so far; cut is for the columns' own use
    "low high min_weight "  # limits on its value, and on a child's weight
    "weight cost "  # cost: weight times impurity, up to the rules' unit
    "shift total mean scale "  # for the target's own use
    "gain bar threshold left_weight middle",  # the best split so far
)


@generic
def set_weight(target: Any, row: Any, weight: float) -> None:
    """Give a row its weight in the next tree."""


@generic
def summarise(target: Any, rules: Any, node: Any, rows: Array, value: Array) -> None:
    """Set the node's weight, cost and purity, write its ``value``, and prepare to search it."""


@generic
def empty_side(target: Any, node: Any) -> Any:
    """Start again with nothing on the left."""


@generic
def add_row(target: Any, node: Any, left: Any, row: Any) -> Any:
    """The left side with one more row."""


@generic
def other_side(target: Any, node: Any, left: Any) -> Any:
    """Make the left side hold all the rows that it doesn't."""


@generic
def side_below(target: Any, node: Any, rows: Array, values: Array, threshold: float) -> Any:
    """The left side of the rows whose ``values``, as `cells.read_rows` gives them, are no more."""


@generic
def add_to_bucket(target: Any, width: Any, place: int, bucket: Any) -> None:
    """Add the node's row at ``place`` to a bucket."""


@generic
def count_rows(target: Any, node: Any, bucket: int) -> Any:
    """The number of rows in a bucket."""


@generic
def merge_bucket(target: Any, node: Any, bucket: int) -> None:
    """Move a bucket's other copies (see `histogram`) into the first."""


@generic
def add_bucket(target: Any, node: Any, left: Any, bucket: Any, erase: bool) -> Any:
    """The left side with one more bucket. Every bucket in use is erased before the next fill."""


@generic
def promise(target: Any, node: Any, left: Any) -> Any:
    """A quick upper bound on the gain, times left weight * right weight / node weight."""


@generic
def rate(target: Any, rules: Any, node: Any, left: Any, right_weight: float) -> Any:
    """The fall in cost, then the left and the right value. A forbidden split gains -inf."""


@generic
def rank_groups(target: Any, rules: Any, node: Any, rows: Array, ends: Array, keys: Array) -> None:
    """Give each group of ``rows`` a key, so that the best subset of groups is a prefix by key."""


@generic
def start_tree(columns: Any, weights: Array) -> None:
    """Get ready for a tree on the rows of positive weight."""


@generic
def open_node(columns: Any, rules: Any, node: Any, rows: Array) -> None:
    """Get ready to search a node."""


@generic
def search(columns: Any, target: Any, rules: Any, node: Any, rows: Array) -> Any:
    """Offer the splits on ``node.trying``. Returns whether that feature varies in the node."""


@generic
def close_node(columns: Any, target: Any, rules: Any, node: Any, rows: Array) -> None:
    """Offer any further splits, now that every drawn feature has been searched."""


@generic
def mark_left(columns: Any, node: Any, rows: Array, marks: Array) -> None:
    """Mark (see `blocks`) the rows that the best split sends left."""


@generic
def divide(columns: Any, node: Any, rows: Array) -> None:
    """Follow the partition of the node's rows, which has put its ``left_rows`` first."""


def share(kind: type, like: type, *steps: Any) -> None:
    """Let ``kind`` take these steps as ``like`` does."""
    for step in steps:
        step.case(kind)(step.bodies[like])


@helper
def consider(target: Any, rules: Any, node: Any, left: Any) -> bool:
    """Make this split the node's best, if it is. The caller then says where it cuts."""
    right_weight = node.weight - left[1]
    if promise(target, node, left) <= node.bar * left[1] * right_weight:
        return False
    gain, left_value, right_value = rate_if_allowed(target, rules, node, left)
    if not gain > node.gain + TIE * node.cost:
        return False
    if node.direction:
        inside = (node.low <= left_value <= node.high) & (node.low <= right_value <= node.high)
        if not inside or (left_value - right_value) * node.direction > 0:
            return False
    node.gain, node.bar = gain, (gain + TIE * node.cost) / node.weight
    node.feature, node.left_weight = node.trying, left[1]
    node.middle = left_value / 2 + right_value / 2
    node.missing_left = left[1] > right_weight  # unless the node has missing rows to learn from
    return True


@helper
def rate_if_allowed(target: Any, rules: Any, node: Any, left: Any) -> Any:
    rows, weight, floor = left[0], left[1], 1e-15 * node.weight
    right_weight = node.weight - weight
    right_weight = right_weight if right_weight > floor else floor  # light rows can cancel out
    if (
        (rows < rules.min_rows)
        | (node.stop - node.start - rows < rules.min_rows)
        | (weight < node.min_weight)
        | (right_weight < node.min_weight)
    ):
        return -np.inf, 0.0, 0.0
    return rate(target, rules, node, left, right_weight)


@helper
def draw_threshold(node: Any, lowest: float, highest: float) -> float:
    """A uniform threshold that leaves ``lowest`` on the left and ``highest`` on the right."""
    along = uniform(node.key, -3 - node.trying)
    threshold = lowest * (1 - along) + highest * along
    return threshold if lowest <= threshold < highest else lowest


@helper
def between(below: float, above: float) -> float:
    """A threshold that parts two neighbouring values: their middle, if there is room for one.

    ``above`` is NaN or infinite when only missing values lie above.
    """
    if not above < np.inf:
        return np.inf
    middle = below / 2 + above / 2
    return middle if below <= middle < above else below


@helper
def surprise(observed: float, expected: float) -> float:
    """One term of a Kullback-Leibler divergence."""
    return observed * np.log(observed / expected) if (observed > 0) & (expected > 0) else 0.0
