"""Lloyd's iterations: label each row by its nearest centre, and move each centre to its mean.

Only rows whose bounds have crossed are looked at, and only rows that changed cluster are added to
and taken from the sums. Neither shortcut changes a label.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.threads import blocks, run
from briskfit.cluster._bounds import loosen, plan_loosening, unassigned
from briskfit.cluster._rows import Rows, all_distances
from briskfit.cluster._tallies import move_centres, tally

_NO_GAPS = np.empty((0, 0))
_FEW_CELLS = 1 << 12  # up to here, a shortcut costs more than the work that it saves
_GAPS_CALL = 1 << 20  # what asking for the gaps between centres costs, in multiplications
_MOVED_CELLS = 1 << 19
_STALE_SHARE = 4  # about one row in this many needs a new look


class Clustering(NamedTuple):
    centres: Array
    labels: Array
    inertia: float
    n_iter: int


class _Sums:
    """Each cluster's running sum of rows, and its `tally`."""

    def __init__(self, rows: Rows, n_clusters: int) -> None:
        self.rows, self.labels = rows, np.empty(rows.count, np.int32)
        self.sums, self.tallies = (
            np.zeros((n_clusters, len(rows.origin))),
            np.zeros((n_clusters, 5)),
        )

    def _add(self, picks: Array, labels: Array, weights: Array) -> None:
        self.rows.sum_by_label(picks, labels, weights, self.sums)
        tally(picks, labels, weights, self.rows.lengths, self.tallies)

    def recount(self, labels: Array) -> None:
        self.sums[:], self.tallies[:], self.labels[:] = 0, 0, labels
        self._add(np.arange(len(labels)), labels, self.rows.weights)

    def update(self, moved: Array | None, labels: Array) -> None:
        if moved is None or 2 * len(moved) > len(labels) or self.rows.X.size <= _FEW_CELLS:
            self.recount(labels)
            return
        weights, now = self.rows.weights[moved], labels[moved]
        pairs = (moved, moved), (now, self.labels[moved]), (weights, -weights)
        self._add(*map(np.concatenate, pairs))
        self.labels[moved] = now
        # When most of a sum has been taken out again, what is left is mostly rounding.
        if np.count_nonzero(self.tallies[:, 1:3] < 1e-3 * self.tallies[:, 3:]):
            self.recount(labels)


class _Descent:
    def __init__(self, rows: Rows, centres: Array) -> None:
        self.rows, self.centres = rows, centres
        self.state, self.sums = unassigned(rows.count), _Sums(rows, len(centres))
        self.shifts: Array | None = None

    def label(self) -> Array | None:
        """Bring the labels up to date. Return the rows that changed, or None for a fresh start."""
        rows, state, centres = self.rows, self.state, self.centres
        ready = rows.prepare(centres)
        if self.shifts is None:

            def label_afresh(start: int, stop: int) -> None:
                rows.assign(ready, np.arange(start, stop), state)

            rows.map(label_afresh, len(centres))
            return None
        if rows.X.size <= _FEW_CELLS:
            return rows.assign(ready, np.arange(rows.count), state)
        cheap = 16 * len(centres) * centres.size + _GAPS_CALL < rows.X.size * min(len(centres), 64)
        gaps = all_distances(centres, centres, rows.n_jobs) if cheap else _NO_GAPS
        plan = np.zeros((len(centres), 4))
        plan_loosening(state, self.shifts, gaps, plan)

        def label_block(start: int, stop: int) -> Array:
            stale = np.empty(stop - start, np.int64)
            return rows.assign(ready, stale[: loosen(state, plan, start, stale)], state).copy()

        return np.concatenate(rows.map(label_block, len(centres) // _STALE_SHARE))

    def average(self, moved: Array | None) -> float:
        """Move the centres, and return the sum of their squared shifts."""
        self.sums.update(moved, self.state.labels)
        if np.count_nonzero(self.sums.tallies[:, 0]) < len(self.centres):
            self._fill_empty_clusters()
        rows, sums, centres = self.rows, self.sums, self.centres
        self.shifts = shifts = np.empty(len(centres))

        def move(block: tuple[int, int]) -> float:
            own, single = slice(*block), rows.X.dtype == np.float32
            totals = sums.sums[own], sums.tallies[own]
            return move_centres(*totals, rows.origin, single, centres[own], shifts[own])

        if centres.size <= _MOVED_CELLS:
            return move((0, len(centres)))
        return sum(run(move, blocks(len(centres), _MOVED_CELLS // centres.shape[1]), rows.n_jobs))

    def _fill_empty_clusters(self) -> None:
        """Give each one of the rows that are farthest from their centres."""
        labels, empty = self.state.labels, np.flatnonzero(self.sums.tallies[:, 0] == 0)
        errors = self.rows.errors(self.centres, labels)
        count = min(len(empty), int(np.count_nonzero(errors)))
        if count:
            far = np.argpartition(errors, -count)[: -count - 1 : -1].copy()
            labels[far], self.state.uppers[far] = empty[:count], np.inf
            self.sums.update(far, labels)

    def finish(self) -> float:
        """Return the inertia, after taking the rounding out of centres where it would show.

        That is in a cluster that is tiny beside its distance from the origin of the sums.
        """
        rows, centres, labels = self.rows, self.centres, self.state.labels
        del self.state  # the bounds make room for the errors
        errors, masses = rows.errors(centres, labels), self.sums.tallies[:, 1]
        spreads = np.bincount(labels, errors * rows.weights, len(centres))
        tiny = (spreads > 0) & (spreads * masses < 1e-10 * self.sums.tallies[:, 2] ** 2)
        if not tiny.any() or rows.X.dtype == np.float32:
            return float(np.einsum("i,i", errors, rows.weights))
        members, nudges = np.flatnonzero(tiny[self.sums.labels]), np.zeros(centres.shape)
        for start, stop in blocks(len(members), (1 << 20) // centres.shape[1]):
            picks = members[start:stop]
            own = self.sums.labels[picks]
            shares = rows.weights[picks] / masses[own]
            np.add.at(nudges, own, (rows.take(picks) - centres[own]) * shares[:, None])
        centres += nudges
        labels[:] = rows.nearest(centres)
        return rows.inertia(centres, labels)


def lloyd(rows: Rows, centres: Array, max_iter: int, tolerance: float, verbose: bool) -> Clustering:
    """Move ``centres`` in place, until no label changes or their squared shifts are tolerable."""
    descent = _Descent(rows, centres)
    labels = descent.state.labels
    say: Any = print if verbose else lambda message: None
    for iteration in range(max_iter):
        moved = descent.label()
        if verbose:
            print(f"Iteration {iteration}, inertia {rows.inertia(descent.centres, labels)}.")
        if moved is not None and not len(moved):
            say(f"Converged at iteration {iteration}: strict convergence.")
            break
        if (shift := descent.average(moved)) <= tolerance:
            reason = f"center shift {shift} within tolerance {tolerance}"
            say(f"Converged at iteration {iteration}: {reason}.")
            descent.label()
            break
    else:
        descent.label()
    return Clustering(descent.centres, labels, descent.finish(), iteration + 1)
