"""Naive Bayes for a table whose columns are of different kinds."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from briskfit._core import params
from briskfit._core.estimator import expect, expect_array
from briskfit._core.inputs import check_columns
from briskfit._core.kernel import Array
from briskfit.naive_bayes._base import Labels, NaiveBayes, Scorer, check_priors, log
from briskfit.naive_bayes._categorical import CategoricalNB
from briskfit.naive_bayes._densities import KernelDensities, PoissonRates
from briskfit.naive_bayes._gaussian import GaussianNB
from briskfit.naive_bayes._table import as_codes, as_numbers, find_categories, read_columns

_KINDS = ("gaussian", "kde", "categorical", "counts")


class MixedNB(NaiveBayes):
    """Naive Bayes on a data frame as it is, with a distribution for each column.

    Text, booleans and categories need no encoding. A missing cell or an unseen category leaves its
    column out for that row.

    Parameters
    ----------
    distributions : str or dict, default="gaussian"
        "gaussian", "kde" (a kernel density), "categorical" or "counts" (Poisson). A string applies
        to every column of numbers. A dict gives them by column name or position, and the other
        columns of numbers are Gaussian. Any other column is categorical.
    alpha : float, default=1.0
        Added to each category's count. For counts, the number of average rows added to each class.
    var_smoothing : float, default=1e-9
        As in `GaussianNB`.
    bandwidth : float, default=1.0
        A factor on the bandwidth that each kernel density takes from its spread and size.
    priors : array of shape (n_classes,) or None, default=None
        The classes' probabilities; None takes them from the data.
    n_jobs : int or None, default=None
        Threads; None is all cores.

    Attributes
    ----------
    classes_, class_count_, class_prior_ : ndarray of shape (n_classes,)
        The labels, the weight of their rows, and their probabilities.
    distributions_ : list of str
        Each column's distribution.
    categories_ : list
        Each column's categories, or None.
    gaussian_, categorical_ : GaussianNB, CategoricalNB or None
        The models of the columns of those kinds, in their order.

    Examples
    --------
    >>> X = [["sun", 29.0], ["sun", 27.0], ["rain", 18.0], ["rain", 21.0]]
    >>> MixedNB().fit(X, ["beach", "beach", "film", "film"]).predict([["snow", 17.0]]).tolist()
    ['film']
    """

    _rules = {
        "distributions": params.one_of(*_KINDS) | params.instance(Mapping),
        "alpha": params.real(0),
        "var_smoothing": params.real(0, ends="()"),
        "bandwidth": params.real(0, ends="()"),
        "priors": params.ARRAY | params.NONE,
        "n_jobs": params.N_JOBS,
    }

    def __init__(
        self,
        distributions: Any = "gaussian",
        *,
        alpha: float = 1.0,
        var_smoothing: float = 1e-9,
        bandwidth: float = 1.0,
        priors: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn each column's distribution in each class."""
        self._check_params()
        columns = self._read(X, reset=True)
        classes, labels = self._check_labels(y, sample_weight, len(columns[0]))
        sizes = np.bincount(labels.codes, labels.weights)
        priors = sizes / sizes.sum() if self.priors is None else self.priors
        self.class_prior_ = check_priors(priors, len(classes), sum_to_one=True)
        self.distributions_ = self._choose_distributions(columns)
        self.categories_ = [
            find_categories(column[labels.weights > 0], name) if kind == "categorical" else None
            for name, kind, column in zip(self._names(), self.distributions_, columns, strict=True)
        ]
        table = self._encode(columns)
        self.gaussian_ = self._fit_part(
            self._new_gaussian(), table[:, self._of("gaussian")], labels
        )
        categorical = CategoricalNB(alpha=self.alpha, n_jobs=self.n_jobs)
        self.categorical_ = self._fit_part(categorical, table[:, self._of("categorical")], labels)
        self._densities = [self._fit_density(table, at, labels) for at in self._of("kde", "counts")]
        self.classes_, self.class_count_ = classes, sizes
        return self

    def _names(self) -> list[Any]:
        return list(getattr(self, "feature_names_in_", range(self.n_features_in_)))

    def _of(self, *kinds: str) -> list[int]:
        return [column for column, kind in enumerate(self.distributions_) if kind in kinds]

    def _choose_distributions(self, columns: list[Array]) -> list[str]:
        one_for_all = isinstance(self.distributions, str)
        usual = self.distributions if one_for_all else "gaussian"
        kinds = ["categorical" if column.dtype == object else usual for column in columns]
        places = {name: at for at, name in enumerate(self._names())}
        for key, kind in ({} if one_for_all else self.distributions).items():
            if places.get(key, key) not in range(len(kinds)):
                raise ValueError(f"distributions names the column {key!r}, which X does not have.")
            if kind not in _KINDS:
                raise ValueError(f"The distribution of {key!r} is {kind!r}, not one of {_KINDS}.")
            kinds[places.get(key, key)] = kind
        return kinds

    def _new_gaussian(self) -> GaussianNB:
        return GaussianNB(var_smoothing=self.var_smoothing, n_jobs=self.n_jobs)

    def _fit_part(self, model: Any, part: Array, labels: Labels) -> Any:
        return model.fit(part, labels.codes, labels.weights) if part.size else None

    def _fit_density(self, table: Array, column: int, labels: Labels) -> Any:
        """A column's density, or None if it has no two different values to tell classes by."""
        values = table[:, column]
        seen = values[(labels.weights > 0) & ~np.isnan(values)]
        if not len(seen) or seen.min() == seen.max():
            return None
        if self.distributions_[column] == "counts":
            return PoissonRates(values, labels, self.alpha)
        normal = self._fit_part(self._new_gaussian(), values[:, None], labels)
        return KernelDensities(
            values, labels, normal.theta_[:, 0], normal.var_[:, 0], self.bandwidth
        )

    def _read(self, X: Any, reset: bool) -> list[Array]:
        columns = read_columns(X)
        check_columns(self, X, reset=reset)
        return columns

    def _encode(self, columns: list[Array]) -> Array:
        table = np.empty((len(columns[0]), len(columns)), order="F")
        for at, (name, categories) in enumerate(zip(self._names(), self.categories_, strict=True)):
            column = columns[at]
            table[:, at] = (
                as_numbers(column, name) if categories is None else as_codes(column, categories)
            )
            if self.distributions_[at] == "counts" and (table[:, at] < 0).any():
                raise ValueError(f"Negative values in data: column {name!r} must hold counts.")
        return table

    def _check_X(self, X: Any, reset: bool) -> Array:
        return self._encode(self._read(X, reset))

    def _log_prior(self) -> Array:
        return log(self.class_prior_)

    def _parts(self) -> list[tuple[list[int], Any]]:
        models = {"gaussian": self.gaussian_, "categorical": self.categorical_}
        return [(self._of(kind), model) for kind, model in models.items() if model is not None]

    def _single_columns(self) -> list[tuple[int, Any]]:
        pairs = zip(self._of("kde", "counts"), self._densities, strict=True)
        return [(column, density) for column, density in pairs if density is not None]

    def _scorer(self, X: Array) -> Scorer:
        scorers = [model._scorer(X[:, columns]) for columns, model in self._parts()]

        def score(rows: slice) -> Array:
            scores = np.zeros((rows.stop - rows.start, len(self.classes_)))
            for scorer in scorers:
                scores += scorer(rows)
            for column, density in self._single_columns():
                present = ~np.isnan(X[rows, column])
                scores[present] += density.scores(X[rows, column][present])
            return scores

        return score

    def _evidence(self, others: Array) -> Array:
        evidence = np.zeros((len(others), self.n_features_in_))
        for columns, model in self._parts():
            evidence[:, columns] = model._evidence(others)
        for column, density in self._single_columns():
            evidence[:, column] = density.evidence(others)
        return evidence

    def _check_state(self) -> None:
        super()._check_state()
        expect_array("class_prior_", self.class_prior_, np.floating, len(self.classes_))
        sizes = {len(self.categories_), len(self.distributions_), len(self._of(*_KINDS))}
        expect(sizes == {self.n_features_in_}, "the distributions do not match the columns")
        for columns, model in self._parts():
            shape = len(model.classes_), model.n_features_in_
            expect(shape == (len(self.classes_), len(columns)), "a part has the wrong shape")
        for _, density in self._single_columns():
            expect_array("a density", density.scores(np.ones(1)), np.float64, 1, len(self.classes_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags
