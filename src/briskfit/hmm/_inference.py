"""Run the recursions over many sequences, chunk by chunk, and never lose a path to underflow.

The forward pass multiplies probabilities, which is fast, but a state that falls far behind would
round to 0 and could never come back. So every state gets a tiny floor at every step, which makes
the result an upper bound. If the floor can be shown not to matter, the result is exact. Otherwise
those sequences are done again in logs.
"""

import functools
import itertools
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from operator import add
from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import blocks, checkpoint, run
from briskfit.hmm import _recursions
from briskfit.hmm._recursions import LANES, Chain, Steps

_CELLS_PER_CHUNK = 1 << 16
_MOST_PARTS = 16
_FLOOR, _HIGHER_FLOOR = 1e-290, 1e-270
# With every transition and every step's sum above these, the floor is lost in the rounding.
_SAFE_TRANSITION, _SAFE_SUM = 1e-100, 1e-160
_LOG_OF_IMPOSSIBLE = -1e5


def pad(table: Any, fill: float = 0.0) -> Array:
    """The table with its last axis, the states, filled up to a whole number of vectors."""
    size = table.shape[-1]
    padded = np.empty((*table.shape[:-1], size + -size % LANES))
    padded[..., :size], padded[..., size:] = table, fill
    return padded


class Emissions(ABC):
    """The likelihoods of one set of observations under one set of parameters."""

    @abstractmethod
    def frames(self, rows: slice, in_logs: bool) -> tuple[Array, Array, Array]:
        """The frames, offsets and picks of `Steps`."""

    @abstractmethod
    def new_sums(self) -> Array:
        """Zeros for `add`."""

    @abstractmethod
    def add(self, rows: slice, posteriors: Array, sums: Array) -> None:
        """Add what the M-step needs from these steps."""


class Expected(NamedTuple):
    log_likelihood: Any
    starts: Array
    moves: Array
    emitted: Array


class _Pass(NamedTuple):
    """A forward pass. ``chunks`` holds the rows, steps, lattice and scales of each, if kept."""

    log_likelihood: float
    chunks: list[tuple[slice, Steps, Array, Array]]
    chain: Chain
    in_logs: bool


class Sequences:
    """Sequences laid end to end. A group holds whole sequences, and a part is one task's groups."""

    def __init__(self, n_steps: int, lengths: Any, n_states: int) -> None:
        ends = _check_lengths(lengths, n_steps).cumsum()
        self.opens = np.zeros(n_steps + 1, bool)
        self.opens[0] = self.opens[ends] = True
        self.n_steps, self._chunk_steps = n_steps, max(1, _CELLS_PER_CHUNK // max(n_states, LANES))
        cuts = ends[ends.searchsorted(np.arange(self._chunk_steps, n_steps, self._chunk_steps))]
        edges = dict.fromkeys([0, *cuts.tolist(), n_steps])
        groups = [slice(*pair) for pair in itertools.pairwise(edges)]
        self.parts = [groups[a:b] for a, b in blocks(len(groups), -(-len(groups) // _MOST_PARTS))]

    def chunks(self, group: slice) -> list[slice]:
        pieces = blocks(group.stop - group.start, 2 * self._chunk_steps)
        return [slice(group.start + start, group.start + stop) for start, stop in pieces]


def _check_lengths(lengths: Any, n_steps: int) -> Array:
    if lengths is None:
        return np.array([n_steps])
    sizes = np.ravel(lengths)
    if sizes.dtype.kind not in "iu" or not len(sizes) or sizes.min() < 0:
        raise ValueError(f"lengths must be integers, none negative; got {sizes}.")
    if sizes.max() > n_steps or sizes.sum() != n_steps:
        raise ValueError(f"X has {n_steps} steps, which is not the total of lengths, {sizes}.")
    return sizes.astype(np.int64)


class Inference:
    """What one model says about one set of sequences."""

    def __init__(
        self,
        start: Array,
        moves: Array,
        emissions: Emissions,
        sequences: Sequences,
        n_jobs: int | None,
    ) -> None:
        self._chain = Chain(pad(start), pad(moves), pad(moves.T))
        self._emissions, self._sequences, self._n_jobs = emissions, sequences, n_jobs
        self._n_states, self._width = self._chain.leaving.shape
        self._mixes = moves.min() >= _SAFE_TRANSITION  # any state can follow any other

    def score(self) -> float:
        return self._sum(lambda group: self._forward(group, keep=False).log_likelihood)

    def smooth(self) -> tuple[float, Array]:
        """The log-likelihood, and each step's posterior given its whole sequence."""
        posteriors = np.empty((self._sequences.n_steps, self._n_states))

        def work(group: slice) -> float:
            done = self._forward(group, keep=True)
            for rows, lattice in self._backward(done, np.empty((0, self._width))):
                posteriors[rows] = lattice[:, : self._n_states]
            return done.log_likelihood

        return self._sum(work), posteriors

    def filter(self) -> Array:
        """Each step's posterior given its sequence so far."""
        beliefs = np.empty((self._sequences.n_steps, self._n_states))

        def work(group: slice) -> float:
            done = self._forward(group, keep=True, every_step=True)
            for rows, _, lattice, _ in done.chunks:
                alpha = (np.exp(lattice) if done.in_logs else lattice)[:, : self._n_states]
                np.divide(alpha, np.einsum("ij->i", alpha)[:, None], out=beliefs[rows])
            return done.log_likelihood

        self._sum(work)
        beliefs[beliefs < _recursions.NEGLIGIBLE] = 0
        return beliefs

    def expect(self) -> Expected:
        """The E-step: expected first states, transitions and emissions."""

        def work(part: list[slice]) -> Expected:
            log_likelihood, emitted = 0.0, self._emissions.new_sums()
            starts, moves = np.zeros(self._width), np.zeros_like(self._chain.leaving)
            for group in part:
                done, pairs = self._forward(group, keep=True), np.zeros_like(moves)
                for rows, posteriors in self._backward(done, pairs):
                    starts += posteriors[np.flatnonzero(self._sequences.opens[rows])].sum(axis=0)
                    self._emissions.add(rows, posteriors, emitted)
                moves += pairs if done.in_logs else pairs * self._chain.leaving
                log_likelihood += done.log_likelihood
            moves[moves < _recursions.NEGLIGIBLE] = 0
            real = slice(self._n_states)
            return Expected(log_likelihood, starts[real], moves[:, real], emitted[..., real])

        parts = run(work, self._sequences.parts, self._n_jobs)
        return Expected._make(functools.reduce(add, each) for each in zip(*parts, strict=True))

    def decode(self) -> tuple[float, Array]:
        """Viterbi: the most probable path through each sequence, and their log probability."""
        path = np.empty(self._sequences.n_steps, np.int64)

        def work(group: slice, forgiving: bool = False) -> float:
            chain, result, carry = self._log_chain(forgiving), 0.0, np.zeros((2, self._width))
            pointers = np.empty((group.stop - group.start, self._width), np.uint16)
            for rows in self._sequences.chunks(group):
                steps = self._steps(rows, in_logs=True, forgiving=forgiving)
                own = pointers[rows.start - group.start :]
                result += _recursions.viterbi(chain, steps, carry, own, path[rows])
            _recursions.trace_back(pointers, self._sequences.opens[group], path[group])
            if result == -np.inf and not forgiving:
                work(group, forgiving=True)
            return result

        return self._sum(work), path

    def _sum(self, work: Callable[[slice], float]) -> float:
        return sum(run(lambda part: sum(map(work, part)), self._sequences.parts, self._n_jobs))

    def _log_chain(self, forgiving: bool) -> Chain:
        """A forgiving chain makes the impossible merely very unlikely."""
        if forgiving:
            warnings.warn(
                "A sequence has probability 0 under this model, so its states are those that need "
                "the fewest impossible steps. Priors above 1 keep fitted probabilities above 0.",
                RuntimeWarning,
                stacklevel=2,
            )
        with np.errstate(divide="ignore"):
            logs = Chain._make(map(np.log, self._chain))
        return Chain._make(map(_forgive, logs)) if forgiving else logs

    def _steps(self, rows: slice, *, in_logs: bool, forgiving: bool = False) -> Steps:
        checkpoint()
        frames, offsets, picks = self._emissions.frames(rows, in_logs)
        opens = self._sequences.opens[rows.start : rows.stop + 1]
        return Steps(_forgive(frames) if forgiving else frames, offsets, readonly(picks), opens)

    def _buffers(self, rows: slice) -> tuple[Array, Array]:
        """Room for a chunk's lattice and scales."""
        return np.empty((rows.stop - rows.start, self._width)), np.empty(rows.stop - rows.start)

    def _forward(self, group: slice, keep: bool, every_step: bool = False) -> _Pass:
        """A pass that is exact as a whole or, if asked, at every step.

        A chain that does not mix is run with two floors. If they agree, neither mattered.
        """
        floors = [_FLOOR] if self._mixes else [_HIGHER_FLOOR, _FLOOR]
        carries, from_scales = np.zeros((len(floors), self._width)), [0.0] * len(floors)
        from_offsets, chunks = 0.0, []
        for rows in self._sequences.chunks(group):
            steps, buffers = self._steps(rows, in_logs=False), self._buffers(rows)
            for which, (floor, carry) in enumerate(zip(floors, carries, strict=True)):
                scales, offsets, least = _recursions.forward(
                    self._chain, steps, floor, carry, *buffers
                )
                from_scales[which] += scales
            from_offsets += offsets
            doubtful = least < _SAFE_SUM if self._mixes else every_step
            if doubtful or abs(from_scales[0] - from_scales[-1]) > 1e-10 or offsets == -np.inf:
                return self._forward_in_logs(group, keep, forgiving=False)
            if keep:
                chunks.append((rows, steps, *buffers))
        return _Pass(from_scales[-1] + from_offsets, chunks, self._chain, in_logs=False)

    def _forward_in_logs(self, group: slice, keep: bool, forgiving: bool) -> _Pass:
        chain, carry = self._log_chain(forgiving), np.zeros(self._width)
        result, chunks = 0.0, []
        for rows in self._sequences.chunks(group):
            steps, buffers = (
                self._steps(rows, in_logs=True, forgiving=forgiving),
                self._buffers(rows),
            )
            result += _recursions.forward_in_logs(chain, steps, carry, *buffers)
            if keep:
                chunks.append((rows, steps, *buffers))
        if result == -np.inf and keep and not forgiving:
            return self._forward_in_logs(group, keep, forgiving=True)._replace(
                log_likelihood=result
            )
        return _Pass(result, chunks, chain, in_logs=True)

    def _backward(self, done: _Pass, moves: Array) -> Iterable[tuple[slice, Array]]:
        """The posteriors of each chunk, last first."""
        recursion = _recursions.backward_in_logs if done.in_logs else _recursions.backward
        carry = np.zeros((2, self._width))
        while done.chunks:
            checkpoint()
            rows, steps, lattice, scales = done.chunks.pop()
            recursion(done.chain, steps, carry, lattice, scales, moves)
            yield rows, lattice


def _forgive(logs: Array) -> Array:
    return np.where(logs == -np.inf, _LOG_OF_IMPOSSIBLE, logs)
