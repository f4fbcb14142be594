"""Linear support vector classification and regression."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from briskfit._core.blas import serial_blas
from briskfit._core.kernel import Array
from briskfit._core.params import (
    BOOLEAN,
    CLASS_WEIGHT,
    N_JOBS,
    RANDOM_STATE,
    VERBOSE,
    integer,
    one_of,
    real,
)
from briskfit._core.random import key_from
from briskfit._core.sharing import Candidate, SharedFit, SharesWork
from briskfit._core.targets import check_target, check_weights, weigh_classes
from briskfit._core.threads import blocks, run
from briskfit.linear_model._base import (
    LinearClassifier,
    LinearModel,
    LinearRegressor,
    SparseCoefficients,
)
from briskfit.linear_model._inputs import read_features, read_labelled
from briskfit.linear_model._shared import LinearFits, variants
from briskfit.linear_model._smooth.solver import Result, warn_unless
from briskfit.svm._routes import Machines

_FEW_CELLS = 20_000  # the work is then all in Python, where threads only take turns


def _side_by_side(parts: list[Array]) -> Array:
    """``np.hstack``, a few rows at a time: it would cross all of a long result for each part."""
    whole = np.empty((len(parts[0]), sum(part.shape[1] for part in parts)))
    for start, stop in blocks(len(whole), 2048):
        np.concatenate([part[start:stop] for part in parts], axis=1, out=whole[start:stop])
    return whole


class _LinearSVM(SharesWork, LinearModel):
    _rules = {
        "dual": BOOLEAN | one_of("auto"),
        "tol": real(0, ends="()"),
        "C": real(0, ends="()"),
        "fit_intercept": BOOLEAN,
        "intercept_scaling": real(0, ends="()"),
        "verbose": VERBOSE,
        "random_state": RANDOM_STATE,
        "max_iter": integer(0),
        "n_jobs": N_JOBS,
    }

    C: float
    tol: float
    loss: str
    fit_intercept: bool
    intercept_scaling: float
    verbose: int
    random_state: Any
    max_iter: int

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit. A ``ConvergenceWarning`` says if the optimum was not reached."""
        self._check_params()
        with serial_blas:
            self._keep([path[0] for path in self._paths(X, y, [self.C], sample_weight)])
        return self

    def _paths(
        self, X: Any, y: Any, Cs: list[float], sample_weight: Any = None
    ) -> list[list[Result]]:
        """For each machine, its fit at each of the rising ``Cs``."""
        raise NotImplementedError

    def _machines(self, X: Any, l1: bool = False) -> Machines:
        scaling = self.intercept_scaling if self.fit_intercept else None
        key = key_from(self.random_state)
        return Machines(
            X, scaling, "squared" in self.loss, l1, self.tol, self.max_iter, key, self.n_jobs
        )

    def _keep(self, results: Sequence[Result]) -> None:
        warn_unless(all(result.converged for result in results), self.max_iter)
        params = _side_by_side([result.params for result in results])
        self.coef_ = params[:-1].T if isinstance(self, LinearClassifier) else params[:-1, 0]
        self.intercept_ = params[-1].copy() if self.fit_intercept else 0.0
        self.n_iter_ = max(result.iterations for result in results)
        if self.verbose:
            print(f"[{type(self).__name__}] {self.n_iter_} iterations")

    def _shared_params(self, params: Mapping[str, Any]) -> frozenset[str]:
        return frozenset({"C"})

    def _fit_shared(
        self, X: Any, y: Any, candidates: Sequence[Candidate], **fit_params: Any
    ) -> SharedFit:
        template = clone(self)
        Cs = sorted({candidate.get("C", self.C) for candidate in candidates})
        with serial_blas:
            paths = template._paths(X, y, Cs, **fit_params)
        models = variants(template, candidates)
        for model in models:
            model._keep([path[Cs.index(model.C)] for path in paths])
        return LinearFits(candidates, models)


class LinearSVC(_LinearSVM, LinearClassifier, SparseCoefficients):
    """A linear classifier with a wide margin: minimise |w|² / 2 + C · Σ weight · loss.

    The intercept is penalised too, as the coefficient of a column of ``intercept_scaling``.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l1" is |w|₁, and needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        max(0, 1 - margin), squared or not.
    dual : bool or "auto", default="auto"
        Both routes have one answer, so the route is chosen by the data.
    tol : float, default=1e-4
        The objective ends within this share of its minimum, and usually far closer.
    C : float, default=1.0
    multi_class : {"ovr", "crammer_singer"}, default="ovr"
        A machine for each class against the rest, or one joint machine with a hinge loss and an L2
        penalty, whatever ``loss`` and ``penalty`` say.
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1
    class_weight : dict or "balanced", default=None
        A factor on C for each class. Against the rest, only the class's own rows take it.
    verbose : int, default=0
    random_state : int, default=None
        Decides the order of the rows on the dual route, and so the last digits.
    max_iter : int, default=1000
    n_jobs : int, default=None
        Threads. None is all of them.

    Attributes
    ----------
    classes_ : array
    coef_ : array of shape (1, columns) for two classes, or (classes, columns)
    intercept_ : array of shape (1,) or (classes,)
    n_iter_ : int

    Examples
    --------
    >>> LinearSVC().fit([[0], [1], [4], [5]], [0, 0, 1, 1]).predict([[1], [4]])
    array([0, 1])
    """

    _rules = {
        **_LinearSVM._rules,
        "penalty": one_of("l1", "l2"),
        "loss": one_of("hinge", "squared_hinge"),
        "multi_class": one_of("ovr", "crammer_singer"),
        "class_weight": CLASS_WEIGHT,
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def _paths(
        self, X: Any, y: Any, Cs: list[float], sample_weight: Any = None
    ) -> list[list[Result]]:
        joint = self.multi_class == "crammer_singer"
        if self.penalty == "l1" and self.loss == "hinge" and not joint:
            raise ValueError(
                "penalty='l1' cannot be fitted with loss='hinge'. Use loss='squared_hinge'."
            )
        X, codes, plain = read_labelled(self, X, y, sample_weight)
        weights = weigh_classes(self.class_weight, self.classes_, codes, plain)
        count = len(self.classes_)
        machines = self._machines(X, self.penalty == "l1" and not joint)
        if joint:
            return [machines.joint_path(codes, count, weights, Cs)]
        if count == 2:
            return [machines.path(codes, weights, Cs)]

        def against_rest(label: int) -> list[Result]:
            inside = codes == label
            if weights is None or weights is plain:
                return machines.path(inside, plain, Cs)
            own = np.where(inside, weights, 1.0 if plain is None else plain)
            return machines.path(inside, own, Cs)

        return run(against_rest, range(count), self.n_jobs if X.size > _FEW_CELLS else 1)


class LinearSVR(_LinearSVM, LinearRegressor):
    """Linear regression that ignores small errors: minimise |w|² / 2 + C · Σ weight · loss.

    Parameters
    ----------
    epsilon : float, default=0.0
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        max(0, |error| - epsilon), squared or not. The other parameters are `LinearSVC`'s.

    Attributes
    ----------
    coef_ : array of shape (columns,)
    intercept_ : array of shape (1,)
    n_iter_ : int

    Examples
    --------
    >>> LinearSVR(C=10).fit([[0], [1], [2], [3], [4]], [0, 2, 40, 6, 8]).coef_.round(3)
    array([2.])
    """

    _rules = {
        **_LinearSVM._rules,
        "epsilon": real(0),
        "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive"),
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def _paths(
        self, X: Any, y: Any, Cs: list[float], sample_weight: Any = None
    ) -> list[list[Result]]:
        X = read_features(self, X)
        y = check_target(self, y, X.shape[0], numeric=True)
        return [self._machines(X).path(y, check_weights(sample_weight, len(y)), Cs, self.epsilon)]
