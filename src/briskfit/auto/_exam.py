"""One fold of the comparison, which entrants sit here or on the workers of a Dask scheduler."""

import time
from dataclasses import dataclass, replace
from functools import partial

from briskfit._core.kernel import Array
from briskfit._core.workers import connected, spread
from briskfit.auto._entrants import Entrant
from briskfit.auto._material import Material
from briskfit.tables._forms import Features
from briskfit.tables._problems import TableError


@dataclass(eq=False, repr=False)
class Exam:
    material: Material
    #: Of the test rows.
    features: Features
    y: Array
    baseline: Array
    #: Whether there is only one entrant, whose failure is then the end.
    sole: bool

    def put_to(self, entrant: Entrant) -> None:
        try:
            quiz = self.material.shaped(entrant.family.form, self.features, self.y)
            entrant.sit(self.material, quiz, self.baseline)
        except ValueError as error:
            if entrant.given or self.sole:
                raise TableError(f"The {entrant.family.name} failed: {error}") from error
            entrant.out = f"failed: {error}"

    def send(self, scheduler: str, entrants: list[Entrant], *, keep_models: bool) -> None:
        """`put_to` each entrant on a worker. Its fitted models come back only if wanted."""

        def done(index: int, back: Entrant) -> None:
            entrant = entrants[index]
            entrant.opinions += back.opinions
            entrant.seconds += back.seconds
            entrant.models, entrant.out = back.models, back.out

        blanks = [replace(each, opinions=[], models=[], seconds=0.0) for each in entrants]
        with connected(scheduler) as client:
            spread(client, partial(_sit_elsewhere, keep_models), self, blanks, done)


def _sit_elsewhere(keep_models: bool, exam: Exam, entrant: Entrant) -> Entrant:
    start = time.perf_counter()
    exam.put_to(entrant)
    models = entrant.models if keep_models else []
    return replace(entrant, models=models, seconds=time.perf_counter() - start)
