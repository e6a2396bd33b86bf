"""Varying slopes whose posterior has two modes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from trivet.reference.pymc import bridges
from trivet.reference.pymc.tuning import Tuning

import trivet
from tests.nuts import zoo
from trivet import distributions
from trivet.engine import load
from trivet.verdict.summary import summarise

GRID = np.linspace(-3, 9, 4000)
SPAN = bridges.Span([0], np.ones(1), [], near=-1.0, far=6.0, levels=12)


def two_modes(share):
    return np.logaddexp(stats.norm.logpdf(GRID, 0, 0.4), stats.norm.logpdf(GRID, 5, 0.3) + np.log(share))


def exact_draws(log_density, bumps, count=2000):
    raised = log_density + bridges.height(GRID, bumps)
    chances = np.exp(raised - raised.max())
    return np.random.default_rng(1).choice(GRID, count, p=chances / chances.sum())


def surveyed(log_density):
    return bridges.survey(SPAN, lambda bumps, _: np.exp(exact_draws(log_density, bumps))[:, None], None)


def test_a_bridge_fills_the_valley_and_resampling_restores_the_weights():
    log_density = two_modes(3)
    bumps, modes = surveyed(log_density)
    assert np.log(modes).ravel() == pytest.approx([5, 0], abs=0.5)
    between = (GRID > 0) & (GRID < 5)
    assert np.ptp(log_density[between]) > 20
    assert np.ptp((log_density + bridges.height(GRID, bumps))[between]) < 4
    drawn = exact_draws(log_density, bumps, 100_000)
    kept = drawn[bridges.resample(bridges.height(drawn, bumps), 25_000)]
    assert np.mean(kept > 2.8) == pytest.approx(0.75, abs=0.015)


def test_a_negligible_mode_gets_no_bridge_and_no_chain():
    bumps, modes = surveyed(two_modes(1e-15))
    assert len(bumps) == 0
    assert np.log(modes).ravel() == pytest.approx([0], abs=0.5)


def test_only_uncentred_or_badly_scaled_slopes_are_surveyed():
    assert [name for name in zoo.NAMES if Tuning(zoo.model(name)).spans] == ["unscaled slopes"]
    assert Tuning(trivet.Model("y ~ x + (1 + I(x / 1000) | g)", zoo.table())).spans


@pytest.mark.slow
def test_the_modes_have_their_weights(shared):
    model = trivet.Model.from_file(shared / "faults" / "models" / "year_slopes.toml")
    engine = load("pymc")(model)
    draws = engine.sample([1, 2, 3, 4], 5000).draws
    sd = draws[..., model.parameters.index("sd_g__Intercept")]
    table = summarise(("far", "sd"), list(np.stack([sd > 30, sd], axis=-1))).table()
    for name, by_quadrature in {"far": 0.633, "sd": 154.3}.items():
        assert abs(table[name]["mean"] - by_quadrature) < 4 * table[name]["mcse_mean"] < 0.12 * by_quadrature
    points = draws[0, ::50]
    expected = distributions.log_likelihood(model, points) + distributions.log_prior(model, points)
    assert np.ptp(engine.log_density(points) - expected) < 1e-6


@pytest.mark.slow
def test_chains_show_both_modes_where_the_valley_is_too_long_to_cross_often(shared):
    """By quadrature, the far mode has 44% of this posterior."""
    rows = pd.read_csv(shared / "faults" / "models" / "year_slopes.csv")
    time = rows.year - rows.year.mean()
    slopes = (rows.y * time).groupby(rows.g).transform("mean") / np.mean(time**2)
    rows["y"] += 1.7 * (slopes - slopes.mean()) * time
    model = trivet.Model("y ~ year + (1 + year || g)", rows)
    draws = load("pymc")(model).sample([1, 2, 3, 4], 250, warmup=300).draws
    assert 0 < np.mean(draws[..., model.parameters.index("sd_g__Intercept")] > 30) < 1
