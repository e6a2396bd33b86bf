"""A real Dask scheduler and two workers on loopback."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

import trivet
from tests.children import wait_for
from trivet import demo
from trivet.errors import TrivetError
from trivet.system import jobs

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and the workers' processes. Each has a folder and a cache of its own."""
    with ExitStack() as running:

        def start(name, *arguments):
            folder = tmp_path / name
            folder.mkdir()
            module = f"distributed.cli.dask_{name.rstrip('12')}"
            loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen(
                [sys.executable, "-m", module, *arguments, *loopback],
                cwd=folder,
                env=os.environ | {"TRIVET_CACHE": str(folder), "TMPDIR": str(folder)},
                stderr=subprocess.DEVNULL,
            )
            running.enter_context(process)
            running.callback(process.kill)
            return process

        about = tmp_path / "scheduler.json"
        start("scheduler", "--port", "0", "--scheduler-file", str(about))
        wait_for(lambda: about.exists() and about.read_text().rstrip().endswith("}"))
        address = json.loads(about.read_text())["address"]
        workers = [start(name, address, "--no-nanny", "--nthreads", "1") for name in ("worker1", "worker2")]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers


def test_sbc_gives_the_local_result_though_a_worker_is_killed_mid_run(cluster, tmp_path):
    address, workers = cluster
    victim, started = workers[0].pid, tmp_path / "worker1" / "started"

    def sampler(model, samples, rng):
        if os.getpid() == victim:  # hold a task until this worker is ended
            open("started", "w").close()  # noqa: PTH123
            wait_for(lambda: False)
        centre = np.append(np.linalg.lstsq(model.X, model.y)[0], model.y.std())
        return centre * rng.lognormal(0, 0.1, (samples, 3))

    options = {"replications": 300, "samples": 30, "seed": 4}
    with ThreadPoolExecutor(1) as pool:
        remote = pool.submit(trivet.sbc, demo.models()[0], sampler, scheduler=address, **options)
        wait_for(lambda: started.exists() or remote.done())
        assert not remote.done(), remote.result()
        workers[0].kill()
        result = remote.result(120)
    assert result.failed == 0
    assert result.to_dict() == trivet.sbc(demo.models()[0], sampler, workers=1, **options).to_dict()


def test_a_scheduler_that_is_not_there_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(jobs, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(TrivetError, match="Can't reach a Dask scheduler"):
            jobs.run_jobs(abs, [1], scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
