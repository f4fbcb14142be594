"""The commands and their options."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Exit, Option, Typer

import briskfit
from briskfit.cli._cluster import cluster
from briskfit.cli._console import as_text, prepare_streams
from briskfit.cli._evaluate import evaluate
from briskfit.cli._paths import File
from briskfit.cli._predict import predict
from briskfit.cli._reading import reads_a_table, split_list
from briskfit.cli._run import RUN_SETTINGS, run
from briskfit.cli._show import show
from briskfit.cli._warm_up import warm_up

# Plain help, because importing Rich would take longer than all the rest of `--help`.
app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"briskfit {briskfit.__version__}")
        raise Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """From a table to an honestly scored model, and from a model to predictions."""


@app.command()
@reads_a_table
def train(
    file: File,
    target: Annotated[
        str, Option(metavar="COLUMN", help="What to predict: a name, a number, first or last.")
    ],
    reading: Any,
    out: Annotated[
        Path | None, Option(metavar="NAME.brisk", help="By default, named after FILE, here.")
    ] = None,
    task: Annotated[
        Literal["classes", "numbers"] | None, Option(help="By default, told from the target.")
    ] = None,
    drop: Annotated[
        list[str] | None, Option(metavar="A,B,...", help="Columns to leave out.")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="A,B,...", help="Columns to use though they seem ids.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**32 - 1, help="For every draw.")] = 0,
) -> None:
    """Learn to predict a column, score the model and save it."""
    from briskfit.auto import TrainOptions
    from briskfit.cli._actions import train_file

    options = TrainOptions(as_text(target), task, split_list(drop), split_list(keep), seed)
    train_file(file, reading, options, out)


for command in (predict, evaluate, show, cluster, warm_up):
    app.command()(command)
app.command(context_settings=RUN_SETTINGS)(run)


@app.command()
def demo() -> None:
    """Train and predict on a made-up table."""
    from briskfit.cli._actions import run_demo

    run_demo()


def main(arguments: Sequence[str] | None = None) -> None:
    prepare_streams()
    app(args=arguments, prog_name="briskfit")
