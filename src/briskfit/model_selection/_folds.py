"""List a splitter's folds. scikit-learn's stratified ones take rows × classes steps; ours sort."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn.utils import check_random_state

from briskfit._core.kernel import Array
from briskfit._core.targets import encode_labels
from briskfit.model_selection._data import Fold, Params, length

#: A fold that tests less than one row in this many lists its training rows only when asked.
MANY_FOLDS = 32


class _AllBut(Sequence[Array]):
    """A fold that trains on every row that it does not test."""

    def __init__(self, test: Array, n_rows: int) -> None:
        self._test, self._n_rows = test, n_rows

    def __len__(self) -> int:
        return 2

    def __getitem__(self, side: Any) -> Any:
        if range(2)[side]:
            return self._test
        trains = np.ones(self._n_rows, bool)
        trains[self._test] = False
        return np.flatnonzero(trains)


def list_folds(cv: Any, X: Any, y: Any, params: Params) -> list[Fold]:
    if type(cv) is StratifiedKFold and params.get("groups") is None:
        labels = np.asarray(y)
        if labels.shape == (length(X),) and (numbers := _stratify(cv, labels)) is not None:
            tests = (numbers == fold for fold in range(cv.n_splits))
            return [_fold(~test, test) for test in tests]
    return [_fold(train, test) for train, test in cv.split(X, y, **params)]


def _fold(train: Any, test: Any) -> Fold:
    """Kept as arrays, the training rows of leave-one-out would take rows² of memory."""
    train, test = _row_numbers(train), _row_numbers(test)
    n_rows = train.size + test.size
    if 0 < MANY_FOLDS * test.size < n_rows and test.dtype.kind == "i" and test.max() < n_rows:
        short = _AllBut(test, n_rows)
        if test.min() >= 0 and np.array_equal(short[0], train):
            return short
    return train, test


def _row_numbers(rows: Any) -> Array:
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows


def _stratify(cv: Any, labels: Array) -> Array | None:
    """The fold that ``cv`` would test each row in, or None where it would raise.

    Line the rows up by class, in order of first appearance, and deal out the folds' numbers in
    turn. Each class then hands the numbers that it got to its rows, in ascending or random order.
    """
    try:
        codes = encode_labels(labels)[1]
    except ValueError:
        return None
    _, first_rows, sizes = np.unique(codes, return_index=True, return_counts=True)
    if sizes.max(initial=0) < cv.n_splits:
        return None
    if sizes.min() < cv.n_splits:  # the splitter gives its own warning, which users may filter
        few = np.repeat([0, 1], [sizes.min(), cv.n_splits])
        next(StratifiedKFold(cv.n_splits).split(few, few))
    classes = first_rows[codes]
    order = np.argsort(classes, kind="stable")
    dealt = np.arange(len(order)) % cv.n_splits
    dealt = np.sort(classes[order] * cv.n_splits + dealt) % cv.n_splits
    if cv.shuffle:
        random = check_random_state(cv.random_state)
        for hand in np.split(dealt, sizes[np.argsort(first_rows)].cumsum()[:-1]):
            random.shuffle(hand)
    numbers = np.empty_like(dealt)
    numbers[order] = dealt
    return numbers
