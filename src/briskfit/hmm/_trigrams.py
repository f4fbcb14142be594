"""Viterbi over pairs of tags, for transitions that look two tags back."""

import numpy as np

from briskfit._core.kernel import Array, kernel


@kernel(allocates=True)
def best_tags(
    moves: Array, edges: Array, tags: Array, scores: Array, words: Array, ends: Array, out: Array
) -> None:
    """Tag the sentences that stop at ``ends``. ``moves[a, b, c]`` is ``log P(c | a, b)``.

    Word ``w`` may take the ``tags`` from ``edges[w]`` to ``edges[w + 1]``, whose emission
    ``scores`` lie beside them. Word 0 is the boundary: two stand before each sentence, one after.
    """
    size, first = len(moves), 0
    best, following = np.empty((size, size)), np.empty((size, size))
    for end in ends:
        starts, counts = np.zeros(end - first + 3, np.int64), np.ones(end - first + 3, np.int64)
        for at in range(end - first):
            word = words[first + at]
            starts[at + 2], counts[at + 2] = edges[word], edges[word + 1] - edges[word]
        filled = 0
        for at in range(2, len(counts)):
            filled += counts[at - 1] * counts[at]
        pointers = np.empty(filled, np.uint8)
        best[0, 0], filled = 0.0, 0
        for at in range(2, len(counts)):
            for middle in range(counts[at - 1]):
                for last in range(counts[at]):
                    top, source = -np.inf, 0
                    ways = moves[:, tags[starts[at - 1] + middle], tags[starts[at] + last]]
                    for oldest in range(counts[at - 2]):
                        way = best[oldest, middle] + ways[tags[starts[at - 2] + oldest]]
                        if way > top:
                            top, source = way, oldest
                    following[middle, last], pointers[filled] = (
                        top + scores[starts[at] + last],
                        source,
                    )
                    filled += 1
            best, following = following, best
        middle = last = 0
        for choice in range(counts[-2]):
            middle = choice if best[choice, 0] > best[middle, 0] else middle
        for at in range(len(counts) - 1, 2, -1):
            out[first + at - 3] = tags[starts[at - 1] + middle]
            filled -= counts[at - 1] * counts[at]
            middle, last = pointers[filled + middle * counts[at] + last], middle
        first = end
