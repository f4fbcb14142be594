"""How much memory the process may use, and how much of that is left."""

import ctypes
import gc
import mmap
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

_SHARE_OF_FREE = 0.8
_LEAST_ROOM = 60_000_000
#: What the program is taken to need: at least, and beyond what it holds before it has done any
#: work. A fixed figure makes the plan, and so the model, the same from run to run.
_PROGRAM, _YET_TO_LOAD = 300_000_000, 90_000_000
#: What compiling may add. A limit has room for all of it from this size on, and none from half.
_COMPILING, _ROOMY = 250_000_000, 1_200_000_000
#: Under this limit, memory is worth more than the time that it takes to save some.
TIGHT = 2_000_000_000
#: (limit, use, statistics) of a container, under versions 2 and 1 of Linux's control groups.
_CONTAINER = Path("/sys/fs/cgroup")
_CONTAINER_FILES = (
    ("memory.max", "memory.current", "memory.stat"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "memory/memory.stat"),
)


def parse_size(text: str) -> int:
    """Bytes, from a size as people write it.

    >>> parse_size("500MB"), parse_size("1.5 g"), parse_size("2GiB")
    (500000000, 1500000000, 2147483648)
    """
    found = re.fullmatch(r"\s*(\d{1,15}(?:\.\d+)?)\s*([kmgt])(i?)b?\s*", text.lower())
    if not found:
        raise ValueError(f"A size of memory is a number and a unit, as 500MB or 4GB, not {text!r}.")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** ("kmgt".index(found[2]) + 1))


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def in_use() -> int:
    return psutil.Process().memory_info().rss


def peak() -> int:
    """The most that this process has held at once."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    if sys.platform == "linux":  # where getrusage would count the parent's peak too
        status = Path("/proc/self/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def glibc() -> ctypes.CDLL | None:
    library = ctypes.CDLL(None) if sys.platform == "linux" else None
    return library if hasattr(library, "malloc_trim") else None


def release() -> None:
    """Hand back what is held but not in use: garbage, freed blocks, and libraries' code.

    Most of that code has run once, at start-up. What runs again is mapped again from its file.
    """
    gc.collect()
    if (library := glibc()) is None:
        return
    library.malloc_trim(0)
    # Only mappings with no page of their own, which a loader or a debugger may have written.
    code = r"^(\w+)-(\w+) r-xp \S+ \S+ \d+ +/.*\n(?:[A-Z].*\n)*?Anonymous: +(\d+) kB"
    maps = Path("/proc/self/smaps")
    for *ends, own in re.findall(code, maps.read_text("latin-1") if maps.exists() else "", re.M):
        if own == "0":
            start, stop = (int(each, 16) for each in ends)
            size = ctypes.c_size_t(stop - start)
            library.madvise(ctypes.c_void_p(start), size, mmap.MADV_DONTNEED)


def _free() -> int:
    free = psutil.virtual_memory().available
    for names in _CONTAINER_FILES:
        try:
            limit, used, statistics = ((_CONTAINER / name).read_text() for name in names)
            cache = re.findall(r"^(?:total_)?(?:in)?active_file (\d+)", statistics, re.MULTILINE)
            free = min(free, int(limit) - int(used) + sum(map(int, cache[-2:])))
        except (OSError, ValueError):  # no such group, or no limit
            continue
    return free


def _reserved() -> int:
    return max(_PROGRAM, in_use() + _YET_TO_LOAD)


@dataclass(frozen=True)
class Budget:
    """A limit on the whole process, Python and its libraries included."""

    limit: int

    @classmethod
    def of(cls, size: str | int | None) -> Self:
        """By default, what is in use and most of what is free."""
        if size is None:
            return cls(max(in_use() + int(_SHARE_OF_FREE * _free()), _reserved() + 2 * _LEAST_ROOM))
        return cls(parse_size(size) if isinstance(size, str) else size)

    @property
    def allows_compiling(self) -> bool:
        return self.limit >= _ROOMY

    def tidy(self) -> None:
        """Call this between the steps of a job, so that one's leavings don't add to the next."""
        if self.limit < TIGHT:
            release()

    def room(self, *, to_learn: bool = False) -> int:
        """What is left for data. It takes more to learn than to predict."""
        self.tidy()
        reserved = _reserved()
        if self.limit - reserved < _LEAST_ROOM * (1.6 if to_learn else 1):
            raise ValueError(
                f"A memory limit of {megabytes(self.limit)} is too small: the program itself takes "
                f"{megabytes(reserved)}. Give at least {megabytes(reserved + 2 * _LEAST_ROOM)}."
            )
        compiling = _COMPILING * min(max(2 * self.limit / _ROOMY - 1, 0), 1)
        return max(_LEAST_ROOM, self.limit - reserved - int(compiling))
