"""Keyed random numbers: a draw is a pure function of a key and a counter.

Nothing is carried from one draw to the next, so a result cannot depend on the order of work or on
the number of threads. Keys are ``int64``, like every other integer that a kernel receives, and
`derive` makes the key of a part (a tree, a node, an epoch) from the key of the whole.
"""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from briskfit._core.kernel import Array, helper, kernel


def key_from(random_state: Any) -> int:
    """The key for one fit. A ``RandomState``, or NumPy's global one for ``None``, advances."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**63, dtype=np.int64))


@helper
def _scramble(bits: Any) -> Any:
    """The output function of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def derive(key: int, counter: int) -> Any:
    """64 random bits, which also serve as a new key."""
    step = np.uint64(0x9E3779B97F4A7C15)
    start = _scramble(np.uint64(key) + step)
    return np.int64(_scramble(start + np.uint64(counter) * step))


@helper
def uniform(key: int, counter: int) -> Any:
    """A float in [0, 1)."""
    return (derive(key, counter) & (2**53 - 1)) * 2.0**-53


@helper
def below(key: int, counter: int, limit: int) -> Any:
    """An integer in [0, limit)."""
    return np.int64(uniform(key, counter) * limit)


@kernel
def subkey(key: int, counter: int) -> int:
    """`derive`, for callers in Python."""
    return derive(key, counter)


@kernel
def shuffle(items: Array, key: int) -> None:
    """Fisher-Yates, in place."""
    for last in range(len(items) - 1, 0, -1):
        other = below(key, last, last + 1)
        items[last], items[other] = items[other], items[last]
