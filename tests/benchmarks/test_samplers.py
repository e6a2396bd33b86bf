import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.samplers import report


def test_only_draws_that_pass_count_and_a_stopped_peer_gets_its_bound():
    rows = [
        {"library": "handrolled", "verdict": "agree", "rate": 1000},
        {"library": "nutpie", "verdict": "agree", "rate": 10},
        {"library": "nutpie", "verdict": "disagree", "rate": 500},
        {"library": "JAGS", "verdict": "too slow", "rate": None, "at_most": 50},
    ]
    assert report.ratio({"samplers": rows}, ["handrolled"], ["nutpie"]) == 100
    assert report.ratio({"samplers": rows}, ["handrolled"], ["nutpie", "JAGS"]) == 20
    rows[0]["verdict"] = "unconfirmed"
    assert report.ratio({"samplers": rows}, ["handrolled"], ["nutpie"]) is None


@pytest.mark.slow
def test_the_benchmark_measures_a_case_and_keeps_it(tmp_path):
    command = [sys.executable, "-m", "benchmarks.samplers", "gaussian_100x3", "--peers", "nutpie"]
    command += ["--peers", "engines", "--seed", "1", "--seconds", "0.1", "--repeats", "2", "--out", tmp_path]
    run = {"cwd": Path(__file__).parents[2], "check": True, "capture_output": True, "text": True}
    subprocess.run(command, **run)
    rows = json.loads((tmp_path / "benchmark-samplers.json").read_text())["cases"]["gaussian_100x3"][
        "samplers"
    ]
    assert [row["library"] for row in rows] == ["handrolled", "nutpie", "nutpie", "pymc"]
    assert {row["verdict"] for row in rows} == {"agree"}
    again = subprocess.run([*command, "--missing"], **run)
    assert "gaussian_100x3" in again.stdout
    assert "measured" not in again.stderr
