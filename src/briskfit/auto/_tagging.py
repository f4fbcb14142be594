"""A tagger with its findings, and the sentences of a CoNLL-U table."""

from dataclasses import dataclass

from briskfit._core.estimator import Storable, expect
from briskfit.auto._findings import Findings
from briskfit.hmm._tagger import HMMTagger
from briskfit.tables._problems import TableError
from briskfit.tables._reading import Table

_NEEDED = {"sentence", "id", "form", "upos"}


@dataclass(eq=False, repr=False)
class TaggerModel(Storable):
    """What ``briskfit train`` saves for CoNLL-U. Its findings count words as rows."""

    tagger: HMMTagger
    findings: Findings

    @property
    def labels(self) -> list[str]:
        return self.tagger.tags_

    def _check_state(self) -> None:
        sound = isinstance(self.tagger, HMMTagger) and isinstance(self.findings, Findings)
        expect(sound, "a part has the wrong type")


def is_corpus(table: Table) -> bool:
    """Whether the table was read from CoNLL-U."""
    return "upos" in table.cells.kinds and set(table.cells.frame.columns) >= _NEEDED


def sentences(table: Table, column: str) -> list[list[str]]:
    """One column of a corpus, such as ``form`` or ``upos``, as a list for each sentence."""
    if not is_corpus(table):
        raise TableError("A tagger takes a CoNLL-U file, and this is another kind of table.")
    words = table.cells.frame.group_by("sentence", maintain_order=True).agg(column)
    return words[column].to_list()
