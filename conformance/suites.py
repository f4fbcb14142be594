"""Which of the peers' test modules are run, and how."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import sklearn

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "build" / "conformance" / sklearn.__version__

#: The modules that test a class or function that we mirror, by the package that holds them.
_MODULES = {
    "sklearn.tree": "tree monotonic_tree split export",
    "sklearn": "naive_bayes multiclass",
    "sklearn.feature_extraction": "text",
    "sklearn.neural_network": "mlp",
    "hmmlearn": "categorical_hmm gaussian_hmm",
    "sklearn.model_selection": "search validation",
    "sklearn.linear_model": (
        "sgd perceptron base common ridge logistic sag coordinate_descent sparse_coordinate_descent"
    ),
    "sklearn.svm": "svm sparse",
    "sklearn.neighbors": "neighbors neighbors_tree neighbors_pipeline graph kd_tree ball_tree",
    "sklearn.cluster": "k_means",
    "sklearn.ensemble": "forest bagging weight_boosting gradient_boosting voting stacking common",
    "sklearn.ensemble._hist_gradient_boosting": (
        "gradient_boosting monotonic_constraints warm_start"
    ),
}


def suites():
    """Each installed module's import path, by a short name such as ``tree.export``."""
    found = {}
    for package, names in _MODULES.items():
        for name in names.split():
            short = f"{package.rpartition('.')[2].strip('_')}.{name}".removeprefix("sklearn.")
            found[short] = f"{package}.tests.test_{name}"
    return {short: module for short, module in found.items() if find_spec(module)}


def run(short, module, failed_only):
    """Run a suite, then its failures again with any message accepted.

    A test stops at the first message that is worded otherwise, and the rest of it must run too.
    """
    RESULTS.mkdir(parents=True, exist_ok=True)
    strict, lenient = _files(short)
    if not failed_only:
        _pytest(module, strict)
    elif any(_read(strict).values()):
        _pytest(module, strict, "--failed-only")
    shutil.copy(strict, lenient)
    if any("Regex pattern did not match" in failure for failure in _read(strict).values()):
        _pytest(module, lenient, "--failed-only", "--any-wording")


def _pytest(module, file, *options):
    """A process and a folder of its own keep the suite away from our pytest settings."""
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": paths, "MPLBACKEND": "Agg"}
    command = [sys.executable, "-m", "pytest", "-p", "conformance.plugin", "-p", "no:cacheprovider"]
    command += ["--pyargs", module, f"--outcomes={file}", "-q", "--tb=short", *options]
    # The environment may lie inside the checkout, under our own conftest.py.
    command += [f"--confcutdir={Path(sklearn.__file__).parents[1]}"]
    log = file.with_suffix(".log")
    with tempfile.TemporaryDirectory() as folder, log.open("w") as output:
        ended = subprocess.run(command, cwd=folder, env=environment, stdout=output, stderr=output)
    if ended.returncode not in (0, 1):
        file.write_text(json.dumps({"(the whole module)": f"pytest broke off; see {log}"}))


def _files(short):
    return RESULTS / f"{short}.json", RESULTS / f"{short}.any-wording.json"


def _read(file):
    return json.loads(file.read_text())


def outcomes(short):
    """By test, why it failed in the last run, or an empty string if it passed; and the same with
    any message accepted.
    """
    return tuple(map(_read, _files(short)))
