"""The sampler for any formula model: its density, its coordinates, and its draws."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from trivet.handrolled.chains import generator
from trivet.handrolled.distributional.problem import Problem
from trivet.handrolled.distributional.sampler import DistributionalSampler
from trivet.handrolled.distributional.tuning import Pilot
from trivet.handrolled.engine import Handrolled

import trivet
from tests.handrolled.examples import SLOPES, effective_share
from tests.handrolled.test_families import assert_same_means
from tests.model.zoo import ZOO, assert_same_density, build, harness_density
from trivet import distributions

SEEDS = [1, 2, 3, 4]
# Between them these have every part of the kernel. Each other family or link compiles a loop of its own.
USUAL = [
    *("shared term", "known covariance with slopes", "smooth, ar and sigma", "stationary ar", "latent ar"),
    *("stationary latent ar", "bounds", "priors with ranges", "scales with sigma", "horseshoe", "weights"),
    *(
        "cumulative with groups",
        "categorical with a shared term",
        "gaussian, censored",
        "gaussian, truncated",
    ),
    *("prior alone", "conjugate", "variances", "lognormal"),
]


@pytest.mark.parametrize(
    "name", [name if name in USUAL else pytest.param(name, marks=pytest.mark.slow) for name in ZOO]
)
def test_the_density_is_the_harnesss(name):
    model = ZOO[name]()
    assert_same_density(Handrolled(model).log_density, model)


@pytest.mark.parametrize("name", USUAL)
def test_the_chains_target_is_the_posterior_times_the_jacobian(name):
    model = ZOO[name]()
    pilot, differences = Pilot(Problem(model)), []
    given = np.isin(np.arange(len(model.parameters)), pilot.problem.spreads.shrunk["reported"])

    def look(x):
        draw = np.empty((1, len(model.parameters)))
        chain = pilot.chain(pilot.plan._replace(sweeps=0), x, pilot.local_scales, generator(0))
        return chain.advance(draw), draw[0]

    for x in pilot.trace[::-60, : len(pilot.x)][:3].copy():
        level, point = look(x)
        rises = [(look(x + step)[1] - look(x - step)[1])[~given] for step in 1e-5 * np.eye(len(x))]
        differences.append(level - harness_density(model, point[None])[0] - np.linalg.slogdet(rises)[1])
    assert np.ptp(differences) < 1e-5


@pytest.mark.parametrize("name", USUAL)
def test_short_leaps_keep_the_energy_so_the_slopes_are_right(name):
    pilot = Pilot(Problem(ZOO[name]()))
    plan = pilot.plan._replace(paths=1, leaps=40, sweeps=1)
    chain = pilot.chain(plan, pilot.x, pilot.local_scales, generator(0))
    chain.advance(np.empty((100, len(pilot.problem.model.parameters))))
    assert chain.accepted[1] > (
        80 if name == "stationary ar" else 96
    )  # whose slopes take σ's ratios as fixed


@pytest.mark.parametrize("name", USUAL)
def test_it_mixes(name):
    assert effective_share(Handrolled(ZOO[name]()).sample(SEEDS, 1000).draws[..., :12]) > 0.05


@pytest.mark.parametrize(
    ("arguments", "ends"),
    [
        (
            ("y ~ 0 + x", "gaussian", {"b": "normal(0, 1, ub = 0.2)", "sigma": "uniform(1, 2)"}),
            [(-1.5, 0.2), (1, 2)],
        ),
        (("y | cens(side, y + 1) ~ 1",), [(0.5, 3), (0.3, 2.2)]),
    ],
)
def test_two_parameters_match_quadrature(arguments, ends):
    model = build(*arguments)
    edges = [np.linspace(*own, 201) for own in ends]
    grid = np.stack(np.meshgrid(*((own[1:] + own[:-1]) / 2 for own in edges), indexing="ij"), axis=-1)
    levels = harness_density(model, grid.reshape(-1, 2)).reshape(200, 200)
    masses, draws = np.exp(levels - levels.max()), Handrolled(model).sample(SEEDS, 10_000).draws
    for at in range(2):
        below = np.interp(
            draws[..., at], edges[at], np.r_[0, masses.sum(axis=1 - at).cumsum()] / masses.sum()
        )
        for level in (0.02, 0.5, 0.98):
            hits = 1.0 * (below < level)
            assert abs(hits.mean() - level) < 4 * array_stats.mcse(hits)


def test_the_noise_is_untied_from_the_familys_own_parameter():
    """Among small counts, more of the zeros may be inflation if the intercept is higher."""
    rng, g = np.random.default_rng(0), np.arange(1000) % 5
    y = rng.poisson(np.exp(0.1 * g)) * (rng.random(1000) > 0.3)
    model = trivet.Model("y ~ 1 + (1 | g)", {"y": y, "g": g}, family="zero_inflated_poisson")
    pilot = Pilot(Problem(model))
    chain, trace = (
        pilot.chain(pilot.plan, pilot.x, pilot.local_scales, pilot.rng),
        np.empty((4000, len(pilot.x))),
    )
    chain.advance(draws := np.empty((4000, len(model.parameters))), trace)
    zi = model.columns(draws)["zi"]
    assert np.corrcoef(zi, draws[:, 0] + draws[:, -5:].mean(axis=1))[0, 1] > 0.4
    assert abs(np.corrcoef(zi, trace[:, : pilot.problem.size].T)[0, 1:]).max() < 0.1


def test_the_prior_alone_has_its_own_quantiles():
    priors = {"b_x": "cauchy(1, 2)", "b_z": "lognormal(0, 2)", "sd": "cauchy(0, 1)", "sigma": "gamma(0.5, 1)"}
    model = build("y ~ x + z + (1 | g)", priors=priors, sample_prior="only")
    draws = model.columns(Handrolled(model).sample(SEEDS, 10_000).draws)
    expected = {"b_x": stats.cauchy(1, 2), "b_z": stats.lognorm(2), "sigma": stats.gamma(0.5)}
    for name, distribution in (expected | {"sd_g__Intercept": stats.halfcauchy()}).items():
        for level in (0.005, 0.5, 0.995):
            hits = 1.0 * (draws[name] < distribution.ppf(level))
            assert abs(hits.mean() - level) < 4 * array_stats.mcse(hits) < 0.03


@pytest.mark.slow
@pytest.mark.parametrize("name", ["known covariance", "smooth", "weights", "conjugate", "log scale"])
def test_it_agrees_with_the_exact_posterior(name):
    assert trivet.check(ZOO[name](), engines=["handrolled", "exact"], seed=1).verdict == "agree"


def test_it_weighs_two_modes_as_the_fast_path_does():
    model = SLOPES["years with two modes"]()
    runs = DistributionalSampler(model).sample(SEEDS, 3000), Handrolled(model).sample(SEEDS, 3000)
    assert_same_means(*(1.0 * (run.draws[..., 2:3] > 30) for run in runs))


def test_there_is_no_density_where_a_link_leaves_the_support():
    model = ZOO["sigma(identity)"]()
    points = distributions.spread_of_points(model, np.random.default_rng(0), 1)
    points[0, model.parameters.index("b_sigma_Intercept")] = -50
    assert Handrolled(model).log_density(points)[0] == -np.inf


@pytest.mark.slow
@pytest.mark.parametrize("family", ["beta_binomial", "beta", "gamma"])
def test_a_truncated_density_levels_off_as_its_shape_nears_zero(family):
    left = {"beta_binomial": "count1 | trials(n + 9) + trunc(lb = 1, ub = count1 + 2)"}
    formula = left.get(family, "share | trunc(lb = 0.001, ub = 0.999)") + " ~ 1"
    model = build(formula, "Gamma(log)" if family == "gamma" else family)
    points = np.column_stack([np.zeros(4), [1e-7, 1e-12, 1e-16, 1e-40]])
    assert np.ptp(Handrolled(model).log_density(points) - distributions.log_prior(model, points)) < 1e-3


@pytest.mark.slow
@pytest.mark.parametrize("name", USUAL)
def test_it_agrees_with_stan(name):
    assert (
        trivet.check(ZOO[name](), engines=["handrolled", "stan"], resolution=0.15, seed=1).verdict == "agree"
    )


def test_a_density_that_grows_without_limit_is_evaluated_but_not_sampled():
    rng = np.random.default_rng(0)
    table = {"y": np.minimum(rng.exponential(0.4, 70), 2.5), "late": 1 * (rng.random(70) < 0.3)}
    model = trivet.Model("y | cens(late) + trunc(ub = 3) ~ 1", table)
    engine = Handrolled(model)
    assert_same_density(engine.log_density, model)
    with pytest.raises(trivet.TrivetError, match=r"improper.*an interval that ends at the bound"):
        engine.sample([1], 10)
    mended = trivet.Model("y | cens(2 * late, 3) + trunc(lb = 0, ub = 3) ~ 1", table, family="lognormal")
    assert np.isfinite(Handrolled(mended).sample([1], 10).draws).all()
