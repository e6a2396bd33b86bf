"""Calibration of targets that are no formula: three counts, each with a rate of its own."""

import sys

import numpy as np
import pytest

import trivet
from trivet.cli import main
from trivet.errors import InputError

EXPOSURE = np.array([1.0, 2.0, 4.0])
DENSITY = trivet.Density(lambda rate: -rate.sum(), {"rate": "positive[3]"})
SIMULATOR = trivet.Simulator(
    lambda rng: {"rate": rng.gamma(2, size=3)},
    lambda parameters, rng: {"y": rng.poisson(parameters["rate"] * EXPOSURE)},
)
OPTIONS = {"samples": 50, "seed": 1, "workers": 1}


def right(target, samples, rng):
    return {"rate": rng.gamma(2 + target.data["y"], 1 / (1 + EXPOSURE), (samples, 3))}


def forgets_the_priors_rate(target, samples, rng):
    return {"rate": rng.gamma(2 + target.data["y"], 1 / EXPOSURE, (samples, 3))}


def ignores_the_data(target, samples, rng):
    return {"rate": rng.gamma(2, size=(samples, 3))}


def assert_tells_right_from_wrong(target, fit, **options):
    assert trivet.sbc(target, right, **OPTIONS, **options).verdict == "agree"
    options |= OPTIONS | {"replications": 150}
    assert "too high" in trivet.sbc(target, forgets_the_priors_rate, **options).findings["rate[1]"]
    assert list(trivet.sbc(target, ignores_the_data, **options).findings) == [fit]


def test_a_density_with_a_simulator():
    assert_tells_right_from_wrong(DENSITY, "fit to the data", simulator=SIMULATOR)


def test_the_simulators_own_likelihood_is_ranked():
    def log_likelihood(parameters, data):
        return data["y"] * np.log(parameters["rate"]) - parameters["rate"] * EXPOSURE

    simulator = trivet.Simulator(SIMULATOR.parameters, SIMULATOR.data, log_likelihood)
    result = trivet.sbc(DENSITY, ignores_the_data, simulator=simulator, replications=100, **OPTIONS)
    assert list(result.findings) == ["log-likelihood"]


@pytest.mark.parametrize(
    ("sampler", "verdict"),
    [(right, "agree"), (forgets_the_priors_rate, "disagree"), (ignores_the_data, "disagree")],
)
def test_geweke_steps_through_arrays(sampler, verdict):
    def step(target, state, rng):
        assert state["rate"].shape == (3,)
        return {"rate": sampler(target, 1, rng)["rate"][0]}

    options = {"steps": 4, "replications": 200, "resolution": 0.5, "seed": 1, "workers": 1}
    assert trivet.geweke(DENSITY, step, simulator=SIMULATOR, **options).verdict == verdict


def pymc_model(**options):
    import pymc as pm

    with pm.Model() as model:
        rate = pm.Gamma("rate", 2, 1, shape=3, **options)
        pm.Poisson("y", rate * pm.Data("exposure", EXPOSURE), observed=pm.Data("counts", [1, 2, 3]))
    return model


def test_a_pymc_model_simulates_itself():
    import pymc as pm

    assert_tells_right_from_wrong(pymc_model(), "log-likelihood")
    assert trivet.Program(pymc_model()).data["y"].tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="because of the transform of rate"):
        trivet.sbc(pymc_model(transform=pm.distributions.transforms.ordered, initval=[1, 2, 3]), right)


@pytest.mark.slow
def test_a_numpyro_model_simulates_itself():
    numpyro = pytest.importorskip("numpyro")

    def model(exposure, y, penalty=False):
        rate = numpyro.sample("rate", numpyro.distributions.Gamma(2, 1).expand([3]))
        numpyro.sample("counts", numpyro.distributions.Poisson(rate * exposure), obs=y)
        if penalty:
            numpyro.factor("penalty", -rate.sum())

    assert_tells_right_from_wrong(trivet.Program(model, EXPOSURE, np.array([1, 2, 3])), "log-likelihood")
    with pytest.raises(InputError, match="because of the factor, mask or scale of penalty"):
        trivet.sbc(trivet.Program(model, EXPOSURE, np.array([1, 2, 3]), penalty=True), right)


@pytest.mark.slow
def test_a_pymc_model_travels_to_workers_with_every_name_for_its_data():
    def sampler(target, samples, rng):
        assert np.array_equal(target.data["counts"], target.data["y"]) and target.data["exposure"][2] == 4
        return right(target, samples, rng)

    here, there = (trivet.sbc(pymc_model(), sampler, replications=40, seed=1, workers=n) for n in (1, 2))
    assert not there.failed and here.to_dict() == there.to_dict()


@pytest.mark.slow
def test_a_jags_model_and_a_command_from_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = {
        "model.bug": "model { y ~ dbin(p, n); p ~ dunif(0, 1) }",
        "data.R": "y <- 3\nn <- 20",
        "simulate.py": "import trivet\nsimulator = trivet.Simulator(lambda rng: {'p': rng.random()}, "
        "lambda at, rng: {'y': rng.binomial(20, at['p'])})",
        "swapped.py": "import json, random, sys\nseed, count, out, path = sys.argv[1:]\nrandom.seed(seed)\n"
        "data = json.load(open(path)); a, b = 1 + data['n'] - data['y'], 1 + data['y']\n"
        "print('p', *(random.betavariate(a, b) for _ in range(int(count))), sep='\\n', file=open(out, 'w'))",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    command = f"'{sys.executable}' -S swapped.py {{seed}} {{samples}} {{out}} {{data}}"
    options = (
        "--simulator simulate.py:simulator --replications 30 --seed 1 --workers 1 --alpha 0.05 --out sbc"
    )
    assert main(["sbc", "model.bug", "--data", "data.R", "--command", command, *options.split()]) == 1
    assert "JAGS model" in (tmp_path / "sbc/sbc.html").read_text()


@pytest.mark.parametrize(
    ("simulator", "said"),
    [
        (None, "A log density has no way to simulate data. Give --simulator"),
        (right, "The simulator is a function"),
        (trivet.Simulator(lambda rng: {"Rate": 1}, SIMULATOR.data), "no value for rate"),
        (trivet.Simulator(lambda rng: {"rate": 1}, SIMULATOR.data), r"shape \(\), not \(3,\)"),
        (
            trivet.Simulator(lambda rng: {"rate": [1, -1, 1]}, SIMULATOR.data),
            r"rate\[2\] = -1, which is outside",
        ),
        (trivet.Simulator(SIMULATOR.parameters, lambda at, rng: [1]), "return its data by name"),
        (trivet.Simulator(SIMULATOR.parameters, lambda at, rng: at["mu"]), "raised KeyError at line"),
    ],
)
def test_a_bad_simulator_is_named(simulator, said):
    with pytest.raises(InputError, match=said):
        trivet.sbc(DENSITY, right, simulator=simulator)
