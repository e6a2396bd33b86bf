"""docs/reports.md matches the reports."""

import re
from pathlib import Path

from tests.report import made_up
from trivet.report import FILES

PAGE = (Path(__file__).parents[2] / "docs" / "reports.md").read_text(encoding="utf-8")


def test_every_json_key_is_documented():
    document = made_up.result(made_up.model("disagree")).to_dict()
    model = document["models"][0]
    user = model["engines"]["user"]
    keys = {*document, *model, *model["model"], *model["causes"][0], *model["differences"][0]}
    assert keys | {*user, *user["parameters"]["sigma"]} <= set(re.findall(r"`([^`\s]+)`", PAGE))


def test_the_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    [example] = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(example, {})
    assert capsys.readouterr().out.startswith("Agree")
    assert {path.name for path in (tmp_path / "my-report").iterdir()} == set(FILES)
