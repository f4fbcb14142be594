"""What the core promises of a whole fit, shown on a forest."""

import os
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from briskfit._core.blas import native_libraries
from briskfit._core.threads import count_threads
from briskfit.ensemble import RandomForestClassifier
from briskfit.model_selection import GridSearchCV
from briskfit.neural_network import MLPClassifier
from tests.core.processes import finish, in_a_fork, needs_fork, start

X, y = make_classification(3000, 8, random_state=0)


def fit(n_jobs=2):
    forest = RandomForestClassifier(24, random_state=0, n_jobs=n_jobs)
    return forest.fit(X, y).predict_proba(X + 0.5)


@pytest.fixture(scope="module")
def expected():
    return fit(n_jobs=1)


@pytest.mark.parametrize("n_jobs", [2, 5, None])
def test_any_number_of_threads_gives_identical_results(expected, n_jobs):
    np.testing.assert_array_equal(fit(n_jobs), expected)


def test_several_callers_can_fit_at_once(expected):
    with ThreadPoolExecutor(3) as callers:
        np.testing.assert_array_equal(list(callers.map(fit, [2] * 6)), [expected] * 6)


@needs_fork
def test_a_fit_works_after_a_fork_in_the_middle_of_another(expected):
    with ThreadPoolExecutor(1) as other:
        busy = other.map(fit, [2] * 4)
        np.testing.assert_array_equal(in_a_fork(fit), expected)
        np.testing.assert_array_equal(list(busy), [expected] * 4)


def test_a_fit_works_inside_joblib_workers_and_takes_only_their_share(expected):
    forest = RandomForestClassifier(24, random_state=0)
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        calls = [joblib.delayed(forest.fit)(X, y), joblib.delayed(count_threads)(None)]
        fitted, threads = joblib.Parallel(2)(calls)
    np.testing.assert_array_equal(fitted.predict_proba(X + 0.5), expected)
    assert threads == 1


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
@pytest.mark.usefixtures("expected")
def test_ctrl_c_stops_a_long_fit_and_the_pool_goes_on_working():
    # Counting processor time, and not the clock's, keeps this true on a busy machine.
    program = """
        import signal, threading, time
        import numpy as np
        from briskfit.ensemble import RandomForestClassifier

        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).normal(size=(50000, 8))
        y = np.arange(len(X)) % 2
        def small():
            return RandomForestClassifier(8, random_state=0, n_jobs=2).fit(X[:3000], y[:3000])
        before = small().predict_proba(X[-9:])

        def interrupt():
            global sent
            began = time.process_time()
            while time.process_time() < began + 0.7:
                time.sleep(0.01)
            sent = time.process_time()
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        threading.Thread(target=interrupt).start()
        try:
            RandomForestClassifier(3000, n_jobs=2).fit(X, y)
        except KeyboardInterrupt:
            time.sleep(0.3)
            print(time.process_time() - sent < 2, (small().predict_proba(X[-9:]) == before).all())
    """
    assert finish(start(program)) == ["True", "True"]


@pytest.mark.skipif(not native_libraries("blas"), reason="BLAS cannot be controlled")
def test_blas_is_as_the_caller_left_it_after_a_search_that_uses_it():
    search = GridSearchCV(MLPClassifier(max_iter=1), {"alpha": [0.1, 1]}, n_jobs=3)
    with threadpool_limits(2, "blas"), pytest.warns(ConvergenceWarning):
        search.fit(X, y)
        assert {library.num_threads for library in native_libraries("blas")} == {2}
