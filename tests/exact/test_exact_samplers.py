"""Textbook Gibbs samplers and MCMCpack's, run as their users run them and checked against an engine."""

import subprocess

import numpy as np
import pytest

import trivet

REGRESS = """
d <- MASS::birthwt[, c("bwt", "age", "smoke")]
write.csv(d, "births.csv", row.names = FALSE)
fit <- function(...) MCMCpack::MCMCregress(bwt ~ age + smoke, d, mcmc = 40000, ...)
saveRDS(fit(), "default.rds")
saveRDS(fit(b0 = c(2700, 0, -100), B0 = diag(c(1e-6, 0.01, 1e-4)), c0 = 10, d0 = 4.5e6), "informed.rds")
"""
INFORMED = {"b_Intercept": "normal(2700, 1000)", "b_age": "normal(0, 10)", "b_smoke": "normal(-100, 100)"}


@pytest.mark.r
def test_mcmcregress_agrees_under_its_own_priors_alone(rscript, tmp_path):
    subprocess.run([rscript, "-e", REGRESS], cwd=tmp_path, check=True)
    priors = {
        "default": {"sigma^2": "inv_gamma(0.0005, 0.0005)"},
        "informed": INFORMED | {"1/sigma^2": "gamma(5, 2.25e6)"},
    }
    for name, own in priors.items():
        model = trivet.Model("bwt ~ 0 + Intercept + age + smoke", tmp_path / "births.csv", priors=own)
        for saved in priors:
            result = trivet.check(model, draws=tmp_path / f"{saved}.rds", engines=["exact"], seed=1)
            assert result.verdict == ("agree" if saved == name else "disagree"), result.models[0].sentence


PROBIT = """
d <- MASS::birthwt[, c("low", "age", "smoke")]
write.csv(d, "births.csv", row.names = FALSE)
fit <- function(...) MCMCpack::MCMCprobit(low ~ age + smoke, d, mcmc = 100000, ...)
saveRDS(fit(), "default.rds")
saveRDS(fit(b0 = c(0, 0, 0.2), B0 = diag(c(1, 400, 16))), "informed.rds")
"""


@pytest.mark.r
def test_mcmcprobit_agrees_under_its_own_priors_alone(rscript, tmp_path):
    subprocess.run([rscript, "-e", PROBIT], cwd=tmp_path, check=True)
    informed = {"b_Intercept": "normal(0, 1)", "b_age": "normal(0, 0.05)", "b_smoke": "normal(0.2, 0.25)"}
    priors, formula = {"default": {}, "informed": informed}, "low ~ 0 + Intercept + age + smoke"
    for name, own in priors.items():
        model = trivet.Model(formula, tmp_path / "births.csv", family="bernoulli(probit)", priors=own)
        for saved in priors:
            result = trivet.check(model, draws=tmp_path / f"{saved}.rds", engines=["handrolled"], seed=1)
            assert result.verdict == ("agree" if saved == name else "disagree"), result.models[0].sentence


@pytest.mark.slow
@pytest.mark.parametrize(("slip", "verdict"), [(0, "agree"), (1, "disagree")])
def test_hoffs_hierarchical_sampler(slip, verdict):
    """The sampler and priors of his schools example. The slip counts one group too few."""
    rng, m, n = np.random.default_rng(0), 8, 12
    y = rng.normal(rng.normal(48, 5, (m, 1)), 9, (m, n))
    priors = {"Intercept": "normal(50, 5)", "1/sigma^2": "gamma(0.5, 50)", "1/sd^2": "gamma(0.5, 50)"}
    model = trivet.Model(
        "y ~ 1 + (1 | school)", {"y": y.ravel(), "school": np.arange(m).repeat(n)}, priors=priors
    )

    def gibbs(model, samples, rng):
        mu, tau2, sigma2, draws = y.mean(), y.mean(axis=1).var(), y.var(), []
        for _ in range(samples + 100):
            variance = 1 / (n / sigma2 + 1 / tau2)
            theta = rng.normal(variance * (y.sum(axis=1) / sigma2 + mu / tau2), variance**0.5)
            sigma2 = 1 / rng.gamma((1 + m * n) / 2, 2 / (100 + np.sum((y.T - theta) ** 2)))
            variance = 1 / (m / tau2 + 1 / 25)
            mu = rng.normal(variance * (theta.sum() / tau2 + 50 / 25), variance**0.5)
            tau2 = 1 / rng.gamma((1 + m - slip) / 2, 2 / (100 + np.sum((theta - mu) ** 2)))
            draws.append([mu, tau2**0.5, sigma2**0.5, *(theta - mu)])
        return dict(zip(model.parameters, np.transpose(draws[100:]), strict=True))

    result = trivet.check(model, sampler=gibbs, engines=["exact"], resolution=0.1, seed=1)
    assert result.verdict == verdict, result.models[0].sentence
