import re
from pathlib import Path

import pytest

from trivet.model import Model
from trivet.system import limits

DOCS = Path(__file__).parents[2] / "docs"


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)[1]


@pytest.mark.parametrize("page", ["models.md", "data.md"])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    for block in blocks if page == "models.md" else blocks[:1]:
        exec(block, names)
    assert isinstance(names["model"], Model)


def test_the_model_file_loads(table, tmp_path):
    trial = table.rename(columns={"y": "score", "x": "age", "f": "arm", "id": "site"})
    trial[trial.arm != "drug"].to_csv(tmp_path / "trial.csv")
    (tmp_path / "trial.toml").write_text(example("models.md", "toml"))
    assert Model.from_file(tmp_path / "trial.toml").priors["b_age:armTalk"].scale == 1


def test_every_limit_is_stated():
    page = (DOCS / "data.md").read_text(encoding="utf-8")
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            spellings = (f"{value:,}", f"{value / 2**20:g} MiB", f"{value / 2**30:g} GiB")
            assert any(f"| {spelling} |" in page for spelling in spellings), name
