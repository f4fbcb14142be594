"""The probability of each tag given a word, whether or not the word has been seen."""

import itertools
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from briskfit._core.kernel import Array

_LONGEST_ENDING, _LONGEST_BEGINNING = 4, 4
# How many words' worth of trust a broader estimate gets, for each tag seen with a narrower clue.
_TRUST_IN_FORM, _TRUST_IN_CASE, _TRUST_IN_GUESS = 2.0, 0.5, 0.3
_WEIGHT_OF_BEGINNING = 0.7


def back_off(counts: Array, broader: Array, trust: float) -> Array:
    """Witten-Bell smoothing: the more kinds a row has seen, the more it expects new ones."""
    extra = trust * np.maximum(np.count_nonzero(counts, axis=-1, keepdims=True), 1)
    return (counts + extra * broader) / (counts.sum(axis=-1, keepdims=True) + extra)


def _shape(word: str) -> str:
    """The runs of Unicode categories, and the length too in a script that has no capitals."""
    runs = [kind for kind, _ in itertools.groupby(map(unicodedata.category, word))][:4]
    return "".join(runs) + (str(min(len(word), 4)) if runs == ["Lo"] else "")


def _clues(word: str) -> list[tuple[Any, ...]]:
    """The word's shape, its endings and beginnings from short to long, and its lower case."""
    lower, capital = word.lower(), word[:1].isupper()
    return [
        ("shape", _shape(word)),
        *(("end", n, lower[-n:], capital) for n in range(1, _LONGEST_ENDING + 1)),
        *(("begin", n, lower[:n]) for n in range(1, _LONGEST_BEGINNING + 1)),
        ("word", lower),
    ]


class Lexicon:
    """``counts`` is a sparse table of words × tags.

    Clues count each distinct word once, since new words resemble rare ones more than common ones.
    """

    def __init__(self, words: Sequence[str], counts: Any) -> None:
        self._rows = {word: row for row, word in enumerate(words)}
        numbers: dict[Any, int] = defaultdict(itertools.count().__next__)
        self._word_clues = np.array([[numbers[clue] for clue in _clues(word)] for word in words])
        self._clue_rows = dict(numbers)
        shares = sp.diags_array(1 / counts.sum(axis=1)) @ counts
        owners = np.repeat(np.arange(len(words)), self._word_clues.shape[1])
        holds = sp.csr_array((np.ones(len(owners)), (self._word_clues.ravel(), owners)))
        nothing = sp.csr_array((1, counts.shape[1]))  # row -1, for what was never seen
        self._counts = sp.vstack([counts, nothing], format="csr")
        self._clue_counts = sp.vstack([holds @ shares, nothing], format="csr")
        self._overall = shares.sum(axis=0) / len(words)

    def probabilities(self, words: Sequence[str]) -> Array:
        """``P(tag | word)``, with a row for each word."""
        rows = np.array([self._rows.get(word, -1) for word in words])
        clues = self._word_clues[rows]
        for at in np.flatnonzero(rows < 0).tolist():
            clues[at] = [self._clue_rows.get(clue, -1) for clue in _clues(words[at])]
        by_ending = self._narrow(self._overall, clues[:, : 1 + _LONGEST_ENDING], _TRUST_IN_FORM)
        by_beginning = self._narrow(
            self._overall, clues[:, 1 + _LONGEST_ENDING : -1], _TRUST_IN_FORM
        )
        guess = by_ending * (by_beginning / self._overall) ** _WEIGHT_OF_BEGINNING
        guess = self._narrow(
            guess / guess.sum(axis=1, keepdims=True), clues[:, -1:], _TRUST_IN_CASE
        )
        return back_off(self._counts[rows].toarray(), guess, _TRUST_IN_GUESS)

    def _narrow(self, estimate: Array, clues: Array, trust: float) -> Array:
        for rows in clues.T:
            estimate = back_off(self._clue_counts[rows].toarray(), estimate, trust)
        return estimate
