"""A table that is too large for a tiny limit."""

import numpy as np
import polars as pl

ROWS, SMALL = 8000, "--memory 1MB"


def table(rows, seed):
    """Sorted by the target, so that the first rows say little about the rest."""
    rng = np.random.default_rng(seed)
    a, b, town = rng.normal(size=rows), rng.normal(size=rows), rng.integers(0, 3, rows)
    amount = 2 * a + abs(b) + town + rng.normal(0, 0.5, rows)
    columns = {"a": a.round(3), "b": b.round(3), "town": np.array(["Lyon", "Nice", "Metz"])[town]}
    size = np.where(amount > 2, "big", "small")
    return pl.DataFrame(columns | {"amount": amount.round(3), "size": size}).sort("amount")
