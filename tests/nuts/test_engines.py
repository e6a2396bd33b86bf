"""The `stan` and `pymc` engines against the harness's density, `handrolled` and brms's results."""

import numpy as np
import pandas as pd
import pytest

import trivet
from tests.nuts import zoo
from trivet import distributions
from trivet.engine import load
from trivet.verdict.summary import summarise

ENGINES = ("stan", "pymc")
# Each compiles once for each structure, so the default tier keeps to a few.
PYMC_QUICK = {"plain", "unscaled", "slopes"}
STAN_QUICK = {"plain"}


def cases(names, quick):
    return [
        pytest.param(engine, name, marks=() if name in quick[engine] else pytest.mark.slow)
        for engine in ENGINES
        for name in names
    ]


@pytest.mark.parametrize(("engine", "name"), cases(zoo.NAMES, {"stan": STAN_QUICK, "pymc": PYMC_QUICK}))
def test_density_is_the_models_up_to_a_constant(engine, name):
    model = zoo.model(name)
    sampler = load(engine)(model)
    points = sampler.sample([1], 12, warmup=30).draws[0]
    assert len(np.unique(points[:, 0])) > 3
    expected = distributions.log_likelihood(model, points) + distributions.log_prior(model, points)
    assert np.ptp(expected) > 0.1
    assert np.ptp(sampler.log_density(points) - expected) < 1e-4  # rounding, at a shape of 1e6


@pytest.mark.parametrize(
    ("engine", "name"), cases(zoo.WELL_BEHAVED, {"stan": STAN_QUICK, "pymc": PYMC_QUICK})
)
def test_draws_agree_with_the_hand_written_sampler(engine, name):
    result = trivet.check(zoo.model(name), engines=[engine, "handrolled"], resolution=0.15, seed=1)
    assert result.verdict == "agree", result.models[0].sentence


@pytest.mark.parametrize("engine", ENGINES)
def test_a_chain_depends_only_on_its_seed(engine):
    sampler = load(engine)(zoo.model("plain"))
    together, alone = sampler.sample([1, 2, 3], 50, warmup=80), sampler.sample([3], 50, warmup=80)
    assert together.draws.shape == (3, 50, 5)
    assert together.warmup.shape == (3, 80, 5)
    np.testing.assert_array_equal(together.draws[2], alone.draws[0])
    assert not np.array_equal(together.draws[0], together.draws[1])


@pytest.mark.parametrize("engine", [pytest.param("stan", marks=pytest.mark.slow), "pymc"])
def test_badly_scaled_predictors_mix_as_well_as_any(engine):
    model = zoo.model("unscaled")
    run = load(engine)(model).sample([1, 2, 3, 4], 500)
    assert run.divergences == 0
    assert (
        min(row["ess_bulk"] for row in summarise(model.parameters, list(run.draws)).table().values()) > 1000
    )


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_every_case_matches_its_outside_reference(engine, shared):
    for path in sorted((shared / "cases").glob("*.toml")):
        model = trivet.Model.from_file(path)
        run = load(engine)(model).sample([1, 2, 3, 4], 5000)
        ours = summarise(model.parameters, list(run.draws)).table()
        for name, theirs in pd.read_csv(path.with_suffix(".ref.csv"), index_col=0).iterrows():
            for statistic in ("mean", "q2.5", "q97.5"):
                error = np.hypot(ours[name][f"mcse_{statistic}"], theirs[f"mcse_{statistic}"])
                # About 400 comparisons, and a quantile's error is itself noisy.
                assert abs(ours[name][statistic] - theirs[statistic]) < 5 * error, (
                    path.stem,
                    name,
                    statistic,
                )
