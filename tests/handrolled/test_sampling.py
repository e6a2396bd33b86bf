import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from trivet.handrolled.design import as_regression
from trivet.handrolled.engine import Handrolled
from trivet.handrolled.linear.sampler import LinearSampler
from trivet.handrolled.shrinkage.sampler import ShrinkageSampler
from trivet.handrolled.standardised.problem import Problem
from trivet.handrolled.standardised.tuning import Pilot
from trivet.handrolled.textbook import Textbook, TextbookHalfNormal

import trivet
from tests.handrolled.examples import HARD, SLOPES, effective_share, generated, growth
from trivet import demo, distributions
from trivet.errors import UnsupportedModelError
from trivet.model import Model

SEEDS = [1, 2, 3, 4]
CASES = sorted(path.stem for path in (Path(__file__).parents[3] / "shared" / "cases").glob("*.toml"))


@pytest.mark.parametrize("case", CASES or ["none"])
def test_a_real_case_matches_its_outside_reference(shared, case):
    model = Model.from_file(shared / "cases" / f"{case}.toml")
    draws = Handrolled(model).sample(SEEDS, 4000).draws
    for name, reference in pd.read_csv(shared / "cases" / f"{case}.ref.csv", index_col=0).iterrows():
        values = draws[..., model.parameters.index(name)]
        ours = {"mean": (values.mean(), {"method": "mean"}), "sd": (values.std(), {"method": "sd"})}
        for level in (0.025, 0.975):
            ours[f"q{100 * level}"] = np.quantile(values, level), {"method": "quantile", "prob": level}
        for statistic, (value, method) in ours.items():
            error = np.hypot(reference[f"mcse_{statistic}"], array_stats.mcse(values, **method))
            # About 450 comparisons in all, so 4.8 errors is a false alarm in 1 run in 1,000.
            assert abs(value - reference[statistic]) < 4.8 * error, (name, statistic)


@pytest.mark.parametrize("name", HARD)
def test_it_mixes_where_plain_gibbs_does_not(name):
    assert effective_share(Handrolled(HARD[name]()).sample(SEEDS, 1000).draws) > 0.05


@pytest.mark.parametrize("name", SLOPES)
def test_it_mixes_on_uncentred_and_badly_scaled_slopes(name):
    assert effective_share(Handrolled(SLOPES[name]()).sample(SEEDS, 1000).draws[..., :20]) > 0.05


def test_it_weighs_the_two_modes_of_uncentred_slopes():
    """The effects integrate out, which leaves a sum over a grid of the SDs and their correlation."""
    priors = {"b": "flat", "Intercept": "flat", "sd": "student_t(3, 0, 2.5)", "sigma": "constant(0.3)"}
    model = growth("y ~ year + (1 + year | g)", priors=priors, slope_sd=0.08)
    years, y = np.arange(8) - 3.5, model.y.reshape(-1, 8)
    fits = np.column_stack([y.mean(axis=1), y @ years / (years @ years)])
    scatter = np.cov(fits.T) * (len(y) - 1)
    # The grid is in the SDs and correlation of the level in mid-2013 and the slope.
    level, slope, angle = np.meshgrid(
        np.exp(np.linspace(-2.5, 2, 60)),
        np.exp(np.linspace(-16, 0.5, 900)),
        np.linspace(-9, 9, 90),
        sparse=True,
    )
    both = np.tanh(angle) * level * slope
    a, b = level**2 + 0.3**2 / 8, slope**2 + 0.3**2 / (years @ years)
    squares = (b * scatter[0, 0] - 2 * both * scatter[0, 1] + a * scatter[1, 1]) / (a * b - both**2)
    intercept = np.sqrt(level**2 - 2 * 2013.5 * both + 2013.5**2 * slope**2)
    masses = (a * b - both**2) ** (-(len(y) - 1) / 2) * np.exp(-squares / 2)
    masses *= stats.t.pdf(intercept / 2.5, 3) * stats.t.pdf(slope / 2.5, 3)
    masses *= level**3 * slope / (intercept * np.cosh(angle)) ** 2
    share = masses[intercept > 30].sum() / masses.sum()
    far = Handrolled(model).sample(SEEDS, 10_000).draws[..., model.parameters.index("sd_g__Intercept")] > 30
    assert 0.1 < share < 0.9
    assert abs(far.mean() - share) < 4 * array_stats.mcse(far.astype(float)) < 0.04


@pytest.mark.parametrize("terms", ["(1 + year || g)", "(0 + year | g) + (1 | g)"])
def test_it_weighs_the_two_modes_of_uncorrelated_uncentred_slopes(terms):
    priors = {"b": "flat", "Intercept": "flat", "sd": "student_t(3, 0, 2.5)", "sigma": "constant(0.3)"}
    model = growth(f"y ~ year + {terms}", priors=priors, slope_sd=0.132)
    years, y = np.arange(8) - 3.5, model.y.reshape(-1, 8)
    scatter = np.cov([y.mean(axis=1), y @ years / (years @ years)]) * (len(y) - 1)
    intercept, slope = np.exp(np.meshgrid(np.linspace(-8, 9, 400), np.linspace(-18, 1, 400)))
    a, b = intercept**2 + (2013.5 * slope) ** 2 + 0.3**2 / 8, slope**2 + 0.3**2 / (years @ years)
    both = 2013.5 * slope**2
    squares = (b * scatter[0, 0] - 2 * both * scatter[0, 1] + a * scatter[1, 1]) / (a * b - both**2)
    masses = (a * b - both**2) ** (-(len(y) - 1) / 2) * np.exp(-squares / 2) * intercept * slope
    masses *= stats.t.pdf(intercept / 2.5, 3) * stats.t.pdf(slope / 2.5, 3)
    share = masses[intercept > 30].sum() / masses.sum()
    far = Handrolled(model).sample(SEEDS, 10_000).draws[..., model.parameters.index("sd_g__Intercept")] > 30
    assert 0.1 < share < 0.9
    assert abs(far.mean() - share) < 4 * array_stats.mcse(far.astype(float)) < 0.04


@pytest.mark.slow
@pytest.mark.parametrize("name", HARD)
def test_a_hard_model_agrees_with_stan(name):
    assert (
        trivet.check(HARD[name](), engines=["handrolled", "stan"], resolution=0.1, seed=1).verdict == "agree"
    )


@pytest.mark.parametrize(
    ("formula", "priors", "rows"),
    [
        ("y ~ x * w", {"sigma": "inv_gamma(50, 10)"}, 20),
        ("y ~ x * w * factor(h)", {"sigma": "exponential(1)"}, 10),
        ("y ~ I(x + 1e6) + I(1e-6 * w)", {"b": "flat", "sigma": "flat"}, 12),
        ("I(x + w + 1e-9 * y) ~ x + w", {"sigma": "inv_gamma(5, 20)"}, 8),
        ("y ~ x + I(2 * x)", {"sigma": "constant(2)"}, 20),
        ("y | se(se) ~ x + offset(w)", {}, 20),
        ("y ~ 0 + Intercept", {"b": "normal(6, 0.9)", "sigma": "cauchy(0, 1)"}, 12),
        ("y ~ x + (1 | g)", {}, 24),
        ("y ~ I(x + 2) + w + (1 | g)", {"b_w": "cauchy(0.3, 0.03)", "sigma": "constant(1)"}, 24),
        ("y ~ x + w", {"b": "normal(0, tau)", "tau": "gamma(4, 4)", "b_x": "student_t(2, 0, 0.05)"}, 20),
        ("y ~ x + w", {"b": "normal(0, tau)", "tau": "cauchy(0, 1)"}, 20),
    ],
)
def test_a_gaussian_model_agrees_with_its_exact_posterior(formula, priors, rows):
    intercept = {} if "0 +" in formula else {"Intercept": "normal(1, 3)"}
    model = generated(formula, priors={"b": "normal(0.5, 1)"} | intercept | priors, rows=rows)
    assert trivet.check(model, engines=["handrolled", "exact"], seed=1).verdict == "agree"


@pytest.mark.parametrize("sampler", ["Gibbs", "stand-ins"])
@pytest.mark.parametrize(
    ("formula", "priors", "rows"),
    [
        ("y ~ I(x + 5) + w", {"b": "cauchy(-0.2, 0.08)"}, 14),
        ("y ~ x + I(x + 0.1 * w)", {"b": "student_t(4, 1, 0.5)", "sigma": "gamma(20, 10)"}, 30),
        ("y ~ I(x + w) * factor(c)", {"b": "normal(1, 0.2)", "b_factorc1": "student_t(4, 2, 0.3)"}, 30),
        (
            "y ~ x + w + se",
            {"b": "student_t(4, 0, 0.3)", "b_w": "normal(1, 0.1)", "Intercept": "normal(2, 0.3)"},
            40,
        ),
        ("y | se(se) ~ x + w", {"b": "student_t(2, 0, 0.1)"}, 30),
        ("y ~ x + w", {"b_x": "cauchy(0, 0.1)", "Intercept": "cauchy(2, 0.2)", "sigma": "constant(2)"}, 30),
        ("y ~ x * w * factor(c)", {"b_x": "cauchy(0, 0.2)", "b": "normal(0, 1)"}, 9),
    ],
)
def test_each_way_with_student_priors_agrees_with_the_exact_posterior(sampler, formula, priors, rows):
    model = generated(formula, priors={"Intercept": "normal(1, 3)"} | priors, rows=rows)
    regression = as_regression(model)
    gibbs = ShrinkageSampler(regression)
    chosen = gibbs if sampler == "Gibbs" else LinearSampler(regression, gibbs.pilot)

    def draw(model, samples, rng):
        return chosen.sample([rng.integers(2**32)], samples).draws[0]

    assert trivet.check(model, engines=["exact"], sampler=draw, seed=1).verdict == "agree"


def test_it_finds_a_narrow_priors_peak_far_from_the_data():
    noise = np.resize([1.0, -1], 100)
    priors = {"b": "cauchy(0, 1e-5)", "sigma": "constant(1)"}
    draws = (
        Handrolled(Model("y ~ 0 + Intercept", {"y": 0.5 + noise}, priors=priors)).sample(SEEDS, 5000).draws
    )
    grid = 1e-5 * np.sinh(np.linspace(-13, 13, 100_001))
    masses = np.exp(-50 * (grid - 0.5) ** 2) / np.hypot(grid, 1e-5)
    assert np.mean(draws < 0.1) == pytest.approx(masses[grid < 0.1].sum() / masses.sum(), abs=0.03)


def test_a_narrow_prior_on_log_odds_matches_quadrature():
    model = generated("y ~ 0 + x", "bernoulli", {"b": "cauchy(0, 0.03)"}, sd=0, slope=1)
    grid = 0.03 * np.sinh(np.linspace(-6, 6, 2001))
    log_masses = distributions.log_likelihood(model, grid[:, None]) - np.log(np.hypot(grid, 0.03))
    masses = np.exp(log_masses - log_masses.max())
    below = np.interp(
        Handrolled(model).sample(SEEDS, 20_000).draws[..., 0], grid, masses.cumsum() / masses.sum()
    )
    assert abs(below.mean() - 0.5) < 4 * array_stats.mcse(below) < 0.02


@pytest.mark.slow
def test_many_columns_move_along_a_path_and_agree_with_stan():
    model = HARD["many columns and outliers"]()
    assert list(Handrolled(model).sample([1], 10).acceptance) == ["coefficients", "scales"]
    assert trivet.check(model, engines=["handrolled", "stan"], resolution=0.15, seed=1).verdict == "agree"


@pytest.mark.parametrize("name", ["nested counts", "crossed binomial", "a learnt prior scale"])
def test_the_clusters_gains_add_up_to_the_change_in_the_log_density(name):
    model = HARD[name]()
    pilot, draws = Pilot(Problem(model)), np.empty((20, len(model.parameters)))
    plan = pilot.plan._replace(steps=0, slice_rate=0.0, jumps=0)
    carried = pilot.chain(plan, pilot.x, pilot.noise, pilot.rng).advance(draws)
    assert (draws[0] != draws[-1]).any()
    assert carried == pytest.approx(
        pilot.chain(plan, pilot.x, pilot.noise, pilot.rng).advance(draws[:0]), abs=1e-8
    )


def test_a_model_needs_no_coefficient_and_no_learnt_scale():
    model = generated("y ~ 0 + (1 | g)", priors={"sd": "constant(1)", "sigma": "constant(1)"})
    draws = Handrolled(model).sample(SEEDS, 5000).draws.reshape(-1, 6)
    np.testing.assert_allclose(
        draws.mean(axis=0), np.bincount(model.groups[0].index, model.y) / 11, atol=0.011
    )


@pytest.mark.parametrize("engine", ["textbook", "textbook-halfnormal"])
def test_a_textbook_sampler_agrees_with_the_exact_posterior(engine):
    centred = generated("y ~ I(x + 3)", priors={"Intercept": "normal(1, 0.2)", "b": "normal(0, 1)"})
    assert trivet.check([demo.models()[2], centred], engines=[engine, "exact"], seed=1).verdict == "agree"


def test_the_textbook_sampler_accepts_as_expected_and_keeps_its_warm_up():
    run = Textbook(demo.models()[0]).sample(SEEDS, 50_000)
    assert run.acceptance["sigma"] == pytest.approx(0.079, abs=0.003)
    assert run.warmup.shape == (4, 2000, 3)
    assert (run.warmup[:, 0, -1] == 1).any()  # it starts at 1, and seldom moves at once


@pytest.mark.parametrize(
    ("arguments", "reason"), [(("y ~ x",), "normal or flat priors"), (("y ~ x", "poisson"), "only Gaussian")]
)
def test_the_textbook_samplers_refuse_other_models(arguments, reason):
    with pytest.raises(UnsupportedModelError, match=reason):
        TextbookHalfNormal(generated(*arguments))


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs to choose its cores")
@pytest.mark.parametrize("arguments", [("y ~ x",), ("y ~ x + (1 | g)",), ("y ~ x + (1 | g)", "poisson")])
def test_a_chain_depends_on_its_seed_alone(arguments):
    model, cores = generated(*arguments), os.sched_getaffinity(0)
    together = Handrolled(model).sample(SEEDS, 10_000).draws
    os.sched_setaffinity(0, {min(cores)})
    try:
        alone = Handrolled(model).sample(SEEDS[2:3], 10_000).draws
    finally:
        os.sched_setaffinity(0, cores)
    np.testing.assert_array_equal(alone[0], together[2])
    assert not np.isin(together[0], together[1]).any()


_SCALING = """
import sys, time
from tests.handrolled.examples import generated
from trivet.handrolled.engine import Handrolled

Handrolled(generated("y ~ x + (1 | g)"))
# getrusage's peak would include that of the process which started this one.
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
before, rows = peak(), int(sys.argv[1])
model = generated("y ~ x + w + (1 | g)", rows=rows, groups=rows // 100)
start = time.process_time()
draws = Handrolled(model).sample([1, 2, 3, 4], 1000).draws
print(time.process_time() - start, peak() - before, peak(), *draws[..., :5].mean(axis=(0, 1)))
"""


@pytest.mark.slow
def test_a_million_rows_fit_in_two_gigabytes_and_grow_linearly():
    def run(rows):
        command = [sys.executable, "-c", _SCALING, str(rows)]
        return [
            float(word) for word in subprocess.check_output(command, cwd=Path(__file__).parents[2]).split()
        ]

    run(1000)  # compiles, which takes memory of its own
    (tenth_seconds, tenth_growth, *_), (seconds, growth, peak, *means) = run(100_000), run(1_000_000)
    assert peak < 2e9
    assert seconds < 15 * tenth_seconds
    assert growth < 15 * tenth_growth
    np.testing.assert_allclose(means, [0, 0.5, 0, 1, 1], atol=0.04)
