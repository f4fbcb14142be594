"""Where did someone check in? Nearest neighbours on a square of a made-up map, in one command."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from briskfit import cli

LAST_SECOND = 786_239
OPTIONS = [
    *("--target", "place_id"),
    *("--where", "x > 2 and x < 3 and y > 2 and y < 3"),
    *("--type", "time=unix"),
    *("--min-class-rows", "4"),
    *("--models", "knn"),
    *("--grid", "n_neighbors=2,4,6,8"),
]


def check_ins(rows=400_000, places=8_000, seed=0):
    """Check-ins on a 10 × 10 map. Each place has its own spot and its own busy hours."""
    rng = np.random.default_rng(seed)
    ids = 10**9 + rng.choice(9 * 10**9, places, replace=False)
    spots, busy = rng.uniform(0, 10, (places, 2)), rng.uniform(0, 24, places)
    fame = rng.lognormal(0, 1, places)
    place = rng.choice(places, rows, p=fame / fame.sum())
    accuracy = rng.lognormal(4, 0.7, rows).round() + 1
    where = (
        spots[place] + rng.normal(size=(rows, 2)) * [0.06, 0.02] * (accuracy[:, None] / 55) ** 0.5
    )
    hour = (busy[place] + rng.normal(0, 2.5, rows)) % 24
    time = (rng.integers(0, 10, rows) * 86_400 + hour * 3_600).astype(int)
    time -= 86_400 * (time > LAST_SECOND)
    x, y = where.clip(0, 10).round(4).T
    columns = {"x": x, "y": y, "accuracy": accuracy.astype(int), "time": time}
    return pl.DataFrame({"row_id": np.arange(rows), **columns, "place_id": ids[place]})


def main(folder=None):
    """The table, the model and its report are kept if a folder is given."""
    with tempfile.TemporaryDirectory() as temporary:
        table = Path(folder or temporary, "check_ins.csv")
        check_ins().write_csv(table)
        cli.main(["train", str(table), "--out", str(table.with_suffix(".brisk")), *OPTIONS])


if __name__ == "__main__":
    main(*sys.argv[1:])
