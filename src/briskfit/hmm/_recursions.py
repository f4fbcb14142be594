"""Forward, backward and Viterbi over one chunk of steps. They know nothing of the emissions.

States are padded with impossible ones to a multiple of `LANES`. Step ``t`` has the likelihoods
``frames[picks[t]]``, and starts a sequence if ``opens[t]``; ``opens`` has one more entry than there
are steps. ``carry`` takes a recursion from one chunk to the next.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import (
    convert,
    lane,
    load,
    maximum,
    multiply_add,
    select,
    splat,
    store,
    total,
)

LANES = 4
#: A posterior below this may owe its size to the floor of `forward`, and is taken as 0.
NEGLIGIBLE = 1e-200
_RESCALE_BELOW = 1e-30
_LOST_IN_SUM = -40  # a log this far below the largest adds less than the rounding


class Chain(NamedTuple):
    """Probabilities, or their logs. The matrices have a row for each real state."""

    start: Array
    leaving: Array  # [from, to]
    arriving: Array  # [to, from]


class Steps(NamedTuple):
    frames: Array  # likelihoods over their row's largest, or log-likelihoods
    offsets: Array  # the log of each row's largest; unused with logs
    picks: Array
    opens: Array


@helper
def _product(vector: Array, matrix: Array, first: int) -> Any:
    """The lanes from ``first`` of ``vector @ matrix``, as two sums that run side by side."""
    size, width = matrix.shape
    even = odd = splat(0.0, LANES)
    for pair in range(size // 2):
        row = np.uint64(2 * pair)
        even = multiply_add(load(matrix, 2 * pair * width + first, LANES), vector[row], even)
        entries = load(matrix, (2 * pair + 1) * width + first, LANES)
        odd = multiply_add(entries, vector[row + np.uint64(1)], odd)
    if size % 2:
        odd = multiply_add(load(matrix, (size - 1) * width + first, LANES), vector[size - 1], odd)
    return even + odd


@kernel
def forward(
    chain: Chain, steps: Steps, floor: float, carry: Array, lattice: Array, scales: Array
) -> tuple[float, float, float]:
    """``α(t) = (α(t-1) @ A) × frame(t) + floor``, rescaled when small and at a sequence's end.

    Returns the log-likelihood in two parts, from the scales and from the offsets, and the least
    sum of any α.
    """
    width = len(carry)
    from_scales, from_offsets, least, previous = 0.0, 0.0, 1.0, carry
    for step in range(len(steps.picks)):
        frame, sums = steps.picks[step], splat(0.0, LANES)
        for first in range(0, width, LANES):
            if steps.opens[step]:
                prior = load(chain.start, first, LANES)
            else:
                prior = _product(previous, chain.leaving, first)
            likelihoods = load(steps.frames, frame * width + first, LANES)
            alpha = multiply_add(prior, likelihoods, splat(floor, LANES))
            store(lattice, step * width + first, alpha)
            sums += alpha
        previous, size, scales[step] = lattice[step], total(sums), 1.0
        from_offsets += steps.offsets[np.uint64(frame)]
        if size < _RESCALE_BELOW or steps.opens[step + 1]:
            from_scales += np.log(size)
            least, scales[step] = min(least, size), 1 / size
            for first in range(0, width, LANES):
                store(previous, first, load(previous, first, LANES) * scales[step])
    for state in range(width):
        carry[state] = previous[state]
    return from_scales, from_offsets, least


@kernel
def backward(
    chain: Chain, steps: Steps, carry: Array, lattice: Array, scales: Array, moves: Array
) -> None:
    """Turn α into posteriors, ``α × β``. ``carry[0]`` is ``frame × β × scale`` of the next step.

    If ``moves`` has rows, it gains ``α(t) ⊗ carry``; times A, those are the expected transitions.
    """
    width, zero = lattice.shape[1], splat(0.0, LANES)
    later, current = carry[0], carry[1]
    for step in range(len(steps.picks) - 1, -1, -1):
        at = np.uint64(step)
        closes, alpha = steps.opens[at + np.uint64(1)], lattice[at]
        for state in range(0 if closes else len(moves)):
            for first in range(0, width, LANES):
                sums = load(moves, state * width + first, LANES)
                sums = multiply_add(load(later, first, LANES), alpha[state], sums)
                store(moves, state * width + first, sums)
        for first in range(0, width, LANES):
            beta = splat(1.0, LANES) if closes else _product(later, chain.arriving, first)
            likelihoods = load(steps.frames, steps.picks[at] * width + first, LANES)
            store(current, first, beta * (likelihoods * scales[at]))
            posterior = load(alpha, first, LANES) * beta
            store(alpha, first, select(posterior > NEGLIGIBLE, posterior, zero))
        later, current = current, later
    for state in range(width):
        carry[0, state] = later[state]


@helper
def _log_sum(left: Array, right: Array, size: int) -> Any:
    """``log Σ exp(left + right)``."""
    top, sums = -np.inf, 0.0
    for at in range(size):
        top = max(top, left[at] + right[at])
    for at in range(size):
        if left[at] + right[at] - top > _LOST_IN_SUM:
            sums += np.exp(left[at] + right[at] - top)
    return top + np.log(sums)


@kernel
def forward_in_logs(
    chain: Chain, steps: Steps, carry: Array, lattice: Array, scales: Array
) -> float:
    """Log α, normalised at every step. Returns the log-likelihood."""
    size, result = len(chain.leaving), 0.0
    for step in range(len(steps.picks)):
        alpha, frame = lattice[step], steps.frames[steps.picks[step]]
        for state in range(len(carry)):
            alpha[state] = chain.start[state]
            if state < size and not steps.opens[step]:
                alpha[state] = _log_sum(carry, chain.arriving[state], size)
        scales[step] = _log_sum(alpha, frame, size)
        if scales[step] == -np.inf:
            return -np.inf
        result += scales[step]
        for state in range(len(carry)):
            carry[state] = alpha[state] = alpha[state] + (frame[state] - scales[step])
    return result


@kernel
def backward_in_logs(
    chain: Chain, steps: Steps, carry: Array, lattice: Array, scales: Array, moves: Array
) -> None:
    """As `backward`, but ``moves`` gains the expected transitions themselves."""
    size, later, current = len(chain.leaving), carry[0], carry[1]
    for step in range(len(steps.picks) - 1, -1, -1):
        closes, alpha, frame = steps.opens[step + 1], lattice[step], steps.frames[steps.picks[step]]
        for state in range(size):
            beta = 0.0 if closes else _log_sum(later, chain.leaving[state], size)
            for to in range(size if len(moves) and not closes else 0):
                moves[state, to] += np.exp(alpha[state] + chain.leaving[state, to] + later[to])
            current[state] = beta + (frame[state] - scales[step])
            alpha[state] = np.exp(alpha[state] + beta)
        for state in range(len(alpha)):
            later[state] = current[state]
            alpha[state] = alpha[state] if state < size else 0.0


@helper
def _best_ways(leaving: Array, head: Any, previous: Array, first: int) -> tuple[Any, Any]:
    """The best score of a way into each lane from ``first``, and the state that it comes from.

    ``head`` is the first vector of ``previous``; with few states, it never leaves its register.
    """
    size, width = leaving.shape
    best, source = load(leaving, first, LANES) + lane(head, 0), splat(0, LANES)
    for state in range(1, LANES):
        if state < size:
            way = load(leaving, state * width + first, LANES) + lane(head, state)
            best, source = maximum(best, way), select(best > way, source, splat(state, LANES))
    for state in range(LANES, size):
        way = load(leaving, state * width + first, LANES) + previous[np.uint64(state)]
        best, source = maximum(best, way), select(best > way, source, splat(state, LANES))
    return best, source


@helper
def _advance(
    chain: Chain, steps: Steps, step: int, head: Any, previous: Array, first: int, pointers: Array
) -> Any:
    """The best score of each lane from ``first`` after this step, with its pointers noted."""
    width = len(chain.start)
    if steps.opens[step]:
        best = load(chain.start, first, LANES)
    else:
        best, source = _best_ways(chain.leaving, head, previous, first)
        store(pointers, step * width + first, convert(source, np.uint16))
    return best + load(steps.frames, steps.picks[step] * width + first, LANES)


@kernel
def viterbi(chain: Chain, steps: Steps, carry: Array, pointers: Array, path: Array) -> float:
    """Note each state's best predecessor, and in ``path`` the best state to end each sequence.

    Returns the summed log probability of the best paths that end in this chunk.
    """
    size, width = chain.leaving.shape
    previous, current, head, result = carry[0], carry[1], load(carry, 0, LANES), 0.0
    for step in range(len(steps.picks)):
        for vector in range(1, width // LANES):
            scores = _advance(chain, steps, step, head, previous, vector * LANES, pointers)
            store(current, vector * LANES, scores)
        head = _advance(chain, steps, step, head, previous, 0, pointers)
        store(current, 0, head)
        previous, current = current, previous
        if steps.opens[step + 1]:
            last = 0
            for state in range(size):
                last = state if previous[state] > previous[last] else last
            path[step] = last
            result += previous[last]
    for state in range(width):
        carry[0, state] = previous[state]
    return result


@kernel
def trace_back(pointers: Array, opens: Array, path: Array) -> None:
    state = path[-1]
    for step in range(len(path) - 1, 0, -1):
        at = np.uint64(step)
        state = path[step - 1] if opens[at] else np.int64(pointers[at, np.uint64(state)])
        path[at - np.uint64(1)] = state


@kernel
def walk(cumulative: Array, draws: Array, states: Array) -> None:
    """Draw each state from the one before it. The first is given."""
    for step in range(1, len(states)):
        row, state = cumulative[states[step - 1]], 0
        for at in range(len(row) - 1):
            state += row[at] <= draws[step]
        states[step] = state
