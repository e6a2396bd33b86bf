import json
import sys

import pytest

from trivet.cli import main
from trivet.engine import registered


@pytest.fixture
def examine(capsys):
    """Run the doctor, and give its exit status and the details of each problem."""

    def run():
        status = main(["doctor", "--json"])
        document = json.loads(capsys.readouterr().out)
        assert document["ok"] == (status == 0)
        return status, {check["name"]: check["detail"] for check in document["checks"] if not check["ok"]}

    return run


def test_a_new_installation_is_healthy_and_stays_empty(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("TRIVET_CACHE", str(tmp_path))
    assert main(["doctor"]) == 0
    printed = capsys.readouterr().out
    assert all(word in printed for word in (*registered(), "numba", "CmdStan", str(tmp_path), "0 problems"))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_wrong_cmdstan_setting(examine, monkeypatch, tmp_path):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    status, problems = examine()
    assert (status, list(problems)) == (2, ["stan"])
    assert "CMDSTAN" in problems["stan"]


def test_a_cache_that_cannot_be_made(examine, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TRIVET_CACHE", str(tmp_path / "file"))
    assert "TRIVET_CACHE" in examine()[1]["cache"]


def test_a_library_that_is_too_old_and_does_not_load(examine, monkeypatch, tmp_path):
    (tmp_path / "nutpie.py").write_text("print('loading')\nraise ImportError('needs an older NumPy')")
    (tmp_path / "nutpie-0.1.dist-info").mkdir()
    (tmp_path / "nutpie-0.1.dist-info" / "METADATA").write_text("Name: nutpie\nVersion: 0.1\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "nutpie", raising=False)
    _, problems = examine()
    assert "but 0.1 is installed" in problems["packages"]
    assert "nutpie doesn't load (ImportError: needs an older NumPy)" in problems["imports"]
