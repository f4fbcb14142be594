"""Save a page without replacing anything but an earlier page, as it was written."""

import contextlib
import hashlib
import itertools
import os
from pathlib import Path

from briskfit._core.files import replacing

_LARGEST_PAGE = 50_000_000  # bytes; a larger file is not read


def save_page(page: str, path: str | os.PathLike[str]) -> Path:
    """Write to ``path`` or, if another's file is there, to ``NAME-2.html`` and so on.

    Returns where it went. A report that has been edited counts as another's file.
    """
    path = Path(path)
    others = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    free = next(each for each in itertools.chain([path], others) if _is_free(each))
    data = page.encode(errors="replace")
    with replacing(free) as file:
        file.write(data + _seal(data))
    return free


def _seal(data: bytes) -> bytes:
    return f"<!-- briskfit {hashlib.sha256(data).hexdigest()} -->\n".encode()


def _is_free(path: Path) -> bool:
    if not (path.exists() or path.is_symlink()):
        return True
    with contextlib.suppress(OSError):
        if path.is_file() and path.stat().st_size <= _LARGEST_PAGE:
            data = path.read_bytes()
            return data.endswith(_seal(data[: -len(_seal(b""))]))
    return False
