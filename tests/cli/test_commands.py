import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import briskfit
from briskfit._core.compiler import compile_listeners
from briskfit.cli import main
from briskfit.cli._console import explaining_compilation
from briskfit.tables import TableEncoder, load_table

TABLE = "code,身高,类别\n" + "".join(f"00{n % 3},{n},{'矮高'[n > 170]}\n" for n in range(140, 200))
NEW = "note;身高;code\n=1+1;190,0;001\n-5;150;7\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command among t.csv and new.csv; gives the status and both outputs."""
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(TABLE, encoding="utf-8")
    Path("new.csv").write_text(NEW, encoding="utf-8")

    def run(command):
        with pytest.raises(SystemExit) as end:
            main(command.split())
        return end.value.code, *capsys.readouterr()

    return run


def test_train_then_predict(run):
    status, out, _ = run("train t.csv --target 类别")
    assert status == 0
    assert "of 15 rows that it had not seen" in out
    assert "always guessing '矮' gets 53.3%" in out
    header, first, second = run("predict t.brisk new.csv")[1].splitlines()
    assert header == "note,身高,code,prediction,p_矮,p_高"
    assert first.startswith("""'=1+1,"190,0",001,高,""")
    assert second.startswith("-5,150,7,矮,")
    assert "\n=1+1," in run("predict t.brisk new.csv --verbatim")[1]
    for ending in ("csv", "xlsx", "parquet", "jsonl"):
        assert run(f"predict t.brisk new.csv --out p.{ending}")[:2] == (0, "")
        assert load_table(f"p.{ending}").values["prediction"].to_list() == ["高", "矮"]
    assert "prediction_2" in run("predict t.brisk p.csv")[1]


def test_reading_options_and_standard_input(run, monkeypatch):
    rows = "".join(f"01/02/2024|{n % 2}|{n},500\n" for n in range(1, 40))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(rows.encode("utf-16-le"))))
    options = "--encoding utf-16-le --names a,b,y --day-first --decimal , --type b=category"
    status, out, _ = run(f"train - --target last --keep a {options}")
    assert (status, "R2" in out) == (0, True)
    model = briskfit.load("model.brisk")
    assert (model.schema.types["a"].day_first, model.schema.types["b"].kind) == (True, "category")
    assert 10 < model.findings.guess < 30


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train no.csv --target x --out old.brisk", "no.csv: No such file"),
        ("train t.csv --target cod --out old.brisk", "Did you mean 'code'?"),
        ("train t.csv --target 4 --out old.brisk", "no column '4'"),
        ("train empty.csv --target x --out old.brisk", "empty.csv: The file is empty"),
        ("train t.csv --target 3 --out old.csv", "ends in .brisk"),
        ("train t.csv --target 3 --out no/m.brisk", "no folder no"),
        ("train t.csv --target 3 --type code", "COLUMN=TYPE"),
        ("train t.csv", "Say with --target"),
        ("train t.csv --target 3 --time soon", "--time takes seconds"),
        ("train t.csv --target 3 --grid 5", "NAME=A,B"),
        ("train t.csv --target 3 --test new.csv --out old.brisk", "In new.csv: The file lacks"),
        ("predict no.brisk new.csv --out old.csv", "no.brisk: No such file"),
        ("predict old.brisk new.csv --out old.csv", "old.brisk"),
        ("predict other.brisk new.csv --out old.csv", "It holds a TableEncoder"),
        ("predict old.brisk old.csv --out old.csv", "is an input"),
        ("predict old.brisk new.csv --out p.pdf", "Cannot write '.pdf'"),
    ],
)
def test_a_fault_is_one_line_and_harms_no_file(run, command, message):
    for name, text in {"old.brisk": "old", "old.csv": "old", "empty.csv": ""}.items():
        Path(name).write_text(text)
    briskfit.save(TableEncoder(), "other.brisk")
    status, out, err = run(command)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert Path("old.brisk").read_text() == Path("old.csv").read_text() == "old"


def test_a_file_cannot_steer_the_terminal(run):
    Path("t.csv").write_text("\x1b[2Jtitle\n" + TABLE, encoding="utf-8")
    err = run("train t.csv --target \x1b[2J")[2]
    assert "title" in err
    assert "\x1b" not in err


def test_demo_leaves_only_its_report(run):
    status, out, _ = run("demo")
    assert (status, "prediction,p_late,p_on time" in out) == (0, True)
    assert sorted(path.name for path in Path().iterdir()) == [
        "briskfit-demo.html",
        "new.csv",
        "t.csv",
    ]


def test_compiling_is_announced_once(capsys):
    with explaining_compilation():
        for kernel in ("one", "two"):
            compile_listeners[-1](kernel)
    assert capsys.readouterr().err.count("Compiling") == 1


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(command, capture_output=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_help_imports_nothing_heavy():
    code = (
        "import atexit, sys; from briskfit.cli import main;"
        "atexit.register(lambda: print(*sys.modules)); main(['train', '--help'])"
    )
    words = set(python(code).decode().split())
    assert "--encoding" in words
    assert not words & {"numpy", "numba", "polars", "sklearn", "rich"}


def test_without_fork_or_utf8_in_a_folder_beyond_ascii(tmp_path):
    folder = tmp_path / "données 数据"
    folder.mkdir()
    (table := folder / "表.csv").write_text(TABLE, encoding="utf-8")
    code = (
        "import os, sys; vars(os).pop('fork', None); vars(os).pop('register_at_fork', None);"
        "from briskfit.cli import main; main()"
    )
    legacy = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    options = {"env": os.environ | legacy | {"PYTHONIOENCODING": "cp1252"}, "cwd": folder}
    assert rb"'\u7c7b\u522b'" in python(code, "train", table, "--target", "类别", **options)
    out = python(code, "predict", folder / "表.brisk", table, **options)
    assert out.decode().startswith("code,身高,类别,prediction,p_矮,p_高\n002,140,矮,矮,")


def test_training_options_and_json(run):
    options = "--models knn,network --grid n_neighbors=2,3 --grid network.hidden_layer_sizes=8x4"
    status, out, _ = run(
        f"train t.csv --target 3 --use 身高 --metric f1 --time 5m --json {options}"
    )
    found = json.loads(out)
    assert (status, next(iter(found["scores"])), found["positive"]) == (0, "F1", "高")
    settings = {trial["name"]: trial["settings"] for trial in found["comparison"]}
    assert settings["neural network"]["hidden_layer_sizes"] == [8, 4]
    assert "time=300.0" in found["code"]


def test_conllu_trains_a_tagger(run):
    word = "{}\t{}\t_\t{}\t_\t_\t_\t_\t_\t_\n".format
    nouns = "dogs", "cats", "birds", "cows", "bees", "owls"
    Path("t.conllu").write_text(
        "\n".join(word(1, n, "NOUN") + word(2, "go", "VERB") for n in nouns)
    )
    assert "hidden Markov tagger" in run("train t.conllu")[1]
    Path("new.txt").write_text("ants go\n")
    assert "VERB" in run("predict t.brisk new.txt")[1]
    assert Path("t.html").exists()
