"""The ``train`` and ``demo`` commands."""

import contextlib
import os
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import briskfit
from briskfit.cli._console import as_text, plain_errors, remark, remarking_once, result, working
from briskfit.cli._large import Memory, Scheduler, check_scheduler, within
from briskfit.cli._paths import File, check_destination, shown, stem
from briskfit.cli._reading import reads_a_table, split_list
from briskfit.cli._reporting import write_report

if TYPE_CHECKING:
    from briskfit.auto import Findings, TrainOptions
    from briskfit.tables import ReadOptions


def _option(metavar: str, words: str, **limits: Any) -> Any:
    return Option(metavar=metavar, help=words, **limits)


_REPORT_SECONDS = 1.5  # of the time budget, kept for saving the model and writing the report

Text = str | None
Texts = list[str] | None


@reads_a_table
def train(
    file: File,
    reading: Any,
    target: Annotated[
        Text, _option("COLUMN", "What to predict: a name, a number, first or last.")
    ] = None,
    out: Annotated[Path | None, _option("NAME.brisk", "By default, named after FILE.")] = None,
    task: Annotated[
        Literal["classes", "numbers"] | None, Option(help="By default, told from the target.")
    ] = None,
    test: Annotated[Text, _option("FILE", "Score on these rows, and hold out none.")] = None,
    use: Annotated[Texts, _option("A,B,...", "The only columns to learn from.")] = None,
    drop: Annotated[Texts, _option("A,B,...", "Columns to leave out.")] = None,
    keep: Annotated[Texts, _option("A,B,...", "Columns to use that would be left out.")] = None,
    where: Annotated[Text, _option("SQL", "Only rows that meet this, as in 'age > 18'.")] = None,
    min_class_rows: Annotated[int, _option("N", "Leave out rarer classes.", min=1)] = 1,
    group: Annotated[Text, _option("COLUMN", "Hold out whole groups.")] = None,
    time_order: Annotated[Text, _option("COLUMN", "Hold out the latest rows.")] = None,
    models: Annotated[
        Texts,
        _option(
            "A,B,...",
            "Of linear, bayes, knn, tree, forest, extra-trees, boosting, shallow-boosting, "
            "fine-boosting, network.",
        ),
    ] = None,
    grid: Annotated[Texts, _option("NAME=A,B,...", "Values to try for a parameter.")] = None,
    metric: Annotated[Text, _option("NAME", "What to choose by, such as auc, f1 or mae.")] = None,
    positive: Annotated[Text, _option("LABEL", "Of two classes, the one looked for.")] = None,
    select_features: Annotated[int | None, _option("N", "Keep the best N columns.", min=1)] = None,
    seconds: Annotated[
        Text, Option("--time", metavar="SECONDS", help="The most to take, as in 30 or 5m.")
    ] = None,
    seed: Annotated[int, _option("N", "For every draw.", min=0, max=2**32 - 1)] = 0,
    as_json: Annotated[bool, Option("--json", help="Print the findings as JSON.")] = False,
    memory: Memory = None,
    scheduler: Scheduler = None,
) -> None:
    """Learn to predict a column, score the model and save it."""
    started = time.perf_counter()
    from briskfit.auto import TrainOptions

    texts = {"where": where, "group": group, "time_order": time_order, "positive": positive}
    with plain_errors():
        options = TrainOptions(
            target and as_text(target),
            task,
            use=split_list(use),
            drop=split_list(drop),
            keep=split_list(keep),
            min_class_rows=min_class_rows,
            test=test,
            models=split_list(models),
            grid=dict(map(_grid_values, grid or ())),
            metric=metric,
            select_features=select_features,
            time=None if seconds is None else _seconds(seconds),
            seed=seed,
            scheduler=scheduler,
            **{name: text and as_text(text) for name, text in texts.items()},
        )
        check_scheduler(scheduler)
    train_file(file, reading, options, out, as_json=as_json, memory=memory, started=started)


def _grid_values(argument: str) -> tuple[str, list[Any]]:
    name, equals, values = argument.partition("=")
    if not equals:
        raise ValueError(f"--grid takes NAME=A,B,..., as in n_neighbors=2,4,6, not {argument!r}.")
    return name.strip(), [_value(text) for text in split_list([values]) if text]


def _value(text: str) -> Any:
    """A number, None, True or False; layers such as ``64x32``; or else the word itself."""
    if re.fullmatch(r"\d+(x\d+)+", text):
        return tuple(map(int, text.split("x")))
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return {"none": None, "true": True, "false": False}.get(text.lower(), text)


def _seconds(text: str) -> float:
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(s|m|min|h|)", text.strip().lower())
    if found is None:
        raise ValueError(f"--time takes seconds, or a time such as 90s, 5m or 1h, not {text!r}.")
    return float(found[1]) * {"m": 60, "h": 3600}.get(found[2][:1], 1)


def train_file(
    file: str,
    reading: "ReadOptions",
    options: "TrainOptions",
    out: Path | None,
    report: Path | None = None,
    *,
    as_json: bool = False,
    memory: str | None = None,
    started: float | None = None,
) -> None:
    from briskfit import auto
    from briskfit.report import model_page
    from briskfit.tables._problems import counted, quoted

    started = started or time.perf_counter()
    out = out or Path(f"{stem(file)}.brisk")
    with plain_errors():
        if out.suffix.lower() != ".brisk":  # which also keeps a slip from replacing a table
            raise ValueError(f"A model's name ends in .brisk, and {out} does not.")
        check_destination(out, file)
    note = remarking_once()
    with within(memory) as limit, working("Reading") as steps:
        with plain_errors(shown(file)):
            spent = time.perf_counter() - started + _REPORT_SECONDS
            trained = auto.train_files(
                file, options, reading, memory=limit, steps=steps, tell=note, spent=spent
            )
        found = trained.model.findings
        for each in found.notes:
            note(each)
        for name, reason in found.left_out.items():
            if not (options.use or options.select_features):
                remark(f"Left out column {quoted(name)}: {reason}.")
        with plain_errors(out):
            briskfit.save(trained.model, out)
        for line in [found.to_json()] if as_json else _summary(found, trained.model.labels):
            result(line)
        for warning in found.warnings:
            remark(f"Warning: {warning}")
        rows = counted(found.rows, "word" if found.task == "tags" else "row")
        remark(f"Saved {out}, trained on {rows}.")
        steps("Drawing")
        page = model_page(trained, f"{out.name}, from {Path(shown(file)).name}")
    write_report(page, report or out.with_suffix(".html"))


def _summary(found: "Findings", labels: list[str] | None) -> Iterator[str]:
    from briskfit.report import _words
    from briskfit.tables._problems import counted, listed, quoted

    task = "a number" if labels is None else f"{len(labels):,} {found.task}"
    used = [each.name for each in found.columns if each.name not in (found.target, *found.left_out)]
    sources = f", from {counted(len(used), 'column')}: {listed(used)}" if used else ""
    yield f"Target: {quoted(found.target)} ({task}){sources}"
    yield ""
    yield f"{'Compared':<22}{found.chosen_by:>10}{'seconds':>9}{'weight':>8}"
    for trial in found.comparison:
        score = _words.score(trial.score, found.chosen_by)
        weight = f"{trial.weight:.0%}" if trial.weight else ""
        line = f"{trial.name:<22}{score:>10}{trial.seconds:>9.2f}{weight:>8}  {trial.remark}"
        yield line.rstrip()
    yield ""
    alone = not found.learner.startswith("blend")
    yield f"Model: {found.learner}" + f" ({_words.settings(found.settings)})" * alone
    yield from _words.verdict(found)


def demo() -> None:
    """Train and predict on a made-up table."""
    from briskfit.auto import TrainOptions
    from briskfit.auto._sample import deliveries
    from briskfit.cli._predict import predict_file
    from briskfit.tables import ReadOptions, write_table

    report = Path(
        Path.cwd() if os.access(".", os.W_OK) else tempfile.gettempdir(), "briskfit-demo.html"
    )
    with plain_errors(), tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        past, new, model = "past.csv", "new.csv", Path("past.brisk")
        write_table(deliveries(4_000, seed=1), past)
        write_table(deliveries(5, seed=2).drop("arrival"), new)
        remark("Made up a table of 4,000 deliveries, and five new ones. Which will be late?")
        models = ["linear", "bayes", "knn", "network", "boosting"]  # the rest take long to compile
        remark(f"$ briskfit train past.csv --target arrival --models {','.join(models)}")
        train_file(past, ReadOptions(), TrainOptions("arrival", models=models), model, report)
        remark("$ briskfit predict past.brisk new.csv")
        predict_file(model, new, ReadOptions(), None, verbatim=False)
