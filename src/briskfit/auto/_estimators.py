"""`train` as ordinary estimators."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags, check_array

from briskfit._core import params
from briskfit._core.estimator import Estimator, expect
from briskfit._core.kernel import Array
from briskfit._core.random import key_from
from briskfit._core.targets import check_target, encode_labels
from briskfit._core.threads import run
from briskfit.auto._findings import Findings
from briskfit.auto._model import TableModel
from briskfit.auto._options import TrainOptions
from briskfit.auto._training import train
from briskfit.tables._names import default_name, unique_names
from briskfit.tables._options import ReadOptions
from briskfit.tables._reading import load_table
from briskfit.tables._types import ColumnType

_COLUMN = params.NONE | params.instance(str) | params.integer(1)
_MAPPING = params.NONE | params.instance(Mapping)


class _Auto(Estimator):
    _rules = {
        "time": params.NONE | params.real(0, ends="()"),
        "metric": params.NONE | params.instance(str),
        "models": params.NONE | params.ARRAY,
        "grid": _MAPPING,
        "types": _MAPPING,
        "keep": params.NONE | params.ARRAY,
        "group": _COLUMN,
        "time_order": _COLUMN,
        "select_features": params.NONE | params.integer(1),
        "random_state": params.RANDOM_STATE,
        "n_jobs": params.N_JOBS,
    }
    model_: TableModel

    def __init__(
        self,
        *,
        time: float | None = None,
        metric: str | None = None,
        models: Sequence[str] | None = None,
        grid: Mapping[str, Sequence[Any]] | None = None,
        types: Mapping[str, str] | None = None,
        keep: Sequence[str] | None = None,
        group: str | None = None,
        time_order: str | None = None,
        select_features: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Compare learners, score the best on held-out rows, and refit it on all."""
        self._check_params()
        frame, named = _as_frame(X)
        name = getattr(y, "name", None)
        target = unique_names([*frame.columns, name if name and isinstance(name, str) else "y"])[-1]
        y = check_target(self, y, frame.height, numeric=not is_classifier(self))
        if frame.height == 1:
            raise ValueError("Training takes more than 1 sample.")
        column, kind = self._target(y)
        table = load_table(
            frame.with_columns(column.alias(target)), ReadOptions(types=self.types or {})
        )
        # The target is taken as it is, whatever it looks like.
        table.values = table.values.with_columns(column.alias(target))
        table.schema.types[target] = kind
        seed = self.random_state
        options = TrainOptions(
            target,
            "classes" if is_classifier(self) else "numbers",
            keep=list(() if self.keep is None else self.keep),
            seed=int(seed if isinstance(seed, int | np.integer) else key_from(seed) % 2**32),
            group=self.group,
            time_order=self.time_order,
            models=list(() if self.models is None else self.models),
            grid=self.grid or {},
            metric=self.metric,
            select_features=self.select_features,
            time=self.time,
        )
        (self.model_,) = run(lambda _: train(table, options).model, [None], self.n_jobs)
        self.n_features_in_ = frame.width
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(list(X.columns), object)
        return self

    def _target(self, y: Array) -> tuple[pl.Series, ColumnType]:
        return pl.Series(y, dtype=pl.Float64), ColumnType("number")

    @property
    def findings_(self) -> Findings:
        """The held-out scores, the comparison, the warnings and the rest."""
        self._require("model_")
        return self.model_.findings

    def _predictions(self, X: Any) -> Array:
        self._require("model_")
        frame, named = _as_frame(X)
        if not (named and hasattr(self, "feature_names_in_")):
            expect(
                frame.width == self.n_features_in_,
                f"X has {frame.width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input.",
            )
            frame.columns = self.model_.schema.names[:-1]
        values = self.model_.read(frame).values
        return run(self.model_.predict, [values], self.n_jobs)[0]

    def _check_state(self) -> None:
        expect(isinstance(self.model_, TableModel), "the model is absent")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


class AutoClassifier(ClassifierMixin, _Auto):
    """What ``briskfit train`` does, for classes: choose, tune, blend, judge and refit.

    ``X`` is a data frame or an array, whose columns may be numbers, categories, dates or text, with
    missing cells. A frame's columns are matched by name at prediction.

    Parameters
    ----------
    time : float, optional
        The most seconds. By default a minute, or more for a large table.
    metric : str, optional
        What to choose by and to report first.
    models : list of str, optional
        The kinds of learner to compare, by default all.
    grid : dict, optional
        Values to try, by ``parameter`` or ``model.parameter``.
    types : dict, optional
        "number", "category", "text", "date" or "unix", for columns that would be misread.
    keep : list of str, optional
        Columns to use though they seem to be ids or copies of the target.
    group, time_order : str, optional
        A column whose groups are held out whole, or by which the latest rows are held out.
    select_features : int, optional
        Use only this many columns.
    random_state : int, RandomState or None, default=0
    n_jobs : int or None
        Threads; None is all. The result does not depend on it.

    Attributes
    ----------
    findings_ : Findings
    model_ : TableModel
        What ``briskfit predict`` takes, once it is saved.
    classes_ : ndarray

    Examples
    --------
    >>> X = pl.DataFrame({"cm": range(140, 200), "team": ["red", "blue"] * 30})
    >>> model = AutoClassifier().fit(X, np.where(X["cm"] > 170, "tall", "short"))
    >>> model.predict(pl.DataFrame({"team": ["red"], "cm": [190]})).tolist()
    ['tall']
    """

    def _target(self, y: Array) -> tuple[pl.Series, ColumnType]:
        self.classes_, codes = encode_labels(y)
        expect(len(self.classes_) > 1, "y has only one class, so there is nothing to learn.")
        return pl.Series(self._labels()).gather(codes), ColumnType("category", literal=True)

    def _labels(self) -> list[str]:
        return [str(label) for label in self.classes_]

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, in the order of ``classes_``."""
        shares = self._predictions(X)
        places = {label: place for place, label in enumerate(self.model_.labels or ())}
        return shares[:, [places[label] for label in self._labels()]]

    def predict(self, X: Any) -> Array:
        """The likeliest class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _check_state(self) -> None:
        super()._check_state()
        expect(sorted(self._labels()) == self.model_.labels, "classes_ and the labels differ")


class AutoRegressor(RegressorMixin, _Auto):
    """What ``briskfit train`` does, for numbers. See `AutoClassifier` for the parameters.

    Examples
    --------
    >>> X = pl.DataFrame({"km": range(60), "way": ["road", "path", "road"] * 20})
    >>> model = AutoRegressor().fit(X, 2 * X["km"] + (X["way"] == "path").cast(int) * 10)
    >>> model.predict(pl.DataFrame({"km": [20], "way": ["path"]})).round().tolist()
    [50.0]
    """

    def predict(self, X: Any) -> Array:
        """The expected number."""
        return self._predictions(X)


def _as_frame(X: Any) -> tuple[pl.DataFrame, bool]:
    """Any library's frame, or an array, as a Polars frame; and whether its columns had names."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        named = all(isinstance(name, str) for name in frame.columns)
        columns = [_as_series(frame.get_column(name)) for name in frame.columns]
        names = unique_names(frame.columns if named else [None] * len(columns))
    else:
        X = np.array(X, object) if isinstance(X, list) else X
        cells = check_array(X, dtype=None, ensure_all_finite=False)
        named, columns = False, [_from_array(column) for column in cells.T]
        names = [default_name(place) for place in range(len(columns))]
    return pl.DataFrame(dict(zip(names, columns, strict=True))), named


def _as_series(column: Any) -> pl.Series:
    if isinstance(native := column.to_native(), pl.Series):
        return native
    if column.dtype == nw.Datetime:
        return pl.Series(column.dt.replace_time_zone(None).to_numpy().astype("M8[us]"))
    return _from_array(column.to_numpy()).set(pl.Series(column.is_null().to_numpy()), None)


def _from_array(cells: Array) -> pl.Series:
    """Cells of mixed types become text, whose type the reader then works out."""
    if cells.dtype.kind in "biuf":
        return pl.Series(cells.astype(cells.dtype.newbyteorder("=")))
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
