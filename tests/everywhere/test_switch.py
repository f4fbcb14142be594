"""`patch`, `unpatch` and ``briskfit run``."""

import pickle
import subprocess
import sys
from importlib import import_module

import joblib
import numpy as np
import pytest
import sklearn.ensemble
import sklearn.naive_bayes

import briskfit
from briskfit._switch import MIRRORS

X, y = np.arange(40.0).reshape(20, 2), np.arange(20) // 10


@pytest.fixture
def patched():
    briskfit.patch()
    yield
    briskfit.unpatch()


def imported(statement, module="script", file="script.py"):
    names = {"__name__": module}
    exec(compile(statement, file, "exec"), names)
    return names


def library(value):
    return value.__module__.partition(".")[0]


@pytest.mark.parametrize("peer", MIRRORS)
def test_imports_give_all_that_both_have_until_unpatched(peer):
    ours, before = import_module(MIRRORS[peer]), dict(vars(import_module(peer)))
    common = set(ours.__all__) & before.keys()
    statement = f"from {peer} import {', '.join(common)}"
    briskfit.patch()
    briskfit.patch()
    during = imported(statement)
    briskfit.unpatch()
    for name in common:
        assert during[name] is getattr(ours, name)
        assert imported(statement)[name] is before[name]


def test_attributes_and_inner_modules_give_ours_and_the_rest_stays(patched):
    from sklearn.ensemble._forest import RandomForestClassifier

    assert RandomForestClassifier is sklearn.ensemble.RandomForestClassifier
    assert library(RandomForestClassifier) == library(sklearn.naive_bayes.GaussianNB) == "briskfit"
    assert library(imported("from sklearn.naive_bayes import *")["GaussianNB"]) == "briskfit"
    assert library(sklearn.ensemble.IsolationForest) == "sklearn"


def test_the_peer_and_installed_packages_keep_their_own_unless_named(patched):
    statement, file = "from sklearn.tree import ExtraTreeRegressor as Tree", "/site-packages/a/b.py"
    assert library(imported(statement, "sklearn.ensemble._iforest")["Tree"]) == "sklearn"
    assert library(imported(statement, "a.b", file)["Tree"]) == "sklearn"
    briskfit.patch("a")
    assert library(imported(statement, "a.b", file)["Tree"]) == "briskfit"
    assert library(imported(statement, "ab", file)["Tree"]) == "sklearn"


@pytest.mark.parametrize("name", ["naive_bayes.GaussianNB", "ensemble.BaggingClassifier"])
def test_a_pickle_of_the_peer_s_model_stays_the_peer_s(name, request):
    model = eval(f"sklearn.{name}")().fit(X, y)
    request.getfixturevalue("patched")
    copy = pickle.loads(pickle.dumps(model))
    assert type(copy) is type(model)
    np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))


def test_a_function_that_uses_a_patched_module_can_go_to_a_worker(patched):
    code = "from sklearn import naive_bayes\nwork = lambda: naive_bayes.__name__"
    sent = pickle.dumps(joblib.wrap_non_picklable_objects(imported(code)["work"]))
    assert pickle.loads(sent)() == "sklearn.naive_bayes"


SCRIPT = """
import pickle, sys
import beside
import sklearn.calibration  # whose own imports are not the script's
from sklearn.svm import SVC

class Mine(beside.GaussianNB):
    pass

if __name__ == "__main__":
    pickle.dumps(Mine())
    print(sys.argv[1:], Mine.__base__.__module__[:8], SVC.__module__[:7])
    sys.exit(3)
"""


def test_run_gives_a_script_its_arguments_neighbours_and_status(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "beside.py").write_text("from sklearn.naive_bayes import GaussianNB")
    command = [
        sys.executable,
        "-m",
        "briskfit",
        "run",
        tmp_path / "script.py",
        "--help",
        "--",
        "-x",
    ]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.stdout == "['--help', '--', '-x'] briskfit sklearn\n"
    assert (ended.returncode, ended.stderr) == (3, "briskfit replaced GaussianNB.\n")
