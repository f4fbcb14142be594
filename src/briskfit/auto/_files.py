"""A file, or a pattern of them, that can be read again and again within a limit on memory."""

import contextlib
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.memory import Budget, megabytes
from briskfit.tables._batches import Progress, cell_batches, typed_batches, whole_bytes
from briskfit.tables._cells import Cells
from briskfit.tables._names import find_column, unique_names
from briskfit.tables._options import ReadOptions
from briskfit.tables._reading import Table, load_table, read_cells
from briskfit.tables._sampling import Drawn, Sample
from briskfit.tables._types import Schema

#: Is told in a few words that a step begins, and returns what to tell of its progress.
Steps = Callable[[str], Progress]

#: The most rows of a sample. More would hardly change a choice that is made on it.
MOST_SAMPLED = 300_000
_TIDY_SECONDS = 3.0
_ROOM_PER_CELL_BYTE = 8  # that typing the cells and posing a problem take


def untold(words: str) -> Progress:
    return lambda rows, share: None


@dataclass(eq=False, repr=False)
class Files:
    #: As the user gave it, and where it is read from.
    name: str
    source: str
    reading: ReadOptions
    budget: Budget
    #: The memory that is left for data.
    room: int
    steps: Steps
    tell: Callable[[str], None]
    #: The number of rows, once they have been drawn from.
    height: int = 0

    @property
    def limit(self) -> str:
        return megabytes(self.budget.limit)

    def begin(self, words: str) -> Progress:
        """A step, in which memory is tidied now and then, as many batches leave it in scraps."""
        self.budget.tidy()
        tell, tidied = self.steps(words), time.perf_counter()

        def go_on(rows: int, share: float | None) -> None:
            nonlocal tidied
            if time.perf_counter() - tidied > _TIDY_SECONDS:
                self.budget.tidy()
                tidied = time.perf_counter()
            tell(rows, share)

        return go_on

    def draw(self, seed: int, label: str | int | None = None) -> Drawn:
        """All the rows if their cells fit, and else a sample with every value of ``label``."""
        if Path(self.source).is_dir() or whole_bytes(self.source) < self.room:
            cells = read_cells(self.source, self.reading, None)
            self.height = cells.frame.height
            return Drawn.of(cells, np.random.default_rng(seed))
        batches = cell_batches(self.source, self.reading, None, self.room, self.begin("Reading"))
        return self.sample(((cells, None) for cells in batches), seed, label)

    def sample(
        self, batches: Iterator[tuple[Cells, Array | None]], seed: int, label: str | int | None
    ) -> Drawn:
        """The same, of the rows that each batch's mask picks."""
        sample, names = Sample(self.room / _ROOM_PER_CELL_BYTE, seed=seed), self.reading.names
        for cells, among in batches:
            known = cells.frame.columns
            known = unique_names(names) if names and len(names) == len(known) else known
            place = None if label is None else known.index(find_column(label, known))
            sample.add(cells, among, place)
        self.height = sample.seen
        return sample.take()

    def typed(self, drawn: Drawn) -> Table:
        cells = replace(drawn.cells, frame=drawn.cells.frame.clone(), notes=[*drawn.cells.notes])
        table = load_table(cells, self.reading)
        table.path = self.name if self.name != "-" and Path(self.name).exists() else None
        for note in table.notes if drawn.share == 1 else ():  # they may explain an error to come
            self.tell(note)
        return table

    def tables(self, words: str, schema: Schema, columns: Collection[str]) -> Iterator[Table]:
        """One more pass, with values for some ``columns``, typed as a sample's were."""
        types = {name: each for name, each in schema.types.items() if name in columns}
        room = self.room * 2 // 3  # the sample has the rest
        batches = cell_batches(self.source, self.reading, None, room, self.begin(words))
        return typed_batches(batches, self.reading, replace(schema, types=types))


@contextlib.contextmanager
def opened(
    name: str,
    reading: ReadOptions | None,
    memory: str | int | None,
    steps: Steps | None,
    tell: Callable[[str], None] | None,
) -> Iterator[Files]:
    """What comes through a pipe is copied to a temporary file, which can be read twice."""
    budget, path = Budget.of(memory), Path(name)
    files = Files(
        name,
        name,
        reading or ReadOptions(),
        budget,
        budget.room(to_learn=True),
        steps or untold,
        tell or (lambda note: None),
    )
    if not (name == "-" or path.is_fifo() or path.is_char_device()):
        yield files
        return
    with tempfile.TemporaryDirectory(prefix="briskfit-") as folder:
        files.source = str(Path(folder, "input"))
        pipe = contextlib.nullcontext(sys.stdin.buffer) if name == "-" else path.open("rb")
        with pipe as piped, Path(files.source).open("wb") as copy:
            shutil.copyfileobj(piped, copy)
        yield files
