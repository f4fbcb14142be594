import io
import itertools
import time

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from briskfit.auto import TrainOptions, cluster, diagnose, evaluate, train
from briskfit.auto._labels import Rows
from briskfit.auto._probes import LearningCurve, Sample, importances
from briskfit.auto._sentences import split_words
from briskfit.auto._small_tree import Readable
from briskfit.tables import TableError, load_table


def table(**columns):
    return load_table(io.StringIO(pl.DataFrame(columns).write_csv()))


def rows(y, **columns):
    return Rows(pl.DataFrame(columns), np.asarray(y), np.arange(len(y)), np.arange(len(y)))


@pytest.fixture(scope="module", autouse=True)
def still_clock():
    """On a busy machine the real clock would shorten the search and shrink the probes' samples."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "perf_counter", itertools.count(time.perf_counter(), 1e-6).__next__)
        yield


@pytest.fixture(scope="module")
def trained():
    """The size follows from the height, but for one row in twenty."""
    rng = np.random.default_rng(0)
    cm = rng.integers(140, 200, 400)
    size = np.where(rng.random(400) < 0.05, 1, np.digitize(cm, [160, 180]))
    found = table(noise=rng.random(400), cm=cm, size=np.array(["S", "M", "L"])[size])
    return train(found, TrainOptions("size"))


def test_classes_are_scored_as_scikit_learn_scores_them(trained):
    shown = diagnose(trained)
    truth, answers = trained.held_out.y, trained.predictions.argmax(axis=1)
    np.testing.assert_array_equal(shown.confusion.counts, metrics.confusion_matrix(truth, answers))
    *ratios, counts = metrics.precision_recall_fscore_support(truth, answers, average=None)
    ours = [each[1:] for each in sorted(shown.classes)]
    np.testing.assert_allclose(ours, np.transpose([counts, *ratios]))


def test_the_findings_point_at_the_real_cause(trained):
    shown = diagnose(trained)
    assert shown.importances["cm"] > 1 > 0.1 > abs(shown.importances["noise"])
    assert shown.tree.branches[0].condition in ("cm ≤ 159.5", "cm ≤ 179.5")
    assert shown.curve.sizes[-1] == len(trained.training) > shown.curve.sizes[0]
    assert shown.mistakes
    for mistake in shown.mistakes:
        row = trained.held_out_table.cells.frame.row(int(mistake.place[5:]) - 2, named=True)
        assert (row["cm"], row["size"]) == (mistake.cells["cm"], mistake.truth)
        assert mistake.answer != mistake.truth


def test_evaluation_counts_an_unknown_class_as_wrong(trained):
    text = "SIZE,cm,noise\ns,145,0.5\nL,195,0.5\nL,190,0.5\nXL,199,0.5\n,150,0.5\n"
    result = evaluate(trained.model, io.StringIO(text))
    assert (result.findings.scores["accuracy"], result.findings.warnings) == (0.75, [])
    commonest = trained.held_out_table.values["size"].mode().item()
    assert result.findings.guess == commonest
    assert result.findings.baseline["accuracy"] == {"S": 0.25, "M": 0, "L": 0.5}[commonest]
    assert diagnose(result).mistakes[0][:3] == ("line 5", "(not in training)", "L")


def test_importance_is_the_skill_lost():
    a, b, c = np.random.default_rng(0).normal(size=(3, 3000))
    data = rows(2 * a + b, a=a, b=b, c=c)
    lost = importances(lambda X: (2 * X["a"] + X["b"]).to_numpy(), data, ["c", "b", "a"], False)
    # Swapping a term of variance v adds 2v of squared error, of the 5 that guessing makes.
    assert lost == pytest.approx({"a": 1.6, "b": 0.4, "c": 0}, rel=0.2, abs=1e-9)


def test_a_sample_keeps_a_rare_class_at_its_true_weight():
    y = (np.arange(50_000) % 2_000 == 0).astype(int)
    sample = Sample.of(rows(y, x=y), 1_000, classes=True)
    assert sample.rows.y.sum() == 25
    assert np.average(sample.rows.y, weights=sample.weights) == pytest.approx(y.mean())


@pytest.mark.parametrize(
    ("skills", "verdict"),
    [((0.9, 0.4), "overfitted"), ((0.1, 0.05), "underfitted"), ((0.8, 0.7), "fine")],
)
def test_verdicts(skills, verdict):
    assert LearningCurve([], [], [], skills, False).verdict == verdict


@pytest.mark.parametrize(
    ("kind", "cells", "condition"),
    [
        ("text", ["a cold soup", "a soup"], "x lacks 'cold'"),
        ("number", [None, 1.0], "x is known"),
        ("category", ["red", "blue"], "x = "),
        ("date", np.array(["2024-01-01T03", "2024-01-01T05"], "M8[us]"), "x (hour) ≤ 4"),
    ],
)
def test_the_small_tree_speaks_in_the_tables_terms(kind, cells, condition):
    column = pl.concat([pl.Series(cells)] * 20)
    if kind == "text":  # so that the length says nothing
        column = column.str.pad_end(20)
    tree = Readable(rows([0, 1] * 20, x=column), {"x": kind}, ["bad", "good"]).tree()
    assert tree.branches[0].condition.startswith(condition)
    assert sorted((each.answer, each.purity) for each in tree.branches) == [("bad", 1), ("good", 1)]


def test_clusters_are_found_whatever_the_units():
    rng = np.random.default_rng(0)
    truth = np.repeat([1, 2, 3], [90, 60, 30])
    found = cluster(
        table(
            id=np.arange(180),
            pay=((truth == 2) * 9e6 + rng.normal(5e6, 3e5, 180)).round(1),
            dose=(truth == 3) * 0.009 + rng.normal(0.005, 3e-4, 180),
            town=np.where(truth == 1, "Lyon", "Nice"),
        )
    )
    np.testing.assert_array_equal(found.labels, truth)
    assert (found.sizes, list(found.left_out)) == ([90, 60, 30], ["id"])
    assert "town is 'Lyon' in 100% of rows, against 50%" in found.traits[0]
    assert found.traits[1][0].startswith("pay is high: 1")
    assert truth[found.typical].tolist() == [1, 2, 3]


def test_texts_are_clustered_by_their_words():
    texts = [
        f"the {topic} we had on day {n} of it"
        for topic in ("cold soup", "late taxi")
        for n in range(20)
    ]
    found = cluster(table(text=texts, other=[1] * 40), 2, use=["text"])
    assert len(set(found.labels[:20])) == len(set(found.labels[20:])) == 1
    assert "'soup'" in found.traits[found.labels[0] - 1][0]


@pytest.mark.parametrize(
    ("cells", "k", "message"), [([1, 1, 1], None, "no column"), ([1, 2, 2], 3, "2 different rows")]
)
def test_what_cannot_be_clustered(cells, k, message):
    with pytest.raises(TableError, match=message):
        cluster(table(x=cells), k)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("I can't, O'Neil's (e.g. me)...", "I ca n't , O'Neil 's ( e.g. me ) ..."),
        ("See https://example.org/a, at 9:30!", "See https://example.org/a , at 9:30 !"),
        ("张三丰在北京买了iPhone。", "张三丰 在 北京 买 了 iPhone 。"),
        ("他 在家 吃饭", "他 在家 吃饭"),
    ],
)
def test_sentences_are_cut_into_words(line, words):
    assert split_words(line, {"在", "北京", "买", "了"}) == words.split()
