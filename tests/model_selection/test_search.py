import io
import pickle
import threading
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from scipy.stats import loguniform
from sklearn import model_selection as peer
from sklearn.base import clone
from sklearn.callback import FitCallback
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification, make_regression
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, make_scorer, mean_pinball_loss
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from briskfit._core.threads import count_threads
from briskfit.model_selection import GridSearchCV, RandomizedSearchCV, _executors, _progress
from tests.model_selection.toys import Classifier, FoldRegressor, Regressor, Scale, counts, events

X, y = make_regression(60, 4, noise=20, random_state=0)
Xc, yc = make_classification(60, 5, random_state=0)
WEIGHTS = np.random.default_rng(0).integers(0, 4, 60).astype(float)
ALPHAS = [0.1, 10.0, 300.0]
GRID = {"alpha": ALPHAS, "shift": [0, 1]}


def assert_same_results(ours, theirs):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for name, expected in theirs.cv_results_.items():
        found = ours.cv_results_[name]
        if name == "params":
            assert found == expected
        elif name.startswith("param_"):
            assert (found.dtype, found.tolist()) == (expected.dtype, expected.tolist())
        elif not name.endswith("_time"):
            assert found.dtype == expected.dtype
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12, err_msg=name)
    for name in ("best_index_", "best_params_", "multimetric_", "n_splits_"):
        assert getattr(ours, name, None) == getattr(theirs, name, None)


def compare(estimator, grid, X, y, fit=None, **options):
    """Check a search against scikit-learn's, and return it with the work that it did."""
    options.setdefault("cv", 3)
    ours = GridSearchCV(estimator, grid, **options).fit(X.copy(), y, **(fit or {}))
    work = counts()
    options.pop("n_jobs", None)
    theirs = peer.GridSearchCV(estimator, grid, **options).fit(X.copy(), y, **(fit or {}))
    assert_same_results(ours, theirs)
    return ours, work


def three_steps():
    return Pipeline([("a", Scale(label="a")), ("b", Scale(label="b")), ("last", Regressor())])


def test_one_shared_fit_per_group_and_fold_and_no_models():
    search, work = compare(Regressor(), GRID, X, y, return_train_score=True)
    assert work == {"shared": 6, "predict": 12, "fit": 1}
    expected = Regressor(**search.best_params_).fit(X, y)
    np.testing.assert_array_equal(search.predict(X), expected.predict(X))
    assert search.score(X, y) == expected.score(X, y)


def test_work_that_serves_every_fold_is_done_once_per_group():
    assert compare(FoldRegressor(), GRID, X, y)[1] == {"folds": 2, "predict": 6, "fit": 1}


def test_a_scoring_parameter_for_early_stopping_does_not_hide_the_default_metric(monkeypatch):
    monkeypatch.setattr(Regressor, "scoring", "loss", raising=False)
    assert "model" not in compare(Regressor(), GRID, X, y)[1]


def test_accuracy_asks_for_no_probabilities():
    labels = np.array(["no", "yes"], object)[yc]
    assert compare(Classifier(), GRID, Xc, labels)[1] == {"shared": 6, "predict": 6, "fit": 1}


def test_several_metrics_share_responses():
    scoring = ["accuracy", "f1", "roc_auc", "neg_log_loss"]
    search, work = compare(Classifier(), GRID, Xc, yc, scoring=scoring, refit="f1")
    assert work == {"shared": 6, "predict": 6, "predict_proba": 6, "fit": 1}
    assert list(search.scorer_) == scoring
    assert search.score(Xc, yc) == get_scorer("f1")(search.best_estimator_, Xc, yc)


def two_metrics(model, X, y):
    return {"fit": model.score(X, y), "size": -np.abs(model.predict(X)).max()}


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": make_scorer(mean_pinball_loss, alpha=0.2)},
        {"scoring": "neg_max_error", "refit": False},
        {"scoring": two_metrics, "refit": "size"},
        {"scoring": {"a": "r2", "b": lambda model, X, y: model.alpha}, "refit": False},
        {"scoring": "neg_max_error", "refit": lambda table: 3},
    ],
)
def test_any_other_scorer_gets_models_from_the_shared_fit(options):
    work = compare(Regressor(), GRID, X, y, **options)[1]
    assert (work["shared"], work["model"]) == (6, 18)


def test_a_subclass_keeps_its_own_behaviour():
    class Doubled(Regressor):
        def predict(self, X):
            return 2 * super().predict(X)

    assert compare(Doubled(), GRID, X, y)[1] == {"fit": 19}


def test_equal_values_of_different_types_are_not_grouped():
    assert compare(Regressor(), {"alpha": ALPHAS, "shift": [1, 1.0]}, X, y)[1]["shared"] == 6


@pytest.mark.parametrize("error_score", [np.nan, -5])
@pytest.mark.parametrize("bad", [-1, 13])
@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.filterwarnings("ignore:Some candidates")
def test_only_the_faulty_candidate_fails(bad, error_score, piped):
    model, name = (three_steps(), "last__alpha") if piped else (Regressor(), "alpha")
    with pytest.warns(FitFailedWarning, match="3 fits failed out of a total of 9"):
        compare(model, {name: [1, bad, 5]}, X, y, error_score=error_score)


def test_errors():
    with pytest.raises(ArithmeticError, match="unlucky"):
        GridSearchCV(Regressor(), {"alpha": [1, 13]}, error_score="raise").fit(X, y)
    with pytest.raises(ValueError, match=r"(?s)None of the 10 fits succeeded.*'alpha' must be"):
        GridSearchCV(Regressor(), {"alpha": [-1, -2]}).fit(X, y)
    with pytest.raises(ValueError, match="Invalid parameter 'alfa'"):
        GridSearchCV(Regressor(), {"alfa": [1, 2]}).fit(X, y)
    with pytest.raises(ValueError, match="refit must name one of"):
        GridSearchCV(Regressor(), GRID, scoring=["r2", "explained_variance"]).fit(X, y)
    with pytest.raises(ValueError, match="nothing to fit"):
        GridSearchCV(Regressor(), GRID, cv=[]).fit(X, y)
    with pytest.raises(ValueError, match="is not a number"):
        GridSearchCV(Regressor(), GRID, scoring=lambda *_: "good").fit(X, y)
    with pytest.raises(ValueError, match="'time_limit' must be"):
        GridSearchCV(Regressor(), GRID, time_limit=-1).fit(X, y)


def test_fitting_again_without_refit_leaves_no_old_model():
    search = GridSearchCV(Regressor(), GRID).fit(X, y).set_params(refit=False).fit(X, y)
    assert not hasattr(search, "best_estimator_")
    assert not hasattr(search, "predict")


@pytest.mark.parametrize("time_limit", [None, 1e6])
def test_leading_steps_are_fitted_once_per_fold_and_setting(time_limit):
    grid = {"b__factor": [1, 3], "last__alpha": ALPHAS, "last__shift": [0, 1]}
    ours = GridSearchCV(three_steps(), grid, cv=3, refit=False, time_limit=time_limit).fit(X, y)
    assert counts() == {"a": 3, "b": 6, "shared": 12, "predict": 12}
    ours.cv_results_.pop("tried", None)
    assert_same_results(ours, peer.GridSearchCV(three_steps(), grid, cv=3).fit(X.copy(), y))


def test_steps_can_be_replaced():
    grid = [
        {"a": ["passthrough", StandardScaler()], "last__alpha": ALPHAS},
        {"last": [Ridge(copy_X=False), Regressor(shift=2)], "last__alpha": ALPHAS},
        {"steps": [[("only", Ridge())]]},
    ]
    assert compare(three_steps(), grid, X, y)[1]["shared"] == 9


def test_scoring_twice_is_safe_from_a_step_that_works_in_place():
    inner = make_pipeline(make_pipeline(Scale(), Classifier()))
    labels = np.r_[yc[:40], np.ones(20, int)]  # the last fold has one class: an unusual case
    with warnings.catch_warnings(action="ignore"):
        compare(inner, {}, Xc + 3, labels, scoring="balanced_accuracy", cv=peer.KFold(3))


def test_a_custom_scorer_sees_the_whole_pipeline_and_raw_rows():
    def scorer(model, X, y):
        return model["last"].alpha + X.sum() + model["a"].mean_.sum()

    work = compare(three_steps(), {"last__alpha": ALPHAS}, X, y, scoring=scorer, refit=False)[1]
    assert work["a"] == 3


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_training_scores_use_transform_and_not_the_output_of_fit_transform():
    pipeline = make_pipeline(TargetEncoder(cv=peer.KFold(3)), Regressor())
    compare(pipeline, {"regressor__alpha": ALPHAS}, X.round(), y, return_train_score=True)


@pytest.mark.filterwarnings("ignore:Some candidates")
def test_a_step_that_refuses_the_test_rows_is_a_failure_to_score():
    pipeline = make_pipeline(OneHotEncoder(sparse_output=False), Regressor())
    with pytest.warns(UserWarning, match="(?s)scorer raised.*unknown categories"):
        GridSearchCV(pipeline, {"regressor__alpha": ALPHAS}).fit(X, y)


def test_weights_reach_the_fit_and_the_scorer_and_groups_the_splitter():
    fit = {"sample_weight": WEIGHTS.tolist(), "groups": np.arange(60) % 7}
    work = compare(Regressor(), GRID, X, y, fit, cv=peer.GroupKFold(3), scoring="r2")[1]
    assert work == {"shared": 6, "predict": 6, "fit": 1}
    fit = {"a__sample_weight": WEIGHTS, "last__sample_weight": WEIGHTS[::-1]}
    events.clear()
    assert compare(three_steps(), {"last__alpha": ALPHAS}, X, y, fit)[1]["shared"] == 3
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        compare(Regressor(), GRID, X, y, {"sample_weight": WEIGHTS}, scoring="neg_max_error")


@sklearn.config_context(enable_metadata_routing=True)
def test_metadata_routing():
    learner = Regressor().set_fit_request(sample_weight="fitting")
    scaler = StandardScaler().set_fit_request(sample_weight="scaling")
    scorer = get_scorer("r2").set_score_request(sample_weight="scoring")
    fit = {"fitting": WEIGHTS, "scoring": WEIGHTS[::-1], "groups": np.arange(60) % 7}
    options = {"scoring": scorer, "cv": peer.GroupKFold(3)}
    assert compare(learner, GRID, X, y, fit, **options)[1]["shared"] == 6
    events.clear()
    pipeline, fit = make_pipeline(scaler, learner), fit | {"scaling": WEIGHTS + 1}
    assert compare(pipeline, {"regressor__alpha": ALPHAS}, X, y, fit, **options)[1]["shared"] == 3


def test_other_libraries_estimators_and_inputs():
    compare(SVC(kernel="precomputed"), {"C": [0.01, 1]}, Xc @ Xc.T, yc, scoring="roc_auc")
    compare(KMeans(random_state=0), {"n_clusters": [2, 3]}, X, None)
    compare(Ridge(), {"alpha": ALPHAS}, sp.coo_array(X), y)
    compare(
        Ridge(), [{"alpha": [1, 2.5]}, {"solver": ["svd"], "alpha": [7]}], X.tolist(), np.c_[y, -y]
    )
    frame = pd.DataFrame(X, columns=list("abcd"), index=np.arange(60)[::-1])
    search = compare(Ridge(), {"alpha": ALPHAS}, frame, pd.Series(y, frame.index))[0]
    assert list(search.feature_names_in_) == list("abcd")


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_joblib_workers(backend):
    pipeline = make_pipeline(StandardScaler(), Ridge())
    grid = {"standardscaler__with_std": [True, False], "ridge__alpha": ALPHAS}
    with joblib.parallel_config(backend):
        compare(pipeline, grid, X, y, n_jobs=2)


def test_only_code_known_to_be_thread_safe_goes_to_the_pool():
    def kind(estimator, *candidates):
        return type(_executors.choose_executor(estimator, candidates, X, None, "all"))

    ours = GridSearchCV(StandardScaler(), {})
    assert kind(make_pipeline(StandardScaler(), ours)) is _executors.Pool
    assert kind(ours, {"estimator": Ridge()}) is _executors.Joblib
    assert kind(ours, {"scoring": two_metrics}) is _executors.Joblib
    assert kind(make_pipeline(Scale(), ours)) is _executors.Joblib


def test_the_pool_gives_the_same_results_and_leaves_the_warning_filters(monkeypatch):
    monkeypatch.setattr("briskfit._core.parts._THREAD_SAFE", ("sklearn.", "tests."))
    filters = list(warnings.filters)
    grid = {"b__factor": [1, 3], "last__alpha": ALPHAS, "last__shift": [0, 1]}
    assert compare(three_steps(), grid, X, y, n_jobs=3, refit=False)[1]["a"] == 3
    assert warnings.filters == filters


def test_numpys_global_seed_fixes_the_result_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr("briskfit._core.parts._THREAD_SAFE", ("sklearn.", "tests."))
    pipeline = make_pipeline(QuantileTransformer(n_quantiles=5, subsample=9), Regressor())

    def scores(seed, n_jobs):
        monkeypatch.setattr(np.random.mtrand, "_rand", np.random.RandomState(seed))
        search = GridSearchCV(pipeline, {"quantiletransformer__n_quantiles": [4, 5]}, n_jobs=n_jobs)
        search.fit(X, y)
        assert search.best_estimator_[0].random_state is None
        return search.cv_results_["mean_test_score"].tolist()

    assert scores(0, 1) == scores(0, 3) == scores(0, 4) != scores(1, 1)


def test_large_data_runs_fewer_tasks_at_once_and_leaves_the_threads_to_them():
    large = np.broadcast_to(0.0, (2**20, 2**6))
    pool = _executors.choose_executor(GridSearchCV(StandardScaler(), {}), (), large, 8, "all")
    assert pool.workers == 2
    assert _executors.map_tasks(pool, lambda *_: count_threads(None), None, "abc") == [8, 8, 8]


def test_random_search_draws_what_the_peer_draws():
    space, options = {"alpha": loguniform(0.1, 100), "shift": [0, 1]}, {"random_state": 0, "cv": 3}
    ours = RandomizedSearchCV(Regressor(), space, **options).fit(X, y)
    assert counts()["shared"] == 6
    assert_same_results(ours, peer.RandomizedSearchCV(Regressor(), space, **options).fit(X, y))


@pytest.mark.filterwarnings("error")
def test_time_limit_returns_the_best_so_far_and_marks_the_rest():
    search = GridSearchCV(Regressor(), {"alpha": ALPHAS, "shift": [5, 0]}, time_limit=0).fit(X, y)
    table = search.cv_results_
    assert table["tried"].tolist() == [True, False] * 3
    assert np.isnan(table["mean_test_score"]).tolist() == [False, True] * 3
    assert table["rank_test_score"][1::2].tolist() == [4, 4, 4]
    assert search.best_params_["shift"] == 5


@pytest.mark.filterwarnings("ignore")
def test_time_limit_waits_for_a_candidate_that_works():
    search = GridSearchCV(Ridge(), {"alpha": [-1, 2, 3]}, time_limit=0).fit(X, y)
    assert search.cv_results_["tried"].tolist() == [True, True, False]
    assert search.best_params_ == {"alpha": 2}


@pytest.mark.parametrize("terminal", [True, False])
def test_a_long_search_shows_a_bar_on_a_terminal_only(monkeypatch, terminal):
    shown = threading.Event()

    class Screen(io.StringIO):
        def isatty(self):
            return terminal

        def write(self, text):
            if "Fitting" in text:
                shown.set()
            return super().write(text)

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", Screen())
    monkeypatch.setattr(_progress, "_DELAY_SECONDS", 0)
    wait = 30 if terminal else 0.01
    GridSearchCV(Ridge(), {}, cv=2, scoring=lambda *_: float(shown.wait(wait))).fit(X, y)
    assert shown.is_set() == terminal


def test_verbose_prints_each_fit(capsys):
    GridSearchCV(Regressor(), {"alpha": ALPHAS}, cv=2, verbose=3).fit(X, y)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "Fitting 2 folds for each of 3 candidates, totalling 6 fits"
    assert len(lines) == 7
    assert lines[1].startswith("[CV 1/2] END alpha=0.1; score=0.769")


class Recorder(FitCallback):
    max_propagation_depth = None

    def __init__(self):
        self.calls = []

    def setup(self, estimator, context):
        self.calls.append(("setup",))

    def teardown(self, estimator, context):
        self.calls.append(("teardown",))

    def on_fit_task_begin(self, estimator, context, *, X=None):
        self.calls.append(("begin", context.task_name, context.task_id, np.shape(X)))

    def on_fit_task_end(self, estimator, context, *, X=None):
        self.calls.append(("end", context.task_name, context.task_id, np.shape(X)))


@pytest.mark.filterwarnings("ignore:.*callbacks")
@pytest.mark.parametrize(
    ("estimator", "grid", "shared"),
    [(Classifier(), GRID, 4), (make_pipeline(LogisticRegression()), {}, 0)],
)
def test_callbacks_hear_what_they_hear_from_the_peer(estimator, grid, shared):
    heard = []
    for kind in (GridSearchCV, peer.GridSearchCV):
        recorder = Recorder()
        kind(estimator, grid, cv=2).set_callbacks(recorder).fit(Xc, yc)
        heard.append(sorted(recorder.calls))
    assert heard[0] == heard[1]
    assert counts()["shared"] == shared


def test_pickle_and_clone():
    search = GridSearchCV(Regressor(), GRID, scoring="r2").fit(X, y)
    assert pickle.loads(pickle.dumps(search)).score(X, y) == search.score(X, y)
    assert not hasattr(clone(search), "scorer_")


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        GridSearchCV(Ridge(), {"alpha": [0.1, 1.0]}, cv=2, error_score="raise"),
        RandomizedSearchCV(
            LogisticRegression(), {"C": [1.0]}, n_iter=1, cv=2, error_score="raise", random_state=0
        ),
    ],
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_notebook_draws_the_best_estimator():
    search = GridSearchCV(make_pipeline(Ridge()), {"ridge": [Regressor()]})
    assert ">Ridge<" in search._repr_html_()
    bundle = search.fit(X, y)._repr_mimebundle_()
    for page in search._repr_html_(), bundle["text/html"]:
        assert ">Regressor<" in page
        assert ">Ridge<" not in page
    assert bundle["text/plain"] == repr(search)
    assert "estimator" in search.get_params()


def test_a_second_thread_stands_by_for_brief_tasks_and_joins_long_ones(monkeypatch):
    def threads_used(task):
        seen, pool = set(), _executors.Pool(2, 0, None)
        pool.run(task, None, range(2), lambda _: True, lambda *_: seen.add(threading.get_ident()))
        return len(seen)

    meeting = threading.Barrier(2, timeout=30)
    assert threads_used(lambda *_: meeting.wait()) == 2
    monkeypatch.setattr(_executors, "_BRIEF_SECONDS", 30)
    assert threads_used(lambda *_: None) == 1
