"""Boosting in a search: a model of fewer rounds is the beginning of a longer one."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

from briskfit._core.kernel import Array
from briskfit._core.sharing import Candidate, SharedFit
from briskfit._core.threads import count_threads, run


class SharedRounds(SharedFit):
    """One preparation for all candidates, and one fit for those that differ only in rounds."""

    def __init__(
        self, base: Any, X: Any, y: Any, candidates: Sequence[Candidate], fit_params: Any
    ) -> None:
        super().__init__(candidates)
        prepared, name = base._prepare(X, y, **fit_params), base._rounds_param
        self.base, self.classes_ = base, getattr(base, "classes_", None)
        self.limits = [candidate.get(name, getattr(base, name)) for candidate in candidates]
        families: dict[str, list[int]] = {}
        for index, candidate in enumerate(candidates):
            others = sorted((key, repr(value)) for key, value in candidate.items() if key != name)
            families.setdefault(repr(others), []).append(index)
        self.families = list(families.values())
        threads = count_threads(base.n_jobs)

        def fit_longest(family: list[int]) -> Any:
            model = copy.copy(base)
            model.__dict__.update(candidates[max(family, key=self.limits.__getitem__)])
            model.n_jobs = max(1, threads // len(self.families))
            model._boost(prepared)
            model.n_jobs = base.n_jobs
            return model

        self.longest = run(fit_longest, self.families, threads)

    def model(self, index: int) -> Any:
        family = next(place for place, members in enumerate(self.families) if index in members)
        model = copy.copy(self.longest[family])
        setattr(model, model._rounds_param, self.limits[index])
        model._keep_rounds(min(self.limits[index], model._n_rounds))
        return model

    def respond(self, X: Any, method: str) -> Iterable[Array]:
        answers: dict[int, Array] = {}
        for family, model in zip(self.families, self.longest, strict=True):
            members = sorted(family, key=self.limits.__getitem__)
            stops = [min(self.limits[index], model._n_rounds) for index in members]
            answers.update(zip(members, model._stages(X, method, stops), strict=True))
        return [answers[index] for index in range(len(self.candidates))]
