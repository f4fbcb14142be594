"""Run the SGD kernel: share the scores among lanes and threads, and judge held-out rows."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from briskfit._core.aligned import aligned_zeros
from briskfit._core.kernel import Array, readonly
from briskfit._core.losses import HINGE, PERCEPTRON
from briskfit._core.online import accuracy, r_squared
from briskfit._core.rows import as_rows
from briskfit._core.scaling import Scaling, weights_or_empty
from briskfit._core.threads import blocks, checkpoint, count_threads, run
from briskfit.linear_model._base import multiply
from briskfit.linear_model._sgd_epochs import descend, judge
from briskfit.linear_model._sgd_lanes import LANES
from briskfit.linear_model._sgd_state import (
    ADAPTIVE,
    CLOCK,
    INTERCEPT,
    INTERCEPT_SUM,
    LABEL,
    OPTIMAL,
    PROGRESS,
    SIZE,
    STEPS_AT_ONCE,
    Data,
    Model,
    Plan,
)

_CELLS_PER_CALL = 1 << 22
_CELLS_WORTH_THREADS = 1 << 17
_WIDEST_IN_LANES = 128  # along a longer dense row, vectors are full anyway
_SHORT = 1 << 13  # such a row of coefficients is copied, so that threads share no cache line
_CELLS_WORTH_A_LOOK = 1 << 15
_MARGINS = {HINGE: 1.0, PERCEPTRON: 0.0}
_NOTHING = np.empty(0)


class Weights(NamedTuple):
    coef: Array  # (scores, columns)
    intercept: Array

    def part(self, scores: slice) -> "Weights":
        return Weights(self.coef[scores], self.intercept[scores])


class Start(NamedTuple):
    t: float
    eta: float
    key: int
    epochs: int  # the most to run


class Descent:
    """One data set. ``rows``, which may be shuffled, train; ``held``, if any, say when to stop."""

    def __init__(
        self,
        X: Any,
        y: Array,
        weights: Array | None,
        own_weights: Array | None,
        rows: Array,
        held: Array | None,
        scaling: Scaling | None,
        plan: Plan,
        verbose: int,
    ) -> None:
        if scaling is not None and not scaling.offset.any() and (scaling.scale == 1).all():
            scaling = None  # only the target needed it
        scaled = X if scaling is None else scaling.apply(X)
        self._data = Data(
            as_rows(scaled),
            readonly(y, float),
            weights_or_empty(weights),
            weights_or_empty(None if own_weights is weights else own_weights),
        )
        self._rows, self._held, self._held_X = rows, held, None if held is None else X[held]
        self._scaled, self._scaling, self._plan, self._verbose = scaled, scaling, plan, verbose
        self._longest_rate = np.inf  # that does not overshoot on a typical row
        if plan.curvature and plan.schedule == OPTIMAL:
            sample = rows[:: 1 + len(rows) // 256]
            cells = scaled[sample] if isinstance(scaled, np.ndarray) else scaled[sample].data
            with np.errstate(over="ignore", divide="ignore"):
                length = np.square(cells, dtype=float).sum() / len(sample) + plan.intercept_rate
                self._longest_rate = 2 / (plan.curvature * length)

    def fit(
        self, labels: Sequence[int], iterates: Weights, start: Start, n_jobs: int | None
    ) -> tuple[int, Weights, Weights]:
        """Fit each label's score from its row of ``iterates``, which may be overwritten.

        Returns the most epochs that any took, the last iterates, and their means over the steps
        that are averaged.
        """
        if start.eta > self._longest_rate:
            self._plan = self._plan._replace(ceiling=float(self._longest_rate))
        X, plan = self._data.X, self._plan
        if self._scaling is not None:
            iterates = Weights(*self._scaling.inward(*iterates))
        means = iterates
        if plan.average_from < np.inf:
            means = Weights(np.zeros(iterates.coef.shape), np.zeros(len(labels)))
        # Laying coefficients side by side must not cost more than the steps that it speeds up.
        together = X.width <= (_WIDEST_IN_LANES if X.columns is None else X.cells.size)
        lanes = LANES if together and len(labels) > 3 and plan.schedule != ADAPTIVE else 1

        groups = [slice(*block) for block in blocks(len(labels), lanes)]
        self._shares_rows = len(groups) > 1
        fits = [
            self._fit_group(labels[group], lanes, iterates.part(group), means.part(group), start)
            for group in groups
        ]
        small = X.cells.size * min(start.epochs, 16) < _CELLS_WORTH_THREADS
        epochs = _run_in_turns(fits, 1 if small or len(fits) == 1 else count_threads(n_jobs))
        return epochs, self._restore(iterates), self._restore(means)

    def _restore(self, weights: Weights) -> Weights:
        """The weights in the original units."""
        return weights if self._scaling is None else Weights(*self._scaling.outward(*weights))

    def _fit_group(
        self, labels: Sequence[int], width: int, iterates: Weights, means: Weights, start: Start
    ) -> Iterator[int]:
        """Yields the number of epochs so far, every few milliseconds."""
        data, plan, rates = self._data, self._plan, np.empty(STEPS_AT_ONCE)
        order = self._rows.copy() if self._shares_rows else self._rows
        # A spare lane repeats the last, so it never needs a step when the others don't.
        padded = tuple(labels[min(lane, len(labels) - 1)] for lane in range(width))
        model = self._interleave(padded, iterates)
        clocks, lanes = np.zeros(1, CLOCK), np.zeros(len(labels), PROGRESS)
        clock, running = clocks[0], list(range(len(labels)))
        clock["t"], clock["eta"], clock["key"], clock["scale"] = *start[:3], 1
        clock["least_scale"], clock["next_look"] = np.inf, 0 if self._may_coast() else 2**62
        lanes["best"] = np.inf
        lanes["total_weight"] = [self._total_weight(label) for label in labels]
        budget = 1 + _CELLS_PER_CALL // (64 + data.X.cells.size // len(data.targets))
        while running:
            checkpoint()
            last = int(clock["epochs"]) + 1 if plan.validated or self._verbose else start.epochs
            lossless = descend(data, padded, order, rates, plan, model, clocks, lanes, budget, last)
            for lane in [] if clock["position"] else running.copy():
                progress, own = lanes[lane], slice(lane, lane + 1)
                iterate = _lane(model.coef, model.tally, INTERCEPT, own)
                if plan.validated:
                    judge(-self._validate(labels[lane], iterate), plan, clock, progress)
                if self._verbose:
                    print(f"-- Epoch {clock['epochs']}, objective {progress['objective']:.6f}")
                _refuse_overflow(progress["objective"], clock)
                if progress["epochs"] or clock["epochs"] == start.epochs:
                    running.remove(lane)
                    iterates.coef[own], iterates.intercept[own] = iterate
                    _refuse_overflow(iterates.coef[own].sum() + iterate.intercept, clock)
                    if (steps := clock["t"] - max(plan.average_from, start.t)) > 0:
                        sums = _lane(model.sums, model.tally, INTERCEPT_SUM, own)
                        iterate = Weights(sums.coef / steps, sums.intercept / steps)
                    if plan.average_from < np.inf:
                        means.coef[own], means.intercept[own] = iterate
            if lossless and running:
                clock["least_scale"] = self._least_scale(model, padded)
                clock["next_look"] = clock["epochs"] * 9 // 8 + 1
            yield int(clock["epochs"])

    def _may_coast(self) -> bool:
        """Whether a row that clears the margin changes nothing but the scale."""
        plan = self._plan
        plain = not (plan.l1 or self._scaling or plan.average_from < np.inf)
        return plain and plan.loss in _MARGINS and self._data.X.cells.size > _CELLS_WORTH_A_LOOK

    def _least_scale(self, model: Model, labels: tuple[int, ...]) -> float:
        """How far the coefficients can shrink before a row fails the margin, or infinity."""
        signs = np.where(self._data.targets[self._rows, None] == labels, 1.0, -1.0)
        held = signs * multiply(self._scaled, model.coef.reshape(-1, len(labels)), 1)[self._rows]
        fixed = signs * model.tally.reshape(SIZE + 1, -1)[INTERCEPT]
        needed = _MARGINS[self._plan.loss] - fixed + 1e-6 * (1 + abs(held) + abs(fixed))  # rounding
        if not (held > needed).all():
            return np.inf
        return float((needed[held > 0] / held[held > 0]).max(initial=0))

    def _interleave(self, labels: tuple[int, ...], iterates: Weights) -> Model:
        size, plan = len(labels) * self._data.X.width, self._plan
        tally, in_place = np.zeros((SIZE + 1, len(labels))), len(labels) == 1 and size > _SHORT
        coef = iterates.coef[0] if in_place else aligned_zeros(size, float)
        sources = [label - labels[0] for label in labels]
        if not in_place and iterates.coef.any():
            coef.reshape(-1, len(labels))[...] = iterates.coef[sources].T
        tally[LABEL], tally[INTERCEPT] = labels, iterates.intercept[sources]
        return Model(
            coef,
            aligned_zeros(size, float) if plan.average_from < np.inf else _NOTHING,
            aligned_zeros(size, float) if plan.l1 else _NOTHING,
            _NOTHING if self._scaling is None else 1 / self._scaling.scale,
            tally.ravel(),
            *np.empty((2, STEPS_AT_ONCE * len(labels))),
        )

    def _weights(self, label: int, rows: Any) -> Array:
        _, targets, weights, own_weights = self._data
        weights = weights[rows] if len(weights) else np.ones(len(rows))
        if len(own_weights):
            return np.where(targets[rows] == label, own_weights[rows], weights)
        return weights

    def _total_weight(self, label: int) -> float:
        weighted = len(self._data.weights) or len(self._data.own_weights)
        return self._weights(label, self._rows).sum() if weighted else len(self._rows)

    def _validate(self, label: int, iterate: Weights) -> float:
        """Accuracy, or R², on the held-out rows."""
        coef, intercept = self._restore(iterate)
        scores = multiply(self._held_X, coef[0], 1) + intercept
        y, weights = self._data.targets[self._held], self._weights(label, self._held)
        return (
            r_squared(y, scores, weights)
            if label < 0
            else accuracy(y == label, scores > 0, weights)
        )


def _run_in_turns(fits: list[Iterator[int]], threads: int) -> int:
    """Exhaust the fits, and return the most that any yields.

    The last few take turns, so that three of them keep two threads busy to the end.
    """
    waiting = deque(fits)

    def work(_: int) -> int:
        most = 0
        while True:
            try:
                fit = waiting.popleft()
            except IndexError:
                return most
            for epochs in fit:
                most = max(most, epochs)
                if 0 < len(waiting) < threads:
                    waiting.append(fit)
                    break

    return work(0) if threads == 1 else max(run(work, range(min(threads, len(fits))), threads))


def _lane(entries: Array, tally: Array, intercept: int, lane: slice) -> Weights:
    """A view of one lane of ``entries``, and of the tally's entry for their intercept."""
    by_lane = tally.reshape(SIZE + 1, -1)
    return Weights(entries.reshape(-1, by_lane.shape[1]).T[lane], by_lane[intercept, lane])


def _refuse_overflow(values: Any, clock: Any) -> None:
    if not np.isfinite(values).all():
        raise ValueError(
            f"The coefficients overflowed in epoch {clock['epochs']}. Lower eta0, set "
            "standardize=True, or rescale the target."
        )
