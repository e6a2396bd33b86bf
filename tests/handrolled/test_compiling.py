"""The cache of compiled kernels, tried on a small package that uses a copy of jit.py; and Ctrl-C."""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from trivet.handrolled import jit

_CALL = "from small.outer import outer; print(outer(1), sum(outer.stats.cache_hits.values()))"


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "an installed 패키지" / "small"
    folder.mkdir(parents=True)
    shutil.copy(jit.__file__, folder)
    (folder / "inner.py").write_text("from .jit import inner\n@inner\ndef add(x):\n    return x + 1\n")
    (folder / "outer.py").write_text(
        "from .inner import add\nfrom .jit import kernel\n@kernel\ndef outer(x):\n    return add(x)\n"
    )
    monkeypatch.setenv("TRIVET_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(folder.parent)
    return folder


def start():
    return subprocess.Popen([sys.executable, "-B", "-c", _CALL], stdout=subprocess.PIPE, text=True)


def outcome(process):
    """The kernel's result, and whether it came from the cache."""
    return tuple(map(int, process.communicate()[0].split()))


def test_the_cache_survives_a_race_and_damage_and_notices_an_edit_elsewhere(package):
    assert [outcome(process)[0] for process in [start(), start()]] == [2, 2]
    (entry,) = package.rglob("*.kernel")
    stored = bytearray(entry.read_bytes())
    stored[len(stored) // 2] ^= 1
    entry.write_bytes(stored)
    assert outcome(start()) == (2, 0)
    (package / "unrelated.py").write_text("from .outer import outer\n")
    assert outcome(start()) == (2, 1)
    (package / "inner.py").write_text((package / "inner.py").read_text().replace("+ 1", "+ 5"))
    assert outcome(start()) == (6, 0)
    assert len(list(package.rglob("*.kernel"))) == 1


def test_the_cache_notices_an_edit_to_what_an_argument_implements():
    from numba import typeof
    from trivet.handrolled.updates.mixture import NO_MIXTURE

    assert list(jit._definers([typeof((1, NO_MIXTURE))])) == [type(NO_MIXTURE).__module__]


def test_a_package_that_cannot_be_written_uses_the_cache_folder(package, tmp_path):
    (package / "__pycache__").touch()  # blocks the folder even for root, which permissions don't
    assert [outcome(start()), outcome(start())] == [(2, 0), (2, 1)]
    assert list((tmp_path / "cache").rglob("*.kernel"))


def test_turning_numba_off_gets_one_message(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    (tmp_path / "data.csv").write_text("y\n1.2\n3.1\n2.4\n0.7\n")
    (model := tmp_path / "model.toml").write_text('data = "data.csv"\nformula = "y ~ 1"\n')
    command = [sys.executable, "-m", "trivet", "fit", model]
    errors = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    assert "NUMBA_DISABLE_JIT turns that off" in errors
    assert "Traceback" not in errors


_LONG_RUN = """
from tests.handrolled.examples import generated
from trivet.handrolled.engine import Handrolled

engine = Handrolled(generated("y ~ x", "bernoulli", rows=20_000))
print("sampling", flush=True)
engine.sample([1, 2, 3, 4], 2_000_000)
"""


def test_ctrl_c_stops_a_long_run():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", _LONG_RUN], cwd=Path(__file__).parents[2], **pipes
    ) as process:
        try:
            process.stdout.readline()
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=10)[1]
        finally:
            process.kill()
