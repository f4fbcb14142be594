"""Kernels that fill a table of distances, and that pick neighbours from one."""

import numpy as np

from briskfit._core.inputs import Compressed
from briskfit._core.kernel import Array, kernel
from briskfit._core.simd import count_ones
from briskfit.neighbors._found import Found, offer


@kernel
def pick_from_table(table: Array, queries: Array, rows: Array, found: Found) -> None:
    """Offer ``table[i, j]`` as the distance from ``queries[i]`` to ``rows[j]``. NaN ranks last."""
    for line in range(len(queries)):
        query = queries[line]
        limit = found.limits[query]
        for place in range(len(rows)):
            distance = table[line, place]
            if not distance > limit:
                offer(found, query, np.inf if np.isnan(distance) else distance, rows[place])
                limit = found.limits[query]


@kernel
def pick_from_graph(graph: Compressed, found: Found) -> None:
    for query in range(len(found.limits)):
        for place in range(graph.indptr[query], graph.indptr[query + 1]):
            offer(found, query, graph.data[place], np.int64(graph.indices[place]))


@kernel
def fill_set_distances(
    queries: Array, words: Array, width: int, formula: Array, table: Array
) -> None:
    """Distances between sets of bits.

    The rows of ``formula`` weigh (both, one, neither), for the numerator and for the denominator.
    """
    for query in range(len(queries)):
        line = table[query]
        for row in range(len(line)):
            both = one = 0
            for word in range(queries.shape[1]):
                both += count_ones(queries[query, word] & words[row, word])
                one += count_ones(queries[query, word] ^ words[row, word])
            neither = width - both - one
            above = formula[0, 0] * both + formula[0, 1] * one + formula[0, 2] * neither
            under = formula[1, 0] * both + formula[1, 1] * one + formula[1, 2] * neither
            line[row] = above / max(under, 1)


@kernel
def fill_means(queries: Array, columns: Array, ranges: Array, table: Array, counts: Array) -> None:
    """The mean of a term over the columns that both rows have, or NaN if there are none.

    The term is min(1, |gap| / range), in which a range of 0 makes any gap count as 1. With empty
    ``ranges``, it is the squared gap.
    """
    for query in range(len(queries)):
        line = table[query]
        for row in range(len(line)):
            line[row] = counts[row] = 0.0
        for column in range(len(columns)):
            own, cells = queries[query, column], columns[column]
            factor = 1 / ranges[column] if len(ranges) else 0.0
            for row in range(len(line)):
                gap = abs(cells[row] - own)
                term = min(1.0, gap * factor) if factor else gap * gap
                line[row] += term if gap > 0 else 0.0
                counts[row] += gap == gap
        for row in range(len(line)):
            line[row] /= counts[row]
