"""`trivet ladder`: its output, its page, bad input, the cross-check and the worked example."""

import json
import re
import runpy
from pathlib import Path

import pandas as pd
import pytest

import trivet
from trivet import Model, demo
from trivet.cli import main
from trivet.empirical_bayes import climb
from trivet.errors import InputError

ROOT = Path(__file__).parents[2]
RIDGE = """
data = "ern.csv"
formula = "ern_mean ~ 0 + Intercept + anxiety * sex"
[priors]
b_Intercept = "normal(0, 3)"
b = "normal(0, tau)"
tau = "cauchy(0, 2.5)"
sigma = "cauchy(0, 2.5)"
"""
SCHOOLS = {"y": [28, 8, -3, 7, -1, 1, 18, 12], "se": [15, 10, 16, 11, 9, 11, 10, 18]}


@pytest.fixture
def ridge(tmp_path):
    pd.DataFrame(demo.rows()).to_csv(tmp_path / "ern.csv", index=False)
    (tmp_path / "ridge.toml").write_text(RIDGE)
    return str(tmp_path / "ridge.toml")


def schools(labels="ABCDEFGH"):
    priors = {"Intercept": "normal(0, 5)", "sd": "cauchy(0, 5)"}
    return Model("y | se(se) ~ 1 + (1 | school)", SCHOOLS | {"school": list(labels)}, priors=priors)


def test_json_and_files(ridge, tmp_path, capsys):
    assert main(["ladder", ridge, "--fix", "tau=1", "--json", "--out", str(tmp_path / "out")]) == 0
    document = json.loads(capsys.readouterr().out)
    assert document["format"] == 1
    assert list(document["rungs"]) == ["ml", "map", "ml2", "map2", "full"]
    assert document["rungs"]["map"]["estimates"]["tau"] == 1
    assert document["rungs"]["ml2"]["estimates"]["tau"] == pytest.approx(0.390, abs=1e-3)
    assert json.loads((tmp_path / "out" / "ladder.json").read_text()) == document
    page = (tmp_path / "out" / "ladder.html").read_text()
    assert all(title in page for title in ("Marginal likelihood", "Shrinkage", "Interval widths"))


def test_text(ridge, capsys):
    assert main(["ladder", ridge]) == 0
    assert re.search(r"tau +- +2.500 +0.390 +0.376 +0.728", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--fix", "tua=1"], "Did you mean 'tau'"),
        (["--fix", "b_sex=1"], "isn't a scale"),
        (["--fix", "tau"], "NAME=VALUE"),
        (["--fix", "tau=big"], "a number"),
        (["--fix", "tau=nan"], "finite"),
        (["--fix", "tau=-1"], "at least 0"),
        (["--fix", "sigma=0"], "above 0"),
        (["--fix", "sigma=1e-300"], "less extreme"),
        (["--fix", "tau=1", "--fix", "tau=2"], "two values"),
        (["--engine", "stna"], "Did you mean 'stan'"),
    ],
)
def test_bad_input(ridge, capsys, options, message):
    assert main(["ladder", ridge, *options]) == 2
    assert message in capsys.readouterr().err


def test_fixed_correlations_must_form_a_matrix():
    model = Model("ern_mean ~ 1 + (1 + anxiety + I(anxiety^2) | sex)", demo.rows())
    with pytest.raises(InputError, match="No correlation matrix"):
        trivet.ladder(model, fix={"cor": -0.9})


def test_a_model_beyond_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(climb, "MOST_UNKNOWNS", 8)
    with pytest.raises(InputError, match="Too many"):
        trivet.ladder(schools())


def test_another_program_s_file_is_left_alone(tmp_path):
    (tmp_path / "ladder.json").write_text("mine")
    with pytest.raises(InputError, match="didn't write"):
        trivet.ladder(schools(), out=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_labels_stay_text(tmp_path):
    result = trivet.ladder(schools(["<script>", "\x1b[31m", *"CDEFGH"]), out=tmp_path)
    assert "<script>" not in (tmp_path / "ladder.html").read_text()
    assert "\x1b" not in str(result)
    assert "boundary" in str(result)


def test_the_model_given_the_scales_is_checked_like_any_other(ridge):
    given = trivet.ladder(Model.from_file(ridge)).given("ml2")
    assert given.parameters == given.coefficients
    assert trivet.check(given, engines=["handrolled", "exact"], seed=1).verdict == "agree"


@pytest.mark.slow
def test_the_posterior_given_the_scales_agrees_on_every_engine(ridge, capsys):
    assert main(["ladder", ridge, "--check", "--json", "--seed", "1"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert document["verdict"] == "agree"
    engines = document["check"]["models"][0]["engines"]
    assert set(engines) == {"handrolled", "pymc", "stan", "exact"}
    for name, ends in document["rungs"]["ml2"]["intervals"].items():
        assert engines["exact"]["parameters"][name]["q2.5"] == pytest.approx(ends["q2.5"])


@pytest.mark.slow
def test_the_posterior_given_a_boundary_agrees_on_every_engine():
    assert trivet.ladder(schools(), check=True, seed=1).check.verdict == "agree"


@pytest.mark.slow
@pytest.mark.parametrize("case", ["sleepstudy", "cbpp", "ern3_student"])
def test_real_models_given_their_scales_agree_on_every_engine(shared, case):
    result = trivet.ladder(Model.from_file(shared / "cases" / f"{case}.toml"), check=True, seed=1)
    assert result.check.verdict == "agree", str(result.check)


@pytest.fixture(scope="module")
def study():
    return runpy.run_path(str(ROOT / "examples" / "ladder_coverage.py"))["study"]


def test_the_worked_example_runs(study):
    results = study(groups=5, replications=2, seed=1)
    assert results.shape == (2, 5, 3)
    assert (results[:, 2, 1] < results[:, 4, 1]).all()  # ML-II's intervals are narrower than full Bayes's


@pytest.mark.slow
def test_full_bayes_covers_95_percent_and_empirical_bayes_less(study):
    coverage = study(groups=5, replications=200, seed=2)[:, :, 0]
    mean, error = coverage.mean(axis=0), coverage.std(axis=0) / 200**0.5
    assert abs(mean[4] - 0.95) < 4 * error[4]
    assert mean[2] < 0.95 - 4 * error[2]
