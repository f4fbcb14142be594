"""Combine pairs of numbers whose contrast a tree could only approach in many steps.

Those are pairs that move together, such as rooms and households, and a place's two coordinates.
"""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskfit._core.blas import serial_blas
from briskfit.tables._names import name_words

#: Two columns' names and a factor f, for ``first + f * second``. With None it is their ratio.
Pair = tuple[str, str, float | None]

_MOST_PAIRS, _MOST_COLUMNS = 8, 100
_FEWEST_ROWS, _MOST_ROWS = 300, 5_000
_FEWEST_VALUES = 30
_DIAGONALS = 1.0, -1.0, 0.4, -2.5
_TOGETHER = 0.8  # a correlation


def find_pairs(columns: dict[str, NDArray[Any]]) -> list[Pair]:
    if not 2 <= len(columns) <= _MOST_COLUMNS:
        return []
    some = {name: each[:: 1 + len(each) // _MOST_ROWS] for name, each in columns.items()}
    known = {name: each[~np.isnan(each)] for name, each in some.items()}
    names = [
        name
        for name, each in known.items()
        if len(each) >= _FEWEST_ROWS and len(np.unique(each)) >= _FEWEST_VALUES
    ]
    north, east = (
        [name for name in names if re.search(pattern, name_words(name))]
        for pattern in (r"\blat(itude)?\b", r"\b(lon|lng|long|longitude)\b")
    )
    places = list(zip(north, east, strict=False))[:2]
    pairs: list[Pair] = [(*place, factor) for place in places for factor in _DIAGONALS]
    names = [name for name in names if name not in north + east]
    if len(names) < 2:
        return pairs
    with serial_blas, np.errstate(all="ignore"):
        filled = [np.nan_to_num(some[name], nan=known[name].mean()) for name in names]
        links = np.triu(np.nan_to_num(np.corrcoef(filled)), 1)
    for place in np.argsort(-abs(links), axis=None, kind="stable")[:_MOST_PAIRS]:
        link, (first, second) = links.flat[place], (names[n] for n in divmod(place, len(names)))
        if _TOGETHER < abs(link) < 1 - 1e-9:
            amounts = link > 0 and min(known[first].min(), known[second].min()) > 0
            slope = link * known[first].std() / known[second].std()
            pairs.append((first, second, None if amounts else -float(slope)))
    return pairs


def combine(pair: Pair, first: NDArray[Any], second: NDArray[Any]) -> tuple[str, NDArray[Any]]:
    """What to call the feature, after its first column's name, and its values."""
    _, other, factor = pair
    with np.errstate(all="ignore"):
        values = np.log(first / second) if factor is None else first + factor * second
    words = f"log ratio to {other}" if factor is None else f"{factor:+.3g} × {other}"
    return words, np.where(np.isfinite(values), values, np.nan)
