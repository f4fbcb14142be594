"""A small fitted model of every estimator, and what it is asked."""

import polars as pl

from tests.everywhere import estimators
from tests.everywhere.estimators import NUMERIC, make, table

DOCUMENTS = ["the red fox", "the grey owl", "这碗面很好吃", "a red owl"]
SENTENCES = [
    [("the", "DET"), ("fox", "NOUN"), ("ran", "VERB")],
    [("owls", "NOUN"), ("flew", "VERB")],
]
FRAME = pl.DataFrame({"age": [30, None, 50, 8], "port": ["b", "a", None, "b"], "note": DOCUMENTS})


def sample(name):
    """The fitted model."""
    if name in NUMERIC:
        return estimators.fit(name, *table(name, n_rows=24))
    if name == "HMMTagger":
        return make(name).fit(SENTENCES)
    if name == "TableEncoder":
        return make(name, kinds={"note": "text"}).fit(FRAME, [0, 1, 1, 0])
    return make(name).fit(DOCUMENTS)


def sample_answers(name, model):
    if name in NUMERIC:
        return estimators.answers(model, table(name, seed=1, n_rows=6)[0])
    queries = {"HMMTagger": [["the", "owl", "ran"]], "TableEncoder": FRAME}
    return estimators.answers(model, queries.get(name, DOCUMENTS))
