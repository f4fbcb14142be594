"""Reading tables, and starting the command."""

import io
import subprocess
import sys

import numpy as np

from benchmarks.harness import Race, case


def _python(*arguments):
    return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


@case("start-help", "`briskfit --help`, against importing sklearn.ensemble", target=5)
def start_help(seed):
    return Race(
        {
            "briskfit": _python("-m", "briskfit", "--help"),
            "scikit-learn": _python("-c", "import sklearn.ensemble"),
        }
    )


def _orders(rows, seed):
    import polars as pl

    rng = np.random.default_rng(seed)
    columns = {f"x{n}": rng.normal(5000, 2000, rows).round(2) for n in range(10)}
    columns |= {f"c{n}": rng.integers(0, 10**n, rows).astype(str) + "-a" for n in (1, 2, 4)}
    columns["day"] = rng.integers(1.5e12, 1.7e12, rows).astype("datetime64[ms]")
    return pl.DataFrame(columns)


def _reading(data, **told):
    """pandas is told the layout that we work out."""
    import pandas as pd

    import briskfit

    return Race(
        {
            "briskfit": lambda: briskfit.read_table(io.BytesIO(data)),
            "pandas": lambda: pd.read_csv(io.BytesIO(data), parse_dates=["day"], **told),
        },
        score=lambda frame: frame["x0"].mean(),
        metric="mean",
    )


@case("read-csv", "Read 250,000 × 14 cells of plain CSV")
def read_csv(seed):
    return _reading(_orders(250_000, seed).write_csv(datetime_format="%F %T").encode())


@case("read-csv-european", "The same with semicolons, decimal commas and the day first")
def read_csv_european(seed):
    style = "%d.%m.%Y %H:%M"
    text = _orders(250_000, seed).write_csv(
        separator=";", decimal_comma=True, datetime_format=style
    )
    return _reading(text.encode(), sep=";", decimal=",", date_format=style)
