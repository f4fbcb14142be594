"""In a search, one query at the largest k serves every ``n_neighbors`` and ``weights``."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from briskfit._core.kernel import Array
from briskfit._core.sharing import Candidate, SharedFit, SharesWork
from briskfit.neighbors._base import as_lists
from briskfit.neighbors._weights import depends_on_k, weigh


class SharesQueries(SharesWork):
    def _shared_params(self, params: Mapping[str, Any]) -> frozenset[str]:
        return frozenset({"n_neighbors", "weights", "leaf_size"})

    def _fit_shared(
        self, X: Any, y: Any, candidates: Sequence[Candidate], **fit_params: Any
    ) -> SharedFit:
        return _SharedQuery(self, X, y, candidates, fit_params)


class _SharedQuery(SharedFit):
    def __init__(
        self, base: Any, X: Any, y: Any, candidates: Sequence[Candidate], fit_params: Any
    ) -> None:
        defaults = {"n_neighbors": base.n_neighbors, "weights": base.weights}
        super().__init__([{**defaults, **candidate} for candidate in candidates])
        self.widest = clone(base)
        self.widest.n_neighbors = max(each["n_neighbors"] for each in self.candidates)
        self.widest.fit(X, y, **fit_params)
        if self.widest.n_neighbors > self.widest.n_samples_fit_:
            raise ValueError("A candidate asks for more neighbours than there are rows.")
        self.classes_ = getattr(self.widest, "classes_", None)

    def model(self, index: int) -> Any:
        model = copy.copy(self.widest)
        vars(model).update(self.candidates[index], _index=self.widest._index)
        return model

    def respond(self, X: Any, method: str) -> Iterable[Array]:
        distances, rows = self.widest.kneighbors(X)
        every_k = np.unique([each["n_neighbors"] for each in self.candidates]).astype(np.int64)
        predictions: dict[Any, Array] = {}
        for candidate in self.candidates:
            k, scheme = candidate["n_neighbors"], candidate["weights"]
            if method == "predict" and not depends_on_k(scheme):
                if scheme not in predictions:
                    lists = _weighted(distances, rows, scheme)
                    predictions[scheme] = self.widest._predict_each(*lists, every_k)
                yield predictions[scheme][np.searchsorted(every_k, k)]
                continue
            lists, ks = _weighted(distances[:, :k], rows[:, :k], scheme), np.array([k], np.int64)
            if method == "predict":
                yield self.widest._predict_each(*lists, ks)[0]
            else:
                yield self.widest._shares(*lists, ks)


def _weighted(distances: Array, rows: Array, scheme: Any) -> tuple[Any, Array]:
    neighbours = as_lists(distances, rows)
    return neighbours, weigh(neighbours, scheme, ragged=False)
