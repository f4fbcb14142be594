"""A real scheduler and two workers on the loopback address, and the command under a tiny limit."""

import io
import os
import subprocess
import sys
import tempfile

import pytest

from briskfit._core import memory
from briskfit.cli import main
from briskfit.tables import _batches
from tests.large.sales import ROWS, table


class Machines:
    def __init__(self, client, folder, root):
        self.client, self.address = client, client.scheduler.address
        self._folder, self._root, self._workers = folder, root, []

    def top_up(self):
        """Start workers until two are alive."""
        self._workers = [worker for worker in self._workers if worker.poll() is None]
        options = "--host 127.0.0.1 --nthreads 1 --no-nanny --no-dashboard --memory-limit 0"
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address]
        command += [*options.split(), "--dashboard-address", "127.0.0.1:0"]
        settings = {
            "DASK_TEMPORARY_DIRECTORY": str(self._folder),
            "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
        }
        while len(self._workers) < 2:
            self._workers.append(
                subprocess.Popen(
                    command, cwd=self._root, env=os.environ | settings, stderr=subprocess.DEVNULL
                )
            )
        self.client.wait_for_workers(2, timeout=300)

    def kill(self, count):
        for worker in self._workers[:count]:
            worker.kill()
            worker.wait()


@pytest.fixture(scope="session")
def _machines(tmp_path_factory, pytestconfig):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    quiet = {"dashboard": False}
    with (
        distributed.LocalCluster(n_workers=0, scheduler_kwargs=quiet, **options) as cluster,
        distributed.Client(cluster.scheduler_address, set_as_default=False) as client,
    ):
        client.amm.stop()  # it drops an idle worker's copy of the data at moments of its own
        machines = Machines(client, tmp_path_factory.mktemp("workers"), pytestconfig.rootpath)
        try:
            yield machines
        finally:
            machines.kill(2)


@pytest.fixture
def machines(_machines):
    _machines.top_up()
    return _machines


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The program itself counts for nothing, so that a megabyte is a limit that can be kept."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    monkeypatch.setattr(memory, "in_use", lambda: 0)
    monkeypatch.setattr(memory, "release", lambda: None)
    for name in "_LEAST_ROOM", "_PROGRAM", "_YET_TO_LOAD":
        monkeypatch.setattr(memory, name, 0)
    monkeypatch.setattr(_batches, "_BATCH_BYTES", (1, 10**8))
    monkeypatch.setattr("briskfit.report.model_page", lambda *_: "")
    table(ROWS, 0).write_csv("all.csv")
    table(ROWS, 0)[:3000].write_csv("part-1.csv")
    table(ROWS, 0)[3000:].write_parquet("part-2.parquet")
    table(2000, 1).write_csv("new.csv")

    def run(command, status=0, typed=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed)))
        capsys.readouterr()
        with pytest.raises(SystemExit) as end:
            main(command.split())
        out, err = capsys.readouterr()
        assert end.value.code == status, err
        assert not list((tmp_path / "scratch").iterdir())
        return out, err

    return run
