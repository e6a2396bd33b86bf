"""Users' own Stan programs and PyMC models as parties."""

import numpy as np
import pytest

import trivet
from trivet.engine import load
from trivet.errors import EngineError, InputError

StanProgram, PyMCProgram = load("stan", "programs"), load("pymc", "programs")
CENTRES = [[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]]
DATA = {"centres": CENTRES, "spread": 1, "wall": 1000}
PROGRAM = """
data { matrix[2, 3] centres; real spread; real wall; }
parameters { matrix[2, 3] m; vector<lower=0>[2] v; }
model {
  v ~ gamma([2, 5]', 1);
  to_vector(m) ~ normal(to_vector(centres), spread);
  if (v[2] > wall) reject("past the wall");
}
generated quantities { int k = bernoulli_rng(0.3); }
"""
NAMES = {f"m[{i},{j}]" for i in (1, 2) for j in (1, 2, 3)} | {"v[1]", "v[2]", "k"}


@pytest.fixture(scope="module")
def stan_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("my models é") / "my model.stan"
    path.write_text(PROGRAM)
    return path


def pymc_model(discrete):
    import pymc as pm

    with pm.Model(coords={"row": ["a", "b"], "column": ["x", "y", "z"]}) as model:
        pm.Normal("m", np.array(CENTRES), dims=("row", "column"))
        pm.Gamma("v", np.array([2, 5]), 1)
        if discrete:
            pm.Bernoulli("k", 0.3)
    return model


def assert_known_means(program):
    run = program.sample([1, 2], 1000, warmup=300)
    means = dict(zip(program.parameters, run.draws.mean(axis=(0, 1)), strict=True))
    expected = {"m[1,3]": 2, "m[2,1]": 3, "m[2,3]": 5, "v[1]": 2, "v[2]": 5}
    assert {name: means[name] for name in expected} == pytest.approx(expected, abs=0.3)
    if "k" in means:
        assert means["k"] == pytest.approx(0.3, abs=0.06)
    short = program.sample([2], 20, warmup=50).draws
    np.testing.assert_array_equal(program.sample([1, 2], 20, warmup=50).draws[1:], short)


@pytest.mark.slow
def test_stan_program_reports_every_variable_by_position(stan_file):
    program = StanProgram(stan_file, DATA)
    assert set(program.parameters) == NAMES
    assert_known_means(program)


def test_divergences_raise_the_target_and_are_still_reported(stan_file):
    run = StanProgram(stan_file, DATA | {"wall": 5}).sample([1, 2], 300, warmup=300)
    assert run.divergences > 0
    assert "0.99" in run.notes[0]


def test_missing_data_is_named(stan_file):
    with pytest.raises(InputError, match=r"--data.*centres"):
        StanProgram(stan_file)
    with pytest.raises(InputError, match="no file"):
        StanProgram(stan_file, stan_file.with_name("absent.json"))


def test_a_syntax_error_gives_its_line(stan_file):
    broken = stan_file.with_name("broken.stan")
    broken.write_text("parameters { real x; }\nmodel { x ~ normal(0, 1) }")
    with pytest.raises(InputError, match="line 2"):
        StanProgram(broken)


@pytest.mark.parametrize("discrete", [pytest.param(False, marks=pytest.mark.slow), True])
def test_pymc_model_reports_every_variable_by_position(discrete):
    program = PyMCProgram(pymc_model(discrete))
    assert set(program.parameters) == NAMES - (set() if discrete else {"k"})
    assert_known_means(program)


def test_only_a_pymc_model_is_taken():
    with pytest.raises(InputError, match="not NoneType"):
        PyMCProgram(None)


@pytest.mark.slow
def test_an_impossible_pymc_model_is_one_message():
    import pymc as pm

    with pm.Model() as model:
        pm.HalfNormal("y", pm.HalfNormal("s"), observed=[-1.0])
    with pytest.raises(EngineError, match="initialization points failed"):
        PyMCProgram(model).sample([1], 10)


@pytest.mark.slow
def test_the_two_languages_are_compared(stan_file):
    parties = {"stan": stan_file, "pymc": pymc_model(discrete=True)}
    options = {"seed": 1, "resolution": 0.15}
    assert trivet.compare(parties, data=DATA, **options).verdict == "agree"
    assert trivet.compare(parties, data=DATA | {"spread": 1.5}, **options).verdict == "disagree"


@pytest.mark.slow
def test_an_edited_include_is_compiled_again(tmp_path):
    (tmp_path / "main.stan").write_text("generated quantities {\n#include part.stan\n}")
    for value in (1, 2):
        (tmp_path / "part.stan").write_text(f"real x = {value};")
        assert StanProgram(tmp_path / "main.stan").sample([1], 5).draws.tolist() == [[[value]] * 5]
