"""Small models that between them use every feature, and the geometries that trouble NUTS."""

from functools import cache
from pathlib import Path

import numpy as np

from trivet.model import Model


def table(rows=120):
    rng = np.random.default_rng(7)
    at = np.arange(rows)
    x, w = rng.normal(size=(2, rows))
    g, h, few = at % 12, rng.integers(0, 7, rows), at % 3
    u = rng.normal(size=(12, 3))[g]
    eta = 0.3 + 0.5 * x + 0.8 * u[:, 0]
    trials = rng.integers(1, 15, rows)
    return {
        "x": x,
        "w": w,
        "year": 1990.0 + at // 4,
        "income": rng.lognormal(11, 0.5, rows),
        "g": g,
        "h": h,
        "few": few,
        "pair": at // 2,
        "row": at,
        "se": rng.uniform(0.5, 1.5, rows),
        "time": rng.uniform(1, 4, rows),
        "trials": trials,
        "y": eta + 0.6 * u[:, 1] * x + 0.7 * rng.normal(size=7)[h] + rng.normal(size=rows),
        "noise": rng.normal(size=rows),
        "sharp": 1e6 + 1e4 * (rng.normal(size=3)[few] + 0.01 * rng.normal(size=rows)),
        "heavy": eta + rng.standard_t(2, rows),
        "event": rng.binomial(1, 1 / (1 + np.exp(-eta))),
        "rare": (at % 40 == 0).astype(int),
        "wins": rng.binomial(trials, 1 / (1 + np.exp(-eta))),
        "count": rng.poisson(np.exp(eta)),
        "many": rng.poisson(np.exp(eta + 7)),
        "lumpy": rng.poisson(np.exp(eta + 1) * rng.gamma(2, 0.5, rows)),
    }


WEAK = {"b": "normal(0, 3)"}
_MODELS = {
    "plain": (
        "y ~ x * w",
        "gaussian",
        {"b_x": "cauchy(1, 2)", "b_w": "normal(1, 0.3)", "sigma": "gamma(2, 1)"},
    ),
    "unscaled": ("y ~ 0 + Intercept + year + I(year^2) + income", "gaussian", {"sigma": "inv_gamma(2, 3)"}),
    "offset": ("y ~ 1 + offset(time)", "gaussian", {"sigma": "normal(1, 0.5)"}),
    "known sigma": ("y ~ x", "gaussian", {"sigma": "constant(1.5)"}),
    "ridge": ("noise ~ x * w + time", "gaussian", {"b": "normal(0, tau)", "tau": "cauchy(0, 1)"}),
    "two ridges": (
        "y ~ x * w + time",
        "gaussian",
        {
            "b": "normal(0.2, tau)",
            "b_time": "normal(0, lam)",
            "Intercept": "normal(0, lam)",
            "tau": "exponential(1)",
            "lam": "normal(0, 2)",
        },
    ),
    "fixed ridge": ("y ~ x * w", "gaussian", {"b": "normal(0, tau)", "tau": "constant(0.1)"}),
    "student": ("heavy ~ x", "student", {}),
    "student with errors": ("heavy | se(se, sigma = TRUE) ~ x", "student", {"nu": "exponential(0.2)"}),
    "meta-analysis": ("y | se(se) ~ x + (1 | row)", "gaussian", {}),
    "bernoulli": ("event ~ x + income", "bernoulli", {}),
    "rare": ("rare ~ x + w", "bernoulli", WEAK),
    "binomial": ("wins | trials(trials) ~ x + (1 | g)", "binomial", {}),
    "binary pairs": ("event ~ x + (1 | pair)", "bernoulli", WEAK),
    "poisson": ("count ~ x + offset(log(time)) + (1 | g)", "poisson", {}),
    "large counts": ("many ~ x + (1 | g)", "poisson", {}),
    "negbinomial": ("lumpy ~ x + (1 + x || g)", "negbinomial", {}),
    "no overdispersion": ("many ~ x + factor(g)", "negbinomial", {}),
    "intercepts": ("y ~ x + (1 | g)", "gaussian", {}),
    "no group effect": ("noise ~ x + (1 | g)", "gaussian", {}),
    "three sharp groups": ("sharp ~ x + (1 | few)", "gaussian", {}),
    "pairs": ("y ~ x + (1 | pair)", "gaussian", {}),
    "effects alone": ("y ~ 0 + (1 | g)", "gaussian", {}),
    "slopes": ("y ~ x + (1 + x | g)", "gaussian", {"cor": "lkj(2)"}),
    "unscaled slopes": ("y ~ year + (1 + year | g)", "gaussian", {}),
    "three columns": ("y ~ x + w + (1 + x + w | g)", "gaussian", {"cor": "lkj(1.5)"}),
    "fixed correlation": (
        "y ~ x + (1 + x | g)",
        "gaussian",
        {"cor_g__Intercept__x": "constant(0.4)", "sd_g__x": "constant(0.5)"},
    ),
    "boundary": (
        "y ~ x + w + (1 + x | g) + (1 | h)",
        "gaussian",
        {
            "cor_g__Intercept__x": "constant(-0.999)",
            "sd_h__Intercept": "constant(1e-6)",
            "b_w": "normal(0, tau)",
            "tau": "constant(0.5)",
        },
    ),
    "nested": ("y ~ x + (1 | few/g)", "gaussian", {}),
    "crossed": ("y ~ x + (1 | g) + (1 | h)", "gaussian", {}),
    "crossed counts": ("count ~ x + (1 + x | g) + (1 | h)", "poisson", WEAK),
}
NAMES = tuple(_MODELS)
# An uncentred predictor with varying slopes makes a curved ridge, on which NUTS diverges.
WELL_BEHAVED = tuple(name for name in NAMES if name != "unscaled slopes")
ROOT = Path(__file__).parents[2]


@cache
def model(name):
    formula, family, priors = _MODELS[name]
    return Model(formula, table(), family=family, priors=priors, name=name)
