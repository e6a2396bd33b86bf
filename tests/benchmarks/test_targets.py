"""The study of models that no formula covers runs, resumes and reports."""

import pytest
from click.testing import CliRunner


@pytest.mark.slow
def test_a_small_study(tmp_path):
    from benchmarks.targets.__main__ import main

    log, out = tmp_path / "log.jsonl", tmp_path / "report.md"
    options = f"change --right 2 --wrong 1 --whole 1 --confirming 0 --log {log} --out {out}".split()
    assert CliRunner().invoke(main, options, catch_exceptions=False).exit_code == 0
    report, runs = out.read_text(encoding="utf-8"), log.read_text()
    assert "| right samplers accused | 0 of 2 " in report
    assert "| the wrong update first | 3 of 3 " in report
    CliRunner().invoke(main, options, catch_exceptions=False)
    assert log.read_text() == runs
