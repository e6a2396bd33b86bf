"""Users' functions and commands as engines, and what happens when they go wrong."""

import shlex
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import trivet
from tests.children import ended, wait_for
from trivet import demo
from trivet.draws import CommandSampler, FunctionSampler, load_function
from trivet.errors import EngineError, InputError

EXAMPLES = Path(__file__).parents[2] / "examples"
ARGUMENTS = "{seed} {samples} {out} {data}"


@pytest.fixture(scope="module")
def model():
    return demo.models()[0]


def program(folder, body):
    """The words of a command that runs `body` with seed, samples and out defined."""
    path = folder / "my sampler é.py"
    path.write_text(f"import os, subprocess, sys, time\nseed, samples, out = sys.argv[1:]\n{body}")
    return [sys.executable, str(path), "{seed}", "{samples}", "{out}"]


def test_a_function_is_seeded_and_asked_for_its_burn_in(model, capsys):
    def sampler(model, samples, rng):
        print("chatter")
        return {"beta": rng.normal(size=(samples, 2)), "precision": np.arange(1.0, samples + 1) ** -2}

    names = {"beta[1]": "b_Intercept", "beta[2]": "b_anxiety", "precision": "1/sigma^2"}
    run = FunctionSampler(sampler, model, burn=3, map=names).sample([5, 6], 4)
    np.testing.assert_allclose(run.draws[0, :, 2], [4, 5, 6, 7])
    np.testing.assert_array_equal(run.draws[1, :, :2], np.random.default_rng(6).normal(size=(7, 2))[3:])
    assert run.warmup.shape == (2, 3, 3)
    assert not any("ignores" in note for note in run.notes)
    assert capsys.readouterr().out == ""


def test_a_reused_buffer_another_length_and_an_ignored_seed(model):
    buffer = np.zeros((6, 3))

    def sampler(model, samples, rng):
        buffer[:] += 0.5
        return buffer

    run = FunctionSampler(sampler, model).sample([1, 2], 10)
    assert run.draws[:, 0, 0].tolist() == [0.5, 1.0]
    assert "asked for 10 draws a chain and gave 6" in " ".join(run.notes)
    assert "ignores the seed" in " ".join(run.notes)


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (lambda m, n, rng: 1 / 0, r"raised ZeroDivisionError at line \d+ of test_samplers.py"),
        (lambda m, n, rng: sys.exit(0), "raised SystemExit"),
        (lambda n: None, r"called as sampler\(model, samples, rng\)"),
        (lambda m, n, rng: None, "None isn't draws"),
        (lambda m, n, rng: np.full((n, 3), np.nan), "b_Intercept is NaN"),
        (lambda m, n, rng: rng.random((3, n)), r"Wrong shape: \(3, 50\), where \(50, 3\)"),
        (lambda m, n, rng: {"sigma": rng.random(n)}, "no column for b_Intercept, b_anxiety"),
    ],
)
def test_a_broken_function_is_reported_as_what_it_did(model, sampler, message):
    with pytest.raises(EngineError, match=message):
        FunctionSampler(sampler, model).sample([1], 50)


@pytest.mark.parametrize("in_thread", [False, True])
def test_a_hang_is_reported_though_the_function_catches_exceptions(model, in_thread):
    def sampler(model, samples, rng):
        while True:
            try:
                time.sleep(0.01)
            except Exception:
                continue

    sample = FunctionSampler(sampler, model, timeout=0.1).sample
    with pytest.raises(EngineError, match="seems to hang"), ThreadPoolExecutor(1) as pool:
        pool.submit(sample, [1], 5).result() if in_thread else sample([1], 5)


def test_load_function_finds_neighbours_and_explains_failures(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "neighbour_of_gibbs.py").write_text("VALUE = 7")
    (tmp_path / "gibbs.py").write_text("from neighbour_of_gibbs import VALUE\ndef sample(): return VALUE")
    (tmp_path / "broken.py").write_text("\nraise ValueError('no data')")
    assert load_function(f"{tmp_path}/gibbs.py:sample")() == 7
    for reference, message in {
        "gibbs.py": "gibbs.py:sample",
        "gibbs.py:sampel": "Did you mean 'sample'",
        "absent.py:f": "no file",
        "broken.py:f": "ValueError at line 2 of broken.py: no data",
    }.items():
        with pytest.raises(InputError, match=message):
            load_function(f"{tmp_path}/{reference}")


def test_a_command_gets_its_arguments_with_no_shell(model, tmp_path):
    body = "import numpy as np\nnp.save(out, np.full((int(samples), 3), int(seed) + 0.5))"
    words = program(tmp_path, body)
    run = CommandSampler(shlex.join(words), model, names=model.parameters, burn=1).sample([3, 9], 4)
    np.testing.assert_array_equal(run.draws, np.full((2, 4, 3), [[[3.5]], [[9.5]]]))

    words = [*program(tmp_path, "sys.exit(seed)")[:2], "$HOME;`id`", "1", "{out}"]
    with pytest.raises(EngineError, match=r"last output:\n\$HOME;`id`"):
        CommandSampler(shlex.join(words), model).sample([1], 4)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("sys.exit('singular matrix')", r"(?s)exit status 1.*singular matrix"),
        ("os.kill(os.getpid(), 9)", "ended by signal 9"),
        ("pass", "wrote nothing to {out}"),
        ("open(out, 'w').close()", "empty"),
    ],
)
def test_a_broken_command_is_reported_as_what_it_did(model, tmp_path, body, message):
    with pytest.raises(EngineError, match=message):
        CommandSampler(program(tmp_path, body), model).sample([1, 2, 3], 5)


def test_a_command_that_cannot_start_is_explained(model):
    with pytest.raises(EngineError, match="Can't run 'no-such-sampler'"):
        CommandSampler("no-such-sampler {out}", model).sample([1], 5)
    for command in ("sampler {seed}", "sampler > {out}", "sampler '{out}"):
        with pytest.raises(InputError, match="--command"):
            CommandSampler(command, model)


def sleeper(folder):
    """A command that starts a child, records both process ids, and hangs."""
    body = (
        "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(300)'])\n"
        f"os.chdir({str(folder)!r})\n"
        "for pid in os.getpid(), child.pid: open(f'{pid}.pid', 'w').close()\n"
        "time.sleep(300)"
    )
    return program(folder, body)


def test_a_hanging_command_is_stopped_with_its_children(model, tmp_path):
    with pytest.raises(EngineError, match="seems to hang"):
        CommandSampler(sleeper(tmp_path), model, timeout=3).sample([1], 5)
    pids = list(tmp_path.glob("*.pid"))
    assert len(pids) == 2
    wait_for(lambda: all(ended(path.stem) for path in pids))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_command_outlives_an_interrupted_or_killed_run(tmp_path, stop, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    code = (
        "import signal, types; from trivet.draws import CommandSampler;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"CommandSampler({sleeper(tmp_path)!r}, types.SimpleNamespace(parameters=['a'])).sample(range(9), 5)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as run:
        wait_for(lambda: len(list(tmp_path.glob("*.pid"))) >= 2)
        run.send_signal(stop)
        run.wait(20)
    wait_for(lambda: all(ended(path.stem) for path in tmp_path.glob("*.pid")))


def check_example(model, **party):
    return trivet.check(model, engines=["exact"], resolution=0.15, seed=1, **party)


def test_the_python_example_agrees_as_a_function_and_as_a_command(model):
    path = EXAMPLES / "gibbs.py"
    assert check_example(model, sampler=load_function(f"{path}:sample")).verdict == "agree"
    command = f"{shlex.join([sys.executable, str(path)])} {ARGUMENTS}"
    assert check_example(model, command=command).verdict == "agree"


@pytest.mark.r
def test_the_r_example_agrees_with_its_own_model_only(rscript):
    model = demo.models()[2]
    command = f"{shlex.join([rscript, str(EXAMPLES / 'gibbs.R')])} {ARGUMENTS}"
    assert check_example(model, command=command).verdict == "agree"
    assert check_example(model.with_priors({"b": "normal(0, 0.5)"}), command=command).verdict == "disagree"
