import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import briskfit
from briskfit.hmm import CategoricalHMM, ConvergenceMonitor, GaussianHMM, _inference, _normals

KINDS = ["symbols", "diag", "spherical", "full", "tied"]
LENGTHS = [1, 150, 2, 47]


@pytest.fixture(params=["products", "logs"])
def route(request, monkeypatch):
    """Small chunks, by either recursion."""
    monkeypatch.setattr(_inference, "_CELLS_PER_CHUNK", 64)
    if request.param == "logs":
        monkeypatch.setattr(_inference, "_SAFE_SUM", 2.0)


def assign(model, **attributes):
    for name, value in attributes.items():
        setattr(model, name, np.array(value, float))
    return model


def random_model(kind, size, seed, module=None, **options):
    rng = np.random.default_rng(seed)
    chain = {"startprob_": rng.dirichlet([2] * size), "transmat_": rng.dirichlet([2] * size, size)}
    if kind == "symbols":
        model = (module.CategoricalHMM if module else CategoricalHMM)(size, n_features=4, **options)
        return assign(model, **chain, emissionprob_=rng.dirichlet([2] * 4, size))
    roots = rng.normal(size=(size, 3, 6))
    full = roots @ roots.mT / 6
    covars = {"diag": full[:, [0, 1, 2], [0, 1, 2]], "spherical": full[:, 0, 0], "tied": full[0]}
    model = (module.GaussianHMM if module else GaussianHMM)(size, kind, **options)
    return assign(model, **chain, means_=rng.normal(size=(size, 3)), covars_=covars.get(kind, full))


def sticky(emissions, stay=0.9):
    model = CategoricalHMM(2)
    moves = [[stay, 1 - stay], [1 - stay, stay]]
    return assign(model, startprob_=[0.5, 0.5], transmat_=moves, emissionprob_=emissions)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("size", [1, 2, 5])
def test_equals_enumeration_of_all_paths(size, sparse, route):
    model, symbols = random_model("symbols", size, 0), np.array([3, 0, 1, 1, 2])
    if sparse:
        model.transmat_ = np.triu(model.transmat_) / np.triu(model.transmat_).sum(axis=1)[:, None]
    paths = np.array(list(itertools.product(range(size), repeat=len(symbols))))
    joint = (
        model.startprob_[paths[:, 0]]
        * model.transmat_[paths[:, :-1], paths[:, 1:]].prod(axis=1)
        * model.emissionprob_[paths, symbols].prod(axis=1)
    )
    score, posteriors = model.score_samples(symbols[:, None])
    assert score == model.score(symbols[:, None]) == pytest.approx(np.log(joint.sum()))
    assert_allclose(posteriors, [np.bincount(step, joint) / joint.sum() for step in paths.T])
    best, path = model.decode(symbols[:, None])
    assert best == pytest.approx(np.log(joint.max()))
    assert_array_equal(path, paths[joint.argmax()])


@pytest.mark.parametrize("priors", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_equals_hmmlearn_from_the_same_start(kind, priors, route):
    peer = pytest.importorskip("hmmlearn.hmm")
    options = {"init_params": "", "n_iter": 4}
    if priors:
        options |= {"startprob_prior": 1.5, "transmat_prior": 1 + np.eye(5)}
        normal = {"means_prior": 1, "means_weight": 2, "covars_prior": 0.3, "covars_weight": 5}
        options |= {"emissionprob_prior": 2} if kind == "symbols" else normal
    X, _ = random_model(kind, 3, 1).sample(sum(LENGTHS), random_state=0)
    ours, theirs = (
        random_model(kind, 5, 2, each, **options).fit(X, LENGTHS) for each in (None, peer)
    )
    assert_allclose(ours.monitor_.history, list(theirs.monitor_.history))
    for name in ours._attributes.values():
        found, wanted = getattr(ours, name), getattr(theirs, name)
        if name == "_covars_" and kind == "spherical":
            wanted = wanted[:, 0]  # the peer repeats each variance for every column
        assert_allclose(found, wanted, atol=1e-10, err_msg=name)
    for method in "score", "predict_proba", "predict", "aic", "bic":
        found, wanted = (getattr(model, method)(X, LENGTHS) for model in (ours, theirs))
        assert_allclose(found, wanted, atol=1e-9, err_msg=method)
    for algorithm in "viterbi", "map":
        found, wanted = (model.decode(X, LENGTHS, algorithm) for model in (ours, theirs))
        assert_allclose(np.append(*found), np.append(*wanted))
    assert_allclose(ours.get_stationary_distribution(), theirs.get_stationary_distribution())


@pytest.mark.parametrize("kind", ["full", "tied"])
@pytest.mark.parametrize("lengths", [LENGTHS, [2]])
def test_matrix_products_equal_the_kernels(kind, lengths, route, monkeypatch):
    X, _ = random_model(kind, 5, 0).sample(sum(lengths), random_state=0)

    def answers(n_jobs):
        model = random_model(kind, 5, 1, init_params="", n_iter=1, n_jobs=n_jobs)
        model.means_ += 1e6
        score, posteriors = model.score_samples(X + 1e6, lengths)
        return score, posteriors, model.fit(X + 1e6, lengths).means_ - 1e6, model.covars_

    wanted = answers(1)
    for name, value in {
        "_MANY_COLUMNS": 3,
        "_PANEL": 2,
        "_CELLS_PER_BLOCK": 1,
        "_FEWEST_ROWS": 7,
    }.items():
        monkeypatch.setattr(_normals, name, value)
    for one, two, by_kernels in zip(answers(1), answers(2), wanted, strict=True):
        assert_array_equal(one, two)
        assert_allclose(one, by_kernels, atol=1e-8)
    assert random_model(kind, 5, 0).score(np.full((4, 3), 1e300)) == -np.inf


def test_symbols_that_far_outnumber_the_steps(route):
    few = random_model("symbols", 3, 0, init_params="", n_iter=1)
    many = clone(few).set_params(n_features=1000)
    table = np.pad(few.emissionprob_, [(0, 0), (0, 996)])
    assign(many, startprob_=few.startprob_, transmat_=few.transmat_, emissionprob_=table)
    X, _ = few.sample(100, random_state=0)
    unseen = np.vstack([X, [[500], [5000]], X])
    assert_allclose(many.predict_proba(unseen), few.predict_proba(unseen))
    assert_allclose(many.fit(X).emissionprob_[:, :4], few.fit(X).emissionprob_)


def test_ten_million_steps_do_not_underflow():
    model, X = sticky([[0.25, 0.75]] * 2), np.zeros((10_000_000, 1), np.int64)
    assert model.score(X) == pytest.approx(len(X) * np.log(0.25), rel=1e-10)
    assert model.decode(X)[0] == pytest.approx(len(X) * np.log(0.25 * 0.9), rel=1e-7)


def test_a_state_that_falls_far_behind_can_come_back():
    model = sticky([[0.9, 0.1], [0.1, 0.9]], stay=1)
    X = np.repeat([0, 1, 0], [1000, 3000, 1000])[:, None]
    each = np.log(0.5) + np.log(model.emissionprob_[:, X[:, 0]]).sum(axis=1)
    score, posteriors = model.score_samples(X)
    assert score == pytest.approx(logsumexp(each))
    assert_allclose(posteriors[:, 1], 1)
    assert_allclose(model.filter(X)[[999, 1999, -1], 1], [0, 0.5, 1], atol=1e-6)


def test_an_outlier_at_a_forced_first_state():
    model = assign(GaussianHMM(2), startprob_=[1, 0], transmat_=[[0.5, 0.5]] * 2)
    assign(model, means_=[[0], [100]], covars_=[[1], [1]])
    score, posteriors = model.score_samples([[100.0], [100.0]])
    assert score == pytest.approx(-5000 - np.log(2 * np.pi) + np.log(0.5))
    assert_allclose(posteriors, [[1, 0], [0, 1]])


@pytest.mark.parametrize("table", [np.eye(2), np.eye(2, 3)])
def test_an_unseen_symbol_is_a_step_without_observation(table):
    model, X = sticky(table), [[1], [1], [2], [1], [1]]
    assert model.predict(X).tolist() == [1] * 5
    assert model.score(X) == pytest.approx(np.log(0.5 * 0.9 * (0.81 + 0.01) * 0.9))


def test_an_impossible_sequence_scores_minus_infinity_and_warns():
    model, X = sticky(np.eye(2), stay=1), [[1], [1], [0], [1], [1]]
    assert model.score(X) == -np.inf
    with pytest.warns(RuntimeWarning, match="probability 0"):
        assert model.predict(X).tolist() == [1] * 5
    with pytest.warns(RuntimeWarning, match="probability 0"):
        assert_allclose(model.predict_proba(X)[:, 1], 1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_state_that_is_never_visited_keeps_its_distributions(kind):
    model, X = random_model(kind, 3, 0, init_params=""), np.array([[0], [1], [1], [0]] * 10)
    if kind == "symbols":
        assign(model, emissionprob_=[[0.7, 0.3, 0, 0], [0.2, 0.8, 0, 0], [0, 0, 1, 0]])
    else:
        X, _ = model.sample(80, random_state=0)
        model.means_[2] = 1e4
    before = model.transmat_[2].copy()
    model.fit(X)._check_state()
    assert_array_equal(model.transmat_[2], before)
    assert set(model.predict(X)) <= {0, 1}


@pytest.mark.parametrize("kind", KINDS)
def test_counting_known_states_recovers_the_sampled_model(kind, tmp_path):
    truth = random_model(kind, 3, 0)
    X, states = truth.sample(60_000, random_state=0)
    model = clone(truth).fit(X, states=states)
    names = ["emissionprob_"] if kind == "symbols" else ["means_", "covars_"]
    for name in ["transmat_", *names]:
        assert_allclose(getattr(model, name), getattr(truth, name), atol=0.06, err_msg=name)
    briskfit.save([model, clone(model)], tmp_path / "model.brisk")
    assert briskfit.load(tmp_path / "model.brisk")[0].score(X[:50]) == model.score(X[:50])


@pytest.mark.parametrize("kind", KINDS[1:])
def test_counting_keeps_the_spread_of_states_that_lie_far_apart(kind):
    X, states = np.random.default_rng(0).normal(size=(200, 2)), np.arange(200) // 100
    near, far = (
        GaussianHMM(2, kind).fit(X + gap * states[:, None], states=states) for gap in (0, 1.7e9)
    )
    assert_allclose(far.covars_, near.covars_, atol=1e-5)
    assert_allclose(near.means_, [X[:100].mean(axis=0), X[100:].mean(axis=0)])


def test_a_prior_of_nan_is_refused():
    with pytest.raises(ValueError, match="transmat_prior must be finite"):
        CategoricalHMM(2, transmat_prior=[1, np.nan]).fit([[0], [1]])


def test_bic_counts_the_steps_in_a_row_of_symbols():
    model, symbols = random_model("symbols", 2, 0), np.array([[0, 1, 3, 1]])
    assert model.bic(symbols) == model.bic(symbols.T)


def test_counting_does_not_cross_from_one_sequence_to_the_next():
    model = CategoricalHMM(2).fit([[0], [1], [1], [1], [0]], [3, 2], states=[0, 0, 1, 0, 0])
    assert_allclose(model.startprob_, [1, 0])
    assert_allclose(model.transmat_, [[2 / 3, 1 / 3], [0.5, 0.5]])
    assert_allclose(model.emissionprob_, [[0.5, 0.5], [0, 1]])


@pytest.mark.parametrize("kind", ["symbols", "full"])
def test_filtering_step_by_step(kind, route):
    model = random_model(kind, 3, 0)
    X, belief = model.sample(40, random_state=0)[0], None
    for step, wanted in enumerate(model.filter(X)):
        belief = model.filter(X[step : step + 1], previous=belief)[-1]
        assert_allclose(belief, wanted)
        assert_allclose(belief, model.predict_proba(X[: step + 1])[-1])


def test_restarts_keep_the_most_likely_model():
    X, _ = sticky([[0.8, 0.2, 0], [0, 0.2, 0.8]]).sample(500, random_state=0)
    gains = [
        CategoricalHMM(2, random_state=seed, n_init=8).fit(X).score(X)
        - CategoricalHMM(2, random_state=seed).fit(X).score(X)
        for seed in range(5)
    ]
    assert min(gains) >= 0
    assert max(gains) > 20


@pytest.mark.parametrize("kind", KINDS[1:])
def test_threads_and_a_large_offset_change_nothing(kind, monkeypatch):
    monkeypatch.setattr(_inference, "_CELLS_PER_CHUNK", 64)
    X, _ = random_model(kind, 2, 0).sample(sum(LENGTHS), random_state=0)
    one, two, moved = (
        GaussianHMM(2, kind, random_state=0, n_jobs=n_jobs).fit(X + offset, LENGTHS)
        for n_jobs, offset in [(1, 0), (2, 0), (2, 1.7e9)]
    )
    assert_array_equal(one.covars_, two.covars_)
    assert_allclose(moved.covars_, one.covars_, atol=1e-4)


def test_a_monitor_may_be_replaced(capsys):
    class Hasty(ConvergenceMonitor):
        converged = True

    model = CategoricalHMM(2, random_state=0)
    model.monitor_ = Hasty(0.1, 10, verbose=True)
    assert model.fit([[0], [1]] * 9).monitor_.iter == 1
    assert len(capsys.readouterr().err.splitlines()) == 1


@pytest.mark.parametrize(
    ("kind", "changes", "arguments", "message"),
    [
        ("symbols", {}, ([[-1]],), "numbered from 0"),
        ("symbols", {}, ([[0.5]],), "whole numbers"),
        ("symbols", {}, ([[0, 1], [1, 0]],), "one column"),
        ("symbols", {}, ([[0], [1]], [1, 2]), "2 steps"),
        ("symbols", {}, ([[0], [1]], [3, -1]), "negative"),
        ("symbols", {"transmat_": np.eye(3)}, ([[0]],), "transmat_ must have shape"),
        ("symbols", {"startprob_": [1.5, -0.5]}, ([[0]],), "startprob_ must sum to 1"),
        ("symbols", {"emissionprob_": np.eye(2)}, ([[0]],), "emissionprob_ must have shape"),
        ("diag", {}, ([[0, 1]],), "2 features"),
        ("diag", {}, ([[0, 1, np.nan]],), "NaN"),
        ("diag", {"covars_": np.ones((2, 2))}, ([[0, 1, 2]],), "needs the shape"),
        ("tied", {"covars_": -np.eye(3)}, ([[0, 1, 2]],), "positive definite"),
    ],
)
def test_bad_input_names_its_cause(kind, changes, arguments, message):
    with pytest.raises(ValueError, match=message):
        assign(random_model(kind, 2, 0), **changes).score(*arguments)


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        GaussianHMM().predict([[0.0]])
