"""Ctrl-C and kill -9, while each engine samples, compiles or installs."""

import os
import signal
import sys

import numpy as np
import pytest

from tests.accidents.study import MODEL, QUICK, finished, one_runs_reports, stopped, work_done
from tests.children import wait_for
from trivet.report import FILES

STOPS = pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
WAITING = """
import pathlib, time

def sample(model, samples, rng):
    pathlib.Path("sampling").touch()
    time.sleep(600)
"""
STOPPED_IN_A_FINALIZER = """
import signal, time

class Freed:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def sample(model, samples, rng):
    Freed()
    time.sleep(600)
"""
WRITING = f"""
import pathlib, trivet, trivet.report

result = trivet.check({MODEL!r}, engines=["exact"], sampler={QUICK[-1]!r}, resolution=0.2, seed=918273641)
while True:
    trivet.report.write_reports(result, pathlib.Path("report"))
"""


@STOPS
def test_a_stopped_check_leaves_the_last_report(study, stop):
    study.run(*QUICK, "--seed", "1", "--out", "report")
    before = study.contents("report")
    study.write("waiting.py", WAITING)
    running = study.start(*QUICK[:-1], "waiting.py:sample", "--out", "report")
    wait_for((study.folder / "sampling").exists)
    out, _ = stopped(running, stop)
    assert (out, study.contents("report")) == ("", before)


def test_ctrl_c_is_not_lost_while_an_object_is_freed(study):
    study.write("freeing.py", STOPPED_IN_A_FINALIZER)
    finished(study.start(*QUICK[:-1], "freeing.py:sample"), 130, seconds=60)


def test_a_reader_that_leaves_early_costs_neither_the_reports_nor_the_status(study):
    running = study.start(*QUICK, "--seed", "918273641", "--out", "report")
    running.stdout.close()
    assert running.wait() == 0, running.stderr.read()
    assert one_runs_reports(study.contents("report"), [918273641])


@pytest.mark.parametrize("command", [("ladder",), ("sbc", "--replications", "50")], ids=["ladder", "sbc"])
def test_other_commands_outlast_their_reader_too(study, command):
    arguments = (*command, MODEL, "--seed", "1", "--out")
    expected = study.start(*arguments, "read")
    running = study.start(*arguments, "unread")
    running.stdout.close()
    expected.communicate()
    assert running.wait() == expected.returncode != 2, running.stderr.read()
    assert study.contents("unread").keys() == study.contents("read").keys() != set()


def test_a_run_killed_while_writing_leaves_whole_reports_and_no_lock(study):
    study.write("writing.py", WRITING)
    running = study.start("writing.py", program=[sys.executable])
    folder = study.folder / "report"
    wait_for(lambda: (folder / "report.html").exists() and any(folder.glob(".*.partial")))
    stopped(running, signal.SIGKILL)
    assert one_runs_reports({name: study.contents("report")[name] for name in FILES}, [918273641])
    study.run(*QUICK, "--seed", "918273642", "--out", "report")
    assert one_runs_reports({name: study.contents("report")[name] for name in FILES}, [918273642])


@pytest.mark.slow
@STOPS
@pytest.mark.parametrize("engine", ["handrolled", "textbook", "pymc", "stan"])
def test_an_engine_stops_in_mid_chain(study, engine, stop):
    study.use_usual_cache()
    study.write_model(*_wide_regression())
    fit = ("fit", MODEL, "--engine", engine, "--chains", "2")
    study.run(*fit, "--samples", "10")  # compiles
    start = sum(os.times()[2:4])
    study.run(*fit, "--samples", "10")
    whole_run = sum(os.times()[2:4]) - start
    running = study.start(*fit, "--warmup", "1000000", "--samples", "200000", "--out", "fit")
    wait_for(lambda: work_done(running) > whole_run + 0.5 or running.poll() is not None, 300)
    stopped(running, stop, seconds=5)
    assert not (study.folder / "fit").exists()


def _wide_regression():
    names = [f"x{number}" for number in range(40)]
    table = np.random.default_rng(1).normal(size=(41, 500))
    return dict(zip(["y", *names], table, strict=True)), f"y ~ 0 + {' + '.join(names)}"


@pytest.mark.slow
@STOPS
@pytest.mark.parametrize(
    ("engine", "notice"), [("pymc", "Compiling"), ("stan", "Downloading"), ("stan", "Compiling")]
)
def test_a_first_run_that_is_stopped_does_not_spoil_the_second(study, engine, notice, stop):
    study.without_own_cmdstan()
    running = study.start("fit", MODEL, "--engine", engine)
    assert any(notice in line for line in running.stderr)
    begun = work_done(running)
    wait_for(lambda: work_done(running) > begun + 1)
    stopped(running, stop)
    out, _ = study.run("fit", MODEL, "--engine", engine)
    assert f"{engine} drew 4 chains" in out
