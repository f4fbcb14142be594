"""Strings as stretches of one UTF-8 buffer: number the distinct ones, sort them, read them back.

No Python string is made until `to_strings`. UTF-8 sorts bytewise as Python sorts strings.
"""

import itertools
import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import lane, load, prefetch, store
from briskfit._core.threads import run

#: Spare bytes at the end of every buffer, so that it can be read eight bytes at a time.
PADDING = 8
_MOST_BYTES = 2**32 - 1 - PADDING
_LOOK_AHEAD = 16
_SORTED_AT_ONCE = 1 << 15
_SALT = secrets.randbits(62)  # so that no text can be made to collide; no result depends on it


class Pieces(NamedTuple):
    """Piece ``i`` is ``text[starts[i] : stops[i]]``."""

    text: Array  # uint8
    starts: Array  # uint32
    stops: Array  # uint32

    def take(self, which: Any) -> "Pieces":
        return Pieces(self.text, self.starts[which], self.stops[which])


def _check_size(n_bytes: int) -> int:
    if n_bytes > _MOST_BYTES:
        raise ValueError(
            f"A document, or all the terms found, take {n_bytes:,} bytes; the limit is 4 GB."
        )
    return n_bytes


def room(text: Array | int, count: int) -> Pieces:
    """Space for ``count`` pieces of a buffer, or of a new buffer of that many bytes."""
    if not isinstance(text, np.ndarray):
        text = np.empty(_check_size(text) + PADDING, np.uint8)
    return Pieces(text, np.empty(count, np.uint32), np.empty(count, np.uint32))


def from_strings(strings: Sequence[str]) -> Pieces:
    encoded = [string.encode("utf-8", "surrogatepass") for string in strings]
    edges = np.fromiter(map(len, [b"", *encoded]), np.int64).cumsum()
    _check_size(edges[-1])
    edges = edges.astype(np.uint32)
    text = np.frombuffer(bytearray().join([*encoded, bytes(PADDING)]), np.uint8)
    return Pieces(text, edges[:-1], edges[1:])


def from_short_strings(strings: Sequence[str]) -> Pieces:
    """`from_strings`, with one call to the encoder for them all."""
    joined = "\0".join([*strings, ""]).encode("utf-8", "surrogatepass")
    _check_size(len(joined))
    text = np.frombuffer(bytearray(joined + bytes(PADDING)), np.uint8)
    stops = np.flatnonzero(text[: len(joined)] == 0).astype(np.uint32)
    if len(stops) != len(strings):  # some string holds the separator
        return from_strings(strings)
    starts = np.zeros_like(stops)
    starts[1:] = stops[:-1] + 1
    return Pieces(text, starts, stops)


def to_strings(pieces: Pieces) -> list[str]:
    if not len(pieces.starts):
        return []
    text, starts, stops = packed(pieces, "\0")
    joined = text[: stops[-1]].tobytes()
    strings = joined.decode("utf-8", "surrogatepass").split("\0")
    if len(strings) == len(starts):
        return strings
    bounds = zip(starts.tolist(), stops.tolist(), strict=True)  # some piece holds the separator
    return [joined[start:stop].decode("utf-8", "surrogatepass") for start, stop in bounds]


def packed(pieces: Pieces, separator: str = " ") -> Pieces:
    """The pieces in a buffer of their own, in order, with one separator after each."""
    count = len(pieces.starts)
    copies = room(int((pieces.stops - pieces.starts).sum(dtype=np.int64)) + count, count)
    _pack(pieces, ord(separator), copies)
    return copies


def concatenate(parts: Sequence[Pieces]) -> Pieces:
    offsets = np.cumsum([0, *(len(part.text) for part in parts)]).tolist()
    _check_size(offsets.pop())
    return Pieces(
        np.concatenate([part.text for part in parts]),
        np.concatenate([part.starts + at for part, at in zip(parts, offsets, strict=True)]),
        np.concatenate([part.stops + at for part, at in zip(parts, offsets, strict=True)]),
    )


def number_distinct(pieces: Pieces) -> tuple[Array, Pieces]:
    """Each piece's number, and the distinct pieces, numbered in order of first appearance."""
    count = len(pieces.starts)
    slot_bits = (count + count // 2 + 1).bit_length()
    slots, numbers = np.zeros(1 << slot_bits, np.uint32), np.empty(count, np.uint32)
    distinct = room(pieces.text, count)
    found = _number(pieces, _SALT, slots, slot_bits, np.empty(count, np.uint64), numbers, distinct)
    return numbers, distinct.take(slice(found))


def sorted_order(pieces: Pieces, n_jobs: int | None) -> Array:
    """The order of distinct pieces: by their first eight bytes, then by the rest."""
    heads = np.empty(len(pieces.starts), np.uint64)
    _read_heads(pieces, heads)
    heads.byteswap(inplace=True)
    order = heads.argsort()
    heads = heads[order]

    def sort_ties(part: slice) -> None:
        _sort_ties(pieces, heads[part], order[part], np.empty_like(order[part]))

    cuts = [*heads.searchsorted(heads[::_SORTED_AT_ONCE]).tolist(), len(heads)]
    run(sort_ties, itertools.starmap(slice, itertools.pairwise(cuts)), n_jobs)
    return order


@kernel
def _pack(pieces: Pieces, separator: int, copies: Pieces) -> None:
    end = 0
    for piece in range(len(pieces.starts)):
        start = np.int64(pieces.starts[piece])
        size = pieces.stops[piece] - start
        offset = 0
        while offset < size:
            store(copies.text, end + offset, load(pieces.text, start + offset, 8))
            offset += 8
        copies.starts[piece], copies.stops[piece] = end, end + size
        copies.text[end + size] = separator
        end += size + 1


@helper
def _word(text: Array, at: int, size: int) -> Any:
    """The ``size`` bytes from ``at``, or the first eight of them, as a little-endian integer."""
    octets = load(text, at, 8)
    word = np.uint64(0)
    for index in range(8):  # the compiler makes this one load
        word |= np.uint64(lane(octets, index)) << np.uint64(8 * index)
    unused = np.uint64(4 * (8 - min(size, 8)))
    return word & (~np.uint64(0) >> unused >> unused)


@helper
def _mix(bits: Any) -> Any:
    return (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)


@helper
def _key(text: Array, start: int, size: int, salt: int) -> Any:
    """A piece of under eight bytes, with its size, is its own key. A longer one is hashed."""
    key = _word(text, start, size)
    if size < 8:
        return key | (np.uint64(size) << np.uint64(56))
    key = _mix(key ^ np.uint64(salt))
    offset = 8
    while offset < size:
        key = _mix(key ^ _word(text, start + offset, size - offset))
        offset += 8
    return key | np.uint64(1 << 63)


@helper
def _equal(text: Array, start: int, other: int, size: int) -> bool:
    difference, offset = np.uint64(0), 0
    while offset < size:
        left = size - offset
        difference |= _word(text, start + offset, left) ^ _word(text, other + offset, left)
        offset += 8
    return bool(difference == 0)


@kernel
def _number(
    pieces: Pieces,
    salt: int,
    slots: Array,
    slot_bits: int,
    keys: Array,
    numbers: Array,
    distinct: Pieces,
) -> int:
    """Open addressing. A slot holds 0, or one more than the number of a distinct piece.

    ``keys`` starts with every piece's key; those of the distinct pieces gather at its front.
    """
    text, starts, stops = pieces
    for piece in range(len(keys)):
        keys[piece] = _key(
            text, np.int64(starts[piece]), np.int64(stops[piece] - starts[piece]), salt
        )
    shift, one, found = np.uint64(64 - slot_bits), np.uint64(1), 0
    for piece in range(len(keys)):
        coming = keys[np.uint64(min(piece + _LOOK_AHEAD, len(keys) - 1))]
        prefetch(slots, _mix(coming ^ np.uint64(salt)) >> shift)
        key, start = keys[piece], np.int64(starts[piece])
        size = stops[piece] - start
        slot = _mix(key ^ np.uint64(salt)) >> shift
        while slots[slot]:
            number = slots[slot] - one
            if keys[number] == key:
                other = np.int64(distinct.starts[number])
                if size < 8 or (
                    distinct.stops[number] - other == size and _equal(text, start, other, size)
                ):
                    break
            slot = (slot + one) & np.uint64(len(slots) - 1)
        else:
            keys[found], distinct.starts[found], distinct.stops[found] = key, start, start + size
            found += 1
            slots[slot] = found
        numbers[piece] = slots[slot] - one
    return found


@kernel
def _read_heads(pieces: Pieces, heads: Array) -> None:
    for piece in range(len(heads)):
        start = np.int64(pieces.starts[piece])
        heads[piece] = _word(pieces.text, start, pieces.stops[piece] - start)


@helper
def _precedes(pieces: Pieces, left: int, right: int) -> bool:
    """Compare two pieces whose first eight bytes tie."""
    text, starts, stops = pieces
    at, other = np.int64(starts[left]) + 8, np.int64(starts[right]) + 8
    while at < stops[left] and other < stops[right]:
        if text[at] != text[other]:
            return text[at] < text[other]
        at, other = at + 1, other + 1
    return stops[left] - at < stops[right] - other


@kernel
def _sort_ties(pieces: Pieces, heads: Array, order: Array, spare: Array) -> None:
    """A bottom-up merge sort of each run of ``order`` whose ``heads`` are equal."""
    first = 0
    for end in range(1, len(order) + 1):
        if end < len(order) and heads[end] == heads[first]:
            continue
        width = 1
        while width < end - first:
            for low in range(first, end - width, 2 * width):
                middle, high = low + width, min(low + 2 * width, end)
                left, right = low, middle
                for at in range(low, high):
                    if right == high or (
                        left < middle and _precedes(pieces, order[left], order[right])
                    ):
                        spare[at], left = order[left], left + 1
                    else:
                        spare[at], right = order[right], right + 1
                for at in range(low, high):
                    order[at] = spare[at]
            width *= 2
        first = end
