import pickle

import numpy as np
import pytest
import sklearn.ensemble
from sklearn.base import clone
from sklearn.datasets import load_digits, make_friedman1
from sklearn.model_selection import ParameterGrid

from briskfit import ensemble
from briskfit.ensemble import RandomForestClassifier, RandomForestRegressor
from briskfit.tree import DecisionTreeRegressor

X, Y = make_friedman1(400, 6, noise=1, random_state=0)
CLASSES = np.array(["low", "middle", "high"])[np.digitize(Y, [12, 17])]


@pytest.mark.parametrize("name", ["RandomForestRegressor", "ExtraTreesRegressor"])
@pytest.mark.parametrize("span", [1, 2 * np.pi])
def test_resolution_never_runs_out(name, span):
    x = np.random.default_rng(0).uniform(0, span, (55_000, 1))
    y = np.sin(200 * x[:, 0])
    ours, theirs = (
        1
        - getattr(module, name)(3, random_state=0).fit(x[5000:], y[5000:]).score(x[:5000], y[:5000])
        for module in (ensemble, sklearn.ensemble)
    )
    assert ours < 1.3 * theirs


@pytest.mark.parametrize("name", ["RandomForestClassifier", "ExtraTreesClassifier"])
def test_as_accurate_as_the_peer(name):
    pixels, digits = load_digits(return_X_y=True)
    ours, theirs = (
        getattr(module, name)(40, random_state=0)
        .fit(pixels[::2], digits[::2])
        .score(pixels, digits)
        for module in (ensemble, sklearn.ensemble)
    )
    assert ours > theirs - 0.006


def test_a_member_is_the_tree_of_its_drawn_rows():
    coarse = X.round(1)
    forest = RandomForestRegressor(4, max_features=2, random_state=0).fit(coarse, Y)
    for member, rows in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        alone = clone(member).fit(coarse, Y, np.bincount(rows, minlength=len(Y)))
        np.testing.assert_array_equal(member.tree_.threshold, alone.tree_.threshold)
    np.testing.assert_allclose(forest.predict(X), np.mean([m.predict(X) for m in forest], axis=0))
    np.testing.assert_array_equal(forest.apply(X).T, [member.apply(X) for member in forest])
    paths, starts = forest.decision_path(X)
    assert paths[np.arange(len(X)), starts[2] + forest.apply(X)[:, 2]].all()


def test_rows_are_drawn_by_their_weight():
    weights = np.arange(len(Y)) % 4
    forest = RandomForestRegressor(1000, max_depth=1, random_state=0).fit(X, Y, weights)
    drawn = weights[np.concatenate(forest.estimators_samples_)]
    np.testing.assert_allclose(np.bincount(drawn) / len(drawn), np.arange(4) / 6, atol=0.004)


def test_out_of_bag_predictions_use_only_trees_that_left_the_row_out():
    with pytest.warns(UserWarning, match="no out-of-bag score"):
        forest = RandomForestClassifier(4, oob_score=True, random_state=0).fit(X, CLASSES)
    out = np.array([~np.isin(np.arange(len(X)), rows) for rows in forest.estimators_samples_])
    sums = sum(m.predict_proba(X) * mask[:, None] for m, mask in zip(forest, out, strict=True))
    judged = out.any(axis=0)
    np.testing.assert_allclose(forest.oob_decision_function_ * out.sum(axis=0)[:, None], sums)
    right = forest.classes_[sums.argmax(axis=1)] == CLASSES
    assert forest.oob_score_ == right[judged].mean()


def test_a_warm_start_equals_one_fit():
    warm = RandomForestClassifier(3, warm_start=True, random_state=0).fit(X, CLASSES)
    warm.set_params(n_estimators=7).fit(X, CLASSES)
    cold = RandomForestClassifier(7, random_state=0).fit(X, CLASSES)
    np.testing.assert_array_equal(warm.predict_proba(X), cold.predict_proba(X))
    with pytest.raises(ValueError, match="classes of the last fit"):
        warm.set_params(n_estimators=9).fit(X, Y > 14)
    np.testing.assert_array_equal(warm.predict(X), cold.predict(X))


def test_the_forest_follows_edits_to_its_list_of_trees():
    first, second = (RandomForestRegressor(2, random_state=seed).fit(X, Y) for seed in (0, 1))
    expected = (first.predict(X) + second.predict(X)) / 2
    first.estimators_ += second.estimators_
    np.testing.assert_allclose(pickle.loads(pickle.dumps(first)).predict(X), expected)
    first.estimators_.append(DecisionTreeRegressor().fit(X[:, :2], Y))
    with pytest.raises(ValueError, match="estimators_ must hold"):
        first.predict(X)


def test_each_draw_can_be_balanced():
    forest = RandomForestClassifier(3, class_weight="balanced_subsample").fit(X, Y > 20)
    np.testing.assert_allclose([member.tree_.value[0, 0] for member in forest], 0.5)


@pytest.mark.filterwarnings("ignore:Every tree drew some")
@pytest.mark.parametrize(
    ("model", "sizes"),
    [
        (RandomForestRegressor(max_features=2, oob_score=True), {"n_estimators": [1, 6]}),
        (ensemble.ExtraTreesRegressor(3, monotonic_cst=[1, 0, 0, 0, 0, 0]), {}),
        (RandomForestRegressor(3, max_leaf_nodes=20), {"n_estimators": [2, 4]}),
        (DecisionTreeRegressor(), {}),
    ],
)
def test_sharing_equals_fitting_each_candidate_alone(model, sizes):
    model.set_params(random_state=0)
    grid = {"max_depth": [2, 6, None], "min_samples_split": [2, 0.1], "ccp_alpha": [0, 0.1]} | sizes
    shared = model._shared_params(model.get_params())
    candidates = list(ParameterGrid({name: grid[name] for name in grid if name in shared}))
    fit = model._fit_shared(X, Y, candidates)
    for index, answer in enumerate(fit.respond(X + 0.01, "predict")):
        alone, cut = clone(model).set_params(**candidates[index]).fit(X, Y), fit.model(index)
        np.testing.assert_array_equal(answer, alone.predict(X + 0.01))
        np.testing.assert_array_equal(cut.apply(X), alone.apply(X))
        np.testing.assert_array_equal(cut.feature_importances_, alone.feature_importances_)
        assert getattr(cut, "oob_score_", None) == getattr(alone, "oob_score_", None)
        assert cut.get_params() == alone.get_params()


@pytest.mark.parametrize("max_leaf_nodes", [None, 30])
def test_shares_stored_without_zeros_are_the_members_shares(max_leaf_nodes):
    pixels, digits = load_digits(return_X_y=True)
    forest = RandomForestClassifier(12, max_leaf_nodes=max_leaf_nodes, min_samples_leaf=3)
    stored = pickle.loads(pickle.dumps(forest.fit(pixels, digits)))
    shares = stored.predict_proba(pixels)
    np.testing.assert_allclose(shares, np.mean([m.predict_proba(pixels) for m in forest], axis=0))
    np.testing.assert_array_equal(shares, forest.predict_proba(pixels))


@pytest.mark.parametrize("span", [2 * np.pi, 8, 10])  # at 8, a bucket holds one whole period
def test_a_fast_wave_is_found_among_noise_columns(span):
    x = np.random.default_rng(0).uniform(0, span, (55_000, 3))
    y = np.sin(200 * x[:, 0])
    forest = RandomForestRegressor(2, random_state=0).fit(x[5000:], y[5000:])
    assert forest.score(x[:5000], y[:5000]) > 0.99


@pytest.mark.parametrize("n_classes", [2, 3])
def test_stripes_narrower_than_a_bucket_are_found(n_classes):
    x = np.random.default_rng(0).uniform(0, 1, (33_000, 2))
    y = (x[:, 0] * 255 * n_classes).astype(int) % n_classes
    x[:, 0] = np.exp(30 * x[:, 0])  # only the order of the values may matter
    forest = RandomForestClassifier(1, max_features=None, bootstrap=False, random_state=0)
    assert forest.fit(x[3000:], y[3000:]).score(x[:3000], y[:3000]) > 0.95


@pytest.mark.parametrize("end", [1, -1])
def test_a_cut_inside_an_outer_bucket_leaves_the_missing_with_the_rest(end):
    x = end * np.arange(25_500.0)[:, None]
    y = np.zeros(len(x))
    y[:40], y[40:80], x[1000::50] = 1, -1, np.nan
    stump = RandomForestRegressor(1, max_depth=1, bootstrap=False).fit(x, y)
    assert stump[0].tree_.threshold[0] == end * 39.5
    np.testing.assert_array_equal(stump.predict(x) == 1, y == 1)


def test_many_rows_get_the_answers_of_single_rows():
    rows, y = make_friedman1(2500, 5, random_state=0)
    forest = RandomForestRegressor(32).fit(rows, y)
    singly = [forest.predict(row)[0] for row in rows[::50, None]]
    np.testing.assert_array_equal(forest.predict(rows)[::50], singly)


def test_a_warm_start_that_adds_no_tree_warns_and_keeps_the_forest():
    forest = RandomForestClassifier(2, warm_start=True).fit(X, CLASSES)
    expected = forest.predict(X)
    with pytest.warns(UserWarning, match="adds nothing"):
        forest.fit(X, Y > 14)
    np.testing.assert_array_equal(forest.predict(X), expected)


def test_a_deprecated_criterion_warns_where_it_is_written():
    with pytest.warns(FutureWarning, match="friedman_mse") as caught:
        RandomForestRegressor(criterion="friedman_mse")
    assert caught[0].filename == __file__


@pytest.mark.parametrize("classes", [False, True])
def test_only_a_column_that_hides_a_wave_is_searched_inside_its_buckets(classes):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 8, (20_000, 4)).repeat(2, axis=0)
    y = np.sin(200 * x[:, 0]) + x[:, 1] / 8 + rng.normal(size=20_000).repeat(2)
    model = RandomForestClassifier() if classes else RandomForestRegressor()
    training = model._read_training(x, y > 0.5 if classes else y, None)
    columns = model._columns(training, random=False, exact=False)
    assert columns._wavy.tolist() == [True, False, False, False]
