"""A small fitted model of every estimator, and what it is asked."""

import polars as pl

from tests.everywhere.estimators import NUMERIC, answers, fit, make, table

DOCUMENTS = ["the red fox", "the grey owl", "这碗面很好吃", "a red owl"]
SENTENCES = [
    [("the", "DET"), ("fox", "NOUN"), ("ran", "VERB")],
    [("owls", "NOUN"), ("flew", "VERB")],
]
COLUMNS = {"age": [30, None, 50, 8], "port": ["b", "a", None, "b"], "note": DOCUMENTS}


def sample(name):
    """The fitted model, and rows to ask it about, which a model file can hold too."""
    if name in NUMERIC or name.startswith("Auto"):
        like = "Ridge" if name == "AutoRegressor" else name
        return fit(name, *table(like, n_rows=24)), table(like, seed=1, n_rows=6)[0]
    if name == "HMMTagger":
        return make(name).fit(SENTENCES), [["the", "owl", "ran"]]
    if name == "TableEncoder":
        return make(name, kinds={"note": "text"}).fit(pl.DataFrame(COLUMNS), [0, 1, 1, 0]), COLUMNS
    return make(name).fit(DOCUMENTS), DOCUMENTS


def sample_answers(model, queries):
    return answers(model, pl.DataFrame(queries) if isinstance(queries, dict) else queries)
