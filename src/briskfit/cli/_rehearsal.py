"""Compile a command's kernels in other processes, before a job with little memory begins.

Compiling takes more memory than a tight limit can spare, and a process never gets it back. So
stand-ins run the command on a few rows, one after another, each until it has grown too large.
"""

import contextlib
import hashlib
import json
import os
import platform
import subprocess
import sys
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

import briskfit
from briskfit._core.files import cache_folder
from briskfit._core.memory import in_use, release
from briskfit.cli._console import remark
from briskfit.cli._process import hold_little, import_lightly

_ONE_KERNEL = 180_000_000  # the most that compiling one, and then running it, adds
_FULL = 100  # a stand-in that must make way ends with this status, plus the step that it is on


def _marks(*jobs: Any) -> list[Path]:
    """Files in the kernel cache, which say that this code has been rehearsed for these jobs."""
    settings = sys.version, platform.machine(), os.environ.get("NUMBA_BOUNDSCHECK")
    code = hashlib.sha256(repr((settings, version("numba"), version("numpy"))).encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        code.update(source.read_bytes())
    names = (hashlib.sha256(code.digest() + ascii(job).encode()).hexdigest() for job in jobs)
    return [cache_folder() / f"{name[:32]}.rehearsed" for name in names]


def mark_all_rehearsed() -> None:
    _marks(None)[0].touch()


def rehearse(job: dict[str, Any], limit: int) -> None:
    """``job`` has the arguments of `rehearsals`. If this fails, the command compiles for itself."""
    own, everything = _marks(job, None)
    with contextlib.suppress(OSError):
        own.parent.mkdir(parents=True, exist_ok=True)
        if own.exists() or everything.exists() or not os.access(own.parent, os.W_OK):
            return
        program = [sys.executable, "-m", __name__, json.dumps(job), str(limit - in_use())]
        status = 0
        while True:
            status = subprocess.call([*program, str(status)], stdin=subprocess.DEVNULL)
            if status < _FULL:
                break
        if status == 0:
            own.touch()


def _stand_in(job: dict[str, Any], limit: int, last_status: int) -> None:
    hold_little(limit)
    import_lightly()
    from briskfit._core.compiler import compile_listeners
    from briskfit.auto import TableModel
    from briskfit.auto._rehearsals import rehearsals

    stored, told = set(cache_folder().iterdir()), last_status > 0
    step = max(0, last_status - _FULL)

    def make_way_if_full(kernel: str) -> None:
        nonlocal told
        if not told:
            remark("Compiling for this machine. That takes a minute, and is kept for next time.")
        told = True
        release()
        if in_use() + _ONE_KERNEL > limit and set(cache_folder().iterdir()) - stored:
            os._exit(_FULL + step)

    compile_listeners.append(make_way_if_full)
    for exercise in rehearsals(**job)[step:]:
        if isinstance(made := exercise(), TableModel):
            briskfit.save(made, os.devnull)  # which checks it, with kernels of its own
        step += 1


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    try:
        _stand_in(json.loads(sys.argv[1]), *map(int, sys.argv[2:]))
    except (OSError, ValueError, KeyboardInterrupt):  # which the command meets too, and reports
        sys.exit(1)
