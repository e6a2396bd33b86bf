import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

SUITE = """
import pytest, trivet, trivet.demo

model = trivet.demo.models()[0]

def sampler(model, samples, rng):
    return trivet.engine.load("exact")(model).sample([rng.integers(2**31)], samples).draws[0]

def test_right():
    trivet.assert_agrees(sampler, model, engines=["exact"], seed=1)

def test_wrong():
    trivet.assert_agrees(lambda *given: sampler(*given) + 0.1, model, engines=["exact"], diagnose=False)

def test_short():
    draws = trivet.fit(model, "exact", samples=40, seed=1)
    trivet.assert_agrees(draws, model, engines=["exact"])
"""


@pytest.mark.parametrize("options", [[], pytest.param(["-n", "2"], marks=pytest.mark.slow)])
def test_failures_give_the_table_and_the_seed_and_reach_ci_reports(tmp_path, options):
    (tmp_path / "test_suite.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "--trivet-seed=42", "--junitxml=junit.xml", *options]
    environment = os.environ | {"GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}
    printed = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert "2 failed, 1 passed" in printed
    assert "Disagree: user is off" in printed
    assert "b_anxiety" in printed
    assert "--trivet-seed=42" in printed
    assert re.search(r"Inconclusive: .* About [\d,]+ draws", printed)

    found = ElementTree.parse(tmp_path / "junit.xml").iterfind(".//property[@name='trivet.verdict']")
    assert sorted(one.get("value") for one in found) == ["agree", "disagree", "inconclusive"]
    summary = (tmp_path / "summary.md").read_text()
    assert all(word in summary for word in ("Agree", "Disagree", "Inconclusive"))
