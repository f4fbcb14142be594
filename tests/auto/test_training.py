import io

import numpy as np
import polars as pl
import pytest

import briskfit
from briskfit.auto import TrainOptions, train
from briskfit.auto._problem import pose
from briskfit.auto._sample import deliveries
from briskfit.auto._splits import splits
from briskfit.tables import TableError, load_table


def problem(frame, target="y", **options):
    return pose(load_table(pl.DataFrame(frame)), TrainOptions(target, **options))


def trained(frame, target="y", **options):
    return train(load_table(pl.DataFrame(frame)), TrainOptions(target, **options)).model


@pytest.mark.parametrize(
    ("name", "y", "task", "labels"),
    [
        ("y", [2, 4, 10] * 10, None, ["2", "4", "10"]),
        ("y", [2, 4, 10] * 10, "numbers", None),
        ("y", ["01", "02"] * 15, None, ["01", "02"]),
        ("y", [0.5, 1.5, 2.5] * 10, None, None),
        ("y", list(range(15)) * 2, None, None),
        ("place_id", list(range(15)) * 2, None, [str(n) for n in range(15)]),
    ],
)
def test_classes_are_told_from_numbers(name, y, task, labels):
    assert problem({"x": range(30), name: y}, name, task=task).labels == labels


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ({"x": range(5), "y": [1] * 5}, "only one value"),
        ({"x": range(5), "y": [1, 2, None, None, None]}, "at least 4"),
        ({"y": range(5)}, "no column to predict"),
        ({"x": range(30), "y": [f"k{n}" for n in range(30)]}, "hardly classes"),
        ({"x": range(20_002), "y": [f"k{n // 2}" for n in range(20_002)]}, "limit is 10,000"),
    ],
)
def test_a_hopeless_target_is_an_error(frame, message):
    with pytest.raises(TableError, match=message):
        problem(frame)


def test_rows_and_columns_left_out_are_named():
    y = [None, *"ab" * 20]
    frame = {"id": range(41), "x": np.arange(41) % 7, "copy": np.arange(41) % 2, "y": y}
    posed = problem(frame)
    assert posed.left_out == {"id": "it is an id", "copy": "it is the target under other names"}
    assert posed.notes == ["Left out 1 row with no target, the first at row 1."]
    assert problem(frame, keep=["id"], drop=["x"]).X.columns == ["id"]


def test_copies_stay_on_one_side_but_natural_repeats_do_not():
    rng = np.random.default_rng(0)
    once = pl.DataFrame({"a": rng.random(200), "b": rng.random(200), "y": rng.integers(0, 2, 200)})
    for training, test in splits(problem(pl.concat([once, once])), 4, 0):
        assert len(test) == 100
        assert not set(training % 200) & set(test % 200)
    few = problem({"a": rng.integers(0, 3, 200), "b": rng.integers(0, 2, 200), "y": once["y"]})
    assert [len(test) for _, test in splits(few, 4, 0)] == [50] * 4


def test_a_model_beats_the_baseline_and_survives_its_file(tmp_path):
    model = trained(deliveries(800, 0), "arrival")
    assert model.findings.scores["accuracy"] > model.findings.baseline["accuracy"] + 0.2
    assert model.findings.held_out_rows == 200
    briskfit.save(model, tmp_path / "m.brisk")
    new = deliveries(20, 1)
    answers = model.annotate(model.read(new))
    assert answers.columns == [*new.columns, "prediction", "p_late", "p_on time"]
    for other in (briskfit.load(tmp_path / "m.brisk"), trained(deliveries(800, 0), "arrival")):
        assert other.annotate(other.read(new[:, ::-1])).select(answers.columns).equals(answers)


def test_a_shuffled_target_scores_chance():
    rng = np.random.default_rng(0)
    shops = [f"s{n}" for n in rng.integers(0, 300, 1200)]
    once = pl.DataFrame({"shop": shops, "x": rng.random(1200), "y": rng.integers(0, 2, 1200)})
    assert abs(trained(pl.concat([once, once])).findings.scores["accuracy"] - 0.5) < 0.08


def test_a_large_noisy_table_gets_small_trees():
    x, noise = np.random.default_rng(0).normal(size=(2, 8000))
    assert trained({"x": x, "y": x + noise}).findings.settings["min_samples_split"] == 80


def test_rows_sorted_by_the_target():
    assert trained({"x": range(50), "y": range(50)}).findings.scores["R2"] > 0.98


def test_a_class_of_one_row_trains():
    model = trained({"x": range(21), "y": ["a"] * 10 + ["b"] * 10 + ["c"]})
    assert model.labels == ["a", "b", "c"]
    assert "Too rare to score, with under 4 rows: 'c'." in model.findings.notes


def test_a_file_without_a_header_may_lack_the_target():
    rows = "".join(f"{'AB'[n > 9]},{n},{n % 3}\n" for n in range(20))
    model = train(load_table(io.StringIO(rows)), TrainOptions("first")).model
    for new in ("19,1\n", "A,19,1\n"):
        assert model.annotate(model.read(io.StringIO(new)))["prediction"].to_list() == ["B"]
    with pytest.raises(TableError, match="no header and 4 columns"):
        model.read(io.StringIO("1,2,3,4\n"))


@pytest.mark.parametrize(
    ("name", "target", "left_out", "least"),
    [
        ("titanic.txt", "survived", ["row.names"], 0.85),
        ("breast-cancer-wisconsin.data", "last", ["column_1"], 0.93),
        ("datingTestSet2.txt", "4", [], 0.9),
    ],
)
def test_public_tables(data_folder, name, target, left_out, least):
    findings = train(load_table(data_folder / name), TrainOptions(target)).model.findings
    assert list(findings.left_out) == left_out
    assert findings.scores["accuracy"] > least
