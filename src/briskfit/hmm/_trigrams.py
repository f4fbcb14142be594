"""Viterbi over pairs of tags, for transitions that look two tags back.

A sentence is a row of *places*: two boundaries, its words, and one more boundary. The place ``at``
has ``counts[at]`` choices of tag, which lie in ``tags`` and ``scores`` from ``starts[at]`` on.
"""

from typing import NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper, kernel


class _Choices(NamedTuple):
    tags: Array
    scores: Array
    starts: Array
    counts: Array


@helper
def _advance(
    moves: Array, choices: _Choices, at: int, best: Array, following: Array, pointers: Array
) -> None:
    """From the ``best`` score of each pair of choices before ``at``, those of pairs that end there.

    ``pointers`` receives, pair by pair, the best choice for the place before the pair.
    """
    tags, scores, starts, counts = choices
    for middle in range(counts[at - 1]):
        for last in range(counts[at]):
            top, source = -np.inf, 0
            ways = moves[:, tags[starts[at - 1] + middle], tags[starts[at] + last]]
            for oldest in range(counts[at - 2]):
                way = best[oldest, middle] + ways[tags[starts[at - 2] + oldest]]
                if way > top:
                    top, source = way, oldest
            following[middle, last] = top + scores[starts[at] + last]
            pointers[middle * counts[at] + last] = source


@helper
def _trace_back(choices: _Choices, best: Array, pointers: Array, out: Array) -> None:
    tags, _, starts, counts = choices
    middle, last, offset = 0, 0, len(pointers)
    for choice in range(counts[-2]):
        middle = choice if best[choice, 0] > best[middle, 0] else middle
    for at in range(len(counts) - 1, 2, -1):
        out[at - 3] = tags[starts[at - 1] + middle]
        offset -= counts[at - 1] * counts[at]
        middle, last = pointers[offset + middle * counts[at] + last], middle


@kernel(allocates=True)
def best_tags(
    moves: Array, edges: Array, tags: Array, scores: Array, words: Array, ends: Array, out: Array
) -> None:
    """Tag the sentences that stop at ``ends``. ``moves[a, b, c]`` is ``log P(c | a, b)``.

    Word ``w`` may take the ``tags`` from ``edges[w]`` to ``edges[w + 1]``, whose emission
    ``scores`` lie beside them. Word 0 is the boundary.
    """
    size, first = len(moves), 0
    best, following = np.empty((size, size)), np.empty((size, size))
    for end in ends:
        n_places, n_pairs = end - first + 3, 0
        starts, counts = np.zeros(n_places, np.int64), np.ones(n_places, np.int64)
        for at in range(2, n_places):
            word = words[first + at - 2] if at < n_places - 1 else 0
            starts[at], counts[at] = edges[word], edges[word + 1] - edges[word]
            n_pairs += counts[at - 1] * counts[at]
        choices, pointers = _Choices(tags, scores, starts, counts), np.empty(n_pairs, np.uint8)
        best[0, 0], offset = 0.0, 0
        for at in range(2, n_places):
            _advance(moves, choices, at, best, following, pointers[offset:])
            offset += counts[at - 1] * counts[at]
            best, following = following, best
        _trace_back(choices, best, pointers, out[first:end])
        first = end
