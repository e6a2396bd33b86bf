"""Exported programs: valid for every kind of model, and the same posterior as the engines'."""

import json
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner
from trivet.stan.cmdstan.compiling import compile_text
from trivet.stan.emitter import emit
from trivet.stan.variables import Variables

import trivet
from tests.nuts import zoo
from trivet.cli.export import command
from trivet.engine import load
from trivet.errors import InputError


def exported(model, folder):
    for name, text in load("stan", "exporters")(model).items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder / "model.stan"


def assert_loads(model, folder):
    stanc = compile_text(emit(zoo.model("plain"))).cmdstan.home / "bin" / "stanc"
    done = subprocess.run([stanc, "--info", exported(model, folder)], capture_output=True, check=True)
    blocks = json.loads(done.stdout)
    in_stan = {*blocks["parameters"], *blocks["transformed parameters"], *blocks["generated quantities"]}
    assert {name.partition("[")[0] for name in Variables(model).names.values()} <= in_stan
    assert set(blocks["inputs"]) <= set(json.loads((folder / "model.json").read_text()))


@pytest.mark.parametrize("name", zoo.NAMES)
def test_the_stan_program_is_valid_and_has_every_parameter(name, tmp_path):
    assert_loads(zoo.model(name), tmp_path)


def test_users_text_stays_in_comments(tmp_path):
    levels = ["a\nraise SystemExit", "b\r*/ } #include <x>", '한글 """ coding: rot13']
    table = {"y": np.arange(12.0) % 5, "f": levels * 4, "g": np.repeat(levels, 4)}
    assert_loads(trivet.Model("y ~ f + (1 | g)", table), tmp_path)


@pytest.mark.slow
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
def test_exported_posterior_agrees_with_an_engine(name, tmp_path):
    model = zoo.model(name)
    program = trivet.Program(exported(model, tmp_path), tmp_path / "model.json")
    result = trivet.check(model, parties={"export": program}, engines="handrolled", resolution=0.2, seed=1)
    assert result.verdict == "agree" and not result.models[0].scope, result.sentence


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


def test_a_plain_table_is_written_again_but_never_replaced(tmp_path):
    (tmp_path / "t.csv").write_text("y,x\n1,0\n3,1\n2,2\n5,3\n4,5\n")
    arguments = [str(tmp_path / "t.csv"), "--formula", "y ~ x", "--to", "pymc", "--out", str(tmp_path)]
    for _ in range(2):
        assert CliRunner().invoke(command, arguments).exit_code == 0
    table = tmp_path / "model_data.csv"
    assert table.read_text().splitlines()[:2] == ['"y","x"', "1.0,0.0"]
    table.write_text("mine")
    assert isinstance(CliRunner().invoke(command, arguments).exception, InputError)
    assert table.read_text() == "mine"
