"""CmdStan's installation, the caches of compiled code, and Ctrl-C."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from trivet.stan import compiler
from trivet.stan.installation import examine, find_cmdstan

from tests.nuts import zoo
from trivet.engine import load
from trivet.errors import EngineError
from trivet.files import cache_folder


@pytest.fixture
def no_cmdstan(tmp_path, monkeypatch):
    """A machine with no CmdStan, and an awkward path to its cache."""
    for variable in ("CMDSTAN", "CONDA_PREFIX"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TRIVET_CACHE", str(tmp_path / "my caché 캐시"))


def start(script, **options):
    command = [sys.executable, "-c", script]
    return subprocess.Popen(command, cwd=zoo.ROOT, text=True, stderr=subprocess.PIPE, **options)


def release(home, version):
    home.mkdir(parents=True)
    (home / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n")
    return home


def test_the_users_own_cmdstan_comes_first(no_cmdstan, tmp_path, monkeypatch):
    assert find_cmdstan() is None
    for version in ("2.9.0", "2.36.0"):
        release(tmp_path / ".cmdstan" / f"cmdstan-{version}", version)
    assert find_cmdstan().version == "2.36.0"
    release(tmp_path / "env" / "bin" / "cmdstan", "2.35.0")
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "env"))
    assert find_cmdstan().version == "2.35.0"
    monkeypatch.setenv("CMDSTAN", str(release(tmp_path / "chosen", "2.37.0")))
    assert find_cmdstan().version == "2.37.0"
    with pytest.raises(EngineError, match="make build"):
        examine()
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "absent"))
    with pytest.raises(EngineError, match="holds no CmdStan"):
        find_cmdstan()


def test_without_a_network_the_message_says_what_to_do(no_cmdstan, monkeypatch):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("TRIVET_CONDA_CHANNEL", f"http://127.0.0.1:{refusing.getsockname()[1]}/channel")
        with pytest.raises(EngineError, match=r"couldn't be installed.*set CMDSTAN"):
            load("stan")(zoo.model("plain"))
    assert [path.name for path in cache_folder("stan").iterdir() if path.is_dir()] == []


@pytest.mark.slow
def test_installation_survives_a_kill_a_race_and_damage(no_cmdstan, tmp_path):
    source = tmp_path / "tiny.stan"
    source.write_text("parameters { real x; } model { x ~ std_normal(); }")
    script = f"from trivet.stan.program import StanProgram; StanProgram({str(source)!r}).sample([1], 10)"
    with start(script) as killed:
        while not (cache_folder("stan") / "cmdstan.partial" / "environment").exists():
            assert killed.poll() is None
            time.sleep(0.02)
        killed.kill()
    assert find_cmdstan() is None

    racers = [start(script), start(script)]
    said = "".join(racer.communicate()[1] for racer in racers)
    assert [racer.returncode for racer in racers] == [0, 0], said
    assert (said.count("Installing"), said.count("Compiling")) == (1, 1)

    executable = compiler.compile_program(source)
    executable.path.write_bytes(executable.path.read_bytes()[:1000])
    shutil.rmtree(executable.cmdstan.home / "stan" / "src")
    with start(script) as repairing:
        said = repairing.communicate()[1]
    assert repairing.returncode == 0, said
    assert "damaged" in said


@pytest.mark.slow
def test_damaged_pymc_code_is_compiled_again_and_gives_the_same_draws(tmp_path, monkeypatch):
    monkeypatch.setenv("TRIVET_CACHE", str(tmp_path / "my caché"))
    script = (
        "from tests.nuts import zoo; from trivet.engine import load\n"
        "print(load('pymc')(zoo.model('plain')).sample([1], 20).draws.tolist())"
    )
    first, _ = start(script, stdout=subprocess.PIPE).communicate()
    (archive,) = cache_folder("pymc").glob("*.zip")
    content = bytearray(archive.read_bytes())
    content[len(content) // 4] ^= 0xFF
    archive.write_bytes(content)
    second, said = start(script, stdout=subprocess.PIPE).communicate()
    assert "Compiling" in said
    assert first and first == second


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
        f"engine = load({engine!r})(zoo.model('slopes')); engine.sample([1], 1); print(flush=True)\n"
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
