"""Fast bounds on squared Euclidean distances, from rows rounded to 16-bit integers.

A row's *sketch* is its length from an origin among the data, and its direction, scaled to length
32767 and rounded. Integer dot products are exact, so that rounding is the only real error: it moves
a unit vector by at most e = sqrt(columns) / 2 / 32767. With slack = 2e + e², plus a little for the
``float32`` steps, and x·y taken from the sketches,

    floor = (1 - slack) (|x|² + |y|²) - 2 x·y  <=  |x - y|²  <=  floor + 2 slack (|x|² + |y|²)

The bounds rule out nearly every pair, and the caller measures the rest exactly. So data on which
the bounds are loose costs time, and never changes an answer.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from briskfit._core.aligned import aligned_zeros
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import LANES, convert, load, multiply_add, pair_products, splat, store
from briskfit._core.threads import blocks, run

#: The rows that `score_tile` takes at once.
TILE = 8

_FULL = 32767.0
_CELLS_PER_BLOCK = 1 << 18
_UNDERFLOW = 1e-30  # in squared units: more than a float32 score can lose near zero


class Sketch(NamedTuple):
    codes: Array  # int32 (rows, pairs): two neighbouring columns to an entry
    lengths: Array


class Panels(NamedTuple):
    """Sketches turned on their side, so that one vector holds a pair of columns of many rows."""

    codes: Array  # int32 (panels, pairs, LANES)
    steps: Array  # float32: length / 32767, in units
    bases: Array  # float32: (1 - slack) length², in squared units; infinite past the last row
    lengths: Array
    unit: float  # the greatest length, which keeps scores in the range of float32
    slack: float


@kernel(reorder=True)
def _encode(X: Array, origin: Array, codes: Array, lengths: Array) -> None:
    for row in range(len(X)):
        square = 0.0
        for column in range(X.shape[1]):
            square += _offset(X[row, column], origin[column]) ** 2
        lengths[row] = math.sqrt(square)
    for row in range(len(X)):
        factor = _FULL / lengths[row] if lengths[row] > 1e-148 else 0.0
        for column in range(X.shape[1]):
            codes[row, column] = np.int32(np.rint(_offset(X[row, column], origin[column]) * factor))


@helper
def _offset(value: float, origin: float) -> float:
    """A subtraction that a reordering caller may not merge with its own arithmetic."""
    return value - origin


def _blank_codes(X: Array) -> Array:
    return np.zeros((len(X), X.shape[1] + X.shape[1] % 2), np.int16)


def sketch(X: Array, origin: Array, n_jobs: int | None = None) -> Sketch:
    """Sketch ``X``, which is `readonly`."""
    codes, lengths = _blank_codes(X), np.empty(len(X))
    if X.size <= _CELLS_PER_BLOCK:
        _encode(X, origin, codes, lengths)
    else:
        parts = [slice(*block) for block in blocks(len(X), _CELLS_PER_BLOCK // X.shape[1])]
        run(lambda part: _encode(X[part], origin, codes[part], lengths[part]), parts, n_jobs)
    return Sketch(codes.view(np.int32), lengths)


@kernel
def _turn(rows: Array, codes: Array) -> None:
    for row in range(len(rows)):
        own = codes[row // LANES]
        for pair in range(len(own)):
            own[pair, row & (LANES - 1)] = rows[row, pair]


@kernel
def _fill_terms(lengths: Array, slack: float, steps: Array, bases: Array) -> float:
    unit = 1e-130
    for length in lengths:
        unit = max(unit, length)
    for row in range(len(lengths)):
        steps[row] = lengths[row] / unit / _FULL
        bases[row] = (1 - slack) * (lengths[row] / unit) ** 2
    for row in range(len(lengths), len(bases)):
        steps[row], bases[row] = 0, np.inf
    return unit


def panels(X: Array, origin: Array, n_jobs: int | None = None) -> Panels:
    """Sketch ``X``, which is `readonly`, block by block, so that no second copy is held."""
    count, width = X.shape
    codes = aligned_zeros((-(-count // LANES), -(-width // 2), LANES), np.int32)
    lengths = np.empty(count)

    def fill(block: tuple[int, int]) -> None:
        part = slice(block[0] * LANES, block[1] * LANES)
        rows = _blank_codes(X[part])
        _encode(X[part], origin, rows, lengths[part])
        _turn(rows.view(np.int32), codes[block[0] :])

    if X.size <= _CELLS_PER_BLOCK:
        fill((0, len(codes)))
    else:
        run(fill, blocks(len(codes), _CELLS_PER_BLOCK // (width * LANES)), n_jobs)
    error = math.sqrt(width) / 2 / _FULL
    slack = 2 * error + error**2 + 2e-6
    steps, bases = aligned_zeros((2, len(codes) * LANES), np.float32)
    return Panels(codes, steps, bases, lengths, _fill_terms(lengths, slack, steps, bases), slack)


@helper
def _accumulate(total: Any, block: Any, row: Array, pair: int) -> Any:
    return total + pair_products(block, splat(row[pair], LANES))


@helper
def _member(rows: Sketch, picks: Array, slot: int, scale: float) -> Any:
    """The codes of one of a tile's rows and its factor. A short tile repeats its last row.

    A row so long that its factor is capped has floors in which the slack dwarfs the dot product.
    """
    row = np.uint64(picks[min(slot, len(picks) - 1)])
    return rows.codes[row], np.float32(max(rows.lengths[row] * scale, -1e25))


@helper
def score_tile(
    rows: Sketch, picks: Array, others: Panels, first: int, last: int, scores: Array
) -> None:
    """Score the first `TILE` of ``picks`` against the panels from ``first`` to before ``last``.

    ``scores`` is ``float32``, with a row for each pick; `floor` turns a score into a bound. Eight
    sums are written out so that they stay in registers.
    """
    scale = -2 / _FULL / others.unit
    row0, factor0 = _member(rows, picks, 0, scale)
    row1, factor1 = _member(rows, picks, 1, scale)
    row2, factor2 = _member(rows, picks, 2, scale)
    row3, factor3 = _member(rows, picks, 3, scale)
    row4, factor4 = _member(rows, picks, 4, scale)
    row5, factor5 = _member(rows, picks, 5, scale)
    row6, factor6 = _member(rows, picks, 6, scale)
    row7, factor7 = _member(rows, picks, 7, scale)
    pairs, width = len(row0), scores.shape[1]
    for panel in range(first, last):
        dot0 = dot1 = dot2 = dot3 = dot4 = dot5 = dot6 = dot7 = splat(np.int32(0), LANES)
        for pair in range(pairs):
            block = load(others.codes, (panel * pairs + pair) * LANES, LANES)
            dot0 = _accumulate(dot0, block, row0, pair)
            dot1 = _accumulate(dot1, block, row1, pair)
            dot2 = _accumulate(dot2, block, row2, pair)
            dot3 = _accumulate(dot3, block, row3, pair)
            dot4 = _accumulate(dot4, block, row4, pair)
            dot5 = _accumulate(dot5, block, row5, pair)
            dot6 = _accumulate(dot6, block, row6, pair)
            dot7 = _accumulate(dot7, block, row7, pair)
        steps = load(others.steps, panel * LANES, LANES)
        bases = load(others.bases, panel * LANES, LANES)
        at = (panel - first) * LANES
        store(scores, at, _score(dot0, steps, factor0, bases))
        store(scores, at + width, _score(dot1, steps, factor1, bases))
        store(scores, at + 2 * width, _score(dot2, steps, factor2, bases))
        store(scores, at + 3 * width, _score(dot3, steps, factor3, bases))
        store(scores, at + 4 * width, _score(dot4, steps, factor4, bases))
        store(scores, at + 5 * width, _score(dot5, steps, factor5, bases))
        store(scores, at + 6 * width, _score(dot6, steps, factor6, bases))
        store(scores, at + 7 * width, _score(dot7, steps, factor7, bases))


@helper
def _score(dots: Any, steps: Any, factor: Any, bases: Any) -> Any:
    return multiply_add(convert(dots, np.float32) * steps, factor, bases)


@helper
def floor(others: Panels, length: float, score: Any) -> Any:
    """A lower bound on the squared distance behind a score, or behind each of a vector of them."""
    return (score - _UNDERFLOW) * others.unit**2 + (1 - others.slack) * length**2


@helper
def doubt(others: Panels, length: float, other: Any) -> Any:
    """How far the squared distance between rows of these lengths can lie above its floor."""
    return (other * other + length**2) * (2 * others.slack) + 2 * _UNDERFLOW * others.unit**2


@helper
def cutoff(others: Panels, length: float, limit: float) -> Any:
    """The highest score that a squared distance of ``limit`` or less can have. It is finite."""
    score = (limit - floor(others, length, 0.0)) * (1 / others.unit**2)
    return np.float32(min(score, 1e38))
