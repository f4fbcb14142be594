"""Model files that every later version must open, each stored with its answers.

``python -m tests.everywhere.keepsakes`` adds a folder for this version. Run it for a release that
changes what is stored, and never change or remove the folder of a released version.
"""

import contextlib
import io
import shutil
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

import briskfit
from briskfit.cli import main
from tests.everywhere.estimators import FOUND, table
from tests.everywhere.samples import DOCUMENTS, SENTENCES, sample, sample_answers

FILES = Path(__file__).parent / "files"

#: The options of ``briskfit train``. Between them, they reach every form of encoded table.
COMMANDS = {
    "classes": "rows.csv --target kind --models linear",
    "counts": "rows.csv --target kind --models bayes",
    "neighbours": "rows.csv --target size --models knn",
    "network": "rows.csv --target size --models network",
    "fine": "rows.csv --target size --models fine-boosting",
    "numbers": "rows.csv --target size --models tree",
    "tagger": "words.conllu",
}


def command(*arguments):
    """What a ``briskfit`` command prints."""
    output = io.TextIOWrapper(io.BytesIO(), "utf-8")
    with contextlib.redirect_stdout(output):
        try:
            main(list(map(str, arguments)))
        except SystemExit as end:
            assert not end.code
    output.seek(0)
    return output.read()


def predictions(folder, name):
    rows = "words.txt" if name == "tagger" else "rows.csv"
    return command("predict", folder / f"{name}.brisk", folder / rows)


def write_families(folder):
    families = defaultdict(dict)
    for name, kind in FOUND.items():
        model, queries = sample(name)
        family = kind.__module__.split(".")[1]
        families[family][name] = model, queries, sample_answers(model, queries)
    for family, entries in families.items():
        briskfit.save(entries, folder / f"{family}.brisk")


def write_inputs(folder):
    rows = ["day,town,note,weight,size,kind"]
    for row, (cells, code) in enumerate(zip(*table("GaussianNB", n_rows=36), strict=True)):
        day, town = f"2024-{1 + row % 12:02}-{1 + row % 25:02}", "ab北"[row // 2 % 3]
        note = f"{DOCUMENTS[row % 4]} saw {DOCUMENTS[code]} on walk {row}"
        rows.append(
            f"{day},{town},{note},{round(cells[0], 1) or ''},{cells.sum():.2f},{'xyz'[code]}"
        )
    words = [
        "".join(
            f"{at}\t{word}\t_\t{tag}" + "\t_" * 6 + "\n" for at, (word, tag) in enumerate(each, 1)
        )
        for each in SENTENCES * 6
    ]
    texts = {"rows.csv": rows, "words.conllu": words, "words.txt": ["the owl ran"]}
    for name, lines in texts.items():
        (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_commands(folder):
    write_inputs(folder)
    for name, options in COMMANDS.items():
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(folder):
            command("train", *options.split(), "--out", Path(scratch, "model.brisk"))
            shutil.move(Path(scratch, "model.brisk"), f"{name}.brisk")
        (folder / f"{name}.out").write_text(predictions(folder, name), encoding="utf-8")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part, write in ("library", write_families), ("command", write_commands):
        (FILES / briskfit.__version__ / part).mkdir(parents=True)
        write(FILES / briskfit.__version__ / part)
