"""From a typed table to the matrix that a learner takes."""

import copy
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, Self

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from briskfit._core.estimator import Estimator, expect, expect_array
from briskfit._core.params import BOOLEAN, NONE, instance, one_of
from briskfit._core.targets import check_target
from briskfit._core.threads import run
from briskfit.tables._converters import CONVERTERS, Categories, Converter, Dates, Parts, one_hot
from briskfit.tables._evidence import Outcomes, inner_folds, scores
from briskfit.tables._forms import Features, Key, Scales, dense, relevance
from briskfit.tables._joint import add_up, joint_effects, residuals
from briskfit.tables._pairs import Pair, combine, find_pairs
from briskfit.tables._problems import TableError, listed, no_such
from briskfit.tables._usable import is_named_as_code

SPARSE_FORMS = ("sparse", "counts")
TREE_FORMS = ("codes", "all-codes")
FORMS = (*TREE_FORMS, "scaled", "weighted", "ramps", *SPARSE_FORMS)

_MOST_DATES = 5  # whose differences become features
_MOST_JOINT_OUTCOMES = 8
_MOST_CELLS = 500_000  # to weigh features by
_ROWS_WORTH_THREADS = 5_000

Numbers = dict[Key, NDArray[Any]]


class TableEncoder(TransformerMixin, Estimator):
    """Make features from a typed Polars frame, learning from the training rows alone.

    Parameters
    ----------
    form : str, default="codes"
        "codes" is for trees: numbers with NaN, and category codes marked in ``categorical_``.
        "all-codes" has codes for a wide column's commoner categories too.
        "scaled" is standardised, filled in and one-hot. "weighted" is for distances: as "scaled",
        with each feature stretched by how much it tells of the target. "ramps" is for networks: as
        "scaled", with a ramp between each two quantiles of a number. In these five, text and wide
        categories become a few scores of what they say about the target.
        "sparse" is for linear models: as "scaled", but with a column per word and category.
        "counts" is for naive Bayes: as "sparse", with numbers cut into bins, so never negative.
    kinds : dict, optional
        "number", "category", "text" or "date" by column, or "phrases" for text whose pairs of words
        count too. Others go by their data type.
    classes : bool, default=True
        Whether ``y`` holds classes or numbers.

    Attributes
    ----------
    categorical_ : ndarray of bool
        Which features are category codes.

    Notes
    -----
    ``fit_transform`` scores each training row without its own target, so it differs from ``fit``
    followed by ``transform``, and is the one to train on.

    Examples
    --------
    >>> frame = pl.DataFrame({"age": [30, None, 50], "port": ["b", "a", None]})
    >>> TableEncoder().fit_transform(frame).tolist()
    [[30.0, 1.0], [nan, 0.0], [50.0, nan]]
    """

    _rules = {"form": one_of(*FORMS), "kinds": NONE | instance(Mapping), "classes": BOOLEAN}

    def __init__(
        self, form: str = "codes", *, kinds: Mapping[str, str] | None = None, classes: bool = True
    ) -> None:
        self.form = form
        self.kinds = kinds
        self.classes = classes

    def fit(self, X: pl.DataFrame, y: Any = None) -> Self:
        self.learn(X, self._checked_target(X, y))
        return self

    def fit_transform(self, X: pl.DataFrame, y: Any = None) -> Any:
        return self.shape(self.learn(X, self._checked_target(X, y)))

    def transform(self, X: pl.DataFrame) -> Any:
        _check_frame(X)
        return self.shape(self.extract(X))

    def _checked_target(self, X: pl.DataFrame, y: Any) -> Any:
        _check_frame(X)
        expect(X.height and X.width, "The table needs at least one row and one column.")
        return y if y is None else check_target(self, y, X.height, numeric=not self.classes)

    def as_form(self, form: str) -> Self:
        """This fitted encoder, for another form. One of a sparse form has learned no scores."""
        other = copy.copy(self)
        other.form = form
        return other

    def learn(self, X: pl.DataFrame, y: Any = None, twins: Any = None) -> Features:
        """Fit, and give the training rows' features, which `shape` turns into any form.

        No row's score depends on the target of a row that has the same number in ``twins``, which
        by default are the rows that equal it.
        """
        self._check_params()
        outcomes = None if y is None else Outcomes(np.asarray(y), self.classes)
        self.converters_: dict[str, Converter] = {
            column.name: CONVERTERS[self._kind(column, outcomes)]() for column in X
        }
        numbers, codes, terms = self._convert(X, "fit")
        self.coded_, self.termed_ = list(codes), list(terms)
        keys = [key for key, values in numbers.items() if _varies(values)] or list(numbers)[:1]
        self.n_plain_ = len(keys)  # pairs and scores come after these
        self.effects_: dict[str, NDArray[Any]] = {}
        self.joint_effects_: dict[str, NDArray[Any]] = {}
        features = Features(_columns(numbers, keys, X.height), codes, terms)
        self.scales_ = Scales(keys, features.numbers)
        self.pairs_: list[Pair] = []
        learned: Numbers = {}
        if outcomes is not None and self.form not in SPARSE_FORMS:
            dates = self._dates
            plain = {name: numbers[name, ""] for name, part in keys if not (part or name in dates)}
            self.pairs_ = find_pairs(plain)
            learned = self._combined(numbers)
            if terms:
                folds = inner_folds(first_of_equal_rows(X) if twins is None else twins)
                learned |= self._learn_scores(features, outcomes, folds)
        if learned:
            keys = keys + list(learned)
            features = features._replace(numbers=_columns(numbers | learned, keys, X.height))
            self.scales_ = Scales(keys, features.numbers)
        self.weights_ = None if y is None else self._weigh(features, np.asarray(y))
        telling = np.ones(len(keys)) if self.weights_ is None else self.weights_
        self.scales_.choose_ramps(np.argsort(-telling[: self.n_plain_], kind="stable").tolist())
        return features

    def extract(self, X: pl.DataFrame) -> Features:
        """The features of new rows."""
        self._require("converters_")
        if absent := sorted(self.converters_.keys() - set(X.columns)):
            raise TableError(f"The table lacks {listed(absent)}.")
        numbers, codes, terms = self._convert(X, "convert")
        numbers |= self._combined(numbers) | _name_scores(
            {name: scores(terms[name], each) for name, each in self.effects_.items()},
            {name: add_up(terms[name], each) for name, each in self.joint_effects_.items()},
        )
        return Features(_columns(numbers, self.scales_.keys, X.height), codes, terms)

    def shape(self, features: Features) -> Any:
        """The matrix of this encoder's form."""
        if self.form in TREE_FORMS:
            codes = [np.where(each < 0, np.nan, each) for each in features.codes.values()]
            codes += [each.common_codes(features.terms[name]) for name, each in self._wide.items()]
            return np.vstack([features.numbers.T, *codes]).T
        numbers, scales = features.numbers[:, : self._n_numbers], self.scales_
        blocks = scales.binned(numbers) if self.form == "counts" else scales.standardised(numbers)
        blocks += scales.ramps(numbers) if self.form == "ramps" else []
        for name, each in features.codes.items():
            blocks.append(one_hot(each, len(self.converters_[name].labels())))
        if self.form == "counts" or (self.form == "sparse" and features.terms):
            return sp.hstack([*map(sp.csr_array, blocks), *features.terms.values()], format="csr")
        matrix = dense(blocks, np.float32 if self.form == "ramps" else np.float64)
        if self.form == "weighted" and self.weights_ is not None:
            matrix *= self.weights_
        return matrix

    @property
    def categorical_(self) -> NDArray[np.bool_]:
        places = np.arange(sum(1 for _ in self.sources()))
        return (places >= self._n_numbers) & (self.form in TREE_FORMS)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        return np.array(
            [f"{name} ({part})" if part else name for name, part in self.sources()], object
        )

    def sources(self) -> Iterator[Key]:
        """For each feature, the column that it comes from and which part of it it is."""
        if self.form in TREE_FORMS:
            yield from self.scales_.keys
            yield from ((name, "") for name in (*self.coded_, *self._wide))
            return
        if self.form == "counts":
            yield from self.scales_.binned_keys(self._n_numbers)
        else:
            yield from self.scales_.standardised_keys(self._n_numbers)
        if self.form == "ramps":
            yield from self.scales_.ramp_keys()
        for name in self.coded_ + self.termed_ * (self.form in SPARSE_FORMS):
            yield from ((name, label) for label in self.converters_[name].labels())

    @property
    def _n_numbers(self) -> int:
        return self.n_plain_ if self.form in SPARSE_FORMS else len(self.scales_.keys)

    @property
    def _wide(self) -> dict[str, Categories]:
        """The columns of many categories that this form gives codes to."""
        if self.form != "all-codes":
            return {}
        termed = {name: self.converters_[name] for name in self.termed_}
        return {name: each for name, each in termed.items() if isinstance(each, Categories)}

    @property
    def _dates(self) -> list[str]:
        return [name for name, each in self.converters_.items() if isinstance(each, Dates)]

    def _combined(self, numbers: Numbers) -> Numbers:
        found = (combine(pair, numbers[pair[0], ""], numbers[pair[1], ""]) for pair in self.pairs_)
        return {
            (pair[0], part): each for pair, (part, each) in zip(self.pairs_, found, strict=True)
        }

    def _kind(self, column: pl.Series, outcomes: Outcomes | None) -> str:
        kind = "number" if column.dtype.is_numeric() else "category"
        kind = "date" if column.dtype in (pl.Date, pl.Datetime) else kind
        kind = (self.kinds or {}).get(column.name, kind)
        if kind not in CONVERTERS:
            raise no_such("kind", str(kind), CONVERTERS)
        if kind != "number" or not column.dtype.is_numeric() or not (column % 1 == 0).all():
            return kind
        if is_named_as_code(column.name):
            return "code"
        jumps = outcomes is not None and outcomes.jump_between(column.cast(pl.Float64).to_numpy())
        return "code" if jumps else kind

    def _convert(self, X: pl.DataFrame, method: str) -> tuple[Numbers, dict, dict]:
        """Every column's parts, gathered by sort."""
        columns, names = X.to_dict(), list(self.converters_)
        converted: list[Parts] = run(
            lambda name: getattr(self.converters_[name], method)(columns[name]),
            names,
            None if X.height > _ROWS_WORTH_THREADS else 1,
        )
        parts = dict(zip(names, converted, strict=True))
        numbers = {
            (name, part): each for name in names for part, each in parts[name].numbers.items()
        }
        for first, second in combinations(self._dates[:_MOST_DATES], 2):
            seconds = numbers[second, ""] - numbers[first, ""]
            numbers[second, f"days after {first}"] = seconds / 86_400
        codes = {name: each.codes for name, each in parts.items() if each.codes is not None}
        terms = {name: each.terms for name, each in parts.items() if each.terms is not None}
        return numbers, codes, terms

    def _learn_scores(self, features: Features, outcomes: Outcomes, folds: Any) -> Numbers:
        """Scores of each column of terms: from its terms one by one, and from all together."""
        alone, together = {}, {}
        terms = features.terms

        def learn_alone() -> None:
            for name in terms:
                smoothing = self.converters_[name].smoothing
                self.effects_[name], alone[name] = outcomes.learn(terms[name], smoothing, folds)

        def learn_together() -> None:
            if outcomes.columns.shape[1] <= _MOST_JOINT_OUTCOMES:
                left = residuals(self.as_form("scaled").shape(features), outcomes.columns)
                found = joint_effects(list(terms.values()), left, folds)
                for name, pair in zip(terms, found, strict=True):
                    self.joint_effects_[name], together[name] = pair

        run(lambda step: step(), [learn_together, learn_alone])
        return _name_scores(alone, together)

    def _weigh(self, features: Features, y: NDArray[Any]) -> NDArray[Any]:
        scaled = self.as_form("scaled")
        step = 1 + len(y) * len(scaled.categorical_) // _MOST_CELLS
        codes = {name: each[::step] for name, each in features.codes.items()}
        some = scaled.shape(Features(features.numbers[::step], codes, {}))
        return relevance(some, y[::step], self.classes)

    def _check_state(self) -> None:
        self._check_params()
        converters = self.converters_
        expect(all(isinstance(each, Converter) for each in converters.values()), "no converter")
        expect(isinstance(self.scales_, Scales), "the scales are absent")
        expect(all(name in converters for name, _ in self.sources()), "a feature has no column")
        for extra, learned in enumerate((self.effects_, self.joint_effects_)):
            for name, effects in learned.items():
                count = len(converters[name].labels()) + extra
                expect_array("the effects", effects, np.floating, count, None)


def _name_scores(alone: dict[str, Any], together: dict[str, Any]) -> Numbers:
    sorts = {"score": alone, "effect": together}
    if len(together) > 1:
        sorts["and others, effect"] = {next(iter(together)): sum(together.values())}
    return {
        (name, f"{sort} {place + 1}"): values
        for sort, by_column in sorts.items()
        for name, columns in by_column.items()
        for place, values in enumerate(columns.T)
    }


def _columns(numbers: Numbers, keys: list[Key], n_rows: int) -> NDArray[Any]:
    columns = [numbers[name, part] for name, part in keys]
    return np.array(columns, np.float64).reshape(len(keys), n_rows).T


def _varies(values: NDArray[Any]) -> bool:
    return not (np.isnan(values).all() or (values == values[0]).all())


def first_of_equal_rows(frame: pl.DataFrame) -> NDArray[np.int64]:
    """For each row, the number of the first row that equals it."""
    rows = pl.DataFrame({"cells": frame.to_struct(), "number": np.arange(frame.height)})
    return rows.select(pl.col("number").first().over("cells")).to_series().to_numpy()


def _check_frame(X: Any) -> None:
    if not isinstance(X, pl.DataFrame):
        raise TypeError(f"X must be a Polars frame, as read_table gives; got {type(X).__name__}.")
