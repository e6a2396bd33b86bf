import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import xarray

import trivet
from trivet.study.gibbs import Gibbs

FIGURES = {"mean", "sd", "median", "q2.5", "q97.5", "ess_bulk", "ess_tail", "rhat"}
FIGURES |= {f"mcse_{statistic}" for statistic in ("mean", "sd", "q2.5", "q97.5")}
NAMES = "b_Intercept,b_anxiety,b_sex,b_anxiety:sex,sigma"


def test_the_demo_agrees_on_every_engine_and_writes_its_report(run, tmp_path):
    status, document, _ = run("demo", "--seed", 1, "--out", tmp_path)
    assert (status, document["format"], document["verdict"]) == (0, 1, "agree")
    for model in document["models"]:
        assert set(model["engines"]) == {
            "handrolled",
            "textbook",
            "textbook-halfnormal",
            "pymc",
            "stan",
            "exact",
        }
        assert (model["rows"], model["suspects"], model["causes"]) == (81, [], [])
        assert model["resolution"] <= 0.05
        assert all(set(party["parameters"]["sigma"]) == FIGURES for party in model["engines"].values())
    assert document["models"][0]["engines"]["textbook"]["acceptance"]["sigma"] == pytest.approx(
        0.079, abs=0.003
    )
    assert "synthetic" in (tmp_path / "report.html").read_text()


def test_each_verdict_has_its_exit_status(run, model_file, ern, tmp_path):
    rng = np.random.default_rng(1)
    files = [tmp_path / f"chain{number}.csv" for number in range(3)]
    for path in files:
        np.savetxt(path, Gibbs()(ern[2], 3000, rng), delimiter=",")
    check = ["check", model_file, "--engines", "exact", "--seed", 1, "--draws", *files]
    status, document, _ = run(*check, "--names", NAMES)
    assert (status, document["models"][0]["engines"]["user"]["chains"]) == (0, 3)
    assert run(*check, "--names", NAMES, "--burn", 2950)[0] == 3
    status, document, _ = run(*check, "--names", NAMES, "--map", "sigma=sqrt(sigma)")
    assert (status, document["models"][0]["causes"][0]["id"]) == (1, "scale-reported")
    status, document, message = run(*check)
    assert (status, document) == (2, None)
    assert f"--names {NAMES}" in message


def test_a_table_and_a_formula_are_the_same_as_a_model_file(run, model_file):
    priors = ["--prior", "b=normal(0,3)", "--prior", "sigma = cauchy(0, 2.5)"]
    typed = [model_file.with_name("ern.csv"), "--formula", "ern_mean ~ 0 + Intercept + anxiety*sex", *priors]
    first, second = (run("fit", *model, "--seed", 1)[1]["models"][0] for model in ([model_file], typed))
    assert "verdict" not in first
    assert first["engines"]["handrolled"]["parameters"] == second["engines"]["handrolled"]["parameters"]


def test_fit_writes_the_draws_that_python_returns_and_may_replace_them(run, model_file, tmp_path):
    for seed in (1, 2):
        assert (
            run("fit", model_file, "--chains", 2, "--samples", 700, "--seed", seed, "--out", tmp_path)[0] == 0
        )
    with xarray.open_datatree(tmp_path / "draws.nc") as saved:
        assert saved.posterior["b_anxiety:sex"].shape == (2, 700)
        assert saved.posterior.equals(trivet.fit(model_file, chains=2, samples=700, seed=2).posterior)
    assert (
        run("check", model_file, "--engines", "exact", "--draws", tmp_path / "draws.nc", "--seed", 1)[0] == 0
    )


@pytest.mark.slow
def test_a_stan_program_and_a_pymc_model_are_compared_as_parties(run, tmp_path):
    (tmp_path / "mine.stan").write_text(
        "data { real m; } parameters { vector[2] x; } model { x ~ normal(m, 1); }"
        "generated quantities { int k = poisson_rng(3); }"
    )
    (tmp_path / "port.py").write_text(
        "import pymc as pm\n"
        "def build():\n"
        "    with pm.Model() as model:\n"
        "        pm.Normal('x', 1, 1, shape=2)\n"
        "        pm.Poisson('count', 3)\n"
        "    return model\n"
    )
    for mean, expected in ((1, 0), (1.5, 1)):
        (tmp_path / "data.json").write_text(f'{{"m": {mean}}}')
        parties = [tmp_path / "mine.stan", f"{tmp_path / 'port.py'}:build", "--data", tmp_path / "data.json"]
        status, document, message = run(
            "compare", *parties, "--map", "count=k", "--resolution", 0.2, "--seed", 1
        )
        assert status == expected, message
        assert list(document["models"][0]["engines"]["mine"]["parameters"]) == ["x[1]", "x[2]", "k"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--engines", "handroled,exact"], "Did you mean 'handrolled'"),
        (["--alpha", "5"], "--alpha"),
        (["--resolution", "nan"], "--resolution"),
        (["--burn", "100"], "goes with --draws"),
        (["--formula", "y ~ x"], "is a model file"),
        (["--baseline", "absent.json"], "Can't read the baseline"),
    ],
)
def test_bad_options_get_a_message_and_status_2(run, model_file, arguments, message):
    status, document, printed = run("check", model_file, *arguments)
    assert (status, document) == (2, None)
    assert message in printed


def test_help_and_the_plugin_load_nothing_heavy():
    script = (
        "import sys, trivet.pytest_plugin, trivet.cli; trivet.cli.main(['--help']);"
        "assert not {'numpy', 'scipy', 'pandas', 'rich'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_fit_warns_of_a_mean_that_doesnt_exist(run, tmp_path):
    (table := tmp_path / "zeros.csv").write_text("y,x\n1,0\n3,0\n2,0\n5,0\n4,0\n3,0\n1,0\n2,0\n4,0\n2,0\n")
    arguments = "fit", table, "--formula", "y ~ x", "--prior", "sigma=constant(1)", "--seed", 1, "--prior"
    for prior, warned in (("b=cauchy(0, 1)", True), ("b=normal(0, 1)", False)):
        notes = run(*arguments, prior)[1]["models"][0]["notes"]
        assert any("Heavy tails" in note and "b_x" in note for note in notes) == warned


def test_the_ladder_and_sbc_take_a_model_files_path(model_file):
    model = trivet.Model.from_file(model_file)
    for call in (trivet.ladder, partial(trivet.sbc, replications=50, workers=1)):
        assert call(model_file, seed=1).to_dict() == call(model, seed=1).to_dict()
    with pytest.raises(TypeError, match="'out'"):
        trivet.sbc(model, out="folder")
