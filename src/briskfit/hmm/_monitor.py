"""The record of a Baum-Welch run, and its rule for stopping."""

import sys

from briskfit._core.estimator import Storable, expect


class ConvergenceMonitor(Storable):
    """Keeps each round's log-likelihood in ``history``. A subclass may redefine `converged`."""

    def __init__(self, tol: float, n_iter: int, verbose: bool) -> None:
        self.tol, self.n_iter, self.verbose = tol, n_iter, verbose
        self._reset()

    def _reset(self) -> None:
        self.history: list[float] = []
        self.iter = 0

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value}" for name, value in sorted(vars(self).items()))
        return f"{type(self).__name__}({fields})"

    def report(self, log_prob: float) -> None:
        """Record one round. If verbose, print its number, log-likelihood and gain."""
        gain = log_prob - self.history[-1] if self.history else float("nan")
        self.history.append(log_prob)
        self.iter += 1
        if self.verbose:
            print(f"{self.iter:10d} {log_prob:16.8f} {gain:+16.8f}", file=sys.stderr)

    @property
    def converged(self) -> bool:
        """Whether the rounds are used up, or the last one gained less than ``tol``."""
        stalled = len(self.history) > 1 and self.history[-1] - self.history[-2] < self.tol
        return stalled or self.iter == self.n_iter

    def _check_state(self) -> None:
        expect(isinstance(self.history, list), "history is not a list")
