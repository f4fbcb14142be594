"""A real scheduler and two worker processes, all on the loopback address."""

import os
import subprocess
import sys

import pytest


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
