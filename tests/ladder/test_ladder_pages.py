"""The examples in docs/ladder.md and docs/exact.md run as they stand, and give the figures shown."""

import re
import shlex
from pathlib import Path

import pytest

from trivet.cli import main

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_exact_engine_s_page():
    names = {}
    exec(*blocks("exact.md", "python"), names)
    assert names["draws"].shape == (2, 1000, 3)


def test_the_ladder_s_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ern3_ridge.toml").write_text(*blocks("ladder.md", "toml"))
    names = {}
    exec("\n".join(blocks("ladder.md", "python")), names)
    assert main(shlex.split(*blocks("ladder.md", "sh"))[1:]) == 0
    assert Path("ladder/ladder.html").exists()

    page, ladder = (DOCS / "ladder.md").read_text(encoding="utf-8"), names["ladder"]
    for name in ladder.model.parameters:
        shown = re.search(rf"^\| `{name}` \|([-\d. |]+)$", page, re.MULTILINE)[1].replace("|", " ").split()
        found = [rung.estimates[name] for rung in ladder.rungs.values() if name in rung.estimates]
        assert list(map(float, shown)) == pytest.approx(found, abs=5e-4)
