"""Saving and loading in a process that the system limits, or kills."""

import os
import signal
from pathlib import Path

import pytest

import briskfit
from tests.core.processes import PATIENCE, finish, start

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

ROOT = Path(__file__).parents[2]

ALTERING = """
import os, pathlib, resource, time, warnings
import numpy, psutil
import briskfit
from tests.everywhere.keepsakes import FILES
from tests.modelfile.editing import altered, read_members, write_members

warnings.simplefilter("ignore")
models = [briskfit.load(file) for file in sorted(FILES.glob("*/command/*.brisk"))]
for file in sorted(FILES.glob("*/library/*.brisk")):
    models += [entry[:2] for entry in briskfit.load(file).values()]
caps = {
    resource.RLIMIT_AS: psutil.Process().memory_info().vms + 2**30,
    resource.RLIMIT_CPU: int(time.process_time()) + 60,
}
for limit, cap in caps.items():
    resource.setrlimit(limit, (cap, cap))

path, random = pathlib.Path(os.environ["MODEL"]), numpy.random.default_rng(0)
def attempt():
    try:
        briskfit.load(path)
        return "loaded"
    except briskfit.ModelFileError:
        return "refused"

for model in models:
    briskfit.save([model, numpy.arange(3)], path)
    members, sound = read_members(path), path.read_bytes()
    path.write_bytes(sound[: random.integers(len(sound))])
    assert attempt() == "refused"
    for _ in range(20):
        write_members(path, altered(members, random))
        print(attempt())
"""

WRITING = """
import os, resource, signal
import numpy
import briskfit

# The system stops the file at 1 MB: with an error, as a full disk does, and then with a signal.
resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
path = os.environ["MODEL"]
try:
    briskfit.save(numpy.ones(2**18), path)
except OSError:
    print(briskfit.load(path), len(os.listdir(os.path.dirname(path))), flush=True)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
briskfit.save(numpy.ones(2**18), path)
"""


def test_every_model_altered_is_loaded_or_refused_within_caps_on_memory_and_time(path):
    assert set(finish(start(ALTERING, ROOT, MODEL=path))) == {"loaded", "refused"}


def test_a_write_that_runs_out_of_room_or_is_killed_leaves_the_old_file(path):
    briskfit.save("old", path)
    process = start(WRITING, MODEL=path, PYTHONDONTWRITEBYTECODE=1)
    output, _ = process.communicate(timeout=PATIENCE)
    assert output.split() == ["old", "1"]
    assert process.returncode == -signal.SIGXFSZ
    assert briskfit.load(path) == "old"
