"""Training and clustering on a table that is larger than the memory they are allowed."""

import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import briskfit
from briskfit import auto
from briskfit.auto import _passes
from briskfit.auto._intake import Intake
from briskfit.cli._progress import progress
from tests.large.sales import ROWS, SMALL, table

CLASSES, NUMBERS = "--target size --drop amount", "--target amount --drop size"


def score(model, name):
    return auto.evaluate(briskfit.load(model), "new.csv").findings.scores[name]


@pytest.mark.parametrize(
    ("choices", "metric"),
    [
        (f"{CLASSES} --models boosting", "log loss"),
        (f"{CLASSES} --models linear,bayes", "log loss"),
        (f"{NUMBERS} --models forest", "RMSE"),
        (f"{NUMBERS} --models network", "RMSE"),
        (f"{NUMBERS} --models shallow-boosting --metric mae", "MAE"),
    ],
)
def test_training_in_passes_is_level_with_training_in_memory(run, monkeypatch, choices, metric):
    monkeypatch.setattr(_passes, "_ROOM_PER_MODEL", 0.01)  # a model does not shrink with the table
    run(f"train all.csv {choices} --out whole.brisk")
    out, err = run(f"train part-* {choices} --memory 2MB --json")
    assert json.loads(out)["rows"] == ROWS
    assert "compared on a sample of" in err
    assert score("part.brisk", metric) < 1.05 * score("whole.brisk", metric)


@pytest.mark.parametrize("most_columns", [5000, 0])
def test_ridge_gives_the_answer_of_all_rows(run, monkeypatch, most_columns):
    monkeypatch.setattr(_passes, "MOST_COLUMNS", most_columns)
    run(f"train all.csv {NUMBERS} --models linear --grid alpha=50 {SMALL}")
    blend, rows = briskfit.load("all.brisk").predictor, table(ROWS, 0)
    X, found = blend.encoder.as_form("sparse").transform(rows), blend.members[0].learner
    expected = briskfit.linear_model.Ridge(50).fit(X, rows["amount"])
    assert_allclose(found.predict(X), expected.predict(X), atol=1e-3 if not most_columns else 1e-9)


def test_the_same_seed_gives_the_same_model_from_a_file_or_a_pipe(run):
    choices = f"{CLASSES} --models linear {SMALL}"
    run(f"train all.csv {choices}")
    run(f"train - {choices}", typed=Path("all.csv").read_bytes())
    assert run("predict all.brisk new.csv")[0] == run("predict model.brisk new.csv")[0]
    assert "flatter" in run("evaluate all.brisk all.csv")[1]
    exec(briskfit.load("all.brisk").findings.code)
    assert run("predict all.brisk new.csv")[0] == run("predict model.brisk new.csv")[0]


@pytest.mark.parametrize("option", ["--group key", "--time-order key", "--drop key"])
def test_no_row_that_gives_a_held_out_one_away_is_learned_before_scoring(run, monkeypatch, option):
    """Each key has eight copies of one row."""
    rows = table(ROWS // 8, 0).with_row_index("key")
    pl.concat([rows] * 8).write_csv("all.csv")
    early, read = set(), Intake._rows

    def spy(job, words):
        for values, y, late in read(job, words):
            early.update(values.filter(~late).select("a", "b").iter_rows())
            yield values, y, late
        held = set(job._trained.held_out.X.select("a", "b").iter_rows())
        assert len(held) > 50 and len(early) > 500 and not held & early

    monkeypatch.setattr(Intake, "_rows", spy)
    run(f"train all.csv {CLASSES} --models linear {option} {SMALL}")
    assert early and briskfit.load("all.brisk").findings.rows > 0.95 * ROWS


def test_with_a_shuffled_target_the_score_is_chance(run):
    rows = table(ROWS, 0).with_columns(
        pl.col("size").shuffle(0), shop=pl.format("s{}", pl.int_range(ROWS) % 300)
    )
    rows.write_csv("all.csv")
    found = json.loads(run(f"train all.csv {CLASSES} --models forest {SMALL} --json")[0])
    assert found["scores"]["AUC"] < 0.62


@pytest.mark.parametrize("models", ["linear", "boosting", "forest", "network"])
def test_the_rarest_class_is_not_lost(run, models):
    rare = pl.when(pl.int_range(pl.len()) % 2000 == 999).then(pl.format("odd{}", "a"))
    table(ROWS, 0).with_columns(size=rare.otherwise("size")).write_csv("all.csv")
    run(f"train all.csv {CLASSES} --models {models} --memory 3MB")
    model = briskfit.load("all.brisk")
    assert (len(model.labels), model.findings.rows) == (6, ROWS)
    assert len(model.predictor.members[0].learner.classes_) == 6


def test_rows_are_chosen_from_the_whole_file_before_any_sample(run):
    rare = pl.when(pl.int_range(pl.len()) % 50 == 0).then(pl.format("odd{}", "a"))
    rows = table(ROWS, 0).with_columns(size=rare.otherwise("size"))
    rows.write_csv("all.csv")
    for bound, models, sampled in ((2.0, "knn", False), (0.0, "linear", True)):
        choices = f"--where a>{bound} --min-class-rows 20 --models {models}"
        _, err = run(f"train all.csv {CLASSES} {choices} {SMALL}".replace("a>2.0", "b>1.8"))
        met = rows.filter(pl.col("a") > 0 if sampled else pl.col("b") > 1.8)
        common = met["size"].is_in(["big", "small"]).sum()
        assert briskfit.load("all.brisk").findings.rows == common
        assert err.count("Kept the") == 1 and f"Kept the {met.height:,} of 8,000 rows" in err
        assert f"Left out {met.height - common} rows whose class" in err
        assert ("on a sample" in err) == sampled


def test_a_test_file_is_scored_by_the_model_of_all_rows(run):
    table(150, 1).write_csv("new.csv")
    out, _ = run(f"train all.csv {NUMBERS} --models linear --test new.csv {SMALL} --json")
    assert json.loads(out)["scores"]["RMSE"] == pytest.approx(score("all.brisk", "RMSE"))


def test_when_time_is_short_the_samples_model_is_kept(run):
    _, err = run(f"train all.csv {NUMBERS} --models linear --time 0.01 {SMALL}")
    assert "only the sample counts" in err and briskfit.load("all.brisk").findings.rows < ROWS / 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train all.csv --target size --models knn", "'knn' must hold all its rows"),
        ("train new.csv --target size --test all.csv", "--test is read whole"),
        ("train all.csv --target size --where a>avg(a)", "sees a batch of rows at a time"),
        ("train all.csv --target size --where a>99", "No row meets"),
        ("train all.csv --target weight", "no column 'weight'"),
        ("cluster part-* --out part-1.csv", "is an input of this command"),
        ("cluster none-*", "No file matches"),
    ],
)
def test_what_cannot_be_done_within_the_limit_is_refused(run, command, message):
    assert message in run(f"{command} {SMALL}", 1)[1]


@pytest.mark.parametrize(
    "command", [f"train all.csv {CLASSES} --models boosting", "cluster all.csv"]
)
@pytest.mark.parametrize(("fault", "status"), [(KeyboardInterrupt, 130), (ValueError, 1)])
def test_an_interruption_or_an_error_leaves_no_file(run, monkeypatch, command, fault, status):
    def tell(rows, share):
        if any(each.is_file() for each in Path("scratch").rglob("*")):
            raise fault

    monkeypatch.setattr("briskfit.auto._files.Files.begin", lambda self, words: tell)
    run(f"{command} {SMALL}", status)  # which looks into the temporary folder
    assert not list(Path().glob("*.brisk"))


def test_clusters_are_those_of_all_rows(run):
    whole, _ = run("cluster all.csv --k 2 --use amount,size")
    out, err = run(f"cluster part-* --k 2 --use amount,size {SMALL}")
    found, expected = (pl.read_csv(each.encode()) for each in (out, whole))
    assert found["amount"].equals(expected["amount"])
    assert (found["cluster"] == expected["cluster"]).mean() > 0.995
    assert "The 8,000 rows fall into 2 clusters" in err and "on a sample of" in err
    assert f"Cluster 1, {(found['cluster'] == 1).sum():,} rows" in err


def test_text_and_many_categories_go_through_the_piles(run):
    rows = table(ROWS, 0).with_columns(
        note=pl.format("it was {} in {} on day {} or so", "size", "town", pl.int_range(ROWS) % 500),
        shop=pl.format("s{}", pl.int_range(ROWS) % 100),
    )
    rows.write_csv("all.csv")
    out, err = run(f"train all.csv {CLASSES} --models linear,boosting --memory 6MB --json")
    assert "on a sample" in err and json.loads(out)["scores"]["accuracy"] == 1
    out, err = run("cluster all.csv --use note,shop --k 3 --memory 6MB")
    assert "on a sample" in err and pl.read_csv(out.encode())["cluster"].n_unique() == 3


def test_what_many_categories_say_is_learned_from_all_rows(run):
    """The sample has only a few rows of each shop. Guessing is off by 1.41, and at best by 1."""
    rng = np.random.default_rng(0)
    effects = rng.normal(size=1500)
    for name, rows in ("all", 30_000), ("new", 2000):
        shops = rng.integers(0, 1500, rows)
        columns = {"x": rng.normal(size=rows).round(2), "y": effects[shops] + rng.normal(size=rows)}
        pl.DataFrame(columns).with_columns(shop="s" + pl.Series(shops).cast(str)).write_csv(
            f"{name}.csv"
        )
    out, _ = run(
        "train all.csv --target y --models boosting --grid max_iter=80 --memory 3MB --json"
    )
    assert json.loads(out)["held_out_rows"] < 1500
    assert max(json.loads(out)["scores"]["RMSE"], score("all.brisk", "RMSE")) < 1.1


def test_every_pass_tells_its_rows_and_its_share(run):
    told = {}

    def steps(words):
        return lambda *state: told.setdefault(words, []).append(state)

    options = auto.TrainOptions("amount", drop=["size"], models=["linear"])
    auto.train_files("all.csv", options, memory="1MB", steps=steps)
    assert list(told)[:2] == ["Reading", "Reading all rows"]
    assert [*told.values()][-1][-1] == told["Reading all rows"][-1] == (ROWS, 1)
    assert len(told["Reading"]) > 5 and np.all(np.diff(told["Reading"], axis=0) >= 0)


def test_a_terminal_shows_the_rows_and_the_time_left(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", screen := Terminal())
    monkeypatch.setattr("briskfit.cli._progress.perf_counter", iter([100, 110]).__next__)
    with progress("Busy") as steps:
        steps("Reading")(2_000_000, 0.1)
    assert "Reading: 2,000,000 rows, 10%, 0:01:30 left" in screen.getvalue()
