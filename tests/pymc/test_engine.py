"""The `pymc` engine's cache, its hard cases, and the settings of a user's environment."""

import os
import subprocess
import sys

import pytest

import trivet
from tests.nuts import zoo
from trivet.engine import load
from trivet.verdict.summary import summarise

DRAW = (
    "import sys; from tests.nuts import zoo; from trivet.engine import load\n"
    "print(load('pymc')(zoo.model('plain')).sample([1], 20).draws.tolist())\n"
)


def python(script, **environment):
    command, env = [sys.executable, "-c", script], os.environ | environment
    return subprocess.run(command, capture_output=True, text=True, cwd=zoo.ROOT, env=env)


def drawn_here():
    return str(load("pymc")(zoo.model("plain")).sample([1], 20).draws.tolist())


def test_a_new_process_samples_from_the_cache_without_pymc():
    here = drawn_here()
    done = python(DRAW + "assert not {'pymc', 'arviz'} & set(sys.modules)", PYTENSOR_FLAGS="floatX=float32")
    assert (done.returncode, done.stderr, done.stdout.strip()) == (0, "", here)


@pytest.mark.slow
def test_damaged_code_is_compiled_again_in_float64_whatever_pytensors_flags(tmp_path):
    cache = tmp_path / "my caché"
    first = python(DRAW, TRIVET_CACHE=str(cache))
    code = max(cache.rglob("*.nbc"), key=lambda path: path.stat().st_size)
    content = bytearray(code.read_bytes())
    content[len(content) // 4] ^= 0xFF
    code.write_bytes(content)
    second = python(DRAW, TRIVET_CACHE=str(cache), PYTENSOR_FLAGS="floatX=float32")
    assert "Compiling" in second.stderr
    assert first.stdout.strip() == second.stdout.strip() == drawn_here()


def test_without_numbas_compiler_there_is_one_clear_message():
    last = python(DRAW, NUMBA_DISABLE_JIT="1").stderr.splitlines()[-1]
    assert "EngineError" in last
    assert "NUMBA_DISABLE_JIT" in last


@pytest.mark.slow
def test_calendar_years_converge(shared):
    model = trivet.Model.from_file(shared / "faults" / "models" / "year_squared.toml")
    run = load("pymc")(model).sample([1, 2, 3, 4], 1000)
    assert (
        min(row["ess_bulk"] for row in summarise(model.parameters, list(run.draws)).table().values()) > 1000
    )
