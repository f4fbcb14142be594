"""The Markov chain, Baum-Welch and the public methods. Subclasses give only the emissions."""

import copy
import logging
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from briskfit._core import params as rules
from briskfit._core.blas import serial_blas
from briskfit._core.estimator import Estimator
from briskfit._core.kernel import Array
from briskfit.hmm._inference import Emissions, Expected, Inference, Sequences, pad
from briskfit.hmm._monitor import ConvergenceMonitor
from briskfit.hmm._recursions import walk

_log = logging.getLogger("briskfit.hmm")
_DECODERS = ("viterbi", "map")
PRIOR = rules.real() | rules.ARRAY
_LETTERS = rules.having("__contains__")


def check_distributions(name: str, table: Any, *shape: int) -> Array:
    """The table as floats, if it has this shape and its rows are probabilities."""
    table = np.asarray(table, np.float64)
    if table.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {table.shape}.")
    sums = table.sum(axis=-1)
    if not (abs(sums - 1).max() <= 1.001e-5 and table.min() >= 0):
        raise ValueError(
            f"{name} must sum to 1 in each row, with nothing negative; got sums {sums}."
        )
    return table


def most_probable(counts: Array, prior: Any, allowed: Any, before: Array) -> Array:
    """The mode of each row's Dirichlet posterior. A row with nothing to go on stays as it was."""
    weights = np.add(counts, np.subtract(prior, 1.0), order="C")
    np.maximum(weights, 0, out=weights)
    weights *= allowed
    sums = weights.sum(axis=-1, keepdims=True)
    if not sums.all():
        weights, sums = np.where(sums > 0, weights, before), np.where(sums > 0, sums, 1)
    weights /= sums
    return weights


def cumulative(table: Array) -> Array:
    sums = table.cumsum(axis=-1)
    return sums / sums[..., -1:]


class HiddenMarkovModel(Estimator, ABC):
    _rules = {
        "n_components": rules.integer(1, 65535),
        "startprob_prior": PRIOR,
        "transmat_prior": PRIOR,
        "algorithm": rules.one_of(*_DECODERS),
        "random_state": rules.RANDOM_STATE,
        "n_iter": rules.integer(0),
        "n_init": rules.integer(1),
        "tol": rules.real(ends="[]"),
        "verbose": rules.VERBOSE,
        "params": _LETTERS,
        "init_params": _LETTERS,
        "implementation": rules.one_of("log", "scaling"),
        "n_jobs": rules.N_JOBS,
    }
    #: The attribute behind each letter of ``params``.
    _attributes: ClassVar[dict[str, str]] = {"s": "startprob_", "t": "transmat_"}

    n_components: int
    startprob_prior: Any
    transmat_prior: Any
    algorithm: str
    random_state: Any
    n_iter: int
    n_init: int
    tol: float
    verbose: bool
    params: str
    init_params: str
    n_jobs: int | None
    monitor_: ConvergenceMonitor
    startprob_: Array
    transmat_: Array

    @abstractmethod
    def _check_X(self, X: Any, fitting: bool) -> Array: ...

    @abstractmethod
    def _init_emissions(self, X: Array, letters: set[str], seed: Any, attempt: int | None) -> None:
        """Set starting values for these letters, for Baum-Welch's ``attempt`` from 0.

        Before counting it is None, and any valid values will do.
        """

    def _prepare_to_count(self, X: Array, states: Array) -> None:
        """Move the starting values to where the counts will lose no digits."""

    @abstractmethod
    def _check_emissions(self) -> None: ...

    @abstractmethod
    def _emissions(self, X: Array) -> Emissions: ...

    @abstractmethod
    def _update_emissions(self, sums: Array) -> None: ...

    @abstractmethod
    def _draw(self, states: Array, random: np.random.RandomState) -> Array: ...

    def _free_parameters(self) -> dict[str, int]:
        return {"s": self.n_components - 1, "t": self.n_components * (self.n_components - 1)}

    def fit(self, X: Any, lengths: Any = None, *, states: Any = None) -> Self:
        """Learn by Baum-Welch or, if each step's state is given in ``states``, by counting.

        ``X`` has a row for each step; ``lengths`` cuts it into separate sequences.
        """
        self._check_params()
        self._check_priors()
        X = self._check_X(X, fitting=True)
        sequences = Sequences(len(X), lengths, self.n_components)
        letters = self._letters_to_init()
        with serial_blas:
            if states is not None:
                self._fit_by_counting(X, sequences, self._check_states(states, len(X)), letters)
            elif self.n_init == 1:
                self._baum_welch(X, sequences, letters, self.random_state, 0)
            else:
                self._fit_best_of_several(X, sequences, letters)
        return self

    def score(self, X: Any, lengths: Any = None) -> float:
        """The log-likelihood of the sequences."""
        return self._infer(X, lengths).score()

    def score_samples(self, X: Any, lengths: Any = None) -> tuple[float, Array]:
        """The log-likelihood, and the posteriors of `predict_proba`."""
        return self._infer(X, lengths).smooth()

    def predict_proba(self, X: Any, lengths: Any = None) -> Array:
        """Each state's probability at each step, given the whole sequence."""
        return self.score_samples(X, lengths)[1]

    def filter(self, X: Any, lengths: Any = None, *, previous: Any = None) -> Array:
        """Each state's probability at each step, given the sequence only up to that step.

        To go on from an earlier call, by one step or many, pass its last row as ``previous``.
        """
        return self._infer(X, lengths, previous).filter()

    def decode(
        self, X: Any, lengths: Any = None, algorithm: str | None = None
    ) -> tuple[float, Array]:
        """A score and a state for each step.

        "viterbi" gives the most probable path and its log probability. "map" gives each step's
        most probable state, and the number of those that can be expected to be right.
        """
        algorithm = algorithm or self.algorithm
        if algorithm not in _DECODERS:
            raise ValueError(f"Unknown decoder {algorithm!r}; use one of {_DECODERS}.")
        if algorithm == "viterbi":
            return self._infer(X, lengths).decode()
        posteriors = self.predict_proba(X, lengths)
        path = posteriors.argmax(axis=1)
        return float(np.take_along_axis(posteriors, path[:, None], axis=1).sum()), path

    def predict(self, X: Any, lengths: Any = None) -> Array:
        """A state for each step, by ``algorithm``."""
        return self.decode(X, lengths)[1]

    def sample(
        self, n_samples: int = 1, random_state: Any = None, currstate: int | None = None
    ) -> tuple[Array, Array]:
        """One random sequence and its states. ``currstate`` fixes the first state."""
        self._check()
        rules.check_values("sample", {"n_samples": n_samples}, {"n_samples": rules.integer(1)})
        random = check_random_state(self.random_state if random_state is None else random_state)
        draws, states = random.random_sample(n_samples), np.empty(n_samples, np.int64)
        if currstate is None:
            currstate = int(cumulative(self.startprob_).searchsorted(draws[0], "right"))
        states[:1] = self._check_states([currstate], 1)
        walk(np.ascontiguousarray(cumulative(self.transmat_)), draws, states)
        with serial_blas:
            return self._draw(states, random), states

    def aic(self, X: Any, lengths: Any = None) -> float:
        """Akaike's information criterion; lower is better."""
        return -2 * self.score(X, lengths) + 2 * sum(self._free_parameters().values())

    def bic(self, X: Any, lengths: Any = None) -> float:
        """The Bayesian information criterion; lower is better."""
        score, n_steps = self.score(X, lengths), len(self._check_X(X, fitting=False))
        return -2 * score + np.log(n_steps) * sum(self._free_parameters().values())

    def get_stationary_distribution(self) -> Array:
        """The share of time that the chain spends in each state in the long run."""
        self._require("transmat_")
        size = len(self.transmat_)
        balance = np.vstack([np.transpose(self.transmat_) - np.eye(size), np.ones(size)])
        with serial_blas:
            return np.maximum(np.linalg.lstsq(balance, np.eye(size + 1)[-1])[0], 0)

    def _infer(self, X: Any, lengths: Any, previous: Any = None) -> Inference:
        self._check()
        X, start = self._check_X(X, fitting=False), self.startprob_
        if previous is not None:
            belief = check_distributions("previous", np.ravel(previous), self.n_components)
            start = np.einsum("i,ij->j", belief, self.transmat_)
        return self._inference(X, Sequences(len(X), lengths, self.n_components), start)

    def _inference(self, X: Array, sequences: Sequences, start: Array) -> Inference:
        return Inference(start, self.transmat_, self._emissions(X), sequences, self.n_jobs)

    def _check(self) -> None:
        """Check the probabilities, which users may have assigned."""
        for name in self._attributes.values():
            self._require(name)
        size = self.n_components
        self.startprob_ = check_distributions("startprob_", self.startprob_, size)
        self.transmat_ = check_distributions("transmat_", self.transmat_, size, size)
        self._check_emissions()

    def _check_priors(self) -> None:
        for name, rule in self._rules.items():
            if rule is PRIOR and not np.isfinite(value := getattr(self, name)).all():
                raise ValueError(f"{name} must be finite; got {value}.")

    def _check_states(self, states: Any, n_steps: int) -> Array:
        states = np.ravel(states)
        if len(states) != n_steps:
            raise ValueError(f"Got {len(states)} states for {n_steps} steps.")
        if states.dtype.kind not in "iu" or states.min() < 0 or states.max() >= self.n_components:
            raise ValueError(f"States must be integers from 0 to {self.n_components - 1}.")
        return states.astype(np.int64)

    def _letters_to_init(self) -> set[str]:
        letters = set()
        for letter, name in self._attributes.items():
            if letter in self.init_params and hasattr(self, name):
                message = "%s is set, but will be overwritten: init_params has %r."
                _log.warning(message, name.lstrip("_"), letter)
            if letter in self.init_params or not hasattr(self, name):
                letters.add(letter)
        return letters

    def _baum_welch(
        self, X: Array, sequences: Sequences, letters: set[str], seed: Any, attempt: int
    ) -> None:
        random, size = check_random_state(seed), self.n_components
        if "s" in letters:
            self.startprob_ = random.dirichlet(np.full(size, 1 / size))
        if "t" in letters:
            self.transmat_ = random.dirichlet(np.full(size, 1 / size), size)
        self._init_emissions(X, letters, seed, attempt)
        self._check()
        free = sum(n for letter, n in self._free_parameters().items() if letter in self.params)
        if X.size < free:
            _log.warning("%d values give a degenerate solution for %d parameters.", X.size, free)
        if type(self.monitor_) is ConvergenceMonitor:
            self.monitor_ = ConvergenceMonitor(self.tol, self.n_iter, self.verbose)
        self.monitor_._reset()
        for _ in range(self.n_iter):
            expected = self._inference(X, sequences, self.startprob_).expect()
            self._maximize(expected)
            self.monitor_.report(expected.log_likelihood)
            if self.monitor_.converged:
                break

    def _fit_best_of_several(self, X: Array, sequences: Sequences, letters: set[str]) -> None:
        """The first attempt is the one that ``n_init=1`` makes, so more are never worse."""
        best, best_score, random = None, -np.inf, check_random_state(self.random_state)
        for attempt in range(self.n_init):
            model = copy.copy(self)
            model.monitor_ = copy.deepcopy(self.monitor_)
            seed = random.randint(2**31) if attempt else self.random_state
            model._baum_welch(X, sequences, letters, seed, attempt)
            score = model._inference(X, sequences, model.startprob_).score()
            if best is None or score > best_score:
                best, best_score = model, score
        self.__dict__.update(vars(best))

    def _fit_by_counting(
        self, X: Array, sequences: Sequences, states: Array, letters: set[str]
    ) -> None:
        size, opens = self.n_components, sequences.opens[:-1]
        if "s" in letters:
            self.startprob_ = np.full(size, 1 / size)
        if "t" in letters:
            self.transmat_ = np.full((size, size), 1 / size)
        self._init_emissions(X, letters, None, None)
        self._check()
        self._prepare_to_count(X, states)
        emissions, certain = self._emissions(X), pad(np.eye(size))
        sums = emissions.new_sums()
        for rows in sequences.chunks(slice(0, len(X))):
            emissions.add(rows, certain[states[rows]], sums)
        pairs = (states[:-1] * size + states[1:])[~opens[1:]]
        moves = np.bincount(pairs, minlength=size * size).reshape(size, size)
        starts = np.bincount(states[opens], minlength=size)
        self._maximize(Expected(None, starts, moves, sums[..., :size]))
        self.monitor_._reset()

    def _maximize(self, expected: Expected) -> None:
        """The M-step. A first state or a transition that was impossible stays so."""
        if "s" in self.params:
            start = self.startprob_
            self.startprob_ = most_probable(expected.starts, self.startprob_prior, start > 0, start)
        if "t" in self.params:
            moves = self.transmat_
            self.transmat_ = most_probable(expected.moves, self.transmat_prior, moves > 0, moves)
        self._update_emissions(expected.emitted)

    def _check_state(self) -> None:
        if self.__sklearn_is_fitted__():
            self._check()

    def __sklearn_is_fitted__(self) -> bool:
        return all(hasattr(self, name) for name in self._attributes.values())
