"""Naive Bayes for categories."""

import itertools
from typing import Any

import numpy as np
from scipy.special import rel_entr

from briskfit._core import params
from briskfit._core.estimator import expect, expect_array
from briskfit._core.kernel import Array, readonly
from briskfit.naive_bayes._base import Labels, Scorer, tally_dense
from briskfit.naive_bayes._discrete import Discrete, log_shares
from briskfit.naive_bayes._kernels import category_scores, count_categories, find_largest

_MOST_COUNTS = 1 << 28


class CategoricalNB(Discrete):
    """Naive Bayes for columns of categories, numbered from 0.

    A missing cell, or a number beyond those of training, leaves its column out for that row.
    The other parameters are those of `MultinomialNB`, with one ``alpha`` for all columns.

    Parameters
    ----------
    min_categories : int, array of shape (n_features,) or None, default=None
        The least number of categories that each column has.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : ndarray of shape (n_classes,)
        The labels, the weight of their rows, and their log probabilities.
    n_categories_ : ndarray of shape (n_features,)
        The number of categories of each column.
    category_count_, feature_log_prob_ : list of ndarray of shape (n_classes, n_categories)
        For each column, its categories' counts and log probabilities.

    Examples
    --------
    >>> model = CategoricalNB().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 1, 1])
    >>> model.predict_proba([[0, 2]]).round(2)
    array([[0.75, 0.25]])
    """

    _rules = {**Discrete._rules, "alpha": params.real(0)}
    n_categories_: Array
    category_count_: list[Array]

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def _tally(self, X: Array, labels: Labels, first: bool) -> None:
        sizes = self._count_categories(X, labels)
        sizes = sizes if first else np.maximum(sizes, self.n_categories_)
        edges = np.append(0, sizes.cumsum())

        def add(block: Array, codes: Array, weights: Array, sums: Array) -> None:
            count_categories(block, codes, weights, edges, sums)

        parts, _ = tally_dense(X, labels, (labels.n_classes, edges[-1]), add, self.n_jobs)
        sums = sum(parts[1:], parts[0])
        counts = [sums[:, start:stop] for start, stop in itertools.pairwise(edges.tolist())]
        for new, old in zip(counts, [] if first else self.category_count_, strict=False):
            new[:, : old.shape[1]] += old
        self.n_categories_, self.category_count_ = sizes, counts

    def _count_categories(self, X: Array, labels: Labels) -> Array:
        def add(block: Array, codes: Array, weights: Array, largest: Array) -> int:
            return find_largest(block, weights, largest)

        parts, met = tally_dense(X, labels, X.shape[1:], add, self.n_jobs)
        self._refuse(X, met)
        least = np.asarray(1 if self.min_categories is None else self.min_categories)
        if least.dtype.kind not in "iu":
            raise ValueError(f"min_categories must be whole numbers, not {least.dtype}.")
        if least.shape not in ((), (1,), X.shape[1:]):
            raise ValueError(
                f"min_categories needs one count, or one for each of {X.shape[1]} columns; its "
                f"shape is {least.shape}."
            )
        sizes = np.maximum(np.floor(np.max(parts, axis=0)) + 1, least)
        if sizes.max() > _MOST_COUNTS or sizes.sum() * labels.n_classes > _MOST_COUNTS:
            raise ValueError(
                f"Column {sizes.argmax()} would have {sizes.max():.6g} categories, too many to "
                "count. Number them from 0 with OrdinalEncoder, or use MixedNB."
            )
        return sizes.astype(np.int64)

    def _estimate(self) -> None:
        alpha = self._check_alpha()
        self._estimate_prior()
        self.feature_log_prob_ = [
            log_shares(smoothed, smoothed.sum(axis=1, keepdims=True), smoothed.shape[1])
            for smoothed in (counts + alpha for counts in self.category_count_)
        ]

    def _scorer(self, X: Array) -> Scorer:
        tables = self.feature_log_prob_
        expect(len(tables) == X.shape[1], "feature_log_prob_ needs a table for each column")
        table = readonly(np.concatenate(tables, axis=1).T, np.float64)
        expect_array("feature_log_prob_", table, np.float64, None, len(self.classes_))
        edges = np.cumsum([0, *(each.shape[1] for each in tables)])

        def score(rows: slice) -> Array:
            block = readonly(X[rows], np.float64)
            scores = np.zeros((len(block), table.shape[1]))
            self._refuse(block, category_scores(block, edges, table, scores))
            return scores

        return score

    def _evidence(self, others: Array) -> Array:
        shares = map(np.exp, self.feature_log_prob_)
        return np.column_stack([rel_entr(own, others @ own).sum(axis=1) for own in shares])

    def _check_state(self) -> None:
        super()._check_state()
        expect_array("n_categories_", self.n_categories_, np.int64, self.n_features_in_)
        for name in "category_count_", "feature_log_prob_":
            for table, size in zip(getattr(self, name), self.n_categories_, strict=True):
                expect_array(name, table, np.floating, len(self.classes_), size)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags
