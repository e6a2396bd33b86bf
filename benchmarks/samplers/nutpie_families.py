"""The likelihoods of the later kinds of case, from PyMC's own distributions."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from .responses import TRIALS, kind_of


def _beta_with_ends(y, eta, phi, zi, coi=None):
    """PyMC has no distribution for these, so the rows are split."""
    between = (y > 0) & (y < 1)
    pm.Bernoulli("end", zi, observed=~between)
    if coi is not None:
        pm.Bernoulli("one", coi, observed=y[~between])
    pm.Beta("y", mu=pt.sigmoid(eta[between]), nu=phi, observed=y[between])


def _censored_weibull(y, censored, eta, shape):
    scale = pt.exp(eta - pt.gammaln(1 + 1 / shape))
    pm.Weibull("y", shape, scale[~censored], observed=y[~censored])
    if censored.any():
        pm.Potential("survivors", -((y[censored] / scale[censored]) ** shape))


def _hurdle(y, hu, positive):
    """`positive` gives the distribution of the rows that it is given."""
    pm.Bernoulli("zero", hu, observed=y == 0)
    distribution = positive(y > 0)
    pm.Potential("y", pm.logp(distribution, y[y > 0]))
    if distribution.dtype.startswith("int"):
        pm.Potential("above zero", -pt.log1mexp(pm.logp(distribution, 0)))


def observe(model, etas, thresholds, scales):
    y, eta, mean = model.y, etas[0], pt.exp(etas[0])
    sigma, shape, phi, beta, zi, hu = map(scales.get, ("sigma", "shape", "phi", "beta", "zi", "hu"))
    censored = np.zeros(len(y), bool) if model.censoring is None else model.censoring == 1
    {
        "lognormal": lambda: pm.LogNormal("y", eta, sigma, observed=y),
        "gamma": lambda: pm.Gamma("y", shape, shape * pt.exp(-eta), observed=y),
        "exponential": lambda: pm.Exponential("y", pt.exp(-eta), observed=y),
        "weibull": lambda: _censored_weibull(y, censored, eta, shape),
        "censored": lambda: _censored_weibull(y, censored, eta, shape),
        "inverse_gaussian": lambda: pm.Wald("y", mean, shape, observed=y),
        "exgaussian": lambda: pm.ExGaussian("y", eta - beta, sigma, nu=beta, observed=y),
        "beta": lambda: pm.Beta("y", mu=pt.sigmoid(eta), nu=phi, observed=y),
        "beta_binomial": lambda: pm.BetaBinomial(
            "y", n=TRIALS, alpha=pt.sigmoid(eta) * phi, beta=pt.sigmoid(-eta) * phi, observed=y
        ),
        "cumulative": lambda: pm.OrderedLogistic("y", eta, thresholds, compute_p=False, observed=y - 1),
        "categorical": lambda: pm.Categorical("y", logit_p=pt.stack([0 * eta, *etas], 1), observed=y - 1),
        "probit": lambda: pm.Bernoulli("y", pm.math.invprobit(eta), observed=y),
        "distributional": lambda: pm.Normal("y", eta, pt.exp(etas[1]), observed=y),
        "zero_inflated_poisson": lambda: pm.ZeroInflatedPoisson("y", 1 - zi, mean, observed=y),
        "zero_inflated_negbinomial": lambda: pm.ZeroInflatedNegativeBinomial(
            "y", 1 - zi, mu=mean, alpha=shape, observed=y
        ),
        "zero_inflated_binomial": lambda: pm.ZeroInflatedBinomial(
            "y", 1 - zi, TRIALS, pt.sigmoid(eta), observed=y
        ),
        "zero_inflated_beta": lambda: _beta_with_ends(y, eta, phi, zi),
        "zero_one_inflated_beta": lambda: _beta_with_ends(y, eta, phi, scales["zoi"], scales["coi"]),
        "hurdle_poisson": lambda: _hurdle(y, hu, lambda rows: pm.Poisson.dist(mean[rows])),
        "hurdle_negbinomial": lambda: _hurdle(
            y, hu, lambda rows: pm.NegativeBinomial.dist(mean[rows], shape)
        ),
        "hurdle_gamma": lambda: _hurdle(y, hu, lambda rows: pm.Gamma.dist(shape, shape / mean[rows])),
        "hurdle_lognormal": lambda: _hurdle(y, hu, lambda rows: pm.LogNormal.dist(eta[rows], sigma)),
    }[kind_of(model)]()
