"""Pool several learners' answers, and find the weights to do it with.

An *opinion* is how far an answer departs from the baseline's: a difference from the mean, or the
logarithm of each class's probability over its share. The pool is the baseline plus a weighted sum
of opinions. Weights need not add up to 1, so they also mend a learner that is too sure or too shy.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize, nnls

from briskfit._core.blas import serial_blas
from briskfit._core.kernel import Array

_MOST_WEIGHT = 3.0
_MOST_CELLS = 400_000  # of one opinion, to find weights from
# In nats: how firmly the weights are held to a sum of 1, and to being even.
_TO_ONE, _TO_EVEN = 3.0, 20.0


def baseline_of(y: Array, n_classes: int) -> Array:
    """The classes' shares, none of them 0, or the mean."""
    if not n_classes:
        return np.array(y.mean())
    counts = np.maximum(np.bincount(y, minlength=n_classes), 0.1)
    return counts / counts.sum()


def opinion(answers: Array, classes: Array | None, baseline: Array, doubt: float) -> Array:
    """``answers`` are numbers, or probabilities of the ``classes`` that a learner has seen."""
    if classes is None:
        return answers - baseline
    ratios = np.full((len(answers), len(baseline)), doubt, np.float32)
    ratios[:, classes if len(classes) < len(baseline) else slice(None)] += (
        answers / baseline[classes]
    )
    return np.log(ratios, out=ratios)


def pooled(total: Array, baseline: Array, balance: float = 0.0) -> Array:
    """Numbers or probabilities, from the weighted sum of opinions."""
    if not baseline.ndim:
        return baseline + total
    shares = total + (1 - balance) * np.log(baseline)
    shares -= shares.max(axis=1, keepdims=True)
    np.exp(shares, out=shares)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


def row_losses(total: Array, y: Array, baseline: Array) -> Array:
    """Each row's squared error or log loss."""
    if not baseline.ndim:
        return (baseline + total - y) ** 2
    return -np.log(pooled(total, baseline)[np.arange(len(y)), y] + 1e-12)


class Pool:
    """Opinions of rows with known answers. Costs are in nats, summed over those rows."""

    def __init__(self, opinions: Sequence[Array], y: Array, baseline: Array) -> None:
        rows = slice(None, None, 1 + opinions[0].size // _MOST_CELLS)
        self.opinions = np.array([each[rows] for each in opinions], np.float64)
        self.y, self.baseline = y[rows], baseline
        losses = [row_losses(each, self.y, baseline).mean() for each in self.opinions]
        self._variance = max(min(losses), 1e-12 * np.var(y), 1e-300)

    def weigh(self, members: Sequence[int]) -> tuple[Array, float]:
        """The best weights for some of the opinions, and what they cost with their penalty."""
        opinions, count = self.opinions[list(members)], len(members)
        penalty = np.vstack([np.full(count, _TO_ONE**0.5), _TO_EVEN**0.5 * np.eye(count)])
        aims = np.r_[_TO_ONE**0.5, np.zeros(count)]
        penalty[1:] -= _TO_EVEN**0.5 / len(self.opinions)  # as if the others had weights of 0
        with serial_blas:
            if self.baseline.ndim:
                return self._weigh_classes(opinions, penalty, aims)
            unit = (2 * self._variance) ** -0.5
            wanted = np.r_[(self.y - self.baseline) * unit, aims]
            weights, distance = nnls(np.vstack([opinions.T * unit, penalty]), wanted)
        return weights, float(distance**2)

    def _weigh_classes(self, opinions: Array, penalty: Array, aims: Array) -> tuple[Array, float]:
        flat, truth = opinions.reshape(len(opinions), -1), (np.arange(len(self.y)), self.y)

        def cost(weights: Array) -> tuple[float, Array]:
            shares = pooled((weights @ flat).reshape(opinions.shape[1:]), self.baseline)
            loss, misses = -np.log(shares[truth] + 1e-300).sum(), penalty @ weights - aims
            shares[truth] -= 1
            return loss + misses @ misses, flat @ shares.ravel() + 2 * misses @ penalty

        start, bounds = np.full(len(flat), 1 / len(flat)), [(0, _MOST_WEIGHT)] * len(flat)
        found = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-5)
        return found.x, float(found.fun)

    def choose(self, prices: Sequence[float]) -> dict[int, float]:
        """Weights for the opinions that save a larger share of the loss than their price."""
        members = list(range(len(self.opinions)))
        weights, cost = self.weigh(members)
        whole = cost if self.baseline.ndim else len(self.y)  # a 1% lower RMSE gains 0.01 a row
        chosen = dict(zip(members, weights.tolist(), strict=True))
        for member in sorted(members, key=lambda each: weights[each] / prices[each]):
            others = [each for each in chosen if each != member]
            if others and not chosen[member]:
                del chosen[member]
            elif others:
                fewer, dearer = self.weigh(others)
                if dearer - cost < prices[member] * whole:
                    chosen, cost = dict(zip(others, fewer.tolist(), strict=True)), dearer
        return chosen
