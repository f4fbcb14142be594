"""Turn lists of neighbours, nearest first, into votes and means.

``weights`` lies beside ``rows``, or is empty for equal weights. ``ks`` is a rising list of how many
neighbours to use, so that one pass serves every k of a search.
"""

import numpy as np

from briskfit._core.kernel import Array, helper, kernel

_NUDGE = 1e-12


@helper
def _weight(weights: Array, place: int) -> float:
    return weights[np.uint64(place)] if len(weights) else 1.0


@kernel
def elect(
    labels: Array, weights: Array, starts: Array, ks: Array, winners: Array, votes: Array,
    firsts: Array,
) -> None:  # fmt: skip
    """The class with the most weight; among equals, the one with the nearest neighbour.

    ``labels`` holds each neighbour's class. A query with no neighbours gets -1. ``votes`` and
    ``firsts`` have an entry for each class, and are zero before and after.
    """
    for query in range(len(starts) - 1):
        start = place = starts[query]
        leader = -1
        for turn in range(len(ks)):
            stop = min(starts[query + 1], start + ks[turn])
            while place < stop:
                label, weight = np.uint32(labels[np.uint64(place)]), _weight(weights, place)
                place += 1
                votes[label] += weight
                firsts[label] = firsts[label] if firsts[label] else place
                # A negative weight can hand the lead to any class seen so far.
                for rival in labels[start if weight < 0 else place - 1 : place]:
                    if leader < 0 or _beats(votes, firsts, np.uint32(rival), np.uint32(leader)):
                        leader = rival
            winners[turn, query] = leader
        for seen in labels[start:place]:
            votes[np.uint32(seen)] = firsts[np.uint32(seen)] = 0


@helper
def _beats(votes: Array, firsts: Array, rival: int, leader: int) -> bool:
    tied = votes[rival] == votes[leader]
    return (votes[rival] > votes[leader]) | (tied & (firsts[rival] < firsts[leader]))


@kernel
def mark_ties(labels: Array, starts: Array, votes: Array, tied: Array) -> None:
    """Mark the queries whose commonest label is not alone. ``votes`` is zero before and after."""
    for query in range(len(tied)):
        own, most, leaders = labels[starts[query] : starts[query + 1]], 0, 0
        for label in own:
            votes[np.uint32(label)] += 1
        for label in own:
            count = votes[np.uint32(label)]
            if count:
                leaders = 1 if count > most else leaders + (count == most)
                most, votes[np.uint32(label)] = max(most, count), 0
        tied[query] |= leaders > 1


@kernel
def share_votes(
    labels: Array, weights: Array, starts: Array, k: int, winners: Array, shares: Array
) -> None:
    """Each class's share of the weight. A winner takes a trifle from those that it ties with."""
    for query in range(len(winners)):
        start, stop = starts[query], min(starts[query + 1], starts[query] + k)
        own, winner, total = shares[query], winners[query], 0.0
        for place in range(start, stop):
            own[labels[place]] += _weight(weights, place)
            total += _weight(weights, place)
        if start == stop:
            continue
        for label in range(len(own)):
            own[label] /= total
        top, ties = own[winner], -1
        for label in range(len(own)):
            ties += own[label] == top
        if ties > 0:
            for label in range(len(own)):
                own[label] -= _NUDGE / ties if own[label] == top else 0.0
            own[winner] = top + _NUDGE


@kernel
def average(values: Array, weights: Array, starts: Array, ks: Array, means: Array) -> None:
    """Weighted means of the neighbours' ``values``; NaN for a query that has none."""
    for query in range(len(starts) - 1):
        start = place = starts[query]
        total = mass = 0.0
        for turn in range(len(ks)):
            stop = min(starts[query + 1], start + ks[turn])
            while place < stop:
                total += _weight(weights, place) * values[np.uint64(place)]
                mass += _weight(weights, place)
                place += 1
            means[turn, query] = total / mass
