"""Cut UTF-8 documents into words, characters and n-grams.

Each function returns pieces and their *ends*: document ``d`` owns the pieces from ``ends[d - 1]``
to ``ends[d]``. Units are laid out in a buffer so that an n-gram is one stretch of it, from the
start of its first unit to the stop of its last.
"""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from briskfit._core.kernel import Array, helper, kernel
from briskfit.feature_extraction._patterns import CONTINUES, IN_WORDS, OPENS, Run
from briskfit.feature_extraction._pieces import (
    Pieces,
    concatenate,
    from_short_strings,
    number_distinct,
    packed,
    room,
)
from briskfit.feature_extraction._scripts import (
    GAP,
    KIND_BITS,
    LETTER,
    MARK,
    SPACE,
    UNSPACED,
    character_kinds,
)
from briskfit.feature_extraction._utf8 import code_at, width_of

_BLANK = ord(" ")


def words(documents: Pieces) -> tuple[Pieces, Array]:
    """Runs of two letters or more; in a script without spaces, each character and each pair."""
    size = len(documents.text)
    found, ends = room(documents.text, size), np.empty(len(documents.starts), np.int64)
    edges, edge_kinds = np.empty(size, np.uint32), np.empty(size, np.uint8)
    _find_words(documents, character_kinds(), edges, edge_kinds, found, ends)
    return found.take(slice(ends[-1])), ends


def matches(documents: Pieces, run: Run) -> tuple[Pieces, Array]:
    """What ``re.findall`` finds for the run's pattern."""
    found = room(documents.text, len(documents.text))
    ends = np.empty(len(documents.starts), np.int64)
    shape = run.fewest, run.boundary_before, run.boundary_after
    _find_matches(documents, run.kinds(documents.text), *shape, found, ends)
    return found.take(slice(ends[-1])), ends


def found_by(pattern: re.Pattern[str], texts: Iterable[str]) -> tuple[Pieces, Array]:
    """Likewise for any pattern, which `re` itself must then match."""
    tokens: list[str] = []
    ends = []
    for text in texts:
        tokens += pattern.findall(text)
        ends.append(len(tokens))
    return from_short_strings(tokens), np.array(ends, np.int64)


def without(stop_words: Pieces, tokens: Pieces, ends: Array) -> tuple[Pieces, Array]:
    """Drop the stop words, which must be distinct: numbered first, they get the low numbers."""
    count = len(stop_words.starts)
    numbers, _ = number_distinct(concatenate([stop_words, tokens]))
    kept = np.flatnonzero(numbers[count:] >= count)
    return tokens.take(kept), kept.searchsorted(ends)


def word_ngrams(tokens: Pieces, ends: Array, low: int, high: int) -> tuple[Pieces, Array]:
    return (tokens, ends) if high == 1 else _ngrams(packed(tokens), ends, low, high, False)


def character_ngrams(documents: Pieces, low: int, high: int) -> tuple[Pieces, Array]:
    size = len(documents.text)
    units, ends = room(size, size), np.empty(len(documents.starts), np.int64)
    _find_characters(documents, character_kinds(), units, ends)
    return _ngrams(units, ends, low, high, False)


def ngrams_within_words(documents: Pieces, low: int, high: int) -> tuple[Pieces, Array]:
    size = len(documents.text) + len(documents.starts)
    units, word_ends = room(2 * size, 2 * size), np.zeros(size, np.int64)
    last_words = np.empty(len(documents.starts), np.int64)
    _find_padded_words(documents, character_kinds(), units, word_ends, last_words)
    grams, ends = _ngrams(units, word_ends[: last_words[-1] + 1], low, high, True)
    return grams, ends[last_words]


def _ngrams(
    units: Pieces, ends: Array, low: int, high: int, keep_short: bool
) -> tuple[Pieces, Array]:
    longest = np.diff(ends, prepend=0).max()
    grams = room(units.text, ends[-1] * max(1, min(high, longest) - low + 1))
    gram_ends = np.empty_like(ends)
    _find_ngrams(units, ends, low, high, keep_short, grams, gram_ends)
    return grams.take(slice(gram_ends[-1])), gram_ends


@helper
def _read(text: Array, at: int, kinds: Array) -> tuple[Any, Any]:
    """The kind of the character at ``at``, and where the next one starts."""
    lead = np.int64(text[np.uint64(at)])
    if lead < 0x80:
        return kinds[np.uint64(lead)], at + 1
    width = width_of(lead)
    return kinds[np.uint64(code_at(text, at, width))], at + width


@helper
def _find_runs(
    text: Array, at: int, stop: int, kinds: Array, edges: Array, edge_kinds: Array
) -> int:
    """Note where the kind of character changes. A mark belongs to whatever it follows."""
    count, previous = 0, GAP
    while at < stop:
        edges[np.uint64(count)] = at
        kind, at = _read(text, at, kinds)
        if kind != MARK:
            edge_kinds[np.uint64(count)] = kind & KIND_BITS
            count += (kind & KIND_BITS) != previous
            previous = kind & KIND_BITS
    edges[count] = stop
    return count


@helper
def _cut_unspaced(at: int, stop: int, kinds: Array, found: Pieces, count: int) -> int:
    """Add each character of a run, with its marks, and then each pair of neighbours."""
    first = count
    while at < stop:
        kind, following = _read(found.text, at, kinds)
        if kind != MARK:
            found.starts[count] = at
            count += 1
        found.stops[count - 1] = at = following
    for left in range(first, count - 1):
        found.starts[count], found.stops[count] = found.starts[left], found.stops[left + 1]
        count += 1
    return count


@kernel
def _find_words(
    documents: Pieces, kinds: Array, edges: Array, edge_kinds: Array, found: Pieces, ends: Array
) -> None:
    text, count = documents.text, 0
    for document in range(len(ends)):
        begin, end = np.int64(documents.starts[document]), np.int64(documents.stops[document])
        for run in range(_find_runs(text, begin, end, kinds, edges, edge_kinds)):
            start, stop = np.int64(edges[run]), np.int64(edges[run + 1])
            if edge_kinds[run] == UNSPACED:
                count = _cut_unspaced(start, stop, kinds, found, count)
            else:  # written either way, and kept only if it is a word: no branch to mispredict
                found.starts[np.uint64(count)], found.stops[np.uint64(count)] = start, stop
                count += (edge_kinds[run] == LETTER) & (stop - start > width_of(text[start]))
        ends[document] = count


@kernel
def _find_matches(
    documents: Pieces,
    kinds: Array,
    fewest: int,
    boundary_before: bool,
    boundary_after: bool,
    found: Pieces,
    ends: Array,
) -> None:
    """A match goes to the last place in its run at which it may stop.

    If there is none, no later start in that run has one either, so the time is linear.
    """
    text, count = documents.text, 0
    for document in range(len(ends)):
        at, end = np.int64(documents.starts[document]), np.int64(documents.stops[document])
        previous = np.uint8(0)
        while at < end:
            start = at
            kind, at = _read(text, at, kinds)
            opens = (kind & OPENS) and (not boundary_before or (kind ^ previous) & IN_WORDS)
            previous = kind
            if not opens:
                continue
            length, stop, last = 1, start, kind
            while True:
                kind, following = _read(text, at, kinds) if at < end else (np.uint8(0), at)
                if length >= fewest and (not boundary_after or (kind ^ previous) & IN_WORDS):
                    stop, last = at, previous
                if not kind & CONTINUES:
                    break
                at, previous, length = following, kind, length + 1
            if stop > start:
                found.starts[np.uint64(count)], found.stops[np.uint64(count)] = start, stop
                at, previous, count = stop, last, count + 1
        ends[document] = count


@helper
def _append(units: Pieces, count: int, text: Array, start: int, stop: int) -> int:
    """Add ``text[start:stop]`` as the next unit, or a blank if that is empty."""
    at = np.int64(units.stops[count - 1]) if count else 0
    units.text[at] = _BLANK
    for offset in range(stop - start):
        units.text[at + offset] = text[start + offset]
    units.starts[count], units.stops[count] = at, at + max(1, stop - start)
    return count + 1


@kernel
def _find_characters(documents: Pieces, kinds: Array, units: Pieces, ends: Array) -> None:
    """Every character, with two or more spaces in a row made one blank."""
    count = 0
    for document in range(len(ends)):
        at, spaces = np.int64(documents.starts[document]), 0
        while at < documents.stops[document]:
            kind, following = _read(documents.text, at, kinds)
            spaces = spaces + 1 if kind == SPACE else 0
            if spaces > 1:
                count = _append(units, count - 1, documents.text, 0, 0)
            else:
                count = _append(units, count, documents.text, at, following)
            at = following
        ends[document] = count


@kernel
def _find_padded_words(
    documents: Pieces, kinds: Array, units: Pieces, word_ends: Array, last_words: Array
) -> None:
    """The characters of each word between two blanks. Word 0 is an empty one."""
    count = word = 0
    for document in range(len(last_words)):
        at, stop = np.int64(documents.starts[document]), documents.stops[document]
        inside = False
        while at < stop or inside:
            kind, following = _read(documents.text, at, kinds)
            is_letter = at < stop and kind != SPACE
            if is_letter != inside:
                count = _append(units, count, documents.text, 0, 0)
                word += is_letter
                word_ends[word] = count
            if is_letter:
                count = _append(units, count, documents.text, at, following)
            at, inside = following, is_letter
        last_words[document] = word


@kernel
def _find_ngrams(
    units: Pieces,
    ends: Array,
    low: int,
    high: int,
    keep_short: bool,
    grams: Pieces,
    gram_ends: Array,
) -> None:
    """With ``keep_short``, a group of fewer than ``low`` units gives itself."""
    first = count = 0
    for group in range(len(ends)):
        size = ends[group] - first
        for n in range(max(1, min(low, size)) if keep_short else low, min(high, size) + 1):
            for unit in range(first, first + size - n + 1):
                grams.starts[np.uint64(count)] = units.starts[np.uint64(unit)]
                grams.stops[np.uint64(count)] = units.stops[np.uint64(unit + n - 1)]
                count += 1
        first, gram_ends[group] = ends[group], count
