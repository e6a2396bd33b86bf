"""The harness's densities and simulators against SciPy's."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import special, stats

from trivet import Model, distributions
from trivet.errors import InputError
from trivet.model import Prior, Support

RNG = np.random.default_rng(0)
ROWS = 18
DATA = {name: RNG.normal(1, 1, ROWS) for name in ("y", "x", "z")}
DATA |= {"g": np.arange(ROWS) % 3, "s": RNG.uniform(0.5, 1, ROWS), "count": RNG.poisson(2, ROWS)}
DATA |= {"n": DATA["count"] + 2, "event": np.arange(ROWS) % 2}
PROPER = {"Intercept": "normal(0, 0.5)", "b": "normal(0, 0.5)"}
FAMILIES = [
    ("gaussian", "y ~ x + offset(z)", lambda m, eta, p: stats.norm(eta, p["sigma"])),
    ("gaussian", "y | se(s) ~ x", lambda m, eta, p: stats.norm(eta, m.se)),
    (
        "gaussian",
        "y | se(s, sigma = TRUE) ~ x",
        lambda m, eta, p: stats.norm(eta, np.hypot(m.se, p["sigma"])),
    ),
    ("student", "y ~ x", lambda m, eta, p: stats.t(p["nu"], eta, p["sigma"])),
    ("bernoulli", "event ~ x", lambda m, eta, p: stats.bernoulli(special.expit(eta))),
    (
        "binomial",
        "count | trials(n) ~ x",
        lambda m, eta, p: stats.binom(m.trials.astype(int), special.expit(eta)),
    ),
    ("poisson", "count ~ x + offset(z)", lambda m, eta, p: stats.poisson(np.exp(eta))),
    (
        "negbinomial",
        "count ~ x",
        lambda m, eta, p: stats.nbinom(p["shape"], 1 / (1 + np.exp(eta) / p["shape"])),
    ),
]


def oracle(model, values, distribution):
    eta = values[:, :2] @ model.X.T + (0 if model.offset is None else model.offset)
    return distribution(model, eta, model.columns(values[:, None]))


@pytest.mark.parametrize(("family", "formula", "distribution"), FAMILIES)
def test_likelihoods(family, formula, distribution):
    model = Model(formula, DATA, family=family, priors=PROPER)
    values = np.random.default_rng(1).uniform(0.2, 1.5, (9, len(model.parameters)))
    expected = oracle(model, values, distribution)
    expected = getattr(expected, "logpdf" if family in ("gaussian", "student") else "logpmf")(model.y)
    assert distributions.pointwise_log_likelihood(model, values) == pytest.approx(expected)
    assert distributions.log_likelihood(model, values) == pytest.approx(expected.sum(axis=1))
    assert distributions.log_likelihood(model, values[:1]) == pytest.approx(expected[:1].sum(axis=1))


@pytest.mark.parametrize(("family", "formula", "distribution"), FAMILIES)
def test_simulated_responses(family, formula, distribution):
    model, rng = Model(formula, DATA, family=family, priors=PROPER), np.random.default_rng(2)
    values = rng.uniform(0.2, 1.5, (2000, len(model.parameters)))
    expected, y = oracle(model, values, distribution), distributions.simulate_response(model, values, rng)
    jump = 0 if family in ("gaussian", "student") else expected.pmf(y)
    assert stats.kstest((expected.cdf(y) - jump * rng.random(y.shape)).ravel(), "uniform").pvalue > 1e-4


@pytest.mark.parametrize(
    ("text", "distribution"),
    [
        ("normal(1, 2)", stats.norm(1, 2)),
        ("student_t(4, 1, 2)", stats.t(4, 1, 2)),
        ("cauchy(1, 2)", stats.cauchy(1, 2)),
        ("exponential(3)", stats.expon(scale=1 / 3)),
        ("gamma(2, 0.1)", stats.gamma(2, scale=10)),
        ("inv_gamma(0.4, 0.3)", stats.invgamma(0.4, scale=0.3)),
    ],
)
@pytest.mark.parametrize(("lower", "upper"), [(-np.inf, np.inf), (0, np.inf), (1, np.inf), (0, 1)])
def test_priors_and_their_truncated_quantiles(text, distribution, lower, upper):
    prior, x, levels = Prior.parse(text), np.array([-1, 0.1, 2, 30]), np.array([0.01, 0.5, 0.99])
    assert distributions.prior_log_density(prior, x) == pytest.approx(distribution.logpdf(x))
    quantiles = distributions.prior_quantile(prior, levels, Support(lower, upper))
    start, end = distribution.cdf([lower, upper])
    assert (distribution.cdf(quantiles) - start) / (end - start) == pytest.approx(levels)


@pytest.fixture(scope="module")
def multilevel():
    priors = {"b": "normal(0, tau)", "tau": "gamma(3, 2)", "sd": "exponential(1)", "cor": "lkj(2)"}
    priors |= {"Intercept": "normal(4, 1)", "sigma": "constant(2)"}
    return Model("y ~ x + (1 + x + z | g)", DATA, priors=priors)


def covariance(model, point):
    [term] = model.groups
    a, b, c = (point[name] for name in term.cors)
    correlation, sds = np.array([[1, a, b], [a, 1, c], [b, c, 1]]), [point[name] for name in term.sds]
    return correlation, correlation * np.outer(sds, sds)


def test_the_joint_prior_and_the_predictor_of_a_multilevel_model(multilevel):
    values, [term] = distributions.draw_prior(multilevel, np.random.default_rng(3), 6), multilevel.groups
    expected = []
    for row, eta in zip(values, distributions.linear_predictor(multilevel, values), strict=True):
        point, effects = multilevel.columns(row), row[-9:].reshape(3, 3)
        assert eta == pytest.approx(multilevel.X @ row[:2] + (term.Z * effects[DATA["g"]]).sum(axis=1))
        correlation, spread = covariance(multilevel, point)
        expected.append(
            stats.norm(4, 1).logpdf(row[0] + row[1] * DATA["x"].mean())
            + stats.norm(0, point["tau"]).logpdf(row[1])
            + stats.gamma(3, scale=0.5).logpdf(point["tau"])
            - sum(point[name] for name in term.sds)
            + np.log(np.linalg.det(correlation))
            + stats.multivariate_normal(cov=spread).logpdf(effects).sum()
        )
    assert np.ptp(distributions.log_prior(multilevel, values) - expected) < 1e-7


def test_impossible_points_have_no_prior_density(multilevel):
    values = distributions.draw_prior(multilevel, np.random.default_rng(3), 2)
    values[0, multilevel.parameters.index("tau")] = -1
    values[1, [multilevel.parameters.index(name) for name in multilevel.groups[0].cors]] = -0.9
    assert distributions.log_prior(multilevel, values).tolist() == [-np.inf, -np.inf]


def test_prior_draws(multilevel):
    values = distributions.draw_prior(multilevel, np.random.default_rng(4), 4000)
    columns = multilevel.columns(values)
    squares = [
        row[-3:] @ np.linalg.solve(covariance(multilevel, multilevel.columns(row))[1], row[-3:])
        for row in values
    ]
    for draws, distribution in [
        (values[:, 0] + values[:, 1] * DATA["x"].mean(), stats.norm(4, 1)),
        (values[:, 1] / columns["tau"], stats.norm()),
        (squares, stats.chi2(3)),
        *((columns[name], stats.beta(2.5, 2.5, -1, 2)) for name in multilevel.groups[0].cors),
    ]:
        assert stats.kstest(draws, distribution.cdf).pvalue > 1e-4


def test_a_flat_prior_cant_be_drawn_from():
    with pytest.raises(InputError, match="b_x"):
        distributions.draw_prior(Model("y ~ x", DATA), np.random.default_rng(0), 1)


def test_a_gaussian_model_never_waits_for_scipy_stats_to_import():
    script = (
        "import sys, numpy as np; from trivet import Model, distributions as d\n"
        "model = Model('y ~ 1', {'y': [1, 2, 4]}, priors={'sigma': 'cauchy(0, 1)'})\n"
        "values = d.draw_prior(model, rng := np.random.default_rng(0), 2)\n"
        "d.log_likelihood(model, values), d.log_prior(model, values)\n"
        "d.simulate_response(model, values, rng)\n"
        "assert 'scipy.stats' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
