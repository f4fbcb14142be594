"""The ``warm-up`` command."""

import time
from typing import Annotated

from typer import Argument

from briskfit._core.files import cache_folder
from briskfit.cli._console import plain_errors, progress, remark, result


def warm_up(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="NAME...", help="Learners or their modules, or commands. By default, all."
        ),
    ] = None,
) -> None:
    """Compile the learners now, as when building a container image."""
    from briskfit._core.compiler import compile_listeners
    from briskfit.auto._warm_up import exercises
    from briskfit.cli._rehearsal import mark_all_rehearsed

    with plain_errors():
        chosen = exercises(names or ())
    with plain_errors(cache_folder()):
        _check_writable()
    compiled: list[str] = []
    compile_listeners.append(compiled.append)
    try:
        for number, (name, exercise) in enumerate(chosen.items(), 1):
            started = time.perf_counter()
            with progress(name):
                exercise()
            remark(f"[{number}/{len(chosen)}] {name}, {time.perf_counter() - started:.1f} s")
    finally:
        compile_listeners.remove(compiled.append)
    if "commands" in chosen:
        mark_all_rehearsed()
    result(f"Compiled {len(compiled):,} kernels; the cache is in {cache_folder()}.")


def _check_writable() -> None:
    """Elsewhere a cache that cannot be written only costs time; here it defeats the purpose."""
    import tempfile

    cache_folder().mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=cache_folder()).close()
