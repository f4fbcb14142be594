"""Compile a command's kernels in other processes, before a job with little memory begins.

Compiling takes more memory than a tight limit can spare, and a process never gets it back. So
stand-ins run the command on made-up tables, one after another, each until it has grown too large.
"""

import hashlib
import os
import platform
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import platformdirs

from briskfit._core.memory import in_use, release
from briskfit.cli._console import remark
from briskfit.cli._process import hold_little, import_lightly

COMMANDS = ("train", "cluster")
_ONE_KERNEL = 160_000_000  # the most that compiling one, and then running it, adds
_FULL = 100  # a stand-in that must make way ends with this status, plus the step that it is on


def _mark(command: str) -> Path:
    """A file in the kernel cache, which says that this code has been rehearsed.

    The compiler is not asked, since to import it would take memory from the stand-ins.
    """
    settings = sys.version, platform.machine(), os.environ.get("NUMBA_BOUNDSCHECK")
    digest = hashlib.sha256(repr((settings, version("numba"), version("numpy"))).encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    folder = Path(chosen, "briskfit") if chosen else platformdirs.user_cache_path("briskfit")
    return folder / f"{command}-{digest.hexdigest()[:32]}.rehearsed"


def mark_rehearsed(command: str) -> None:
    _mark(command).touch()


def rehearse(command: str, limit: int) -> None:
    """If this cannot be done, the command compiles for itself."""
    mark = _mark(command)
    try:
        mark.parent.mkdir(parents=True, exist_ok=True)
    except OSError:
        return
    if mark.exists() or not os.access(mark.parent, os.W_OK):
        return
    remark("Compiling for this machine, within the memory. That takes a minute or two, once.")
    status, program = _FULL, [sys.executable, "-m", __name__, command, str(limit - in_use())]
    while status >= _FULL:
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        status = subprocess.call([*program, str(status - _FULL)], **quiet)  # type: ignore[arg-type]
    if status == 0:
        mark_rehearsed(command)


def _stand_in(command: str, limit: int, first: int) -> None:
    hold_little(limit)
    import_lightly()
    from briskfit._core.compiler import cache_folder, compile_listeners
    from briskfit.auto._warm_up import rehearsals

    stored, step = set(cache_folder().iterdir()), first

    def make_way_if_full(kernel: str) -> None:
        release()
        if in_use() + _ONE_KERNEL > limit and set(cache_folder().iterdir()) - stored:
            os._exit(_FULL + step)

    compile_listeners.append(make_way_if_full)
    for step, exercise in list(enumerate(rehearsals(command)))[first:]:  # noqa: B007
        exercise()


if __name__ == "__main__":
    _stand_in(sys.argv[1], *map(int, sys.argv[2:]))
