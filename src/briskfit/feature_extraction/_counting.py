"""From a stream of documents to a sparse matrix of counts.

Blocks of documents are counted apart, on any thread, each with its own numbers for its terms. The
blocks' terms are then merged, the caller gives each a column, and each block writes its rows.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn import get_config

from briskfit._core.kernel import Array
from briskfit._core.threads import run
from briskfit.feature_extraction import _pieces, _tokens, _utf8
from briskfit.feature_extraction._patterns import Run
from briskfit.feature_extraction._pieces import Pieces
from briskfit.feature_extraction._rows import Tally, sort_entries, tally_terms

_BLOCK_CHARACTERS = 1 << 19  # keeps a block's hash table in the cache
_BLOCK_TERMS = 1 << 18
_BLOCKS_IN_MEMORY = 64
_MANY_ITEMS = 200


class Block(NamedTuple):
    tally: Tally
    numbers: Array  # for each of the block's terms, its number in the corpus


@dataclass
class Corpus:
    """Counted documents. Its terms are pieces from the kernels, or an analyzer's own objects."""

    terms: Any
    n_terms: int
    blocks: list[Block]

    @property
    def n_documents(self) -> int:
        return sum(len(block.tally.ends) for block in self.blocks)

    def per_term(self, field: str) -> Array:
        """The sum over blocks of "frequencies" or "totals"."""
        sums = np.zeros(self.n_terms, np.int64)
        for tally, numbers in self.blocks:
            np.add.at(sums, numbers, getattr(tally, field).astype(np.int64))
        return sums

    def in_sorted_order(self, numbers: Array, n_jobs: int | None) -> Array:
        if isinstance(self.terms, Pieces):
            return numbers[_pieces.sorted_order(self.terms.take(numbers), n_jobs)]
        return np.array(sorted(numbers.tolist(), key=self.terms.__getitem__), np.intp)

    def spell(self, numbers: Array) -> list[Any]:
        if isinstance(self.terms, Pieces):
            return _pieces.to_strings(self.terms.take(numbers))
        return [self.terms[number] for number in numbers.tolist()]

    def look_up(self, vocabulary: Mapping[Any, int]) -> Array:
        """Each term's column in the vocabulary, or -1."""
        columns = map(vocabulary.get, self.spell(np.arange(self.n_terms)), itertools.repeat(-1))
        return np.fromiter(columns, np.int32, self.n_terms)

    def matrix(
        self, columns: Array, width: int, dtype: Any, binary: bool, n_jobs: int | None
    ) -> Any:
        """The counts, with each term in its column, or left out at -1. It uses up the blocks."""
        _expect_column(columns.max(initial=0), width)
        own_columns = [columns.take(block.numbers) for block in self.blocks]
        tallies: list[Any] = [block.tally for block in self.blocks]
        self.blocks = []
        sizes = [
            int((t.frequencies * (own >= 0)).sum())
            for t, own in zip(tallies, own_columns, strict=True)
        ]
        edges = np.cumsum([0, *sizes])
        indices, data = np.empty(edges[-1], np.int32), np.empty(edges[-1], dtype)

        def write(block: int) -> Array:
            own, entries = own_columns[block], slice(edges[block], edges[block + 1])
            order = np.sort(own.astype(np.int64) << 32 | np.arange(len(own)))  # beats argsort
            order = order[order.searchsorted(0) :] & 0xFFFFFFFF
            row_ends, counts = np.empty_like(tallies[block].ends), np.empty(sizes[block], np.uint32)
            sort_entries(tallies[block], order, own, row_ends, indices[entries], counts)
            tallies[block] = None
            data[entries] = 1 if binary else counts
            return row_ends + edges[block]

        indptr = np.concatenate([[0], *run(write, range(len(tallies)), n_jobs)])
        if edges[-1] < 2**31:
            indptr = indptr.astype(np.int32)
        return _canonical_matrix(data, indices, indptr, width)


def count_few(
    documents: Iterable[Iterable[Any]], known: Mapping[Any, int], dtype: Any, binary: bool
) -> Any:
    """The rows of counts for a few documents that Python has cut into terms."""
    indices: list[int] = []
    counts: list[int] = []
    ends = [0]
    for terms in documents:
        own: dict[Any, int] = {}
        for column in map(known.get, terms):
            own[column] = own.get(column, 0) + 1
        own.pop(None, None)
        indices += (columns := sorted(own))
        counts += map(own.__getitem__, columns)
        ends.append(len(indices))
    if indices:
        _expect_column(min(indices), len(known))
        _expect_column(max(indices), len(known))
    data = np.ones(len(counts), dtype) if binary else np.array(counts).astype(dtype)
    return _canonical_matrix(
        data, np.array(indices, np.int32), np.array(ends, np.int32), len(known)
    )


def _expect_column(column: int, width: int) -> None:
    if not 0 <= column < width:
        raise ValueError(f"A vocabulary of {width} terms has the index {column}.")


def _canonical_matrix(data: Array, indices: Array, indptr: Array, width: int) -> Any:
    matrix = csr_type()((data, indices, indptr), shape=(len(indptr) - 1, width))
    matrix.has_canonical_format = True
    return matrix


def csr_type() -> Any:
    return sp.csr_array if get_config()["sparse_interface"] == "sparray" else sp.csr_matrix


def _tally(numbers: Array, ends: Array, n_terms: int) -> Tally:
    terms, counts = np.empty((2, len(numbers) + 1), np.uint32)
    tally = Tally(terms, counts, np.empty_like(ends), *np.zeros((2, n_terms), np.uint32))
    tally_terms(numbers, ends, np.zeros(n_terms, np.uint32), tally)
    size = tally.ends[-1]
    return tally._replace(terms=terms[:size].copy(), counts=counts[:size].copy())


def _batches(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    """Lists of items whose lengths add up to about ``size``."""
    if type(items) is list and len(items) > _MANY_ITEMS:
        ends = (np.fromiter(map(len, items), np.int64, len(items)) + 1).cumsum()
        cuts = [0, *(np.flatnonzero(np.diff((ends - 1) // size)) + 1).tolist(), len(items)]
        yield from (items[start:stop] for start, stop in itertools.pairwise(cuts))
        return
    batch, left = [], size
    for item in items:
        batch.append(item)
        left -= len(item) + 1
        if left <= 0:
            yield batch
            batch, left = [], size
    if batch:
        yield batch


def count_analyzed(documents: Iterable[Iterable[Any]], known: Mapping[Any, int] | None) -> Corpus:
    """Count documents that Python has cut into terms. Given ``known`` terms, skip all others."""
    if known is not None:
        documents = (filter(known.__contains__, document) for document in documents)
    terms: dict[Any, int] = defaultdict(itertools.count().__next__)
    blocks = []
    for batch in _batches(map(list, documents), _BLOCK_TERMS):
        own: dict[Any, int] = defaultdict(itertools.count().__next__)
        numbers = np.fromiter(map(own.__getitem__, itertools.chain.from_iterable(batch)), np.uint32)
        tally = _tally(numbers, np.fromiter(map(len, batch), np.int64).cumsum(), len(own))
        blocks.append(Block(tally, np.fromiter(map(terms.__getitem__, own), np.uint32)))
    return Corpus(list(terms), len(terms), blocks)


def _merge(counted: list[tuple[Tally, Pieces]]) -> Corpus:
    """Join blocks and their terms into a corpus. The list is emptied, to free its memory."""
    if not counted:
        return Corpus([], 0, [])
    tallies = [tally for tally, _ in counted]
    terms = _pieces.concatenate([own for _, own in counted])
    counted.clear()
    if len(tallies) == 1:
        numbers = np.arange(len(terms.starts))
    else:
        numbers, terms = _pieces.number_distinct(terms)
    edges = itertools.pairwise([0, *itertools.accumulate(len(t.totals) for t in tallies)])
    blocks = [Block(t, numbers[slice(*edge)]) for t, edge in zip(tallies, edges, strict=True)]
    return Corpus(terms, len(terms.starts), blocks)


@dataclass
class Cutter:
    """The built-in ways to cut text into terms, run by kernels."""

    unit: str
    low: int
    high: int
    lowercase: bool
    stop_words: Pieces | None
    pattern: Run | re.Pattern[str] | None  # None for the default words

    def count(self, texts: Iterable[str], whole: bool, n_jobs: int | None) -> Iterator[Corpus]:
        """All the texts as one corpus if ``whole``, or else as several of a bounded size."""
        terms_per_word = (self.high - self.low + 1) * (1 if self.unit == "word" else 2)
        batches = _batches(texts, _BLOCK_CHARACTERS // min(terms_per_word, 8))
        counted: list[tuple[Tally, Pieces]] = []
        while wave := list(itertools.islice(batches, _BLOCKS_IN_MEMORY)):
            if counted and not whole:
                yield _merge(counted)
            counted += run(self._count_block, wave, n_jobs)
        yield _merge(counted)

    def _count_block(self, texts: list[str]) -> tuple[Tally, Pieces]:
        pieces, ends = self._cut(texts)
        numbers, terms = _pieces.number_distinct(pieces)
        return _tally(numbers, ends, len(terms.starts)), _pieces.packed(terms)

    def _cut(self, texts: list[str]) -> tuple[Pieces, Array]:
        if self.unit != "word":
            cut: Callable[..., tuple[Pieces, Array]] = (
                _tokens.character_ngrams if self.unit == "char" else _tokens.ngrams_within_words
            )
            return cut(_utf8.encode(texts, self.lowercase), self.low, self.high)
        if self.pattern is None:
            tokens, ends = _tokens.words(_utf8.encode(texts, self.lowercase))
        elif isinstance(self.pattern, Run):
            tokens, ends = _tokens.matches(_utf8.encode(texts, self.lowercase), self.pattern)
        else:
            prepared = map(str.lower, texts) if self.lowercase else texts
            tokens, ends = _tokens.found_by(self.pattern, prepared)
        if self.stop_words is not None:
            tokens, ends = _tokens.without(self.stop_words, tokens, ends)
        return _tokens.word_ngrams(tokens, ends, self.low, self.high)
