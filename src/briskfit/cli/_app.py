"""The commands and their options."""

import sys
from collections.abc import Sequence
from typing import Annotated

from typer import Exit, Option, Typer

import briskfit
from briskfit.cli._cluster import cluster
from briskfit.cli._console import prepare_streams
from briskfit.cli._evaluate import evaluate
from briskfit.cli._predict import predict
from briskfit.cli._process import take_over
from briskfit.cli._run import RUN_SETTINGS, run
from briskfit.cli._show import show
from briskfit.cli._train import demo, train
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


for command in (train, predict, evaluate, show, cluster, warm_up, demo):
    app.command()(command)
app.command(context_settings=RUN_SETTINGS)(run)


def main(arguments: Sequence[str] | None = None) -> None:
    prepare_streams()
    if arguments is None and "run" not in sys.argv[1:2]:
        take_over()
    app(args=arguments, prog_name="briskfit")
