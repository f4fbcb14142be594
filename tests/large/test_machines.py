import copy
import pickle
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import clone, config_context
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import briskfit
from briskfit.ensemble import ExtraTreesRegressor, RandomForestClassifier
from briskfit.model_selection import GridSearchCV, RandomizedSearchCV
from tests.large.spies import Guess, Stamped

X = np.random.default_rng(0).normal(size=(300, 5))
y = X[:, 0] + X[:, 1] ** 2


def scores(search):
    return [search.cv_results_[f"split{fold}_test_score"] for fold in range(search.n_splits_)]


def test_a_search_equals_the_local_one_and_still_shares(machines):
    model = make_pipeline(StandardScaler(), RandomForestClassifier(8))
    grid = {
        "randomforestclassifier__max_depth": [1, 3, None],
        "randomforestclassifier__max_features": [1, 3],
    }
    searches = []
    for client in None, machines.client, machines.address:
        np.random.seed(0)  # noqa: NPY002
        searches.append(GridSearchCV(model, grid, cv=3, client=client).fit(X, y > 1))
        assert_array_equal(scores(searches[-1]), scores(searches[0]))
        assert_array_equal(searches[-1].predict_proba(X), searches[0].predict_proba(X))
        assert len(set(searches[-1].cv_results_["mean_fit_time"])) == 2


@pytest.mark.parametrize(
    ("forest", "target"),
    [
        (RandomForestClassifier(21, class_weight="balanced_subsample", oob_score=True), y > 1),
        (ExtraTreesRegressor(5), y),
    ],
)
@pytest.mark.filterwarnings("ignore:Balanced class weights")
def test_a_forest_has_the_same_trees(machines, forest, target):
    local = clone(forest).set_params(random_state=0)
    spread = clone(local).set_params(client=machines.client)
    for model in local, spread:
        model.fit(X, target, sample_weight=np.arange(len(X)) % 3)
        model.set_params(warm_start=True, n_estimators=model.n_estimators + 3)
        model.fit(X, target, sample_weight=np.arange(len(X)) % 3)
    assert spread.client is machines.client
    assert_array_equal(spread.apply(X), local.apply(X))
    assert_array_equal(spread.predict(X), local.predict(X))


def test_the_data_travels_to_each_worker_once(machines, tmp_path):
    search = RandomizedSearchCV(Guess(), {"value": range(20)}, client=machines.client)
    search.fit(Stamped(str(tmp_path), X.tolist()), y)
    assert [log.read_text() for log in tmp_path.iterdir()] == ["x", "x"]


def test_workers_have_the_callers_configuration(machines):
    with config_context(assume_finite=True):
        search = GridSearchCV(Guess(), {"value": [-99, 1]}, client=machines.client).fit(X, y)
    assert search.best_params_ == {"value": -99}


def test_a_fault_in_a_fit_comes_home(machines):
    search = GridSearchCV(Guess(), {"value": ["one"]}, error_score="raise", client=machines.client)
    with pytest.raises(TypeError, match="concatenate"):
        search.fit(X, y)


@pytest.mark.parametrize("killed", [1, 2])
def test_killed_workers_change_nothing(machines, tmp_path, killed):
    grid = {"value": [0, 1, 2, 3]}
    search = GridSearchCV(Guess(gate=str(tmp_path)), grid, client=machines.client)
    with ThreadPoolExecutor(1) as thread:
        fitted = thread.submit(search.fit, X, y)
        while len(list(tmp_path.glob("*.waiting"))) < 2 and not fitted.done():
            time.sleep(0.02)
        machines.kill(killed)
        (tmp_path / "open").touch()
        if killed == 2:
            machines.top_up()
        fitted.result()
    assert_array_equal(scores(search), scores(GridSearchCV(Guess(), grid).fit(X, y)))


def test_clones_share_the_client_and_stored_models_have_none(machines, tmp_path):
    forest = RandomForestClassifier(2, client=machines.client)
    search = GridSearchCV(forest, {"max_depth": [1, 2]}, cv=2, client=machines.client)
    assert clone(search).client is clone(search).estimator.client is machines.client
    assert copy.copy(search).client is machines.client
    briskfit.save(search.fit(X, y > 1), tmp_path / "search.brisk")
    for stored in pickle.loads(pickle.dumps(search)), briskfit.load(tmp_path / "search.brisk"):
        assert stored.client is stored.best_estimator_.client is None
        assert_array_equal(stored.predict(X), search.predict(X))
    assert search.client is machines.client


def test_an_unreachable_scheduler_is_named():
    pytest.importorskip("distributed")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"No Dask scheduler answers at '{address}'"):
            GridSearchCV(Guess(), {"value": [0]}, client=address).fit(X, y)


def test_without_dask_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r"briskfit\[dask\]"):
        GridSearchCV(Guess(), {"value": [0]}, client="tcp://127.0.0.1:0").fit(X, y)
    with pytest.raises(ValueError, match="a Dask client or a scheduler's address"):
        RandomForestClassifier(client=8786).fit(X, y > 1)
