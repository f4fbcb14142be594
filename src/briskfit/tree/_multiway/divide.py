"""Hand the entries of a batch down to the nodes' children.

Entries are not moved until a batch of children is wanted. Until then, a child owns a *span*, the
start and stop of a stretch of ``order``, which lists each node's entries by their codes.
"""

from typing import NamedTuple

from briskfit._core.kernel import Array, kernel
from briskfit.tree._multiway.gains import KNOWN_OR_NOT, Batch, Scratch, group_by_code


class Division(NamedTuple):
    order: Array
    parents: Array  # per child
    own: Array  # per child: its span
    shared: Array  # per node: the span of the entries that go to all its children


@kernel
def divide(
    batch: Batch,
    codes: Array,
    missing: Array,
    shares_missing: bool,
    columns: Array,
    cuts: Array,
    scratch: Scratch,
    division: Division,
) -> int:
    """Divide each node by its column, unless that is -1. Returns the number of children."""
    n_children = 0
    for node in range(len(columns)):
        column, start, stop = columns[node], batch.starts[node], batch.starts[node + 1]
        division.shared[node, 0] = division.shared[node, 1] = stop
        if column < 0:
            continue
        count = group_by_code(codes[column], batch.rows[start:stop], scratch)
        for entry in range(stop - start):
            division.order[start + entry] = start + scratch.order[entry]
        by_absence = cuts[node] == KNOWN_OR_NOT
        cut, first, last_branch = missing[column] - 1 if by_absence else cuts[node], start, -1
        for code in scratch.present[:count]:
            end, branch = start + scratch.ends[code], int(code) if cut < 0 else int(code > cut)
            if code == missing[column] and shares_missing and not by_absence:
                division.shared[node, 0] = first
            else:
                if branch != last_branch:
                    division.parents[n_children], division.own[n_children, 0] = node, first
                    n_children += 1
                division.own[n_children - 1, 1] = end
            first, last_branch, scratch.ends[code] = end, branch, 0
    return n_children


@kernel
def weigh_classes(batch: Batch, order: Array, spans: Array, totals: Array) -> None:
    for at in range(len(spans)):
        for entry in order[spans[at, 0] : spans[at, 1]]:
            totals[at, batch.labels[entry]] += batch.weights[entry]


@kernel
def hand_down(old: Batch, division: Division, children: Array, shares: Array, new: Batch) -> None:
    """Give each of ``children`` its own entries, and its share of the weight of the shared ones."""
    place = 0
    for child in children:
        for is_shared in range(2):
            span = division.shared[division.parents[child]] if is_shared else division.own[child]
            for entry in division.order[span[0] : span[1]]:
                new.rows[place], new.labels[place] = old.rows[entry], old.labels[entry]
                weight = old.weights[entry]
                new.weights[place] = max(weight * shares[child], 1e-300) if is_shared else weight
                place += 1
