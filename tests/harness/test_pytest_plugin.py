"""The plugin, in suites that pytest runs as its users do."""

import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

SUITE = """
import os, pytest, trivet, trivet.demo

model = trivet.demo.models()[0]

def sampler(model, samples, rng):
    return trivet.engine.load("exact")(model).sample([rng.integers(2**31)], samples).draws[0]

@pytest.fixture(scope="session")
def checked():
    return trivet.assert_agrees(sampler, model, engines=["exact"], resolution=0.2)

def test_a_fixture_has_the_seed(checked):
    assert checked.seed == 42

def test_right(tmp_path):
    os.chdir(tmp_path)
    trivet.assert_agrees(sampler, model, engines=["exact"], seed=1, resolution=0.2)

def test_wrong():
    trivet.assert_agrees(lambda *given: sampler(*given) + 0.1, model, engines=["exact"], diagnose=False)

def test_short():
    draws = trivet.fit(model, "exact", samples=40, seed=1)
    trivet.assert_agrees(draws, model, engines=["exact"])
"""
VERDICTS = {
    "test_a_fixture_has_the_seed": ("agree", "42"),
    "test_right": ("agree", "1"),
    "test_wrong": ("disagree", "42"),
    "test_short": ("inconclusive", "42"),
}
UNRELATED = """
import sys

def test_nothing_heavy_is_loaded(request):
    assert request.config.getoption("trivet_seed") is None
    assert not {"numpy", "pandas", "click"} & set(sys.modules)
"""
IN_WORKERS = pytest.param(["-n", "2"], marks=pytest.mark.slow, id="xdist")


def run(folder, suite, *options, summary="reports/new/summary.md"):
    (folder / "test_suite.py").write_text(suite)
    environment = os.environ | {"GITHUB_STEP_SUMMARY": summary}
    command = [sys.executable, "-m", "pytest", *options]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def values(element, name):
    return [one.get("value") for one in element.iterfind(f"properties/property[@name='trivet.{name}']")]


@pytest.mark.parametrize("options", [[], IN_WORKERS])
def test_failures_give_the_table_and_the_seed_and_reach_ci_reports_once(tmp_path, options):
    printed = run(tmp_path, SUITE, "--trivet-seed=42", "--junitxml=junit.xml", *options).stdout
    assert "2 failed, 2 passed" in printed
    assert "Disagree: user is off" in printed
    assert "b_anxiety" in printed
    assert "--trivet-seed=42" in printed
    assert re.search(r"Inconclusive: .* About [\d,]+ draws", printed)

    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert suite.find("testcase/properties") is None  # which the default family's schema forbids
    found = zip(*(values(suite, name) for name in ("test", "verdict", "seed")), strict=True)
    assert sorted(found) == sorted((f"test_suite.py::{test}", *rest) for test, rest in VERDICTS.items())
    summary = (tmp_path / "reports/new/summary.md").read_text()
    assert [summary.count(word) for word in ("Agree", "Disagree", "Inconclusive")] == [2, 1, 1]


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], IN_WORKERS])
def test_the_old_junit_family_and_a_summary_that_cannot_be_written(tmp_path, options):
    options = ["--trivet-seed=42", "--junitxml=junit.xml", "-o", "junit_family=xunit1", *options]
    done = run(tmp_path, SUITE, *options, summary="test_suite.py/summary.md")
    assert "2 failed, 2 passed" in done.stdout
    assert done.stderr.count("can't write its summary") == 1 and "Traceback" not in done.stderr
    cases = ElementTree.parse(tmp_path / "junit.xml").iterfind(".//testcase")
    assert {case.get("name"): (*values(case, "verdict"), *values(case, "seed")) for case in cases} == VERDICTS


@pytest.mark.parametrize("options", [["--junitxml=junit.xml"], ["-p", "no:terminal", "-p", "no:junitxml"]])
def test_a_suite_that_does_not_use_trivet_is_left_alone(tmp_path, monkeypatch, options):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # zarr's plugin imports NumPy
    done = run(tmp_path, UNRELATED, "-W", "error", "-p", "trivet", *options)
    assert (done.returncode, done.stderr) == (0, "")
    assert not (tmp_path / "reports").exists()
