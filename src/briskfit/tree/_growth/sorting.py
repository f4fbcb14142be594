"""Sort within a kernel."""

from typing import NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper

_FEW = 20  # values that insertion sorts quickly


class Pairs(NamedTuple):
    """Room for finite values with an item each, and for sorting them."""

    values: Array
    items: Array
    spare_values: Array
    spare_items: Array
    ends: Array  # of the piles
    crowded: Array  # a stack of the piles that are to be dealt again, as starts and stops


def new_pairs(size: int) -> Pairs:
    values, spare_values = np.empty((2, size + 1))
    items, spare_items, ends = np.empty((3, size + 1), np.uint32)
    return Pairs(
        values, items, spare_values, spare_items, ends, np.empty((size // _FEW + 1, 2), int)
    )


@helper
def sort_pairs(pairs: Pairs, count: int) -> None:
    """Sort the first ``count`` pairs by value, stably.

    They are dealt into as many piles of equal width, and so is any pile that is crowded. That
    leaves each so near its place that insertion can finish.
    """
    if count > _FEW:
        _deal(pairs, count)
    values, items = pairs.values, pairs.items
    one = np.uint64(1)
    for place in range(count):
        value, item, hole = values[place], items[place], np.uint64(place)
        while hole and values[hole - one] > value:
            values[hole], items[hole] = values[hole - one], items[hole - one]
            hole -= one
        values[hole], items[hole] = value, item


@helper(inline=False)
def _deal(pairs: Pairs, count: int) -> None:
    pairs.crowded[0, 0], pairs.crowded[0, 1], waiting = 0, count, 1
    while waiting:
        waiting = _deal_pile(pairs, waiting - 1)


@helper
def _deal_pile(pairs: Pairs, top: int) -> int:
    """Replace the pile at the top of the stack by its crowded parts. Returns the new height."""
    start, stop, ends = pairs.crowded[top, 0], pairs.crowded[top, 1], pairs.ends
    values, items = pairs.values[start:stop], pairs.items[start:stop]
    lowest = highest = values[0]
    for place in range(len(values)):
        value = pairs.spare_values[place] = values[place]
        pairs.spare_items[place], ends[place] = items[place], 0
        lowest, highest = value if value < lowest else lowest, value if value > highest else highest
    if lowest == highest:
        return top
    for place in range(len(values)):
        ends[np.uint32(share_of_range(values[place], lowest, highest) * (len(values) - 1))] += 1
    before = 0
    for pile in range(len(values)):
        size, ends[pile] = ends[pile], before
        if size > _FEW:
            pairs.crowded[top, 0], pairs.crowded[top, 1] = start + before, start + before + size
            top += 1
        before += size
    for place in range(len(values)):
        value = pairs.spare_values[place]
        own = np.uint32(share_of_range(value, lowest, highest) * (len(values) - 1))
        values[ends[own]], items[ends[own]] = value, pairs.spare_items[place]
        ends[own] += 1
    return top


@helper
def share_of_range(value: float, lowest: float, highest: float) -> float:
    """From 0 at ``lowest`` to 1 at ``highest``."""
    half = 1.0 if highest - lowest < np.inf else 0.5  # the range itself may overflow
    return (value * half - lowest * half) / (highest * half - lowest * half)


@helper(inline=False)
def sort_by(items: Array, keys: Array) -> None:
    """Order a few ``items`` by ``keys[item]``, then by themselves (Shell's method)."""
    gap = len(items)
    while gap > 1:
        gap = gap * 4 // 9 | 1
        for place in range(gap, len(items)):
            item, hole = items[place], place
            while hole >= gap:
                other = items[hole - gap]
                if keys[other] < keys[item] or (keys[other] == keys[item] and other < item):
                    break
                items[hole] = other
                hole -= gap
            items[hole] = item
