"""Prune by the triangle inequality alone, for metrics under which boxes give no bound.

Every row joins the ball of its nearest centre, among about sqrt(rows) of them. No row of a ball is
nearer to a query than d(query, centre) - radius. The tree has this one level, so that a ball is
measured against all the queries that need it in a single call.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import blocks, checkpoint
from briskfit.neighbors._found import Found
from briskfit.neighbors._routes import Route
from briskfit.neighbors._tables import pick_from_table

_SLACK = 1e-7  # for rounding in the metric


class BallRoute(Route):
    def __init__(self, X: Array, measure: Callable[[Any, Any], Array]) -> None:
        self.X, self.measure = X, measure
        self.centres = X[:: 2 * math.isqrt(len(X))]
        homes, reaches = np.empty(len(X), np.int64), np.empty(len(X))
        for start, stop in blocks(len(X), 1024):
            table = measure(X[start:stop], self.centres)
            homes[start:stop], reaches[start:stop] = table.argmin(axis=1), table.min(axis=1)
        sizes = np.bincount(homes, minlength=len(self.centres))
        self.members = np.split(np.argsort(homes, kind="stable"), sizes.cumsum()[:-1])
        self.radii = np.array([reaches[rows].max(initial=0) for rows in self.members])
        self.cost = len(X) * (1 + X.shape[1] / 8)

    def search(self, queries: Any, found: Found) -> None:
        table = self.measure(queries, self.centres)
        at_home = table.argmin(axis=1)[:, None] == np.arange(len(self.centres))
        floors = table * (1 - _SLACK) - self.radii * (1 + _SLACK)
        visits, distances = 0, table.size
        for turn in (at_home, ~at_home):  # the nearest ball first, for a tight limit
            for ball in np.flatnonzero(turn.any(axis=0)):
                checkpoint()
                rows = self.members[ball]
                askers = np.flatnonzero(turn[:, ball] & ~(floors[:, ball] > found.limits))
                if len(askers) and len(rows):
                    table = readonly(self.measure(queries[askers], self.X[rows]), np.float64)
                    pick_from_table(table, askers, rows, found)
                    visits, distances = visits + len(askers), distances + table.size
        if self.effort:
            self.effort.add(floors.size - visits, visits, len(queries), distances)
