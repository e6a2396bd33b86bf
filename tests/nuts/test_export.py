"""Exported programs: valid for every kind of model, and the same posterior as the engines'."""

import json
import runpy
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner
from trivet.stan.cmdstan.compiling import compile_text
from trivet.stan.emitter import emit

import trivet
from tests.nuts import zoo
from trivet.cli.export import command
from trivet.engine import load
from trivet.errors import InputError
from trivet.model.exported import Variables
from trivet.runner import columns_of


def exported(model, language, folder):
    for name, text in load(language, "exporters")(model).items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder / ("model.stan" if language == "stan" else "model.py")


def assert_both_load(model, folder):
    stanc = compile_text(emit(zoo.model("plain"))).cmdstan.home / "bin" / "stanc"
    done = subprocess.run([stanc, "--info", exported(model, "stan", folder)], capture_output=True, check=True)
    blocks = json.loads(done.stdout)
    in_stan = {*blocks["parameters"], *blocks["transformed parameters"], *blocks["generated quantities"]}
    built = runpy.run_path(str(exported(model, "pymc", folder)))["model"]()
    in_pymc = {variable.name for variable in (*built.free_RVs, *built.deterministics)}
    reported = {name for name in in_stan if not name.startswith(("bQ", "sdQ", "LQ", "par_sd_", "volume_"))}
    assert reported == {"b"} | {name for name in in_pymc if not name.endswith("__")}  # Stan's may be empty
    assert {name.partition("[")[0] for name in Variables(model).names.values()} <= in_stan
    assert set(blocks["inputs"]) - {"weights"} <= set(json.loads((folder / "model.json").read_text()))


@pytest.mark.parametrize("name", zoo.NAMES)
def test_both_programs_are_valid_and_have_the_same_variables(name, tmp_path):
    assert_both_load(zoo.model(name), tmp_path)


def test_users_text_stays_in_comments(tmp_path):
    levels = ["a\nraise SystemExit", "b\r*/ } #include <x>", '한글 """ coding: rot13']
    table = {"y": np.arange(12.0) % 5, "f": levels * 4, "g": np.repeat(levels, 4)}
    assert_both_load(trivet.Model("y ~ f + (1 | g)", table), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("language", ["stan", "pymc"])
@pytest.mark.parametrize(
    "name",
    [
        "slopes",
        "two ridges",
        "student with errors",
        "fixed correlation",
        "binomial",
        "poisson",
        "negbinomial",
    ],
)
def test_exported_posterior_agrees_with_an_engine(name, language, tmp_path):
    model = zoo.model(name)
    path = exported(model, language, tmp_path)
    given = (path, tmp_path / "model.json") if language == "stan" else (runpy.run_path(str(path))["model"](),)
    runner = trivet.Program(*given).runner
    program = runner.engine(language, [*columns_of(runner.variables), *runner.derived])
    draws = program.sample([1, 2, 3, 4], 10_000).draws
    ours = {name: draws[..., program.parameters.index(own)] for name, own in Variables(model).names.items()}
    theirs = model.columns(load("stan")(model).sample([5, 6, 7, 8], 10_000).draws)
    result = trivet.compare({"export": ours, "engine": {name: theirs[name] for name in ours}}, seed=1)
    assert result.verdict == "agree", result.models[0].sentence


def test_command_prints_or_writes_and_keeps_edits(tmp_path):
    (tmp_path / "t.csv").write_text("y,x\n1,0\n3,1\n2,2\n5,3\n4,5\n")
    arguments = [str(tmp_path / "t.csv"), "--formula", "y ~ x", "--to", "stan"]
    printed = CliRunner().invoke(command, arguments).stdout
    assert "normal_id_glm_lupdf(Y | Xc, Intercept, b, sigma);" in printed
    for _ in range(2):
        assert CliRunner().invoke(command, [*arguments, "--out", str(tmp_path / "out")]).exit_code == 0
    program = tmp_path / "out" / "model.stan"
    assert program.read_text() == printed
    assert json.loads((tmp_path / "out" / "model.json").read_text())["Y"] == [1, 3, 2, 5, 4]

    program.write_text(printed + "// my extension\n")
    assert isinstance(CliRunner().invoke(command, [*arguments, "--out", str(program)]).exception, InputError)
    assert program.read_text().endswith("// my extension\n")
