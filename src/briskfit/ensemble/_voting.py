"""Voting: the weighted mean, or majority, of different estimators fitted to the same data."""

import functools
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target

from briskfit._core import params
from briskfit._core.kernel import Array
from briskfit._core.targets import check_target, encode_labels
from briskfit.ensemble._members import Votes, is_small, one_hot, run_members
from briskfit.ensemble._named import NamedEnsemble, fit_member


class _Voting(NamedEnsemble):
    _rules = NamedEnsemble._rules | {"weights": params.NONE | params.ARRAY}
    weights: Any

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Fit a clone of each estimator. ``sample_weight`` goes to all of them."""
        active, routed = self._active(), self._route(fit_params)
        self._says(list(active))
        y, calls = self._learn_target(y), []
        for place, (name, member) in enumerate(zip(active, self._clones(active), strict=True), 1):
            label = f"[Voting] ({place} of {len(active)}) Processing {name}" if self.verbose else ""
            calls.append(functools.partial(fit_member, member, X, y, routed[name], label))
        in_turn = self.verbose or is_small(X)  # so reports come in order
        members = run_members(calls, active, self.n_jobs, in_turn=in_turn)
        self._adopt(active, members)
        return self

    def _learn_target(self, y: Any) -> Array:
        return column_or_1d(y, warn=True)

    def _says(self, names: list[str]) -> Array:
        if self.weights is None:
            return np.ones(len(names))
        if len(self.weights) != len(self.estimators):
            raise ValueError(
                f"There are {len(self.weights)} weights for {len(self.estimators)} estimators; "
                "give one for each."
            )
        by_name = dict(zip(self._pairs(), self.weights, strict=True))
        says = np.array([by_name[name] for name in names], float)
        if not 0 < says.sum() < np.inf:
            raise ValueError(f"weights must have a positive, finite sum; got {says.tolist()}.")
        return says

    def _ask(self, X: Any, method: str) -> list[Array]:
        self._require("estimators_")
        return [getattr(member, method)(X) for member in self.estimators_]

    def transform(self, X: Any) -> Array:
        """Each estimator's predictions, side by side."""
        return np.column_stack(self._ask(X, "predict"))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns of `transform`."""
        self._input_names(input_features)
        return np.array(self._output_names([1] * len(self._names)), object)


class VotingRegressor(RegressorMixin, _Voting):
    """The weighted mean of several regressors.

    Parameters
    ----------
    estimators : list of (name, estimator)
        An estimator may be "drop".
    weights : one number per estimator, optional
    n_jobs : int or None
        Threads, all by default. Around another library's estimator: joblib's workers, by default 1.
    verbose : bool

    Attributes
    ----------
    estimators_, named_estimators_ : the fitted clones, as a list and by name

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> members = [("mean", DummyRegressor()), ("median", DummyRegressor(strategy="median"))]
    >>> VotingRegressor(members).fit([[0], [0], [0]], [0, 0, 6]).predict([[0]])
    array([1.])
    """

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        *,
        weights: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_params(locals())

    def predict(self, X: Any) -> Array:
        """The weighted mean of the estimators' predictions."""
        return np.average(self._ask(X, "predict"), axis=0, weights=self._says(self._names))


class VotingClassifier(ClassifierMixin, _Voting):
    """The weighted vote of several classifiers. A tie goes to the one that is listed first.

    See `VotingRegressor` for the other parameters and attributes.

    Parameters
    ----------
    voting : {"hard", "soft"}
        Whether to count predicted classes or to average probabilities.
    flatten_transform : bool
        Whether soft voting's `transform` is 2-D, or has shape (estimators, rows, classes).

    Examples
    --------
    >>> from briskfit.tree import DecisionTreeClassifier
    >>> members = [(f"depth{n}", DecisionTreeClassifier(max_depth=n)) for n in (1, 2, 3)]
    >>> VotingClassifier(members).fit([[0], [1], [2]], ["a", "b", "a"]).predict([[1]]).tolist()
    ['b']
    """

    _rules = _Voting._rules | {
        "voting": params.one_of("hard", "soft"),
        "flatten_transform": params.BOOLEAN,
    }
    voting: str
    flatten_transform: bool

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        *,
        voting: str = "hard",
        weights: Any = None,
        n_jobs: int | None = None,
        flatten_transform: bool = True,
        verbose: bool = False,
    ) -> None:
        self._keep_params(locals())

    def _learn_target(self, y: Any) -> Array:
        if type_of_target(y, input_name="y").startswith(("multilabel", "multiclass-")):
            raise NotImplementedError("VotingClassifier takes a single column of labels as y.")
        y = check_target(self, y, len(np.asarray(y)), numeric=False)
        self.classes_, codes = encode_labels(y)
        return codes

    @property
    def le_(self) -> LabelEncoder:
        """What turns classes into the numbers that the estimators were fitted to."""
        self._require("estimators_")
        return LabelEncoder().fit(self.classes_)

    def _count(self, X: Any) -> Array:
        if self.voting == "soft":
            ballots = self._ask(X, "predict_proba")
        else:
            ballots = [one_hot(codes, len(self.classes_)) for codes in self._ask(X, "predict")]
        votes = Votes()
        for ballot, say in zip(ballots, self._says(self._names), strict=True):
            votes.add(ballot, say)
        return votes.mean()

    def predict(self, X: Any) -> Array:
        """The class that wins the vote."""
        winners = self._count(X).argmax(axis=1)
        return self.classes_[winners]

    def _is_soft(self) -> bool:
        if self.voting == "hard":
            raise AttributeError(
                "Hard votes give no probabilities; predict_proba needs voting='soft'."
            )
        return True

    @available_if(_is_soft)
    def predict_proba(self, X: Any) -> Array:
        """The weighted mean of the estimators' probabilities."""
        return self._count(X)

    def transform(self, X: Any) -> Array:
        """Each estimator's probabilities or, with hard voting, the numbers of its classes."""
        if self.voting == "hard":
            return super().transform(X)
        chances = self._ask(X, "predict_proba")
        return np.hstack(chances) if self.flatten_transform else np.array(chances)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns of `transform`."""
        names = super().get_feature_names_out(input_features)
        if self.voting == "hard":
            return names
        if not self.flatten_transform:
            raise ValueError(
                "With flatten_transform=False the output has three axes, and no columns to name."
            )
        return np.array(self._output_names([len(self.classes_)] * len(names)), object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags
