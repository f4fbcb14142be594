"""What every naive Bayes model does: tally the rows, estimate, and apply Bayes' rule in logs."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone

from briskfit._core import passes
from briskfit._core.batches import Batch, as_batches
from briskfit._core.blas import serial_blas
from briskfit._core.estimator import Estimator, expect_array
from briskfit._core.inputs import check_features
from briskfit._core.kernel import Array, readonly
from briskfit._core.multinomial import softmax
from briskfit._core.online import declared_classes
from briskfit._core.sharing import Candidate, SharedFit, SharesWork
from briskfit._core.targets import check_target, check_weights, encode_labels
from briskfit._core.threads import blocks, checkpoint, run
from briskfit.naive_bayes._kernels import best_classes, odds_to_best

#: Gives, for a slice of the rows, a new array with the log-likelihood of each class.
Scorer = Callable[[slice], Array]

CELLS_PER_BLOCK = 1 << 18
NUMBER_TYPES = (np.float64, np.float32, np.int64, np.int32, np.uint8, np.bool_)
_MOST_PARTS = 16
_NEGLIGIBLE = -100.0  # log odds that are lost in a sum; far lower ones are slow to exponentiate


class Labels(NamedTuple):
    codes: Array
    weights: Array
    n_classes: int


def slices(count: int, cells_each: int) -> list[slice]:
    """Blocks of rows, or of columns, that stay in the cache."""
    return [slice(*block) for block in blocks(count, CELLS_PER_BLOCK // max(1, cells_each))]


def tally_dense(
    X: Array, labels: Labels, shape: tuple[int, ...], add: Callable[..., Any], n_jobs: int | None
) -> tuple[list[Array], int]:
    """Run ``add(rows, codes, weights, sums)`` over X, into a few separate arrays of sums.

    Also returns the union of the flags that ``add`` gives.
    """
    chunks = slices(*X.shape)
    n_parts = min(_MOST_PARTS, 1 + X.size // (32 * int(np.prod(shape))))

    def tally(part: tuple[int, int]) -> tuple[Array, int]:
        sums, met = np.zeros(shape), 0
        for rows in chunks[part[0] : part[1]]:
            checkpoint()
            block = readonly(X[rows], np.float64)
            met |= add(block, labels.codes[rows], labels.weights[rows], sums) or 0
        return sums, met

    parts, flags = zip(
        *run(tally, blocks(len(chunks), -(-len(chunks) // n_parts)), n_jobs), strict=True
    )
    return list(parts), int(np.bitwise_or.reduce(flags))


def log(values: Any) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(values)


def check_priors(priors: Any, n_classes: int, *, sum_to_one: bool) -> Array:
    priors = np.array(priors, np.float64)
    if priors.shape != (n_classes,):
        raise ValueError(f"Each of {n_classes} classes needs one prior; got {priors}.")
    if sum_to_one and not np.isclose(priors.sum(), 1):
        raise ValueError(f"The priors add up to {priors.sum()}, not to 1.")
    if not (np.isfinite(priors).all() and priors.min() >= 0):
        raise ValueError(f"A prior is negative or not finite: {priors}.")
    return priors


class NaiveBayes(ClassifierMixin, Estimator):
    """Subclasses give the likelihoods; this class turns them into answers."""

    classes_: Array
    class_count_: Array
    n_features_in_: int
    n_jobs: int | None

    @abstractmethod
    def _check_X(self, X: Any, reset: bool) -> Any: ...

    @abstractmethod
    def _scorer(self, X: Any) -> Scorer: ...

    @abstractmethod
    def _log_prior(self) -> Array: ...

    @abstractmethod
    def _evidence(self, others: Array) -> Array:
        """How far each feature sets each class apart from its row of ``others``, a mixture."""

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        best = self._respond(X, _best)
        return np.asarray(self.classes_)[best]

    def predict_joint_log_proba(self, X: Any) -> Array:
        """``log P(row, class)``, with a column for each class."""
        return self._respond(X, np.add)

    def predict_log_proba(self, X: Any) -> Array:
        """``log P(class | row)``, with a column for each class."""
        return self._respond(X, _log_posterior)

    def predict_proba(self, X: Any) -> Array:
        """``P(class | row)``, with a column for each class."""
        return self._respond(X, _posterior)

    def top_features(
        self, n: int = 10, feature_names: Any = None
    ) -> dict[Any, list[tuple[Any, float]]]:
        """For each class, the ``n`` features that best tell it from the rest, with their scores.

        A score is a Kullback-Leibler divergence, in nats, of the class from the other classes
        together. Names come from ``feature_names``, such as a vectorizer's
        ``get_feature_names_out()``, or else from the training frame.
        """
        self._require("class_count_")
        if feature_names is None:
            numbered = [f"x{column}" for column in range(self.n_features_in_)]
            feature_names = getattr(self, "feature_names_in_", numbered)
        names = np.asarray(feature_names, object)
        if names.shape != (self.n_features_in_,):
            raise ValueError(f"Got {names.size} feature_names for {self.n_features_in_} features.")
        if np.count_nonzero(self.class_count_) < 2 or n < 0:
            raise ValueError("top_features needs two classes or more, and an n of 0 or more.")
        others = self.class_count_ * (1 - np.eye(len(self.classes_)))
        with serial_blas:
            evidence = self._evidence(others / others.sum(axis=1, keepdims=True))
        ranks = np.argsort(-evidence, axis=1, kind="stable")[:, :n]
        return {
            label: [(names[at], float(scores[at])) for at in best if scores[at] > 0]
            for label, scores, best in zip(self.classes_.tolist(), evidence, ranks, strict=True)
        }

    def _respond(self, X: Any, finish: Callable[[Array, Array], Array]) -> Array:
        self._require("classes_")
        X = self._check_X(X, reset=False)
        score, log_prior = self._scorer(X), readonly(self._log_prior(), np.float64)
        expect_array("The prior", log_prior, np.float64, len(self.classes_))

        def answer(rows: slice) -> Array:
            return finish(score(rows), log_prior)

        n_rows = X.shape[0]
        answers = run(
            answer, slices(n_rows, X.size // (2 * n_rows) + 4 * len(self.classes_)), self.n_jobs
        )
        return answers[0] if len(answers) == 1 else np.concatenate(answers)

    def _check_labels(
        self, y: Any, weights: Any, n_rows: int, classes: Any = None
    ) -> tuple[Array, Labels]:
        """The classes, found in ``y`` unless they are given, and each row's class and weight."""
        found, codes = encode_labels(check_target(self, y, n_rows, numeric=False))
        if classes is not None:
            numbers = {label: number for number, label in enumerate(classes.tolist())}
            if strangers := [label for label in found.tolist() if label not in numbers]:
                raise ValueError(f"y holds {strangers}, which are not among the classes {classes}.")
            found, codes = classes, np.array([numbers[label] for label in found.tolist()])[codes]
        weights = check_weights(weights, n_rows)
        weights = np.ones(n_rows) if weights is None else weights
        return found, Labels(readonly(codes, np.int32), readonly(weights), len(found))

    def _check_state(self) -> None:
        expect_array("class_count_", self.class_count_, np.floating, len(self.classes_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _best(scores: Array, log_prior: Array) -> Array:
    best = np.empty(len(scores), np.intp)
    best_classes(scores, log_prior, best)
    return best


def _posterior(scores: Array, log_prior: Array) -> Array:
    odds_to_best(scores, log_prior)
    softmax(scores)
    return scores


def _log_posterior(scores: Array, log_prior: Array) -> Array:
    odds_to_best(scores, log_prior)
    odds = np.maximum(scores, _NEGLIGIBLE)
    scores -= np.log(np.einsum("ij->i", np.exp(odds, out=odds)))[:, None]
    return scores


class Tallied(SharesWork, NaiveBayes):
    """A model that is estimated from sums over rows, so that batches and searches reuse them.

    Sums are replaced and never changed in place: a failed batch leaves the model as it was, and
    the candidates of a search can hold the same arrays.
    """

    #: The parameters that only `_estimate` reads.
    _smoothing: ClassVar[frozenset[str]]

    @abstractmethod
    def _tally(self, X: Any, labels: Labels, first: bool) -> None:
        """Set the sums from these rows, plus those so far unless ``first``."""

    @abstractmethod
    def _estimate(self) -> None:
        """Set the distributions and the priors from the sums."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from all the rows at once. NaN is a missing cell."""
        self._add_all(X, y, sample_weight)
        self._estimate()
        return self

    def _add_all(self, X: Any, y: Any, weights: Any) -> None:
        if (batches := as_batches(X, y, weights)) is None:
            self._add_rows(X, y, weights, None, first=True)
            return
        self._check_params()
        kinds = ("csr",) if self.__sklearn_tags__().input_tags.sparse else ()
        options = {"dtypes": NUMBER_TYPES, "sparse": kinds, "finite": False}
        rows = passes.checked(self, batches, numeric=False, **options)
        add = partial(_add_batch, passes.count_classes(self, batches).classes)
        self.__dict__.update(vars(rows.fold(add, clone(self))))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch of rows. The first call must list all ``classes``."""
        first = not hasattr(self, "classes_")
        listed = declared_classes(None if first else self.classes_, classes)
        self._add_rows(X, y, sample_weight, listed, first)
        self._estimate()
        return self

    def _add_rows(self, X: Any, y: Any, weights: Any, classes: Any, first: bool) -> None:
        self._check_params()
        X = self._check_X(X, reset=first)
        classes, labels = self._check_labels(y, weights, X.shape[0], classes)
        self._tally(X, labels, first)
        totals = np.bincount(labels.codes, labels.weights, len(classes))
        self.classes_, self.class_count_ = classes, totals if first else totals + self.class_count_

    def _check_X(self, X: Any, reset: bool) -> Any:
        return check_features(self, X, reset=reset, dtypes=NUMBER_TYPES, finite=False)

    def _shared_params(self, params: Mapping[str, Any]) -> frozenset[str]:
        return self._smoothing.intersection(params)

    def _fit_shared(
        self, X: Any, y: Any, candidates: Sequence[Candidate], **fit_params: Any
    ) -> SharedFit:
        return _SharedTally(copy.copy(self), candidates, X, y, **fit_params)


def _add_batch(classes: Array, model: Tallied, batch: Batch) -> Tallied:
    model = copy.copy(model)  # a worker may have to do this again
    model._add_rows(*batch, classes, first=not hasattr(model, "classes_"))
    return model


class _SharedTally(SharedFit):
    def __init__(
        self,
        model: Tallied,
        candidates: Sequence[Candidate],
        X: Any,
        y: Any,
        sample_weight: Any = None,
    ) -> None:
        super().__init__(candidates)
        model._add_all(X, y, sample_weight)
        self._tallied, self.classes_ = model, model.classes_

    def model(self, index: int) -> Tallied:
        model = copy.copy(self._tallied)
        model.__dict__.update(self.candidates[index])
        model._estimate()
        return model
