"""The general sampler, on densities whose margins are known."""

import math

import numba
import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from trivet.handrolled.general import GeneralSampler, Integer, Interval, Simplex

from tests.handrolled.examples import effective_share
from trivet.errors import EngineError

SEEDS = [1, 2, 3, 4]


def assert_margins(draws, margins):
    """At three quantiles of each margin, the share of draws below is right within Monte Carlo error."""
    for column, margin in zip(np.moveaxis(draws, -1, 0), margins, strict=True):
        for cut in margin.ppf([0.05, 0.5, 0.9]):
            below = (column <= cut).astype(float)
            assert abs(below.mean() - margin.cdf(cut)) <= 4.5 * array_stats.mcse(below) < 0.05


def every_support(values):
    real, positive, negative, within, first, second, third, count, successes = values
    result = -((real - 1e4) ** 2) / (2 * 1e-4) + 2 * math.log(positive) - positive / 50 + negative
    result += math.log(within + 1) + 3 * math.log(3 - within)
    result += -0.5 * math.log(first) + math.log(second) + 4 * math.log(third)
    result += count * math.log(30) - math.lgamma(count + 1)
    return result - math.lgamma(successes + 1) - math.lgamma(6 - successes)


SUPPORTS = [
    Interval(),
    Interval(0),
    Interval(upper=0),
    Interval(-1, 3),
    Simplex(3),
    Integer(0),
    Integer(0, 5),
]


def test_every_support_in_python_and_compiled():
    margins = [stats.norm(1e4, 0.01), stats.gamma(3, scale=50), stats.weibull_max(1), stats.beta(2, 4, -1, 4)]
    margins += [stats.beta(a, 7.5 - a) for a in (0.5, 2, 5)] + [stats.poisson(30), stats.binom(5, 0.5)]
    for log_density in (every_support, numba.njit(every_support)):
        sampler = GeneralSampler(log_density, SUPPORTS)
        draws = sampler.sample(SEEDS, 4000).draws
        assert_margins(draws, margins)
        np.testing.assert_array_equal(sampler.sample(SEEDS[2:3], 4000).draws[0], draws[2])


def test_twelve_correlated_parameters_cost_few_evaluations():
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(12, 12)))[0]
    root = np.geomspace(1e-3, 1e3, 12)[:, None] * rotation * np.geomspace(1e-3, 1, 12)
    inverse, sds = np.linalg.inv(root), np.linalg.norm(root, axis=1)

    def log_density(values):
        standard = inverse @ (values - 5)
        return -standard @ standard / 2

    sampler = GeneralSampler(log_density, [Interval()] * 12)
    draws = sampler.sample(SEEDS, 10_000).draws
    assert_margins(draws, [stats.norm(5, sd) for sd in sds])
    assert sampler.evaluations < 30 * effective_share(draws) * 40_000


def test_a_funnel():
    def log_density(values):
        return -(values[0] ** 2) / 4 - 2 * values[0] - values[1:] @ values[1:] / (2 * math.exp(values[0]))

    draws = GeneralSampler(log_density, [Interval()] * 5).sample(SEEDS, 5000).draws
    draws[..., 1:] /= np.exp(draws[..., :1] / 2)
    assert_margins(draws, [stats.norm(0, math.sqrt(2)), *[stats.norm] * 4])


def test_two_modes_get_their_weights():
    def log_density(values):
        return np.logaddexp(-((values[0] + 4) ** 2) * 2, math.log(3) - (values[0] - 4) ** 2 * 2)

    above = (GeneralSampler(log_density, [Interval()]).sample(SEEDS, 4000).draws[..., 0] > 0).astype(float)
    assert abs(above.mean() - 0.75) < 4 * array_stats.mcse(above) < 0.03


@pytest.mark.parametrize(
    "log_density, supports, message",
    [
        (lambda values: {}["typo"], [Interval()], "undefined"),
        (lambda values: math.nan, [Interval()], "isn't finite"),
        (lambda values: np.log(values[0] + 1) * 0 - values[0] ** 2, [Interval()], "undefined"),
        (lambda values: 0.0, [Interval()], "improper"),
        (lambda values: -np.log(values[0]), [Interval(0)], "improper"),
        (lambda values: -np.log(values[0]) - values[0], [Interval(0)], "improper"),
        (lambda values: -np.log1p(np.exp(-values[0])), [Interval()], "improper"),
        (lambda values: -((values[0] + values[1]) ** 2) - values[2] ** 2, [Interval()] * 3, "improper"),
    ],
)
def test_a_density_that_cannot_be_sampled_says_why(log_density, supports, message):
    with pytest.raises(EngineError, match=message):
        GeneralSampler(log_density, supports).sample(SEEDS, 500)


def test_undefined_points_far_from_any_mass_are_rejected():
    def log_density(values):
        return 30 * np.log(values[0]) - values[0]

    assert_margins(GeneralSampler(log_density, [Interval()]).sample(SEEDS, 4000).draws, [stats.gamma(31)])


def test_a_centred_hierarchy_is_cheap_and_reaches_the_neck():
    def log_density(values):
        mu, tau, effects = values[0], values[1], values[2:]
        return -(mu**2) / 2 - tau - 6 * math.log(tau) - np.sum((effects - mu) ** 2) / (2 * tau**2)

    sampler = GeneralSampler(numba.njit(log_density), [Interval(), Interval(0), *[Interval()] * 6])
    pilot, draws = sampler.evaluations, sampler.sample(SEEDS, 10_000).draws
    assert sampler.evaluations - pilot < 20 * effective_share(draws) * 40_000
    neck = (draws[..., 1] < stats.expon.ppf(0.005)).astype(float)
    assert abs(neck.mean() - 0.005) < 4.5 * array_stats.mcse(neck) < 0.005
    draws[..., 2:] = (draws[..., 2:] - draws[..., :1]) / draws[..., 1:2]
    assert_margins(draws, [stats.norm, stats.expon, *[stats.norm] * 6])


@pytest.mark.parametrize("size, apart", [(1, 25), (2, 12), (6, 5)])
def test_a_mode_away_from_the_origin_is_found_and_weighed(size, apart):
    def log_density(values):
        return np.logaddexp(-values @ values / 2, math.log(0.25) - (values - apart) @ (values - apart) / 2)

    draws = GeneralSampler(log_density, [Interval()] * size).sample(SEEDS, 3000).draws
    far = (draws.mean(axis=2) > apart / 2).astype(float)
    assert abs(far.mean() - 0.2) < 4 * array_stats.mcse(far) < 0.05


def test_a_given_start_leads_to_a_far_mode():
    def log_density(values):
        return np.logaddexp(-(values[0] ** 2) / 2, -((values[0] - 500) ** 2) / 2)

    sampler = GeneralSampler(log_density, [Interval(-1e3)], starts=np.array([[0.0], [501.0]]))
    above = (sampler.sample(SEEDS, 4000).draws[..., 0] > 250).astype(float)
    assert abs(above.mean() - 0.5) < 4 * array_stats.mcse(above) < 0.05
