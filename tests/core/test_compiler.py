"""The disk cache, through a small package of kernels that each test writes and edits."""

import os

import numpy as np
import pytest

from briskfit._core.compiler import bounds_are_checked
from briskfit._core.kernel import helper, kernel, readonly
from tests.core.processes import finish, start

HELPER = """
from briskfit._core.kernel import helper

@helper
def step(x):
    return x + {}
"""
KERNEL = """
from briskfit._core.kernel import kernel
from toy.steps import step

@kernel
def twice(x):
    return 2 * step(x)

@kernel
def item(array, index):
    return array[index]
"""
PROGRAM = """
from briskfit._core.compiler import compile_listeners
from toy.kernels import item, twice
compile_listeners.append(lambda name: print("compiling"))
"""


class Package:
    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "缓存"
        (folder / "toy").mkdir()
        (folder / "toy" / "__init__.py").touch()
        (folder / "toy" / "kernels.py").write_text(KERNEL)
        self.helper = folder / "toy" / "steps.py"
        self.helper.write_text(HELPER.format(1))

    def start(self, code="print(twice(1))", **variables):
        return start(PROGRAM + code, self.folder, NUMBA_CACHE_DIR=self.cache, **variables)

    def run(self, *args, **variables):
        return finish(self.start(*args, **variables))


@pytest.fixture
def package(tmp_path):
    return Package(tmp_path)


def test_two_processes_compile_at_once_and_a_third_compiles_nothing(package):
    both = [
        package.start("print(twice(1), twice(0.5))"),
        package.start("print(twice(0.5), twice(1))"),
    ]
    assert [finish(each)[-2:] for each in both] == [["4", "3.0"], ["3.0", "4"]]
    assert package.run("print(twice(1), twice(0.5))") == ["4", "3.0"]
    assert [each.suffix for each in package.cache.glob("*/*")] == [".kernel"] * 2


def test_a_damaged_cache_is_rebuilt(package):
    code = "print(twice(1), twice(0.5), twice(1j))"
    expected = package.run(code)
    cut, flipped, emptied = package.cache.glob("*/*")
    cut.write_bytes(cut.read_bytes()[:500])
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    emptied.write_bytes(b"")
    assert package.run(code) == expected == ["compiling"] * 3 + ["4", "3.0", "(2+2j)"]
    assert package.run(code) == expected[3:]


def test_only_other_versions_long_unused_kernels_are_deleted(package):
    package.run()
    (ours,) = package.cache.glob("*/*")
    stale, read, foreign = map(ours.with_name, ["a-0.kernel", "b-0.kernel", "notes.txt"])
    for path in ours, stale, read, foreign:
        path.touch()
        os.utime(path, (1e9, 1e9))
    os.utime(read, (package.helper.stat().st_mtime, 1e9))
    assert package.run("print(twice(0.5))") == ["compiling", "3.0"]
    assert [path.exists() for path in (ours, stale, read, foreign)] == [True, False, True, True]


def test_no_writable_cache_folder(package):
    package.cache.write_text("a file, so that not even root can make a folder here")
    assert package.run() == ["compiling", "4"]


def test_editing_a_helper_rebuilds_its_callers(package):
    assert package.run() == ["compiling", "4"]
    package.helper.write_text(HELPER.format(10))
    assert package.run() == ["compiling", "22"]


def test_an_upgrade_under_a_running_program_does_not_poison_the_cache(package):
    upgrade = (
        f"import pathlib; pathlib.Path({str(package.helper)!a}).write_text({HELPER.format(10)!r})"
    )
    assert package.run(f"{upgrade}; print(twice(1))") == ["compiling", "4"]
    assert package.run() == ["compiling", "22"]


def test_bounds_checks_are_really_on_even_after_a_run_without_them(package):
    array = "import numpy; array = numpy.arange(9)[:3]\n"
    assert package.run(array + "print(item(array, 5))", NUMBA_BOUNDSCHECK=0) == ["compiling", "5"]
    checked = array + "try: item(array, 5)\nexcept IndexError: print('refused')"
    assert package.run(checked, NUMBA_BOUNDSCHECK=1) == ["compiling", "refused"]


@helper
def _divide(top, bottom):
    return top / bottom


@kernel(reorder=True)
def _sum_of_inverses(values, count):
    total = 0.0
    for index in range(count):
        total += _divide(1.0, values[index])
    return total


def test_kernels_follow_numpy_for_zero_and_nan():
    assert _sum_of_inverses(readonly([1.0, 0.0]), 2) == np.inf
    assert np.isnan(_sum_of_inverses(readonly([1.0, np.nan]), 2))
    assert _divide(1, 2) == 0.5


@pytest.mark.skipif(not bounds_are_checked(), reason="NUMBA_BOUNDSCHECK is not set")
def test_this_run_checks_bounds():
    with pytest.raises(IndexError):
        _sum_of_inverses(readonly(np.ones(9)[:2]), 3)


def test_readonly_gives_one_signature_and_copies_only_if_it_must():
    plain = np.arange(1.0, 5.0)
    unaligned = np.frombuffer(b"\0" + plain.tobytes(), np.float64, offset=1)
    for array in (plain, plain.repeat(2)[::2], unaligned, plain.astype(">f8"), plain.astype(int)):
        assert _sum_of_inverses(readonly(array, np.float64), 2) == 1.5
    assert len(_sum_of_inverses.signatures) == 1
    assert np.shares_memory(readonly(plain), plain) and plain.flags.writeable
