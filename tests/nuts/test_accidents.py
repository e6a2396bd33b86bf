"""The cache of compiled code, and Ctrl-C."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.nuts import zoo


def start(script, **options):
    command = [sys.executable, "-c", script]
    return subprocess.Popen(command, cwd=zoo.ROOT, text=True, stderr=subprocess.PIPE, **options)


def children_of(pid):
    return [
        int(child)
        for path in Path(f"/proc/{pid}/task").glob("*/children")
        for child in path.read_text().split()
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("engine", ["stan", "pymc"])
def test_ctrl_c_stops_promptly_and_leaves_no_child(engine):
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from tests.nuts import zoo; from trivet.engine import load\n"
        f"engine = load({engine!r})(zoo.model('plain')); engine.sample([1], 1); print(flush=True)\n"
        "engine.sample(range(8), 3_000_000)"
    )
    with start(script, stdout=subprocess.PIPE) as running:
        try:
            running.stdout.readline()
            time.sleep(1)
            children = children_of(running.pid)
            os.kill(running.pid, signal.SIGINT)
            _, said = running.communicate(timeout=15)
        finally:
            running.kill()
    assert "KeyboardInterrupt" in said
    assert bool(children) == (engine == "stan")
    assert not [child for child in children if Path(f"/proc/{child}").exists()]
