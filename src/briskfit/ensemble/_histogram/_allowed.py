"""Which columns a node may split on."""

import numpy as np

from briskfit._core.kernel import Array, helper
from briskfit._core.random import derive, uniform
from briskfit.ensemble._histogram._layout import Extras


@helper
def _allow_interactions(nodes: Array, index: int, extras: Extras, allowed: Array) -> None:
    """Allow the members of each group that holds every column on the way to the node."""
    on_path, distinct = extras.on_path, 0
    while index > 0:
        index = nodes[index].parent
        distinct += 1 - on_path[nodes[index].feature]
        on_path[nodes[index].feature] = 1
    for group in range(len(extras.group_starts) - 1):
        members = extras.group_members[extras.group_starts[group] : extras.group_starts[group + 1]]
        held = 0
        for place in range(len(members)):
            held += on_path[members[place]]
        for place in range(len(members) if held == distinct else 0):
            allowed[members[place]] = 1
    for feature in range(len(on_path)):
        on_path[feature] = 0


@helper
def _draw_columns(allowed: Array, share: float, key: int) -> None:
    """Keep a random share of the allowed columns."""
    left = 0
    for feature in range(len(allowed)):
        left += allowed[feature]
    wanted = np.ceil(share * left)
    for feature in range(len(allowed)):
        if allowed[feature]:
            allowed[feature] = uniform(key, feature) * left < wanted
            wanted, left = wanted - allowed[feature], left - 1


@helper
def choose_columns(
    nodes: Array, index: int, extras: Extras, share: float, key: int, allowed: Array
) -> None:
    free = len(extras.group_members) == 0
    for feature in range(len(allowed)):
        allowed[feature] = free
    if not free:
        _allow_interactions(nodes, index, extras, allowed)
    if share < 1:
        _draw_columns(allowed, share, derive(key, index))
