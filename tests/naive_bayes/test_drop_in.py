import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import naive_bayes as peer
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import parametrize_with_checks

from briskfit import naive_bayes
from briskfit.naive_bayes import (
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    MixedNB,
    MultinomialNB,
    _base,
)

MODELS = [
    GaussianNB(var_smoothing=0),
    GaussianNB(var_smoothing=0, priors=[0.1, 0.2, 0.3, 0.2, 0.2]),
    MultinomialNB(),
    MultinomialNB(alpha=np.arange(1, 8) / 4, fit_prior=False),
    ComplementNB(alpha=0.5),
    ComplementNB(norm=True),
    BernoulliNB(),
    BernoulliNB(binarize=2, class_prior=[0.1, 0.2, 0.3, 0.2, 0.2]),
    CategoricalNB(),
    CategoricalNB(alpha=0.1, min_categories=20),
]
FIVE = [GaussianNB(), MultinomialNB(), ComplementNB(), BernoulliNB(), CategoricalNB()]
RNG = np.random.default_rng(0)
CODES = RNG.integers(5, size=400)
X = RNG.poisson(RNG.uniform(0.5, 3, (5, 7))[CODES]).astype(float)
Y = np.array(list("edcba"))[CODES]
WEIGHTS = RNG.uniform(0.1, 2, len(X))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(_base, "CELLS_PER_BLOCK", 64)


def fitted_arrays(model):
    found = {name: value for name, value in vars(model).items() if name.endswith("_")}
    return {
        name: np.hstack(value) if isinstance(value, list) else value
        for name, value in found.items()
        if name not in ("classes_", "epsilon_", "missing_count_")
    }


def assert_same_fit(found, wanted):
    assert_array_equal(found.classes_, wanted.classes_)
    ours, theirs = fitted_arrays(found), fitted_arrays(wanted)
    assert ours.keys() == theirs.keys()
    for name in ours:
        assert_allclose(ours[name], theirs[name], rtol=1e-10, err_msg=name)


@parametrize_with_checks([*FIVE, MixedNB(), MixedNB("kde")])
def test_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_equals_the_peer(model, weights, small_blocks):
    options = {name: value for name, value in model.get_params().items() if name != "n_jobs"}
    wanted = getattr(peer, type(model).__name__)(**options).fit(X, Y, weights)
    untied = np.ptp(wanted.predict_proba(X), axis=1) > 1e-12
    forms = [X, np.asfortranarray(X, np.float32), X.astype(int)]
    if model.__sklearn_tags__().input_tags.sparse:
        forms += [sp.csr_array(X), sp.csc_matrix(X, dtype=np.int64)]
    for form in forms:
        found = clone(model).fit(form, Y, weights)
        found._check_state()
        assert_same_fit(found, wanted)
        assert_array_equal(found.predict(form)[untied], wanted.predict(X)[untied])
        for method in "predict_proba", "predict_log_proba", "predict_joint_log_proba":
            assert_allclose(getattr(found, method)(form), getattr(wanted, method)(X), atol=1e-10)


@pytest.mark.parametrize("n_classes", [1, 2, 3, 4, 7, 12])
@pytest.mark.parametrize("name", ["MultinomialNB", "BernoulliNB"])
def test_any_number_of_classes(name, n_classes):
    y = np.arange(len(X)) % n_classes
    wanted = getattr(peer, name)().fit(X, y).predict_joint_log_proba(X)
    for form in X, sp.csr_array(X):
        found = getattr(naive_bayes, name)().fit(form, y).predict_joint_log_proba(form)
        assert_allclose(found, wanted)


@pytest.mark.parametrize("model", FIVE, ids=repr)
def test_batches_equal_one_fit(model):
    holed, batches = np.where(RNG.random(X.shape) < 0.1, np.nan, X), clone(model)
    holed[100:200] = X[100:200]
    for rows in np.split(np.arange(len(X)), [2, 100, 200]):
        batches.partial_fit(holed[rows], Y[rows], np.unique(Y))
    assert_same_fit(batches, clone(model).fit(holed, Y))
    with pytest.raises(ValueError, match=r"\['z'\]"):
        batches.partial_fit(X[:1], ["z"])
    with pytest.raises(ValueError, match="infinity"):
        batches.partial_fit(X[:1] + np.inf, Y[:1])
    assert_same_fit(batches, clone(model).fit(holed, Y))


@pytest.mark.parametrize("model", FIVE, ids=repr)
def test_weight_zero_is_deletion_and_threads_change_nothing(model, small_blocks):
    weights, odd = np.arange(len(X)) % 3, X.copy()
    odd[0] = 99
    rows = np.repeat(np.arange(len(X)), weights)
    assert_same_fit(clone(model).fit(odd, Y, weights), clone(model).fit(X[rows], Y[rows]))
    one, two = (clone(model).set_params(n_jobs=n).fit(X, Y, WEIGHTS) for n in (1, 2))
    assert_array_equal(one.predict_proba(X), two.predict_proba(X))


@pytest.mark.parametrize("model", FIVE, ids=repr)
def test_a_missing_cell_leaves_its_column_out(model):
    holed = X.copy()
    holed[:, 0] = np.nan
    if isinstance(model, MultinomialNB | ComplementNB):
        wanted = clone(model).fit(X, Y).predict_proba(np.nan_to_num(holed))
    else:
        wanted = clone(model).fit(X[:, 1:], Y).predict_proba(X[:, 1:])
        assert_allclose(clone(model).fit(holed, Y).predict_proba(X), wanted)
    assert_allclose(clone(model).fit(X, Y).predict_proba(holed), wanted)
    if model.__sklearn_tags__().input_tags.sparse:
        assert_allclose(clone(model).fit(X, Y).predict_proba(sp.csr_array(holed)), wanted)


def test_a_column_is_learned_from_the_rows_that_have_it():
    holed = X.copy()
    holed[:150, 0] = np.nan
    for model, attribute in (GaussianNB(), "var_"), (BernoulliNB(), "feature_log_prob_"):
        found, wanted = clone(model).fit(holed, Y), clone(model).fit(X[150:], Y[150:])
        assert_allclose(getattr(found, attribute)[:, 0], getattr(wanted, attribute)[:, 0])


@pytest.mark.parametrize(("scale", "offset"), [(1e9, 0), (1e-9, 0), (1, 1.7e9)])
def test_one_columns_unit_does_not_touch_the_others(scale, offset):
    rows, y = np.array([[0, -1], [1, 1], [10, -1], [11, 1.0]]), [0, 0, 1, 1]
    moved = rows * [1, scale] + [0, offset]
    found = GaussianNB().fit(moved, y).predict_log_proba(moved)
    assert_allclose(found, GaussianNB().fit(rows, y).predict_log_proba(rows), rtol=1e-9)
    assert np.exp(found[0, 0]) == 1


@pytest.mark.parametrize("model", FIVE, ids=repr)
def test_a_class_of_weight_zero_is_never_predicted(model):
    found = clone(model).fit(X, Y, Y != "a").predict_proba(X)
    assert_allclose(found[:, 1:], clone(model).fit(X[Y != "a"], Y[Y != "a"]).predict_proba(X))


def test_a_class_that_is_constant_in_a_column_has_a_wider_floor():
    rows, y = np.array([[0, 0], [0, 0], [0, 2], [0, 2], [2, 2], [0, 2]]), [0, 0, 1, 1, 1, 1]
    assert_allclose(GaussianNB().fit(rows, y).var_[0], 1e-9**0.5 * rows.var(axis=0))
    assert_allclose(GaussianNB(var_smoothing=0.9).fit(rows, y).var_[0], 0.9)  # the half-range is 1


def test_pixels_that_a_class_never_inks_do_not_overrule_the_rest():
    rows, y = load_digits(return_X_y=True)
    ours, theirs = (
        kind().fit(rows[:900], y[:900]).score(rows[900:], y[900:])
        for kind in (GaussianNB, peer.GaussianNB)
    )
    assert ours > theirs


def test_a_constant_column_has_no_say():
    wanted = GaussianNB().fit(X, Y).predict_proba(X)
    model = GaussianNB().fit(np.c_[X, np.full(len(X), 0.1)], Y, np.full(len(X), 0.3))
    assert_allclose(model.predict_proba(np.c_[X, np.full(len(X), 1e9)]), wanted)


def test_an_unseen_category_is_left_out():
    model = CategoricalNB().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 1, 1])
    assert_allclose(model.predict_proba([[0, 2], [0, 1e300]]), [[0.75, 0.25]] * 2)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize("kind", [MultinomialNB, ComplementNB, BernoulliNB])
def test_no_smoothing_gives_no_nan(kind, form):
    model = kind(alpha=0).fit(form([[1.0, 0], [0, 1]]), [0, 1])
    found = model.predict_proba(form([[1.0, 0], [0, 1], [1, 1]]))
    assert_allclose(found, [[1, 0], [0, 1], [0.5, 0.5]])


@pytest.mark.parametrize("model", [MultinomialNB(), BernoulliNB(binarize=1.5)], ids=repr)
def test_unsorted_and_repeated_entries(model):
    matrix = sp.csr_matrix(([1.0, 1, 1, 2, 1], [2, 0, 2, 1, 0], [0, 3, 5]))
    assert_same_fit(clone(model).fit(matrix, [0, 1]), clone(model).fit(matrix.toarray(), [0, 1]))
    assert matrix.indices.tolist() == [2, 0, 2, 1, 0]


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (GaussianNB(), [[1e200], [-1e200]], "column 0 is out of range"),
        (GaussianNB(), [[1e-200], [-1e-200]], "column 0 is out of range"),
        (MultinomialNB(), [[1e308, 1e308], [0, 1]], "overflow"),
        (GaussianNB(priors=[0.5, 0.6]), [[0], [1]], "add up to 1.1"),
        (MultinomialNB(), [[-1], [1]], "Negative values"),
        (MultinomialNB(alpha=[1, 2]), [[0], [1]], "each of 1 features"),
        (MultinomialNB(class_prior=[1]), [[0], [1]], "needs one prior"),
        (BernoulliNB(binarize=None), [[0], [5]], "from 0 to 1"),
        (CategoricalNB(), [[0], [1e12]], "OrdinalEncoder"),
    ],
)
def test_bad_input_names_its_cause(model, rows, message):
    with pytest.raises(ValueError, match=message):
        model.fit(rows, [0, 1])


@pytest.mark.parametrize("model", FIVE, ids=repr)
def test_infinity_and_misshapen_attributes_are_refused(model):
    model = clone(model).fit(X, Y)
    with pytest.raises(ValueError, match="infinity"):
        model.predict(X[:2] + np.inf)
    name = "theta_" if isinstance(model, GaussianNB) else "feature_log_prob_"
    setattr(model, name, getattr(model, name)[:2])
    with pytest.raises(ValueError, match=name):
        model.predict(X)


@pytest.mark.parametrize("model", FIVE, ids=repr)
def test_one_tally_serves_every_smoothing(model):
    name = "var_smoothing" if isinstance(model, GaussianNB) else "alpha"
    candidates = [{name: value} for value in (0.01, 1, 5)]
    assert name in model._shared_params(model.get_params())
    shared = model._fit_shared(X, Y, candidates, sample_weight=WEIGHTS)
    assert not hasattr(model, "classes_")
    for candidate, found in zip(candidates, shared.respond(X, "predict_proba"), strict=True):
        alone = clone(model).set_params(**candidate).fit(X, Y, WEIGHTS)
        assert_array_equal(found, alone.predict_proba(X))


@pytest.mark.parametrize("name", naive_bayes.__all__)
def test_top_features_finds_the_planted_columns(name):
    y = np.arange(600) % 3
    rows = np.random.default_rng(1).poisson(0.5 + 3 * np.eye(3, 6)[y])
    model = getattr(naive_bayes, name)().fit(rows, y)
    top = model.top_features(2, feature_names=list("abcdef"))
    assert {label: ranked[0][0] for label, ranked in top.items()} == {0: "a", 1: "b", 2: "c"}
