"""Follow each tutorial as a reader would: save its files, apply its diffs, and run its commands."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import trivet

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").rglob("*.md")]


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["gibbs", "ci", "spss", pytest.param("brms", marks=pytest.mark.slow)])
def test_tutorial(page, tmp_path):
    if page == "brms":
        pytest.importorskip("bambi")
        shutil.copytree(ROOT / "examples" / "pain", tmp_path, dirs_exist_ok=True)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = ""
    for language, text in blocks(f"docs/tutorials/{page}.md"):
        lines = text.splitlines()
        file = tmp_path / lines[0].removeprefix("# ")
        if language in ("python", "toml"):
            file.write_text(text)
        elif language == "diff":
            old, new = ("\n".join(line[1:] for line in lines if line[0] == sign) for sign in "-+")
            assert old in file.read_text()
            file.write_text(file.read_text().replace(old, new))
        elif language == "sh":
            for line in lines:
                done = subprocess.run(
                    line, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True
                )
                assert done.returncode == line.endswith("# exit status 1"), done.stdout + done.stderr
                printed = done.stdout
        elif language == "text":
            assert all(line in printed for line in lines), printed


@pytest.mark.parametrize(
    "page", ["README.md", "docs/commands.md", "docs/python.md", "docs/targets.md", "docs/architecture.md"]
)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = [text for language, text in blocks(page) if language == "python"]
    assert examples
    names = {}
    exec("\n".join(examples), names)
    for name, test in names.items():
        if name.startswith("test_"):
            test()


def test_the_reference_gives_each_public_signature():
    written = " ".join(" ".join(text for kind, text in blocks("docs/python.md") if kind == "text").split())
    for name in set(trivet.__all__) - {"Result", "TrivetError"}:
        signature = inspect.signature(getattr(trivet, name))
        bare = [
            p.replace(annotation=p.empty)
            for p in signature.parameters.values()
            if not callable(p.default) or p.default is p.empty
        ]
        assert f"{name}{inspect.Signature(bare)}" in written


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


@pytest.mark.parametrize("folder", ["trivet", "handrolled", "reference", "stan", "benchmarks", "examples"])
def test_the_source_cites_pages_and_sections_that_exist(folder):
    for source in (ROOT / folder).rglob("*.py"):
        cited = re.findall(r'(docs/[\w/]+\.md)(?:, "([^"]+)")?', source.read_text(encoding="utf-8"))
        for page, section in cited:
            text = (ROOT / page).read_text(encoding="utf-8")
            assert not section or f"# {section}\n" in text, (source, section)
