"""Kernels over the rows of a document-term matrix."""

from typing import NamedTuple

import numpy as np

from briskfit._core.kernel import Array, kernel


class Tally(NamedTuple):
    """The counts of a block of documents, whose terms have numbers of the block's own."""

    terms: Array  # uint32, each document's distinct terms
    counts: Array  # uint32, beside them
    ends: Array  # where each document's entries end
    frequencies: Array  # for each term, the documents that hold it
    totals: Array  # for each term, its occurrences


@kernel
def tally_terms(numbers: Array, ends: Array, running: Array, tally: Tally) -> None:
    """Count the term ``numbers`` of each document. ``running`` starts and ends as zeros."""
    first = size = 0
    for document in range(len(ends)):
        opening = size
        for at in range(first, ends[document]):
            term = numbers[np.uint64(at)]
            tally.terms[np.uint64(size)] = term
            size += running[term] == 0
            running[term] += 1
        for entry in range(opening, size):
            term = tally.terms[np.uint64(entry)]
            tally.counts[np.uint64(entry)] = running[term]
            tally.frequencies[term] += 1
            tally.totals[term] += running[term]
            running[term] = 0
        first, tally.ends[document] = ends[document], size


@kernel(allocates=True)
def sort_entries(
    tally: Tally, order: Array, columns: Array, row_ends: Array, indices: Array, counts: Array
) -> None:
    """Write the block as CSR, with only the terms in ``order``, which sorts their ``columns``.

    Regrouping the entries by term and then by document again sorts every row in linear time.
    """
    cursors = np.empty(len(columns), np.int64)
    size = 0
    for term in order:
        cursors[term] = size
        size += tally.frequencies[term]
    by_term = np.empty((size, 2), np.uint32)
    first = size = 0
    for document in range(len(row_ends)):
        row_ends[document] = size
        for entry in range(first, tally.ends[document]):
            term = tally.terms[np.uint64(entry)]
            if columns[term] >= 0:
                at = np.uint64(cursors[term])
                by_term[at, 0], by_term[at, 1] = document, tally.counts[np.uint64(entry)]
                cursors[term] += 1
                size += 1
        first = tally.ends[document]
    first = 0
    for term in order:
        for entry in range(first, cursors[term]):
            row = by_term[np.uint64(entry), 0]
            at = np.uint64(row_ends[row])
            indices[at], counts[at] = columns[term], by_term[np.uint64(entry), 1]
            row_ends[row] += 1
        first = cursors[term]


@kernel
def count_holders(data: Array, indices: Array, frequencies: Array) -> None:
    """For each column, add up the entries that are not zero."""
    for at in range(len(data)):
        frequencies[np.uint32(indices[at])] += data[at] != 0


@kernel(reorder=True)
def weigh_rows(
    data: Array, indices: Array, indptr: Array, sublinear: bool, idf: Array, power: int
) -> bool:
    """TF-IDF in place. ``idf`` may be empty; ``power`` is the norm's, 1 or 2, or 0 for none.

    Returns False at a row whose length overflows.
    """
    for row in range(len(indptr) - 1):
        values = data[indptr[row] : indptr[row + 1]]
        columns = indices[indptr[row] : indptr[row + 1]]
        if sublinear:
            for at in range(len(values)):
                if values[at] != 0 and values[at] != 1:
                    values[at] = 1 + np.log(values[at])
        if len(idf):
            for at in range(len(values)):
                values[at] *= idf[np.uint32(columns[at])]
        size = 0.0
        for at in range(len(values)):
            value = np.float64(values[at])
            size += value * value if power == 2 else abs(value)
        if size == np.inf:
            return False
        if power and size > 0:
            size = np.sqrt(size) if power == 2 else size
            for at in range(len(values)):
                values[at] /= size
    return True
