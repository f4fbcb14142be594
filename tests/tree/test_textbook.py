import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.metrics import mutual_info_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import briskfit
from briskfit.tree import (
    C45Classifier,
    ID3Classifier,
    entropy,
    export_graphviz,
    export_text,
    gain_ratio,
    gini,
    information_gain,
    plot_tree,
)
from briskfit.tree._multiway import grow

BOTH = pytest.mark.parametrize("kind", [ID3Classifier, C45Classifier])


@parametrize_with_checks([ID3Classifier(), C45Classifier()])
def test_the_estimator_contract(estimator, check):
    check(estimator)


def table(seed, n_rows=150, missing=0.1):
    """Two columns of categories, two of numbers, and three noisy classes."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(4, size=(n_rows, 2)), rng.normal(size=(n_rows, 2)).round(1)])
    y = ((X[:, 0] % 2) + (X[:, 2] > 0.3) + (rng.random(n_rows) < 0.15)).astype(int) % 3
    X[rng.random(X.shape) < missing] = np.nan
    return X, y


def slow_test(x, y, w, numeric):
    """C4.5's test on one column, as its gain and a branch for each row, with NaN for shared."""
    known, offers = ~np.isnan(x), []
    values = np.unique(x[known])
    if numeric:
        least = max(2, min(25, 0.1 * w[known].sum() / 3)) - 1e-9
        sides = [np.where(known, x > value, np.nan) for value in values[:-1]]
        sides = [each for each in sides if min(w[each == 0].sum(), w[each == 1].sum()) >= least]
        offers = [(information_gain(s, y, w) - np.log2(len(sides)) / w.sum(), s) for s in sides]
    elif sum(w[x == value].sum() >= 2 - 1e-9 for value in values) > 1:
        offers = [(information_gain(x, y, w), x)]
    if min(w[known].sum(), w[~known].sum()) >= 2 - 1e-9:
        absence = information_gain(known, y, w)
        offers += [(absence, 1.0 - known)] * (absence > 1e-9)
    return max(offers, key=lambda offer: round(offer[0], 9), default=(-1, x))


def slow_tree(X, y, w, c45):
    """Each node's column and class weights, in preorder."""
    if c45:
        tests = [slow_test(X[:, at], y, w, at > 1) for at in range(4)]
        average = np.mean([gain for gain, _ in tests if gain > -1e-10] or [0])
        scores = [
            gain / entropy(np.nan_to_num(sides, nan=-1), w)
            if gain > max(average - 1e-10, 1e-10)
            else -1
            for gain, sides in tests
        ]
    else:
        tests = [(None, column) for column in np.nan_to_num(X.T, nan=9)]
        scores = [information_gain(x, y, w) if np.ptp(x) else -1 for _, x in tests]
    column = -2 if max(scores) < 0 or not np.ptp(y) else np.argmax(np.round(scores, 9))
    yield column, *np.bincount(y, w, 3)
    sides = tests[column][1]
    known = ~np.isnan(sides)
    for side in np.unique(sides[known]) if column >= 0 else ():
        parts = np.where(known, sides == side, w[sides == side].sum() / w[known].sum()) * w
        yield from slow_tree(X[parts > 0], y[parts > 0], parts[parts > 0], c45)


def preorder(tree, node=0):
    yield tree.feature[node], *tree.class_weights[node]
    for child in tree.branches(node):
        yield from preorder(tree, child)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("c45", [False, True])
def test_growth_is_the_textbooks(seed, c45, monkeypatch):
    monkeypatch.setattr(grow, "_ENTRIES_PER_BATCH", 40 + 1000 * seed)
    X, y = table(seed, 100)
    X, weights = X if c45 else X.round(), 1.0 + np.arange(100) % 2
    model = C45Classifier(confidence=None) if c45 else ID3Classifier(n_bins=20)
    model.set_params(categorical_features=[0, 1]).fit(X, y, weights)
    expected = list(slow_tree(X, y, weights, c45))
    assert len(expected) > 10
    np.testing.assert_allclose(list(preorder(model.tree_)), expected)


def test_a_few_rows_among_many_distinct_values():
    x = np.random.default_rng(0).permutation(4000) * 1.0
    y = (x > 40) | ((x > 13) & (x < 29))
    tree = C45Classifier().fit(x[:, None], y).tree_
    assert sorted(tree.key[np.isfinite(tree.key)]) == [13.5, 28.5, 40.5]


def test_quinlans_pruning_example():
    """Pure leaves of 6, 9 and 1 rows expect 3.27 errors, and one leaf with 1 error fewer."""
    X, y = [["n"]] * 6 + [["y"]] * 9 + [["u"]], [0] * 15 + [1]
    assert C45Classifier(confidence=None).fit(X, y).get_n_leaves() == 3
    assert C45Classifier().fit(X, y).get_n_leaves() == 1
    leaves = [
        C45Classifier(confidence=each).fit(*table(0, 2000)).get_n_leaves()
        for each in (0.001, 0.5, None)
    ]
    assert leaves[0] < leaves[1] < leaves[2]


def test_missing_and_unseen_cells():
    X = [["a", "p"]] * 4 + [["a", "q"]] * 2 + [["b", "p"]] * 3 + [["b", "q"]] * 3
    y, asked = [0] * 4 + [1] * 8, [[None, "p"], ["new", "p"]]
    for model, expected in [(ID3Classifier(), 1 / 3), (C45Classifier(), 1 / 2)]:
        assert model.fit(X, y).tree_.feature[0] == 0
        assert model.predict_proba(asked)[:, 0] == pytest.approx([expected] * 2)


@BOTH
@pytest.mark.parametrize(
    "x", [(0, 1e-8), (1700000001, 1700000002), (5, 5, np.nan, np.nan), (1e308, 1.7e308)]
)
def test_close_values_and_missing_as_the_signal(kind, x):
    X, y = np.array(x)[:, None], np.repeat([0, 1], len(x) // 2)
    assert kind().fit(X, y).predict(X).tolist() == y.tolist()


def test_id3s_ranges_and_least_gain():
    X, y = np.arange(9.0)[:, None], [0, 0, 0, 1, 1, 1, 0, 0, 0]
    assert export_text(ID3Classifier(n_bins=3).fit(X, y)).splitlines()[::2] == [
        "|--- feature_0 <= 2.50",
        "|--- feature_0 in (2.50, 5.50]",
        "|--- feature_0 >  5.50",
    ]
    leaves = [ID3Classifier(n_bins=3, min_gain=g).fit(X, y).get_n_leaves() for g in (0.91, 0.92)]
    assert leaves == [3, 1]
    assert ID3Classifier(max_depth=2).fit(*table(0)).get_depth() == 2


@BOTH
def test_every_form_of_a_table_gives_one_tree(kind, tmp_path):
    X, y = table(1)
    words = [[None if np.isnan(cell) else f"词{cell}" for cell in column] for column in X.T[:2]]
    columns = dict(zip("abcd", [*words, *X.T[2:]], strict=True))
    expected = kind(categorical_features=[0, 1]).fit(X, y).predict_proba(X)
    frame = pd.DataFrame(columns)
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    forms = [frame, frame.astype(object), frame.astype({"a": "category"}), pl.DataFrame(columns)]
    for form in [*forms, frame.set_axis(range(4), axis=1), rows]:
        briskfit.save(kind().fit(form, y), tmp_path / "tree.brisk")
        found = briskfit.load(tmp_path / "tree.brisk").predict_proba(form)
        np.testing.assert_array_equal(found, expected)


@BOTH
def test_weights_count_rows_and_threads_change_nothing(kind):
    X, y = table(2, 20_000)
    weights = np.arange(len(y)) % 3
    X[weights == 0, 0] = 7
    weighted = kind(categorical_features=[0, 1], n_jobs=2).fit(X, y, weights)
    repeated = kind(categorical_features=[0, 1], n_jobs=1)
    repeated.fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-9)
    assert set(weighted.feature_importances_.argsort()[2:]) == {0, 2}


@pytest.mark.parametrize(("part", "value"), [("parent", 5), ("parent", -1), ("feature", 4)])
def test_a_damaged_tree_is_refused(part, value):
    tree = ID3Classifier().fit(*table(0)).tree_
    getattr(tree, part)[:2][int(part == "parent")] = value
    with pytest.raises(ValueError, match=r"parent|out of range"):
        tree._check_state()


def test_pictures_label_the_arrows():
    model = ID3Classifier().fit(pl.DataFrame({"sky": ["sun", '"x"', None]}), ["a", "b", "c"])
    assert '0 -> 1 [label="\\"x\\""] ;' in export_graphviz(model)
    texts = [each.get_text() for each in plot_tree(model, ax=Figure().subplots())]
    assert texts[0].startswith("sky\nentropy = 1.585")
    assert texts[2::2] == ['"x"', "sun", "missing"]


def test_the_measures():
    X, y = table(3, missing=0)
    assert entropy(y) == pytest.approx(stats.entropy(np.bincount(y), base=2))
    assert gini(pd.Series(["a", "b"]), [1, 3]) == 0.375
    expected = np.array([mutual_info_score(x, y) / np.log(2) for x in X.T[:2]])
    assert information_gain(X[:, :2], y) == pytest.approx(expected)
    assert gain_ratio(X[:, 0], y) == pytest.approx(expected[0] / entropy(X[:, 0]))
    assert gain_ratio([1, 1], [0, 1]) == 0
    assert information_gain(["a", "b", None, None], [0, 1, 0, 1]) == 0.5
    with pytest.raises(ValueError, match="x has 1 rows"):
        information_gain([1], [0, 1])
    with pytest.raises(ValueError, match="no label in row 1"):
        entropy(["a", None])
    with pytest.raises(ValueError, match="at least one row"):
        gini([])
