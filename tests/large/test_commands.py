"""The commands on a table that is larger than the memory they are allowed."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import briskfit
from briskfit import auto
from briskfit._core.files import cache_folder
from briskfit.auto import _rehearsals
from briskfit.auto._metrics import METRICS
from briskfit.auto._tally import Tally
from briskfit.cli import _rehearsal
from tests.large.sales import ROWS, SMALL


@pytest.mark.parametrize("target", ["size --drop amount", "amount --drop size"])
def test_predict_and_evaluate_do_not_depend_on_the_limit(run, target):
    run(f"train all.csv --target {target} --models linear")
    whole, _ = run("predict all.brisk all.csv")
    streamed, err = run(f"predict all.brisk - {SMALL}", typed=Path("all.csv").read_bytes())
    assert "more than --memory" in err  # as it was, if the program is counted
    run(f"predict all.brisk part-* --out parts.parquet {SMALL}")
    for found in pl.read_csv(streamed.encode()), pl.read_parquet("parts.parquet"):
        assert_frame_equal(found, pl.read_csv(whole.encode()))

    assert "is an input" in run("predict all.brisk part-* --out part-1.csv", 1)[1]

    model = briskfit.load("all.brisk")
    expected = auto.evaluate(model, "all.csv").findings
    found = auto.evaluate_files(model, "all.csv", memory="1MB")
    assert len(found.rows) < ROWS / 10 and found.findings.held_out_rows == ROWS
    assert found.findings.scores == pytest.approx(expected.scores, rel=1e-5)
    assert found.findings.baseline == pytest.approx(expected.baseline)
    assert np.ptp(found.findings.interval) == pytest.approx(np.ptp(expected.interval), rel=0.5)
    assert "flatter" in found.findings.warnings[0]
    _, err = run(f"evaluate all.brisk new.csv {SMALL}")
    assert "The scores are of all 2,000 rows" in err and "flatter" not in err


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_a_tally_gives_the_scores_of_all_rows(n_classes):
    rng, positive = np.random.default_rng(0), 0 if n_classes == 2 else None
    if n_classes:
        y, predictions = np.sort(rng.integers(-1, n_classes, 900)), rng.random((900, n_classes))
    else:
        y = 1e9 + np.sort(rng.normal(size=900))
        predictions = y + rng.normal(size=900)
    names = [name for name, each in METRICS.items() if each.for_classes == bool(n_classes)]
    tally = Tally(names, n_classes, positive)
    for rows in np.array_split(np.arange(900), 7):
        tally.add(y[rows], predictions[rows])
    expected = {name: METRICS[name](y, predictions, positive) for name in names}
    assert tally.scores() == pytest.approx(expected, abs=1e-4)


def test_a_scheduler_gives_the_local_model(run, machines):
    command = "train new.csv --target size --drop amount --models forest,bayes --time 1h"
    run(f"{command} --out local.brisk")
    with pytest.importorskip("distributed").get_task_stream(machines.client) as tasks:
        run(f"{command} --out spread.brisk --scheduler {machines.address}")
    assert len(tasks.data) >= 2
    assert run("predict spread.brisk all.csv")[0] == run("predict local.brisk all.csv")[0]


def test_a_scheduler_needs_the_extra(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    _, err = run("train new.csv --target size --scheduler tcp://127.0.0.1:0", 1)
    assert err == "Error: Work on several machines needs Dask: pip install 'briskfit[dask]'.\n"


def test_a_rehearsal_goes_on_from_where_each_stand_in_made_way(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    statuses, steps = iter([100, 103, 1, 0]), []

    def call(program, **streams):
        steps.append(program[-1])
        return next(statuses)

    monkeypatch.setattr(_rehearsal.subprocess, "call", call)
    for _ in range(3):  # the first fails, and the last finds it done
        _rehearsal.rehearse({"command": "train"}, 10**9)
    assert steps == ["0", "100", "103", "0"]
    assert len(list(cache_folder().glob("*.rehearsed"))) == 1


def test_a_file_that_is_sorted_by_its_classes_is_rehearsed_on_its_own_columns(run, monkeypatch):
    trained = []
    monkeypatch.setattr(_rehearsals, "diagnose", trained.append)
    monkeypatch.setattr(_rehearsals, "_ROWS", 200)
    for exercise in _rehearsals.rehearsals("train", "all.csv", "size", ["linear"])[1:]:
        exercise()
    assert [each.model.predictor.columns for each in trained] == [["a", "b", "town", "amount"]]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without asking it")
def test_sigterm_leaves_no_temporary_file(tmp_path):
    command = [sys.executable, "-m", "briskfit", "cluster", "-", "--memory", "3GB"]
    settings = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=settings, cwd=tmp_path) as process:
        while not list(tmp_path.glob("*/input")) and process.poll() is None:
            time.sleep(0.02)
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    assert not list(tmp_path.iterdir())


def test_a_limit_that_is_too_small_is_refused_before_the_imports(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "briskfit", "train", "x", "--memory=90MB"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 1 and "A memory limit of 90 MB is too small" in done.stderr
    assert "sklearn" not in done.stderr
