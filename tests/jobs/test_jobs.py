"""Tasks on local processes: order, resumption, and what an interruption leaves."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

from tests.children import ended, wait_for
from trivet.draws import load_function
from trivet.errors import InputError, TrivetError
from trivet.system.jobs import run_jobs


def test_a_file_s_function_travels_with_its_neighbours_and_gives_the_same_anywhere(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    files = {
        "travelling_helper.py": "def scale(x): return 3 * x",
        "work.py": "import os, numpy as np, travelling_helper\n"
        "def work(seed): return travelling_helper.scale(np.random.default_rng(seed).random(2)), os.getpid()",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    work = load_function(f"{tmp_path}/work.py:work")
    for name in files:
        (tmp_path / name).unlink()

    here, here_pids = zip(*run_jobs(work, range(300), workers=1), strict=True)
    there, there_pids = zip(*run_jobs(lambda seed: work(seed), range(300), workers=3), strict=True)
    np.testing.assert_array_equal(here, there)
    np.testing.assert_array_equal(here[7], 3 * np.random.default_rng(7).random(2))
    assert set(here_pids) == {os.getpid()}
    assert os.getpid() not in there_pids
    assert all(map(ended, set(there_pids)))


def test_a_resumed_run_redoes_only_what_is_missing_or_damaged(tmp_path):
    done, interrupt_at = [], [4]

    def work(task):
        if task in interrupt_at:
            raise KeyboardInterrupt
        done.append(task)
        return {"task": task, "values": np.arange(task)}

    with pytest.raises(KeyboardInterrupt):
        run_jobs(work, range(6), workers=1, resume="key")
    [damaged] = tmp_path.glob("cache*/jobs/*/2.*")
    damaged.write_bytes(damaged.read_bytes()[:40])
    interrupt_at.clear()
    results = run_jobs(work, range(6), workers=1, resume="key")
    assert done == [0, 1, 2, 3, 2, 4, 5]
    assert [(r["task"], r["values"].tolist()) for r in results] == [(n, list(range(n))) for n in range(6)]
    assert not list(tmp_path.glob("cache*/jobs/*"))


def test_failures_elsewhere_come_back_as_what_they_were():
    def refuse(task):
        raise InputError("no rows")

    with pytest.raises(InputError, match="no rows"):
        run_jobs(refuse, [1, 2], workers=2)
    with pytest.raises(TrivetError, match="A worker process died"):
        run_jobs(lambda task: os._exit(3), [1, 2], workers=2)
    lock = threading.Lock()
    with pytest.raises(InputError, match="--workers 1"):
        run_jobs(lambda task: lock.locked(), [1, 2], workers=2)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_an_interrupted_or_killed_run(tmp_path, stop):
    script = tmp_path / "unguarded.py"  # with no `if __name__ == "__main__"`, as users write them
    script.write_text(
        "import os, signal, time\nfrom trivet.system.jobs import run_jobs\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "def work(task):\n    open(f'{os.getpid()}.pid', 'w').close()\n    time.sleep(300)\n"
        "run_jobs(work, range(9), workers=2)"
    )
    with subprocess.Popen([sys.executable, script], cwd=tmp_path, stderr=subprocess.DEVNULL) as run:
        wait_for(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
        listing = subprocess.run(["pgrep", "-P", str(run.pid)], capture_output=True, text=True, check=True)
        run.send_signal(stop)
        run.wait(20)
    wait_for(lambda: all(map(ended, listing.stdout.split())))
