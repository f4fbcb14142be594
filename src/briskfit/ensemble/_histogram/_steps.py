"""The steps that a team takes together, each in one part per shard."""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.board import announce, claim, hand_in, meet
from briskfit._core.kernel import Array, helper
from briskfit._core.simd import reinterpret
from briskfit.ensemble._histogram._cuts import count_of, offer_cut
from briskfit.ensemble._histogram._layout import GROUP, STRIDE, Histograms, Rows, Table
from briskfit.ensemble._histogram._tally import (
    accumulate,
    divide,
    largest_tile,
    make_pairs,
    move_tally,
    pack,
    tally_columns,
    tally_wide,
)

MEASURE = 0  # bound the sums of gradients and of hessians
ROUND = 1  # turn each row into a pair, or pack it
DIVIDE = 2  # move a node's rows to its children
SCAN = 3  # finish the children's histograms, and find each column's best cut
UPDATE = 4  # give each row the value of its leaf


class Work(NamedTuple):
    table: Table
    rows: Rows
    histograms: Histograms
    gradients: Array  # float64 (scores, rows)
    hessians: Array
    raw: Array
    leaves: Array  # int32: unless empty, it receives the place of each row's leaf instead
    nodes: Array  # NODE
    rules: Array  # one RULES
    agenda: Array  # one AGENDA
    totals: Array  # int64 (shards, 2): what each part of a step reports
    board: Array


@helper
def can_split(node: Any, rules: Any) -> bool:
    return count_of(node.mass, rules) >= rules.min_split and node.depth < rules.max_depth


@helper
def _span(spans: Array, shard: int, node: int) -> slice:
    return slice(spans[shard, node, 0], spans[shard, node, 1])


@helper
def _divide_node(
    table: Table, rows: Rows, extras: Any, nodes: Array, parent: int, shard: int
) -> None:
    spans, feature, left = rows.spans[shard], nodes[parent].feature, nodes[parent].left
    start, stop, wide = spans[parent, 0], spans[parent, 1], table.columns[feature].wide
    spare = len(rows.order) // 2 + spans[0, 0]
    if extras is not None and wide >= 0:
        middle = divide(extras.wide[wide], rows.sides, rows.order, start, stop, spare)
    else:
        middle = divide(table.by_column[feature], rows.sides, rows.order, start, stop, spare)
    spans[left, 0], spans[left, 1] = start, middle
    spans[left + 1, 0], spans[left + 1, 1] = middle, stop


@helper
def _scan_columns(
    table: Table,
    rows: Rows,
    sums: Histograms,
    extras: Any,
    nodes: Array,
    rules: Any,
    agenda: Any,
    part: int,
) -> None:
    """Finish both histograms for this part's columns, and find what each column offers."""
    tallies, shards, small = sums.tallies, len(sums.tallies), sums.slots[nodes[agenda.small].slot]
    begin, end = sums.shares[part], sums.shares[part + 1]
    for feature in range(begin, end):
        column, in_group = table.columns[feature], (feature - begin) % GROUP
        start, stop = column.start, column.stop
        tally = tallies[part][STRIDE * (feature if agenda.by_rows else in_group) :]
        for shard in range(shards):
            some = rows.order[_span(rows.spans, shard, agenda.small)]
            if agenda.by_rows and shard != part:
                words = min((2 - rules.packed) * (stop - start), STRIDE)
                move_tally(tallies[shard][STRIDE * feature :], tally, words)
            elif not agenda.by_rows and in_group == 0:
                last = min(feature + GROUP, end)
                tally_columns(table.by_row, rows.pairs, rules.packed, some, feature, last, tally)
        if extras is not None and column.wide >= 0:
            tally[0] = tally[1] = 0  # its bytes are all zero
            tally = tallies[part][STRIDE * len(table.columns) :]
            for shard in range(shards):
                some = rows.order[_span(rows.spans, shard, agenda.small)]
                tally_wide(extras.wide[column.wide], rows.pairs, rules.packed, some, tally)
        gradients = small_gradients = small[0][start:stop]
        masses = small_masses = small[1][start:stop]
        accumulate(tally, rules, gradients, masses)
        for side in range(1 + (agenda.large >= 0)):
            node = nodes[agenda.large if side else agenda.small]
            if side:  # the large node's slot still holds its parent's histogram
                slot = sums.slots[node.slot]
                gradients, masses = slot[0][start:stop], slot[1][start:stop]
                _subtract(gradients, small_gradients)
                _subtract(masses, small_masses)
            gain = cut = 0
            if can_split(node, rules) and (extras is None or extras.allowed[side, feature]):
                gain, cut = offer_cut(gradients, masses, column, node, rules, extras, part)
            sums.offers[feature, side, 0], sums.offers[feature, side, 1] = gain, cut


@helper
def _subtract(whole: Array, part: Array) -> None:
    for bucket in range(len(whole)):
        whole[bucket] -= part[bucket]


@helper
def _update(rows: Rows, nodes: Array, shard: int, raw: Array, leaves: Array) -> None:
    for node in range(len(nodes)):
        if nodes[node].left == 0:
            some = rows.order[_span(rows.spans, shard, node)]
            leaf, value = nodes[node].place, nodes[node].value
            for place in range(len(some)):
                if len(leaves):
                    leaves[some[place]] = leaf
                else:
                    raw[some[place]] += value


@helper(inline=False)
def take_step(work: Work, extras: Any, kind: int, member: int, step: int) -> None:
    """Do every part of a step that is still free. The leader, member 0, opens and closes it."""
    rows, rules, agenda, shards = work.rows, work.rules[0], work.agenda[0], len(work.totals)
    if member == 0:
        agenda.kind = kind
        step = announce(work.board)
    for turn in range(shards):
        part = (member + turn) % shards
        if not claim(work.board, part, step):
            continue
        start, stop, totals = rows.spans[part, 0, 0], rows.spans[part, 0, 1], work.totals[part]
        gradients = work.gradients[agenda.score][start:stop]
        hessians = work.hessians[agenda.score][start:stop]
        if agenda.kind == MEASURE:
            totals[0] = reinterpret(largest_tile(gradients), np.int64)
            totals[1] = 0 if rules.packed else reinterpret(largest_tile(hessians), np.int64)
        elif agenda.kind == ROUND:
            if rules.packed:
                totals[0], totals[1] = pack(gradients, rules, rows.pairs[start:])
            else:
                pairs = rows.pairs[2 * start :]
                totals[0], totals[1] = make_pairs(gradients, hessians, rules, pairs)
            own = rows.order[start:stop]
            for place in range(len(own)):
                own[place] = start + place
        elif agenda.kind == DIVIDE:
            if agenda.parent >= 0:
                _divide_node(work.table, rows, extras, work.nodes, agenda.parent, part)
            if agenda.by_rows:
                some = rows.order[_span(rows.spans, part, agenda.small)]
                cells, tally = work.table.by_row, work.histograms.tallies[part]
                tally_columns(cells, rows.pairs, rules.packed, some, 0, cells.shape[1], tally)
        elif agenda.kind == SCAN:
            _scan_columns(
                work.table, rows, work.histograms, extras, work.nodes, rules, agenda, part
            )
        else:
            _update(rows, work.nodes[: agenda.n_nodes], part, work.raw[agenda.score], work.leaves)
        hand_in(work.board, 1)
    if member == 0:
        meet(work.board, 0, step * shards)
