"""Means and scatter matrices: all that least squares needs to know about a set of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.threads import run
from briskfit.linear_model._design import Design

_WIDEST_SPARSE = 1000


def gram_suits(design: Design) -> bool:
    """Whether a matrix of columns by columns is the small thing to work with."""
    return design.width <= (_WIDEST_SPARSE if design.sparse else max(len(design), 128))


@dataclass(frozen=True)
class Moments:
    """Of the columns of [X, Y]. Without an intercept the means are 0, and nothing is centred."""

    weight: float
    means: Array
    scatter: Array  # Σ weight · (row - means)ᵀ (row - means)

    @classmethod
    def of(cls, design: Design, Y: Array, centred: bool) -> Self:
        """One pass over the rows. ``Y`` has been shifted like the design."""
        gram, ones = design.gram(Y), design.width
        design.expect_finite(gram)
        others = np.arange(len(gram)) != ones
        sums, weight = gram[ones, others] * centred, gram[ones, ones]
        return cls(weight, sums / weight, gram[others][:, others] - np.outer(sums, sums / weight))

    def __add__(self, other: Self) -> Self:
        """The moments of both sets of rows. Nothing is subtracted, so nothing cancels."""
        weight, gap = self.weight + other.weight, other.means - self.means
        between = np.outer(gap, gap * (self.weight / weight * other.weight))
        means = self.means + gap * (other.weight / weight)
        return type(self)(weight, means, self.scatter + other.scatter + between)


def fold_moments(
    design: Design, Y: Array, centred: bool, trains: Sequence[Array]
) -> list[Moments] | None:
    """Each fold's moments from one pass, or None if the folds cut the rows into too many blocks.

    A block is the rows that belong to the same training sets, so k-fold has k of them.
    """
    if len(trains) > 62 or any(len(train) == 0 for train in trains):
        return None
    membership = np.zeros(len(design), np.int64)
    for fold, train in enumerate(trains):
        inside = np.zeros(len(design), bool)
        inside[train] = True
        if np.count_nonzero(inside) < len(train):  # a repeated row
            return None
        membership += inside * (1 << fold)
    patterns = (
        np.flatnonzero(np.bincount(membership)) if len(trains) < 16 else np.unique(membership)
    )
    if len(patterns) > 4 * len(trains):
        return None

    def measure(pattern: int) -> Moments:
        rows = np.flatnonzero(membership == pattern)
        return Moments.of(design.take(rows), Y[rows], centred)

    parts = dict(zip(patterns, run(measure, patterns, design.n_jobs), strict=True))
    shares = [[parts[each] for each in patterns if each >> fold & 1] for fold in range(len(trains))]
    return [sum(share[1:], share[0]) for share in shares]
