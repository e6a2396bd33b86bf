"""The Python examples on the pages about users' samplers run as they stand."""

import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["draws.md", "sbc.md"])
def test_examples_run(page, monkeypatch):
    monkeypatch.setattr("trivet.system.jobs.usable_cores", lambda: 1)
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert examples
    exec("\n".join(examples), {"__name__": "example"})
