"""``briskfit run``: an unmodified script, with briskfit in place of scikit-learn."""

import runpy
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from briskfit.cli._console import remark

#: Whatever follows the script's name is the script's, even ``--help``.
RUN_SETTINGS = {"allow_interspersed_args": False}


def run(
    script: Annotated[Path, Argument(metavar="SCRIPT.py", exists=True, dir_okay=False)],
    arguments: Annotated[list[str] | None, Argument(metavar="[ARGS]...")] = None,
) -> None:
    """Run a script with briskfit's classes in place of scikit-learn's."""
    from briskfit import _switch

    sys.argv = [str(script), *(arguments or [])]
    sys.path[0] = str(script.resolve().parent)
    _switch.patch()
    try:
        runpy.run_path(str(script), run_name="__main__")
    except (EOFError, BrokenPipeError) as error:  # Typer would take these for its own
        sys.excepthook(type(error), error, error.__traceback__)
        raise SystemExit(1) from None
    finally:
        names = sorted(name.rpartition(".")[2] for name in _switch.replaced)
        remark(f"briskfit replaced {', '.join(names) or 'nothing that the script imports'}.")
