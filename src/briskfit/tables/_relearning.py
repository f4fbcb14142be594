"""Bring an encoder that was fitted to a sample up to date with rows that come in batches.

Scales hardly change with more rows. What a word or one of many categories says about the target
does, and most of the rarer categories are not in a sample at all.
"""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from briskfit.tables._converters import Categories
from briskfit.tables._encoder import TableEncoder
from briskfit.tables._evidence import FOLDS, Outcomes, scores
from briskfit.tables._forms import Features

_MOST_CATEGORIES = 100_000
_TERM_BYTES, _SUM_BYTES = 200, 16 * FOLDS  # for a term, and for each of its outcomes


class Relearning:
    """Changes ``encoder``, which learned from the targets ``y``, in about ``room`` bytes.

    Each row is in one of `FOLDS` folds, and is scored by the rows of the others.
    """

    def __init__(self, encoder: TableEncoder, y: NDArray[Any], room: int) -> None:
        self._encoder, self._outcomes = encoder, Outcomes(y, encoder.classes)
        width = self._outcomes.columns.shape[1] + 1
        affordable = room // len(encoder.termed_) // (_TERM_BYTES + _SUM_BYTES * width)
        self._most_categories = min(affordable, _MOST_CATEGORIES)
        self._totals = np.zeros((FOLDS, width))
        self._sums: dict[str, NDArray[Any]] = {}  # by fold, term and outcome
        for name, effects in encoder.effects_.items():
            if len(effects) <= affordable:
                grows = isinstance(encoder.converters_[name], Categories)
                terms = max(len(effects), grows * self._most_categories)
                self._sums[name] = np.zeros((FOLDS, terms, width))
        self._without_fold: dict[str, list[NDArray[Any]]] = {}

    def add(self, values: pl.DataFrame, y: NDArray[Any], folds: NDArray[Any]) -> None:
        outcomes = np.column_stack([self._outcomes.of(y), np.ones(len(y))])
        insides = [np.flatnonzero(folds == fold) for fold in range(FOLDS)]
        self._totals += [outcomes[inside].sum(axis=0) for inside in insides]
        for name in self._encoder.termed_:
            converter = self._encoder.converters_[name]
            if isinstance(converter, Categories):
                converter.extend(values[name], self._most_categories)
            if name in self._sums:
                terms = converter.convert(values[name]).terms
                for sums, inside in zip(self._sums[name], insides, strict=True):
                    sums[: terms.shape[1]] += terms[inside].T @ outcomes[inside]

    def finish(self) -> None:
        encoder, totals = self._encoder, self._totals.sum(axis=0)
        for name in encoder.termed_:
            converter = encoder.converters_[name]
            count, smoothing = len(converter.labels()), converter.smoothing
            if name in self._sums:
                folds = self._sums.pop(name)[:, :count]
                whole = folds.sum(axis=0)
                encoder.effects_[name] = self._outcomes.effects(whole, totals, smoothing)
                self._without_fold[name] = [
                    self._outcomes.effects(whole - own, totals - own_totals, smoothing)
                    for own, own_totals in zip(folds, self._totals, strict=True)
                ]
            if (joint := encoder.joint_effects_.get(name)) is not None:  # new terms add nothing
                encoder.joint_effects_[name] = np.insert(
                    joint, [-1] * (count + 1 - len(joint)), 0, 0
                )

    def rescore(self, features: Features, folds: NDArray[Any]) -> Features:
        """Give rows that were added the scores that their own targets have no part in."""
        numbers, keys = features.numbers.copy(), self._encoder.scales_.keys
        for name, by_fold in self._without_fold.items():
            first = keys.index((name, "score 1"))
            for fold, effects in enumerate(by_fold):
                rows = np.flatnonzero(folds == fold)
                columns = slice(first, first + effects.shape[1])
                numbers[rows, columns] = scores(features.terms[name][rows], effects)
        return features._replace(numbers=numbers)
