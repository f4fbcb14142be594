"""A hidden Markov model that emits symbols."""

import functools
from typing import Any

import numpy as np
from sklearn.utils import check_array, check_random_state

from briskfit._core import params as rules
from briskfit._core.kernel import Array, readonly
from briskfit.hmm._base import (
    PRIOR,
    HiddenMarkovModel,
    check_distributions,
    cumulative,
    most_probable,
)
from briskfit.hmm._emission_kernels import count_symbols
from briskfit.hmm._inference import Emissions, pad
from briskfit.hmm._monitor import ConvergenceMonitor

_MOST_PROBABILITIES = 1 << 28


class _Symbols(Emissions):
    """One frame for each symbol, and one more for those beyond the table.

    A symbol that no state emits says nothing: its likelihood is 1 in every state. Where the
    symbols far outnumber the steps, each step has a frame instead.
    """

    def __init__(self, symbols: Array, table: Array) -> None:
        self._symbols = self._picks = symbols
        self._n_symbols = table.shape[1]
        if 2 * len(symbols) < self._n_symbols:
            beyond = symbols == self._n_symbols
            self._picks = np.where(beyond, len(symbols), np.arange(len(symbols)))
            table = table.take(symbols, axis=1, mode="clip")
        likelihoods = np.ones((len(table), table.shape[1] + 1))
        np.copyto(likelihoods[:, :-1], table, where=table.any(axis=0))
        self._likelihoods, self._largest = pad(likelihoods.T), likelihoods.max(axis=0)
        self._offsets = np.log(self._largest)

    @functools.cached_property
    def _scaled(self) -> Array:
        return self._likelihoods / self._largest[:, None]

    @functools.cached_property
    def _logs(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self._likelihoods)

    def frames(self, rows: slice, in_logs: bool) -> tuple[Array, Array, Array]:
        return self._logs if in_logs else self._scaled, self._offsets, self._picks[rows]

    def new_sums(self) -> Array:
        return np.zeros((self._n_symbols + 1, self._likelihoods.shape[1]))

    def add(self, rows: slice, posteriors: Array, sums: Array) -> None:
        count_symbols(self._symbols[rows], posteriors, sums)


class CategoricalHMM(HiddenMarkovModel):
    """A hidden Markov model whose observations are symbols, numbered from 0, in one column.

    A symbol that no state emits is treated as a step with no observation.

    Parameters
    ----------
    n_components : int, default=1
        The number of states.
    startprob_prior, transmat_prior, emissionprob_prior : float or array, default=1.0
        Dirichlet priors: one less than this is added to each count.
    n_features : int or None, default=None
        The number of symbols. If None, `fit` sets it.
    algorithm : {"viterbi", "map"}, default="viterbi"
        How `predict` chooses states.
    random_state : int, RandomState or None, default=None
        For starting values and samples.
    n_iter : int, default=10
        The most rounds of Baum-Welch.
    tol : float, default=0.01
        Stop when a round gains less log-likelihood than this.
    verbose : bool, default=False
        Print each round's log-likelihood.
    params, init_params : str, default="ste"
        What `fit` updates, and what it first sets afresh: start, transitions, emissions.
    implementation : {"log", "scaling"}, default="log"
        Both give the same answer, by the fastest route that is exact.
    n_init : int, default=1
        Fit from this many starting points, and keep the most likely model.
    n_jobs : int or None, default=None
        Threads, which share out the sequences; None is all cores.

    Attributes
    ----------
    startprob_ : ndarray of shape (n_components,)
    transmat_ : ndarray of shape (n_components, n_components)
    emissionprob_ : ndarray of shape (n_components, n_features)
        The probabilities, which may also be assigned.
    monitor_ : ConvergenceMonitor
        The course of the last fit.

    Examples
    --------
    >>> model = CategoricalHMM(2).fit([[0], [0], [0], [1], [1], [1]], states=[0, 0, 0, 1, 1, 1])
    >>> model.predict([[0], [1], [7], [1]]).tolist()
    [0, 1, 1, 1]
    """

    _rules = {
        **HiddenMarkovModel._rules,
        "emissionprob_prior": PRIOR,
        "n_features": rules.integer(1) | rules.NONE,
    }
    _attributes = {**HiddenMarkovModel._attributes, "e": "emissionprob_"}
    n_features: Any
    emissionprob_: Array

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        *,
        emissionprob_prior: Any = 1.0,
        n_features: Any = None,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 0.01,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
        n_init: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())
        self.monitor_ = ConvergenceMonitor(tol, n_iter, verbose)

    def _check_X(self, X: Any, fitting: bool) -> Array:
        if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "iu"):
            X = check_array(X, input_name="X")
        if X.dtype.kind not in "iu":
            raise ValueError(f"X must hold symbols as whole numbers, not {X.dtype}.")
        if min(X.shape) > 1:
            raise ValueError(f"X must be one column of symbols, not {X.shape}; see `lengths`.")
        symbols = readonly(X, np.int64).ravel()
        largest = int(symbols.view(np.uint64).max())  # a negative symbol reads as a huge one
        if largest >= 2**63:
            raise ValueError(f"Symbols are numbered from 0, but X holds {symbols.min()}.")
        if fitting:
            self._size_alphabet(largest)
        return symbols if largest < self.n_features else readonly(symbols.clip(max=self.n_features))

    def _size_alphabet(self, largest: int) -> None:
        size = self.n_features
        if size is None:
            given = hasattr(self, "emissionprob_") and "e" not in self.init_params
            size = np.shape(self.emissionprob_)[-1] if given else largest + 1
        if largest >= size:
            raise ValueError(f"X holds the symbol {largest}, but n_features is only {size}.")
        if int(size) * self.n_components > _MOST_PROBABILITIES:
            raise ValueError(f"{size:,} symbols are too many; number them from 0 without gaps.")
        self.n_features = size

    def _init_emissions(self, X: Array, letters: set[str], seed: Any, attempt: int | None) -> None:
        if "e" in letters:
            shape = self.n_components, self.n_features
            table = np.ones(shape) if attempt is None else check_random_state(seed).rand(*shape)
            self.emissionprob_ = table / table.sum(axis=1, keepdims=True)

    def _check_emissions(self) -> None:
        table = np.atleast_2d(self.emissionprob_)
        size = table.shape[1] if self.n_features is None else self.n_features
        self.emissionprob_ = check_distributions("emissionprob_", table, self.n_components, size)
        self.n_features = size

    def _emissions(self, X: Array) -> Emissions:
        return _Symbols(X, self.emissionprob_)

    def _update_emissions(self, sums: Array) -> None:
        if "e" in self.params:
            counts, prior = sums[:-1].T, self.emissionprob_prior
            self.emissionprob_ = most_probable(counts, prior, True, self.emissionprob_)

    def _draw(self, states: Array, random: np.random.RandomState) -> Array:
        draws, symbols = random.random_sample(len(states)), np.empty(len(states), np.int64)
        for state, edges in enumerate(cumulative(self.emissionprob_)):
            symbols[states == state] = edges.searchsorted(draws[states == state], "right")
        return symbols[:, None]

    def _free_parameters(self) -> dict[str, int]:
        return {**super()._free_parameters(), "e": self.n_components * (self.n_features - 1)}
