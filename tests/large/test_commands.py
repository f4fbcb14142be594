"""The commands on a table that is larger than the memory they are allowed."""

import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import briskfit
from briskfit import auto
from briskfit._core import memory
from briskfit.auto._metrics import METRICS
from briskfit.auto._tally import Tally
from briskfit.cli import main
from briskfit.tables import _batches

ROWS, SMALL = 8000, "--memory 1MB"


def table(rows, seed):
    """Sorted by the target, so that the first rows say little about the rest."""
    rng = np.random.default_rng(seed)
    a, b, town = rng.normal(size=rows), rng.normal(size=rows), rng.integers(0, 3, rows)
    amount = 2 * a + abs(b) + town + rng.normal(0, 0.5, rows)
    columns = {"a": a.round(3), "b": b.round(3), "town": np.array(["Lyon", "Nice", "Metz"])[town]}
    size = np.where(amount > 2, "big", "small")
    return pl.DataFrame(columns | {"amount": amount.round(3), "size": size}).sort("amount")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The program itself counts for nothing, so that a megabyte is a limit that can be kept."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    monkeypatch.setattr(memory, "in_use", lambda: 0)
    monkeypatch.setattr(memory, "_LEAST_ROOM", 0)
    monkeypatch.setattr(_batches, "_BATCH_BYTES", (1, 10**8))
    monkeypatch.setattr("briskfit.report.model_page", lambda *_: "")
    table(ROWS, 0).write_csv("all.csv")
    table(ROWS, 0)[:3000].write_csv("part-1.csv")
    table(ROWS, 0)[3000:].write_parquet("part-2.parquet")
    table(2000, 1).write_csv("new.csv")

    def run(command, status=0, typed=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed)))
        capsys.readouterr()
        with pytest.raises(SystemExit) as end:
            main(command.split())
        out, err = capsys.readouterr()
        assert end.value.code == status, err
        assert not list((tmp_path / "scratch").iterdir())
        return out, err

    return run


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
