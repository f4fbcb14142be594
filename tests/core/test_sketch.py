import numpy as np
from hypothesis import given, settings

from briskfit._core.distance import middle
from briskfit._core.kernel import kernel, readonly
from briskfit._core.sketch import TILE, doubt, floor, panels, score_tile, sketch
from tests.neighbors import oracle


@kernel
def fill_scores(rows, picks, others, scores):
    score_tile(rows, picks, others, 0, len(others.codes), scores)


@settings(max_examples=100)
@given(oracle.tables())
def test_the_bounds_hold_every_distance(tables):
    X, queries = readonly(tables[0]), readonly(tables[1][:TILE])
    others, rows = panels(X, middle(X)), sketch(queries, middle(X))
    scores = np.empty((TILE, len(others.bases)), np.float32)
    fill_scores(rows, np.arange(TILE), others, scores)
    lengths, squares = rows.lengths[:, None], oracle.distances(queries, X) ** 2
    floors = floor(others, lengths, scores[:, : len(X)].astype(float))
    assert (floors <= squares).all()
    assert (squares <= floors + doubt(others, lengths, others.lengths)).all()
    assert (scores[:, len(X) :] == np.inf).all()
