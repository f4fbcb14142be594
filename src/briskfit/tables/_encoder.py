"""From a typed table to the matrix that a learner takes."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from briskfit._core.estimator import Estimator, expect, expect_array
from briskfit._core.params import BOOLEAN, NONE, instance, one_of
from briskfit.tables._converters import CONVERTERS, PERIODS, Converter, Parts, one_hot
from briskfit.tables._evidence import Outcomes, scores
from briskfit.tables._problems import TableError, listed

_MOST_DEVIATIONS = 10.0  # one wild cell must not swamp a row's other features
_BINS = 10


class _Features(NamedTuple):
    """A table's parts, gathered by sort."""

    numbers: dict[tuple[str, str], NDArray[Any]]  # by column and suffix
    codes: dict[str, NDArray[Any]]
    terms: dict[str, Any]


class TableEncoder(TransformerMixin, Estimator):
    """Make features from a typed Polars frame, learning from the training rows alone.

    Parameters
    ----------
    form : {"codes", "scaled", "sparse", "counts"}, default="codes"
        "codes" is for trees: numbers with NaN, and category codes marked in ``categorical_``.
        "scaled" is for distances and networks: standardised, filled in and one-hot. In both, text
        and wide categories become a few scores of what they say about the target.
        "sparse" is for linear models: as "scaled", but with a column per word and category.
        "counts" is for naive Bayes: as "sparse", with numbers cut into bins, so never negative.
    kinds : dict, optional
        "number", "category", "text" or "date" by column. Others go by their data type.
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

    _rules = {
        "form": one_of("codes", "scaled", "sparse", "counts"),
        "kinds": NONE | instance(Mapping),
        "classes": BOOLEAN,
    }

    def __init__(
        self, form: str = "codes", *, kinds: Mapping[str, str] | None = None, classes: bool = True
    ) -> None:
        self.form = form
        self.kinds = kinds
        self.classes = classes

    def fit(self, X: pl.DataFrame, y: Any = None) -> "TableEncoder":
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: pl.DataFrame, y: Any = None) -> Any:
        self._check_params()
        self.converters_: dict[str, Converter] = {
            column.name: CONVERTERS[self._kind(column)]() for column in X
        }
        features = _gather({name: each.fit(X[name]) for name, each in self.converters_.items()})
        self.effects_: dict[str, NDArray[Any]] = {}
        if y is not None and features.terms and not self._is_sparse:
            outcomes = Outcomes(np.asarray(y), self.classes)
            twins = first_of_equal_rows(X)
            for name, terms in features.terms.items():
                smoothing = self.converters_[name].smoothing
                self.effects_[name] = outcomes.effects(terms, smoothing)
                _add_scores(features, name, outcomes.scores_out_of_fold(terms, smoothing, twins))
        varying = [key for key, values in features.numbers.items() if _varies(values)]
        self.numbers_ = varying or list(features.numbers)[:1]
        numbers = self._numbers(features, X.height)
        self._learn_scales(numbers)
        self.coded_, self.termed_ = list(features.codes), list(features.terms)
        return self._assemble(features, numbers)

    def transform(self, X: pl.DataFrame) -> Any:
        self._require("converters_")
        if absent := sorted(self.converters_.keys() - set(X.columns)):
            raise TableError(f"The table lacks {listed(absent)}.")
        features = _gather({name: each.convert(X[name]) for name, each in self.converters_.items()})
        for name, effects in self.effects_.items():
            _add_scores(features, name, scores(features.terms[name], effects))
        return self._assemble(features, self._numbers(features, X.height))

    @property
    def categorical_(self) -> NDArray[np.bool_]:
        if self.form != "codes":
            return np.zeros(len(self.get_feature_names_out()), bool)
        return np.arange(len(self.numbers_) + len(self.coded_)) >= len(self.numbers_)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        return np.array(
            [f"{name} ({part})" if part else name for name, part in self.sources()], object
        )

    def sources(self) -> Iterator[tuple[str, str]]:
        """For each feature, the column that it comes from and which part of it it is."""
        if self.form == "counts":
            for name, part in self.numbers_:
                yield from ((name, f"{part} bin {n + 1}".strip()) for n in range(_BINS))
        else:
            yield from self.numbers_
        if self.form == "codes":
            yield from ((name, "") for name in self.coded_)
            return
        if self.form != "counts":
            gaps = (self.numbers_[n] for n in np.flatnonzero(self.gaps_))
            yield from ((name, f"{part} missing".strip()) for name, part in gaps)
            for name, part in filter(lambda key: key[1] in PERIODS, self.numbers_):
                yield from ((name, f"{part} {wave}") for wave in ("sine", "cosine"))
        for name in self.coded_ + self.termed_ * self._is_sparse:
            yield from ((name, label) for label in self.converters_[name].labels())

    @property
    def _is_sparse(self) -> bool:
        return self.form in ("sparse", "counts")

    def _kind(self, column: pl.Series) -> str:
        if self.kinds and column.name in self.kinds:
            return self.kinds[column.name]
        if column.dtype in (pl.Date, pl.Datetime):
            return "date"
        return "number" if column.dtype.is_numeric() else "category"

    def _numbers(self, features: _Features, n_rows: int) -> NDArray[Any]:
        return _columns([features.numbers[name, part] for name, part in self.numbers_], n_rows)

    def _learn_scales(self, numbers: NDArray[Any]) -> None:
        if self.form == "codes":
            return
        self.gaps_ = np.isnan(numbers).any(axis=0)
        known = [column[~np.isnan(column)] for column in numbers.T]
        known = [column if len(column) else np.zeros(1) for column in known]
        if self.form == "counts":
            shares = np.arange(1, _BINS) / _BINS
            self.edges_ = np.reshape([np.quantile(each, shares) for each in known], (-1, _BINS - 1))
        else:
            self.means_ = np.array([column.mean() for column in known])
            self.scales_ = np.array([column.std() or 1.0 for column in known])

    def _assemble(self, features: _Features, numbers: NDArray[Any]) -> Any:
        if self.form == "codes":
            codes = [np.where(each < 0, np.nan, each) for each in features.codes.values()]
            return _columns([*numbers.T, *codes], len(numbers))
        blocks: list[Any] = (
            self._binned(numbers) if self.form == "counts" else [self._standardised(numbers)]
        )
        for name, codes_of_one in features.codes.items():
            blocks.append(one_hot(codes_of_one, len(self.converters_[name].labels())))
        if self._is_sparse:
            return sp.hstack([*map(sp.csr_array, blocks), *features.terms.values()], format="csr")
        return np.hstack([blocks[0], *(block.toarray() for block in blocks[1:])])

    def _standardised(self, numbers: NDArray[Any]) -> NDArray[Any]:
        scaled = np.clip(
            (numbers - self.means_) / self.scales_, -_MOST_DEVIATIONS, _MOST_DEVIATIONS
        )
        waves = [
            wave(2 * np.pi * values / PERIODS[part])
            for (_, part), values in zip(self.numbers_, numbers.T, strict=True)
            if part in PERIODS
            for wave in (np.sin, np.cos)
        ]
        gaps = np.isnan(numbers[:, self.gaps_])
        return np.nan_to_num(np.column_stack([scaled, gaps, *waves]), copy=False)

    def _binned(self, numbers: NDArray[Any]) -> list[Any]:
        return [
            one_hot(np.where(np.isnan(values), -1, np.searchsorted(edges, values)), _BINS)
            for edges, values in zip(self.edges_, numbers.T, strict=True)
        ]

    def _check_state(self) -> None:
        self._check_params()
        converters = self.converters_
        expect(all(isinstance(each, Converter) for each in converters.values()), "no converter")
        expect(all(name in converters for name, _ in self.sources()), "a feature has no column")
        for name, effects in self.effects_.items():
            expect_array("effects_", effects, np.floating, len(converters[name].labels()), None)


def _gather(parts: dict[str, Parts]) -> _Features:
    return _Features(
        {(name, part): values for name in parts for part, values in parts[name].numbers.items()},
        {name: each.codes for name, each in parts.items() if each.codes is not None},
        {name: each.terms for name, each in parts.items() if each.terms is not None},
    )


def _add_scores(features: _Features, name: str, columns: NDArray[Any]) -> None:
    features.numbers.update({(name, f"score {n + 1}"): each for n, each in enumerate(columns.T)})


def _columns(columns: list[NDArray[Any]], n_rows: int) -> NDArray[Any]:
    return np.array(columns, np.float64).reshape(len(columns), n_rows).T


def _varies(values: NDArray[Any]) -> bool:
    return not (np.isnan(values).all() or (values == values[0]).all())


def first_of_equal_rows(frame: pl.DataFrame) -> NDArray[np.int64]:
    """For each row, the number of the first row that equals it."""
    rows = pl.DataFrame({"cells": frame.to_struct(), "number": np.arange(frame.height)})
    return rows.select(pl.col("number").first().over("cells")).to_series().to_numpy()
