"""One member of a bagging ensemble: fit it to its draw, and ask it about its columns."""

from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from briskfit._core.kernel import Array
from briskfit.ensemble._draws import Draws
from briskfit.ensemble._members import one_hot, seeded_clone
from briskfit.ensemble._reweighted import is_our_tree
from briskfit.tree._categories import read_features

_SMALL_CELLS = 1 << 21  # up to this size, sparse rows are made dense once for all the trees


def _columns(X: Any, features: Array) -> Any:
    return X if np.array_equal(features, np.arange(X.shape[1])) else X[:, features]


def fit_member(
    base: Any, X: Any, y: Array, given: Any, draws: Draws, weighs: bool, key: int, features: Array
) -> Any:
    member, X = seeded_clone(base, key), _columns(X, features)
    if weighs:
        member.fit(X, y, **given, sample_weight=draws.counts(key))
        return member
    rows = draws.rows(key)
    per_row = {name for name, value in given.items() if np.shape(value)[:1] == (len(y),)}
    given = {**given, **{name: _safe_indexing(given[name], rows) for name in per_row}}
    member.fit(X[rows], y[rows], **given)
    return member


def ask_member(
    X: Any, method: str, given: Any, n_classes: int, member: Any, features: Array
) -> Array:
    """A member's answer; for classes, their shares, with a column for those that it never saw."""
    answer = getattr(member, method)(_columns(X, features), **given)
    return _for_all_classes(answer, method, n_classes, member)


def is_plain_tree(member: Any) -> bool:
    """Whether `ask_tree` serves: the member is one of our trees, without category columns."""
    return is_our_tree(member) and member._categories is None


def read_for_trees(owner: Any, X: Any) -> Any:
    X = read_features(owner, X, None)
    if isinstance(X, np.ndarray) or X.shape[0] * X.shape[1] > _SMALL_CELLS:
        return X
    return X.toarray()


def ask_tree(X: Any, method: str, n_classes: int, member: Any, features: Array) -> Array:
    """`ask_member` on rows from `read_for_trees`, which no member need check again."""
    answer = member._answer(member._walk(_columns(X, features)), method)
    return _for_all_classes(answer, method, n_classes, member)


def _for_all_classes(answer: Array, method: str, n_classes: int, member: Any) -> Array:
    if n_classes and method == "predict":
        return one_hot(answer, n_classes)
    if method != "predict_proba" or answer.shape[1] == n_classes:
        return answer
    shares = np.zeros((len(answer), n_classes))
    shares[:, member.classes_] = answer[:, : len(member.classes_)]
    return shares
