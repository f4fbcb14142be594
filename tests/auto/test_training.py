import io

import numpy as np
import polars as pl
import pytest

import briskfit
from briskfit._core.threads import run
from briskfit.auto import TrainOptions, _budget, train, train_tagger
from briskfit.auto._families import FAMILIES
from briskfit.auto._sample import deliveries
from briskfit.tables import ReadOptions, TableError, load_table


def trained(frame, target="y", **options):
    return train(load_table(pl.DataFrame(frame)), TrainOptions(target, **options)).model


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
    assert abs(trained(pl.concat([once, once[:900]])).findings.scores["accuracy"] - 0.5) < 0.08


def test_a_file_joined_to_itself_scores_as_it_did_alone():
    once = deliveries(120, 0).select("vehicle", "weather", "arrival")
    alone, twice = (trained(each, "arrival").findings for each in (once, pl.concat([once, once])))
    assert (twice.scores, twice.interval) == (alone.scores, alone.interval)
    assert "left out 120 rows as copies" in twice.notes[0]


def test_groups_do_not_vouch_for_their_own_rows():
    rng = np.random.default_rng(0)
    person = np.arange(800) % 200
    marks = rng.random((200, 3))[person] + rng.normal(0, 1e-4, (800, 3))
    frame = pl.DataFrame(marks).with_columns(person=person, y=rng.integers(0, 2, 200)[person])
    mixed, apart = (trained(frame, models=["knn"], group=g).findings for g in (None, "person"))
    assert apart.interval[0] < 0.5 < apart.interval[1] < 0.8 < mixed.scores["accuracy"]


def test_the_held_out_rows_take_no_part_in_any_choice():
    frame, options = deliveries(300, 0), TrainOptions("km")
    first = train(load_table(frame), options)
    changed = frame["km"].scatter(first.held_out.positions, 1e3 + first.held_out.positions)
    second = train(load_table(frame.with_columns(changed)), options)
    np.testing.assert_array_equal(second.predictions, first.predictions)
    assert second.recipe == first.recipe


def test_the_number_of_threads_does_not_matter():
    frame = deliveries(300, 0)
    one, two = (run(lambda _: trained(frame, "vehicle"), [0], jobs)[0] for jobs in (1, 2))
    values = one.read(frame).values
    np.testing.assert_array_equal(one.predict(values), two.predict(values))


@pytest.mark.parametrize("key", FAMILIES)
def test_each_kind_of_learner_learns_alone(key, tmp_path):
    frame = deliveries(400, 0).with_columns(pace=pl.col("km") * 3 + pl.col("km").sin() * 2)
    frame = frame.select("km", "vehicle", "sent", "pace", "arrival")
    model = trained(frame, "arrival", models=[key])
    assert model.findings.learner == FAMILIES[key].name
    assert model.findings.scores["AUC"] > 0.8
    if FAMILIES[key].takes_numbers:
        model = trained(frame, "pace", models=[key])
        assert model.findings.scores["R2"] > 0.85
    briskfit.save(model, tmp_path / "m.brisk")
    values = model.read(frame).values
    assert briskfit.load(tmp_path / "m.brisk").answer(values).equals(model.answer(values))


def test_a_test_file_is_scored_and_never_learned_from():
    past, new = deliveries(300, 0), deliveries(80, 1)
    shouted = new.with_columns(pl.col("arrival").str.to_uppercase() + ".")
    done = train(load_table(past), TrainOptions("arrival", test=shouted[:, ::-1], models=["tree"]))
    found = done.model.findings
    assert (found.rows, found.held_out_rows, found.held_out_by) == (300, 80, "test file")
    answers = done.model.answer(done.model.read(new).values)["prediction"]
    assert found.scores["accuracy"] == (answers == new["arrival"]).mean()
    assert not found.warnings
    assert (
        "repeats 300" in trained(past, "arrival", test=past, models=["tree"]).findings.warnings[0]
    )


def test_a_grid_a_metric_and_a_selection():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(400, 8)))
    frame = frame.with_columns(y=(pl.col("column_2") * pl.col("column_5").abs() > 0.5))
    options = {"models": ["knn", "tree"], "grid": {"n_neighbors": [4, 7]}, "select_features": 2}
    model = trained(frame, metric="balanced-accuracy", **options)
    found = model.findings
    assert list(model.schema.types) == ["column_2", "column_5"]
    assert found.metric == found.chosen_by == "balanced accuracy"
    trials = {trial.name: trial for trial in found.comparison}
    assert trials["nearest neighbours"].settings["n_neighbors"] in (4, 7)
    assert trials["baseline"].score == 0.5 < found.scores["balanced accuracy"] - 0.4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["forrest"]}, "Did you mean 'forest'"),
        ({"models": ["bayes"]}, "predicts classes"),
        ({"metric": "auc"}, "AUC scores classes"),
        ({"grid": {"n_neighbours": [1]}}, "Did you mean 'n_neighbors'"),
        ({"grid": {"knn.n_neighbors": [0]}}, "must be an integer"),
        ({"grid": {"knn.n_neighbors": [900]}}, "nearest neighbours failed"),
        ({"grid": {"knn.p": [1]}, "models": ["tree"]}, "not among the models"),
    ],
)
def test_an_unusable_choice_of_learners_is_an_error(options, message):
    with pytest.raises(ValueError, match=message):
        trained({"x": range(40), "y": range(40)}, **options)


def test_when_time_is_up_there_is_still_a_model_and_a_warning():
    table = load_table(deliveries(2_000, 0))
    found = train(table, TrainOptions("arrival", time=30), spent=30).model.findings
    assert "cut the work short" in found.warnings[-1]
    assert found.rows < 2_000
    assert found.scores["accuracy"] > found.baseline["accuracy"]


def test_the_plan_grows_with_the_table_and_shrinks_with_the_time():
    small, large, huge = (_budget.Budget(cells, None) for cells in (1e3, 1e7, 1e11))
    assert small.effort < large.effort < huge.effort < huge.seconds == 300
    assert _budget.Budget(1e7, 4).effort < 4


def test_the_code_rebuilds_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    deliveries(100, 0).write_csv("it's.csv")
    table = load_table(tmp_path / "it's.csv", ReadOptions(types={"km": "category"}))
    model = train(table, TrainOptions("arrival", models=["linear"], seed=3)).model
    exec(model.findings.code, {})
    assert briskfit.load("model.brisk").findings.scores == model.findings.scores


@pytest.mark.parametrize(
    "y", [list("aaab"), list("abcd"), [1.5, 1.5, 1.5, 2.5], [0.1, 0.2, 0.4, 9]]
)
def test_four_rows_are_enough(y):
    model = trained({"x": [1, 2, 3, 4], "y": y})
    assert np.isfinite(model.predict(pl.DataFrame({"x": [2.0, None]}))).all()


def test_rows_sorted_by_the_target():
    assert trained({"x": range(50), "y": range(50)}).findings.scores["R2"] > 0.98


def test_a_class_of_one_row_trains():
    model = trained({"x": range(21), "y": ["a"] * 10 + ["b"] * 10 + ["c"]})
    assert model.labels == ["a", "b", "c"]
    assert "Too rare to score, with under 4 rows: 'c'." in model.findings.warnings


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


def test_a_leak_stays_and_the_score_without_it_is_given(data_folder):
    model = train(load_table(data_folder / "titanic.txt"), TrainOptions("survived")).model
    found = model.findings
    assert found.suspicious == ["boat"]
    assert "boat" in model.schema.types
    assert 0.77 < found.scores_without["accuracy"] < found.scores["accuracy"] - 0.03


def test_a_tagger_needs_no_option(data_folder):
    table = load_table(data_folder / "en_ewt-ud-dev.conllu.gz")
    alone = train_tagger(table, TrainOptions()).findings
    tested = train_tagger(
        table, TrainOptions(test=data_folder / "en_ewt-ud-test.conllu.gz")
    ).findings
    assert (alone.rows, tested.held_out_rows, tested.guess) == (25_147, 25_094, "NOUN")
    assert 0.87 < alone.scores["accuracy"] < 0.93
    assert tested.scores["accuracy"] > 0.9
    with pytest.raises(TableError, match="--models does not apply"):
        train_tagger(table, TrainOptions(models=["knn"]))


def test_fine_boosting_learns_each_of_many_categories_own_curve():
    rng = np.random.default_rng(0)
    town, year = rng.integers(0, 80, 3_000), rng.integers(0, 2, 3_000)
    y = rng.normal(size=80)[town] * (2 * year - 1)  # no town has a mean of its own
    frame = {"town": [f"t{n}" for n in town], "year": year, "y": y + rng.normal(0, 0.01, 3_000)}
    assert trained(frame, models=["fine-boosting"]).findings.scores["RMSE"] < 0.1 * y.std()
