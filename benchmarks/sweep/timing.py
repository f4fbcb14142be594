"""Time one estimator's calls."""

import time

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from benchmarks.sweep.tables import table_for
from benchmarks.sweep.twins import Twin

#: scikit-learn uses one core for these unless it is told otherwise, and threads if it is.
_THREADED = ("Forest", "ExtraTrees", "Neighbors")
_ANSWERS = ("predict", "transform", "kneighbors")
_QUERIES = 1000
_MOST_RUNS = 7


def _time(call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def best_time(call, seconds: float, compiles: bool) -> float:
    """The shortest of a first run and as many more as fit in ``seconds``.

    A slow first run is the only one, unless it may have loaded or compiled kernels.
    """
    first, times = _time(call), []
    while (compiles or first < 3 * seconds) and sum(times) < seconds and len(times) < _MOST_RUNS:
        times.append(_time(call))
    return min([first, *times])


def calls(twin: Twin, library: str, size: str, interface: str, seed: int):
    """Yield each step's name and a call that does it. ``fit`` must be called before the rest."""
    core = model = twin.make(library)
    table = table_for(twin.make("sklearn"), size, interface, seed)
    if interface == "search":
        model = twin.search(library)
        core = getattr(model, "estimator", None)
    elif interface == "pipeline":
        model = make_pipeline(MaxAbsScaler(), core)
    if table is None or model is None:
        return
    threaded = library == "sklearn" and any(part in twin.kind for part in _THREADED)
    if threaded and size != "tiny":
        core.set_params(n_jobs=-1)
    X, y = table
    yield "fit", lambda: model.fit(X, y)
    if interface == "search":
        return
    answer = next(filter(None, (getattr(model, name, None) for name in _ANSWERS)), None)
    if answer is None:
        return
    many, one = X[:_QUERIES], X[:1]
    yield "predict", lambda: answer(many)
    if hasattr(model, "predict_proba"):
        yield "proba", lambda: model.predict_proba(many)
    if threaded:
        core.set_params(n_jobs=None)
    yield "row", lambda: answer(one)
