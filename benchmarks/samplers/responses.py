"""The kinds of generated case: each one's family, and how its response is drawn from η."""

import numpy as np
from scipy.special import expit, gamma

TRIALS = 12
FIRST = ("gaussian", "student", "bernoulli", "poisson", "negbinomial")  # those that every peer has


def _negbinomial(eta, rng):
    return rng.negative_binomial(2, 2 / (2 + np.exp(eta)))


def _beta(eta, rng):
    return rng.beta(8 * expit(eta), 8 * expit(-eta)).clip(1e-9, 1 - 1e-9)


def _weibull(eta, rng):
    return rng.weibull(1.5, len(eta)) * np.exp(eta) / gamma(1 + 1 / 1.5)


def _with_zeros(draw):
    return lambda eta, rng: draw(eta, rng) * (rng.random(len(eta)) > 0.25)


def _above_zero(draw):
    def positive(eta, rng):
        y = draw(eta, rng)
        while (zeros := y == 0).any():
            y[zeros] = draw(eta[zeros], rng)
        return y

    return positive


DRAWS = {
    "gaussian": lambda eta, rng: rng.normal(eta),
    "student": lambda eta, rng: eta + rng.standard_t(4, len(eta)),
    "bernoulli": lambda eta, rng: rng.binomial(1, expit(eta)),
    "poisson": lambda eta, rng: rng.poisson(np.exp(eta)),
    "negbinomial": _negbinomial,
    "lognormal": lambda eta, rng: rng.lognormal(eta),
    "gamma": lambda eta, rng: rng.gamma(3, np.exp(eta) / 3),
    "exponential": lambda eta, rng: rng.exponential(np.exp(eta)),
    "weibull": _weibull,
    "inverse_gaussian": lambda eta, rng: rng.wald(np.exp(eta), 6),
    "exgaussian": lambda eta, rng: rng.normal(eta - 1, 0.7) + rng.exponential(1, len(eta)),
    "beta": _beta,
    "beta_binomial": lambda eta, rng: rng.binomial(TRIALS, _beta(eta, rng)),
    "cumulative": lambda eta, rng: 1 + np.searchsorted([-1, 0, 1, 2], rng.logistic(eta)),
    "categorical": lambda eta, rng: 1 + rng.gumbel([0 * eta, eta, -eta / 2]).argmax(axis=0),
    "zero_one_inflated_beta": lambda eta, rng: np.where(
        rng.random(len(eta)) > 0.25, _beta(eta, rng), rng.integers(2, size=len(eta))
    ),
    "zero_inflated_binomial": _with_zeros(lambda eta, rng: rng.binomial(TRIALS, expit(eta))),
    "probit": lambda eta, rng: 1 * (rng.normal(eta) > 0),
    "distributional": lambda eta, rng: rng.normal(eta, np.exp(eta / 3)),  # sigma has mu's formula too
    "censored": lambda eta, rng: np.minimum(_weibull(eta, rng), 2.5),  # on the right
}
DRAWS |= {f"zero_inflated_{base}": _with_zeros(DRAWS[base]) for base in ("poisson", "negbinomial", "beta")}
DRAWS |= {
    f"hurdle_{base}": _with_zeros(_above_zero(DRAWS[base]))
    for base in ("poisson", "negbinomial", "gamma", "lognormal")
}
# Where a kind's name isn't its family.
FAMILIES = {
    "gamma": "Gamma(log)",
    "beta": "Beta",
    "inverse_gaussian": "inverse.gaussian(log)",
    "probit": "bernoulli(probit)",
    "distributional": "gaussian",
    "censored": "weibull",
}


def kind_of(model):
    """Which of DRAWS a model is like."""
    if "sigma" in model.predictors:
        return "distributional"
    if model.censoring is not None:
        return "censored"
    return "probit" if model.link == "probit" else model.family.replace(".", "_")


def is_first(model):
    return kind_of(model) in (*FIRST, "binomial")
