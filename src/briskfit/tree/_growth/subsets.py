"""Search a category column: group the node's rows, rank the groups, and cut the ranking.

Being missing is one more category, with the highest code. The lighter side goes left, so that a
category that the node never saw joins the heavier one.
"""

from typing import Any, NamedTuple

from briskfit._core import simd
from briskfit._core.kernel import Array, helper
from briskfit._core.partial import gather
from briskfit._core.random import derive, uniform
from briskfit.tree._growth import contract
from briskfit.tree._growth.blocks import count_blocks, read_block
from briskfit.tree._growth.sorting import sort_by
from briskfit.tree._nodes import write_subset


class Subsets(NamedTuple):
    place_of: Array  # per feature: its row of ``codes``, or -1 if it holds numbers
    codes: Array  # per category column and row
    sizes: Array  # per category column: its number of categories, which is the code for missing
    tally: Array  # scratch, per category; all zero between uses
    zeros: Array  # per category
    groups: Array  # scratch: the codes in the node
    ends: Array  # scratch: where each group starts in ``grouped``, then the end
    keys: Array
    ranking: Array
    grouped: Array  # scratch, per row
    chosen: Array  # the codes on the left of the best split; the node's cut is their number


@helper
def _group(subsets: Subsets, codes: Array, rows: Array) -> int:
    """A counting sort of the rows by category. Returns the number of categories."""
    tally, groups, count = subsets.tally, subsets.groups, 0
    for place in range(len(rows)):
        code = groups[count] = codes[rows[place]]
        count += tally[code] == 0
        tally[code] += 1
    sort_by(groups[:count], subsets.zeros)
    for group in range(count):
        subsets.ends[group + 1] = subsets.ends[group] + tally[groups[group]]
        tally[groups[group]] = subsets.ends[group]
    for place in range(len(rows)):
        code = codes[rows[place]]
        subsets.grouped[tally[code]] = rows[place]
        tally[code] += 1
    for group in range(count):
        tally[groups[group]] = 0
    return count


@helper
def search_subsets(subsets: Subsets, target: Any, rules: Any, node: Any, rows: Array) -> bool:
    count = _group(subsets, subsets.codes[subsets.place_of[node.trying]], rows)
    if count < 2:
        return False
    keys, ranking, ends = subsets.keys[:count], subsets.ranking[:count], subsets.ends
    key, heads = derive(node.key, -3 - node.trying), 0
    for group in range(count):
        ranking[group], keys[group] = group, uniform(key, group)
        heads += keys[group] < 0.5  # a random split tosses a coin for each category
    if not rules.random:
        contract.rank_groups(target, rules, node, subsets.grouped, ends, keys)
    sort_by(ranking, keys)
    only, best = heads + (heads == 0) - (heads == count), 0
    left = contract.empty_side(target, node)
    for rank in range(1, count):
        for place in range(ends[ranking[rank - 1]], ends[ranking[rank - 1] + 1]):
            left = contract.add_row(target, node, left, subsets.grouped[place])
        if (rank == only or not rules.random) and contract.consider(target, rules, node, left):
            best = rank
    if best:
        lighter = ranking[:best] if 2 * node.left_weight <= node.weight else ranking[best:]
        node.cut = len(lighter)
        for place in range(len(lighter)):
            subsets.chosen[place] = subsets.groups[lighter[place]]
    return True


@helper
def apply_subset(
    subsets: Subsets, node: Any, rows: Array, marks: Array, store: Array, offset: int
) -> int:
    """Mark the rows that go left, and store the subset. Returns the offset after it."""
    column, chosen = subsets.place_of[node.feature], subsets.chosen[: node.cut]
    sort_by(chosen, subsets.zeros)
    for code in chosen:
        subsets.tally[code] = 1
    for block in range(count_blocks(rows)):
        codes = gather(subsets.codes[column], read_block(rows, block))
        marks[block] = simd.bitmask(gather(subsets.tally, codes) != 0)
    for code in chosen:
        subsets.tally[code] = 0
    node.missing_left = chosen[node.cut - 1] == subsets.sizes[column]
    return write_subset(chosen[: node.cut - node.missing_left], store, offset)
