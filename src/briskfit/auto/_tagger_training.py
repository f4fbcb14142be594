"""Train a tagger from CoNLL-U: choose its smoothing, judge it once, and refit on all sentences."""

import time
from dataclasses import fields, replace

import numpy as np

from briskfit._core.kernel import Array
from briskfit.auto._evaluation import Evaluation, tag_rows
from briskfit.auto._findings import Findings, Trial, fingerprint
from briskfit.auto._metrics import interval, score_all
from briskfit.auto._options import TrainOptions, rebuilding_code
from briskfit.auto._tagging import TaggerModel, sentences
from briskfit.hmm._tagger import HMMTagger
from briskfit.tables._names import find_column
from briskfit.tables._problems import TableError, quoted
from briskfit.tables._reading import Table, load_table

_NAME = "hidden Markov tagger"
_SMOOTHINGS = (5.0, 20.0, 1.0)
_FEWEST_SENTENCES = 4
_MOST_TO_CHOOSE_BY = 5_000  # sentences
_OPTIONS = {"target", "test", "seed", "time"}


def train_tagger(table: Table, options: TrainOptions) -> Evaluation:
    """A tagger of the words in ``form``, by default with ``upos``, and its held-out score."""
    started = time.perf_counter()
    target = _check(table, options)
    words, tags = sentences(table, "form"), sentences(table, target)
    if len(words) < _FEWEST_SENTENCES:
        raise TableError(f"Training a tagger takes at least {_FEWEST_SENTENCES} sentences.")

    def fit(chosen: Array, smoothing: float) -> HMMTagger:
        return HMMTagger(smoothing=smoothing).fit(*_pick(chosen, words, tags))

    rest, held = _shuffled(words, options.seed), None
    if options.test is None:
        rest, held = _without_a_quarter(rest, words)
    training, quiz = _without_a_quarter(rest[:_MOST_TO_CHOOSE_BY], words)
    trials = []
    for smoothing in _SMOOTHINGS:
        start = time.perf_counter()
        score = fit(training, smoothing).score(*_pick(quiz, words, tags))
        trials.append(Trial(_NAME, {"smoothing": smoothing}, score, time.perf_counter() - start))
    trials.sort(key=lambda trial: -(trial.score or 0))
    trials[0].weight, settings = 1.0, trials[0].settings

    found = Findings(target, "tags", _NAME, settings, table.values.height, 0, {}, (0, 1), {}, "")
    judged = TaggerModel(fit(rest, **settings), found)
    scored = table if options.test is None else load_table(options.test)
    if held is not None:
        scored = _only(table, held)
    rows, marks = tag_rows(judged, scored)
    commonest = table.cells.frame[target].mode().min()
    guesses = np.broadcast_to(np.array(judged.labels) == commonest, marks.shape)
    scores, baseline = (score_all(rows.y, each) for each in (marks, guesses))
    found = replace(
        found,
        held_out_rows=len(rows),
        scores={name: scores[name] for name in ("accuracy", "F1")},
        interval=interval("accuracy", rows.y, marks, units=rows.units),
        baseline={name: baseline[name] for name in ("accuracy", "F1")},
        guess=str(commonest),
        held_out_by="test file" if held is None else "random",
        chosen_by="accuracy",
        comparison=trials,
        notes=table.notes + scored.notes,
        fingerprint=fingerprint(table),
        code=rebuilding_code(table, options, "train_tagger"),
        seconds=time.perf_counter() - started,
    )
    tagger = judged.tagger if held is None else fit(np.arange(len(words)), **settings)
    # A tag that only held-out sentences have is new to the final tagger.
    places = np.searchsorted(tagger.tags_, judged.labels)
    wider = np.zeros((len(rows), len(tagger.tags_)), bool)
    wider[:, places] = marks
    rows = replace(rows, y=np.where(rows.y < 0, -1, places[rows.y]))
    return Evaluation(TaggerModel(tagger, found), found, scored, rows, wider)


def _check(table: Table, options: TrainOptions) -> str:
    """The column of tags."""
    for name in sorted({each.name for each in fields(options)} - _OPTIONS):
        if getattr(options, name) not in (getattr(TrainOptions(), name), []):
            raise TableError(f"--{name.replace('_', '-')} does not apply to a tagger.")
    target = find_column(options.target or "upos", table.values.columns)
    if target in ("sentence", "id", "form") or table.cells.frame[target].n_unique() < 2:
        raise TableError(f"Column {quoted(target)} holds no tags to learn.")
    return target


def _pick(chosen: Array, *lists: list[list[str]]) -> list[list[list[str]]]:
    return [[each[place] for place in chosen] for each in lists]


def _shuffled(words: list[list[str]], seed: int) -> Array:
    return np.random.default_rng(seed).permutation(len(words))


def _without_a_quarter(order: Array, words: list[list[str]]) -> tuple[Array, Array]:
    """Three quarters of these sentences, and the fourth. Equal sentences stay on one side."""
    numbers: dict[tuple[str, ...], int] = {}
    units = np.array([numbers.setdefault(tuple(words[place]), len(numbers)) for place in order])
    held = (units if len(numbers) > 1 else np.arange(len(order))) % 4 == 0
    return order[~held], order[held]


def _only(table: Table, chosen: Array) -> Table:
    """The rows of some sentences, which are counted from 0."""
    inside = (table.cells.frame["sentence"].rank("dense") - 1).is_in(chosen.tolist())
    frame, lines = table.cells.frame.filter(inside), table.cells.lines.filter(inside)
    cells = replace(table.cells, frame=frame, lines=lines)
    return replace(table, cells=cells, values=table.values.filter(inside), notes=[])
