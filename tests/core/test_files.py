import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from briskfit._core.files import replacing

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "données.bin"
    path.write_bytes(b"old")
    return path


def write(path):
    with replacing(path) as file:
        file.write(b"new")


def test_the_old_file_stands_until_the_new_one_is_whole(path):
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"half")
        file.flush()
        assert path.read_bytes() == b"old"
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    write(path)
    assert path.read_bytes() == b"new"
    assert list(path.parent.iterdir()) == [path]


def test_an_error_names_the_file_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"out\.bin"):
        write(tmp_path / "absent" / "out.bin")


def test_a_file_that_may_not_be_written_is_not_replaced(path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write a read-only file
    with pytest.raises(PermissionError, match="données"):
        write(path)
    assert path.read_bytes() == b"old"


@posix
def test_links_and_modes_survive(path):
    link = path.with_name("link")
    link.symlink_to(path)
    path.chmod(0o600)
    write(link)
    assert link.is_symlink() and path.read_bytes() == b"new"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@posix
def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as reader:
        received = reader.submit(pipe.read_bytes)
        write(pipe)
    assert received.result() == b"new" and pipe.is_fifo()
