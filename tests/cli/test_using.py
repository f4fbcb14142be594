"""The commands other than train."""

import io
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import briskfit
from briskfit.auto._warm_up import exercises
from briskfit.cli import main
from briskfit.cli._console import remark, result, working
from briskfit.tables import TableEncoder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("trained"), np.random.default_rng(0)
    cm = rng.integers(140, 200, 120)
    size = np.where(cm + rng.normal(0, 5, 120) > 170, "tall", "short")
    columns = {"cm": cm, "town": rng.choice(["Lyon", "Nice"], 120), "size": size}
    pl.DataFrame(columns).write_csv(folder / "t.csv")
    (folder / "t.html").write_text("mine")
    with pytest.raises(SystemExit, match="0"):
        main(["train", str(folder / "t.csv"), "--target", "size", "--out", str(folder / "t.brisk")])
    return folder


@pytest.fixture
def run(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "here"))

    def run(command, typed=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed.encode()), "utf-8"))
        capsys.readouterr()
        with pytest.raises(SystemExit) as end:
            main(command.split())
        return end.value.code, *capsys.readouterr()

    return run


def test_train_writes_its_report_beside_anothers_file(folder):
    assert (folder / "t.html").read_text() == "mine"
    assert "<h1>The model gets" in (folder / "t-2.html").read_text(encoding="utf-8")


def test_asking_checks_each_answer(run):
    status, out, err = run("predict t.brisk --ask", "huge\n 198 \nLyom\nlyon\n")
    assert (status, out.splitlines()[0]) == (0, "size: tall")
    assert err.count("cm (number, 140 to 199): ") == err.count("town (") == 2
    assert "Did you mean 'Lyon'?" in err
    assert run("predict t.brisk --ask", "141\n\n")[1].startswith("size: short")
    assert run("predict t.brisk --ask", "141\n")[:2] == (1, "")


def test_a_threshold_moves_the_cut(run):
    positive, counts = briskfit.load("t.brisk").findings.positive, []
    for threshold in (0, 0.2, 0.9):
        rows = pl.read_csv(run(f"predict t.brisk t.csv --threshold {threshold}")[1].encode())
        assert ((rows["prediction"] == positive) == (rows[f"p_{positive}"] >= threshold)).all()
        counts.append((rows["prediction"] == positive).sum())
    assert 120 == counts[0] > counts[1] > counts[2]


def test_evaluate_knows_its_training_file(run):
    assert "was trained on" in run("evaluate t.brisk t.csv")[2]
    Path("new.csv").write_text("size,cm,town\ntall,199,Nice\nshort,141,Nice\nshort,198,Lyon\n")
    status, out, err = run("evaluate t.brisk new.csv")
    assert (status, "was trained on" in out + err) == (0, False)
    assert "right for 66.7% of 3 rows" in out
    assert "line 4" in Path("t-on-new.html").read_text(encoding="utf-8")


def test_show(run):
    out = run("show t.brisk")[1]
    assert "one of 'short', 'tall'" in out
    assert "  cm: number, 140 to 199\n" in out
    assert f"accuracy {briskfit.load('t.brisk').findings.scores['accuracy']:.3f}" in out
    briskfit.save(TableEncoder("scaled"), "other.brisk")
    assert run("show other.brisk")[1].startswith("Model: TableEncoder(form='scaled')")


def test_cluster(run):
    typed = "code,kg\n" + "".join(f"00{n % 3},{n % 5 + 90 * (n < 10)}\n" for n in range(30))
    status, out, err = run("cluster - --use kg --k 2", typed)
    assert (status, out.splitlines()[:2]) == (0, ["code,kg,cluster", "000,90,2"])
    assert "kg is high: 92 on average, against 32" in err
    assert "Cluster 1, 20 rows" in run("cluster - --use kg --k 2 --out c.csv", typed)[1]
    assert Path("input-clusters.html").exists()


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("predict t.brisk", 2, "either FILE or --ask"),
        ("predict t.brisk t.csv --threshold 50", 2, "--threshold"),
        ("evaluate t.brisk t.csv --report t.csv", 1, "ends in .html"),
        ("evaluate t.brisk -", 1, "'size'"),
        ("show t.csv", 1, "not a briskfit model"),
        ("cluster t.csv --out t.csv", 1, "is an input"),
        ("cluster t.csv --k 500", 1, "--k must be from 2"),
        ("warm-up KMean", 1, "Did you mean 'KMeans'?"),
    ],
)
def test_a_fault_is_named(run, command, status, message):
    code, out, err = run(command, "cm,town\n150,Nice\n")
    assert (code, out) == (status, "")
    assert message in err


def test_warm_up(run):
    status, out, err = run("warm-up GaussianNB HMMTagger")
    assert (status, out.startswith("Compiled "), "[2/2] HMMTagger" in err) == (0, True, True)
    assert {"Ridge", "KMeans", "TfidfVectorizer", "commands"} < exercises(()).keys()


def test_progress_shows_only_on_a_terminal_and_leaves_results_alone(capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    for terminal in (False, True):
        monkeypatch.setattr(sys.stderr, "isatty", lambda terminal=terminal: terminal)
        with working("Busy"):
            result("answer")
            remark("[red]cell[/]")
        out, err = capsys.readouterr()
        assert (out, "Busy" in err, "[red]cell[/]" in err) == ("answer\n", terminal, True)


def test_a_tagger_tags_plain_sentences_and_is_evaluated(run):
    def sentence(noun):
        words = [("the", "DET"), (noun, "NOUN"), ("sleeps", "VERB"), (".", "PUNCT")]
        lines = (f"{n}\t{w}\t_\t{t}\t_\t_\t0\t_\t_\t_\n" for n, (w, t) in enumerate(words, 1))
        return "".join(lines) + "\n"

    Path("c.conllu").write_text("".join(sentence(f"{letter}at") for letter in "bcfhmprv"))
    assert run("train c.conllu")[0] == 0
    tagged = "the/DET gnat/NOUN sleeps/VERB ./PUNCT\n"
    assert run("predict c.brisk -", "the gnat sleeps.\n\n" * 2)[1] == tagged * 2
    assert run("predict c.brisk --ask", "the gnat sleeps.\n")[1] == tagged
    assert "100.0% of 4 words" in run("evaluate c.brisk -", sentence("gnat"))[1]
    assert "Expects a sentence" in run("show c.brisk")[1]
