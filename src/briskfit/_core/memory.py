"""How much memory the process may use, and how much of that is left."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

_SHARE_OF_FREE = 0.8
_LEAST_ROOM = 60_000_000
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


@dataclass(frozen=True)
class Budget:
    """A limit on the whole process, Python and its libraries included."""

    limit: int

    @classmethod
    def of(cls, size: str | int | None) -> Self:
        """By default, what is in use and most of what is free."""
        if size is None:
            return cls(in_use() + max(2 * _LEAST_ROOM, int(_SHARE_OF_FREE * _free())))
        return cls(parse_size(size) if isinstance(size, str) else size)

    def room(self) -> int:
        """What is left for data."""
        used = in_use()
        if self.limit - used < _LEAST_ROOM:
            raise ValueError(
                f"A memory limit of {megabytes(self.limit)} is too small: the program and its "
                f"model take {megabytes(used)}. Give at least {megabytes(used + 2 * _LEAST_ROOM)}."
            )
        return self.limit - used
