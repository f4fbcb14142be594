"""The protocol by which an estimator does a search's common work once.

A search groups its candidates by the parameters that cannot be shared. For each group it clones the
estimator, sets those parameters, and asks the clone for one `SharedFit` per fold. The result must
equal fitting each candidate alone. Unless the estimator has a ``scoring`` parameter, its ``score``
is taken to be accuracy for a classifier and R² for a regressor.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from briskfit._core.kernel import Array

#: The values that one candidate gives to the shared parameters. It may leave some out.
Candidate = Mapping[str, Any]


class SharedFit(ABC):
    """The fits of several candidates to one set of training rows."""

    def __init__(self, candidates: Sequence[Candidate]) -> None:
        self.candidates = candidates

    #: For a classifier, the ``classes_`` of every candidate.
    classes_: Any = None

    @abstractmethod
    def model(self, index: int) -> Any:
        """One candidate as a fitted estimator."""

    def respond(self, X: Any, method: str) -> Iterable[Array]:
        """What ``predict``, ``predict_proba`` or ``decision_function`` gives, for each candidate.

        Override this to answer without building estimators.
        """
        return (getattr(self.model(index), method)(X) for index in range(len(self.candidates)))


class SharesWork(ABC):
    """A mixin for estimators that can serve several candidates with one piece of work."""

    @abstractmethod
    def _shared_params(self, params: Mapping[str, Any]) -> frozenset[str]:
        """The parameters that one fit can serve, for a candidate with all of these ``params``."""

    @abstractmethod
    def _fit_shared(
        self, X: Any, y: Any, candidates: Sequence[Candidate], **fit_params: Any
    ) -> SharedFit:
        """Fit every candidate to the raw training rows, leaving ``self`` as it is.

        The search has checked each candidate's values against ``_rules``. If this raises, the
        search fits the candidates one by one, so that only the faulty ones fail.
        """

    def _share_folds(
        self,
        X: Any,
        y: Any,
        folds: Sequence[tuple[Array, Array]],
        candidates: Sequence[Candidate],
        **fit_params: Any,
    ) -> Callable[[int], SharedFit] | None:
        """Do work that serves every fold, and return a function from a fold's number to its fit.

        ``X`` holds all rows, and each fold is (training rows, test rows). ``None`` declines.
        """
        return None
