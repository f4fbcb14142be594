import numpy as np
import polars as pl
import pytest

from briskfit.auto import TrainOptions
from briskfit.auto._labels import match_labels
from briskfit.auto._problem import pose
from briskfit.auto._splits import splits
from briskfit.auto._suspects import suspicious_columns
from briskfit.tables import TableError, load_table


def problem(frame, target="y", **options):
    return pose(load_table(pl.DataFrame(frame)), TrainOptions(target, **options))


def noise(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {"a": rng.random(rows), "b": rng.random(rows), "y": rng.integers(0, 2, rows)}
    )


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


def test_a_number_in_other_units_is_left_out():
    frame = noise().with_columns(y=pl.col("a") + pl.col("b"))
    posed = problem(frame.with_columns(cents=100 * pl.col("y")))
    assert posed.left_out == {"cents": "it is the target in other units"}


def test_rows_and_columns_are_chosen():
    frame = {"A b": range(12), "c": [1, 2] * 6, "d": [1, 2, 3] * 4, "y": list("aaaabbbbbcdd")}
    posed = problem(frame, where='"a_b" > 0 and C < 3', min_class_rows=3, use=["c", 3])
    assert (posed.positions.tolist(), posed.labels) == (list(range(1, 9)), ["a", "b"])
    assert posed.X.columns == ["c", "d"]
    assert posed.notes == [
        "Kept the 11 of 12 rows that meet --where.",
        "Left out 3 rows whose class has fewer than 3.",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "a >"}, "Cannot apply --where"),
        ({"where": "__import__('os')"}, "Cannot apply --where"),
        ({"where": "aa > 0"}, "Did you mean 'a'"),
        ({"where": "a + 1"}, "true or false of each row"),
        ({"where": "a > 2"}, "No row meets"),
        ({"min_class_rows": 150}, "Fewer than two classes"),
        ({"positive": "2"}, "no label '2'"),
        ({"group": "y"}, "at least 3 values"),
        ({"group": "a", "time_order": "b"}, "give one"),
        ({"use": ["a"], "drop": ["a"]}, "both dropped and asked for"),
        ({"time": 0}, "above 0"),
    ],
)
def test_an_unusable_option_is_an_error(options, message):
    with pytest.raises(TableError, match=message):
        problem(noise(), **options)


@pytest.mark.parametrize(
    ("y", "wanted", "positive"),
    [("aab", None, "b"), ("abb", None, "a"), ("110", None, "1"), ("aab", "A", "a")],
)
def test_the_positive_class(y, wanted, positive):
    posed = problem({"x": range(9), "y": list(y * 3)}, positive=wanted)
    assert posed.labels[posed.positive] == positive


def test_labels_match_only_one_to_one():
    assert match_labels([">50K.", "<= 50k", "new"], ["<=50K", ">50K"]) == {">50K.": 1, "<= 50k": 0}
    assert match_labels(["a.", "b", "B"], ["A", "a", "b"]) == {"b": 2}


def test_copies_stay_on_one_side_but_natural_repeats_do_not():
    once = noise()
    for training, test in splits(problem(pl.concat([once, once[:150]])), 4, 0):
        assert not set(training % 200) & set(test % 200)
    few = problem(once.with_columns((pl.col("a", "b") * 3).floor()))
    assert [len(test) for _, test in splits(few, 4, 0)] == [50] * 4


def test_groups_stay_whole_and_time_runs_forward():
    frame = noise().with_columns(g=np.arange(200) * 7 % 23)
    grouped, timed = problem(frame, group="g"), problem(frame, time_order="g")
    assert grouped.left_out == {"g": "it names the groups"}
    g = frame["g"].to_numpy()
    for training, test in splits(grouped, 4, 0):
        assert len(training) + len(test) == 200
        assert not set(g[training]) & set(g[test])
    folds = splits(timed, 5, 0)
    assert (len(folds), g[folds[0][1]].max()) == (3, 22)
    assert all(g[training].max() < g[test].min() for training, test in folds)


def test_only_a_column_that_stands_out_is_suspicious():
    frame, wrong = noise(), noise(seed=1)["a"] < 0.02
    leak = (frame["y"] + wrong) % 2 + frame["a"] / 2
    assert suspicious_columns(problem(frame)) == []
    assert suspicious_columns(problem(frame.with_columns(leak=leak))) == ["leak"]
    reason = pl.when((pl.col("y") == 1) & (pl.col("a") < 0.8)).then("b")
    assert suspicious_columns(problem(frame.with_columns(reason=reason))) == ["reason"]
    many = frame.with_columns(**{f"x{n}": leak + n for n in range(5)})
    assert suspicious_columns(problem(many)) == []


@pytest.mark.parametrize(
    "where",
    [
        "day >= '2024-01-11'",
        "day > '2024-01-10 12:00:00'",
        "day between '2024-01-11' and '2024-02-01'",
        "day >= date '2024-01-11'",
        "day >= '11 Jan 2024'",
    ],
)
def test_where_compares_dates(where):
    days = [f"2024-01-{day:02}" for day in range(1, 31)]
    posed = problem(pl.DataFrame({"day": days, "y": ["a", "b"] * 15}), where=where)
    assert "Kept the 20 of 30 rows that meet --where." in posed.notes


def test_quarters_can_be_picked_as_they_are_spelled_and_be_the_target():
    quarters = [f"2024-Q{1 + row % 4}" for row in range(40)]
    frame = pl.DataFrame({"x": range(40), "y": quarters})
    assert problem(frame, where="y <> '2024-Q2'").labels == ["2024-Q1", "2024-Q3", "2024-Q4"]
    with pytest.raises(TableError, match="Cannot apply --where"):
        problem(frame, where="y > '01/02/2024'")
