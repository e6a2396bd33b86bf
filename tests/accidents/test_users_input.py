"""Samplers that go wrong, and names that look like code, from the command line to the reports."""

import json
import shlex
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.accidents.study import MODEL, QUICK
from tests.report.test_escaping import MARKDOWN, Parsed
from trivet import demo
from trivet.cli import main

LEVELS = ["<b>x</b>", "[red]a|b[/]", "\x1b[31mred", '"; } */ //', "$(touch made)", "=1+1", "불안/점수"]


@pytest.fixture
def trivet(study, monkeypatch, capfd):
    """Run a command in this process, which is quicker, and give its status, output and errors."""
    monkeypatch.chdir(study.folder)
    return lambda *arguments: (main(arguments), *capfd.readouterr())


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("return 1 / 0", "ZeroDivisionError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("while True: pass", "--timeout"),
        ("return rng.normal(size=(samples, 3)) * [1, 1, float('nan')]", "NaN"),
        ("return rng.normal(size=(samples, 7))", "Wrong shape"),
        ("return None", "None"),
    ],
    ids=["raises", "exits", "hangs", "nan", "shape", "nothing"],
)
def test_a_broken_sampler_is_a_failure_to_run_and_no_verdict(study, trivet, body, said):
    study.write("broken.py", f"def sample(model, samples, rng):\n    {body}\n")
    status, out, err = trivet(*QUICK[:-1], "broken.py:sample", "--timeout", "1", "--out", "report")
    assert (status, out) == (2, "")
    assert said in err
    assert not (study.folder / "report").exists()


def test_a_chatty_sampler_leaves_the_json_alone(study):
    chatter = "    print('hello')\n    __import__('os').write(1, b'from C')\n"
    source = (study.folder / "my gibbs.py").read_text()
    study.write(
        "my gibbs.py",
        "print('loading')\n" + source.replace("    return gibbs(", f"{chatter}    return gibbs("),
    )
    out, err = study.run(*QUICK, "--seed", "1", "--json")
    assert json.loads(out)["verdict"] == "agree"
    assert "hello" in err


@pytest.fixture
def awkward(study):
    """The study's model, with a factor whose name and levels are markup, code and formulas."""
    rows = demo.rows() | {"<i>arm</i>": np.resize(["0", *LEVELS], 81)}
    study.write_model(rows, "ern_mean ~ 0 + Intercept + anxiety + `<i>arm</i>`")
    return study


def test_names_stay_text_through_a_command_and_into_every_report(awkward, trivet):
    command = f"{shlex.quote(sys.executable)} 'my gibbs.py' {{seed}} {{samples}} {{out}} {{data}}"
    status, out, err = trivet(*QUICK[:-2], "--command", command, "--seed", "1", "--out", "report")
    assert status == 0, out + err
    assert (out + err).replace("\n", "").isprintable()
    assert not (awkward.folder / "made").exists()
    files = {name: content.decode() for name, content in awkward.contents("report").items()}
    assert "<i>arm</i>" in ElementTree.fromstring(files["junit.xml"]).findtext(".//system-out")
    for page in Parsed(files["report.html"]), Parsed(MARKDOWN.render(files["report.md"])):
        assert "`<i>arm</i>`" in page.text
        assert "b" not in dict(page.elements)


@pytest.mark.slow
def test_names_never_become_an_engines_code(awkward, trivet):
    status, out, err = trivet("check", MODEL, "--seed", "1")
    assert status == 0, out + err
    assert trivet("fit", MODEL, "--engine", "stan", "--seed", "2", "--out", "fit")[0] == 0
    assert trivet("check", MODEL, "--draws", "fit/draws.nc", "--seed", "1")[0] == 0


def test_an_error_message_prints_no_control_characters(study, trivet):
    study.write_model({"y": [1.0, 2.0, 4.0], "\x1b[2Jx": [1.0, 5.0, 2.0]}, "y ~ unknown")
    status, _, err = trivet("check", MODEL)
    assert status == 2
    assert "unknown" in err
    assert err.replace("\n", "").isprintable()


def test_a_terminal_that_lacks_the_letters_still_gets_the_verdict(study):
    study.write_model(
        {"y": demo.rows()["ern_mean"], "불안": demo.rows()["anxiety"]}, "y ~ 0 + Intercept + 불안"
    )
    study.environment["PYTHONIOENCODING"] = "ascii"
    assert study.run(*QUICK, "--seed", "1")[0].startswith("Agree")
    out, _ = study.run(*QUICK, "--seed", "1", "--json")
    assert "b_불안" in json.loads(out)["models"][0]["engines"]["user"]["parameters"]
