"""Small generated models, and how well draws mix."""

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import expit

from trivet.model import Model


def generated(
    formula, family="gaussian", priors=None, *, rows=60, groups=6, sd=1.0, intercept=0.0, slope=0.5
):
    """The columns are x, w, the groups g, h (crossed with g) and c (nested in g), se, trials and exposure."""
    rng = np.random.default_rng(7)
    data = {"x": rng.normal(size=rows), "w": rng.normal(size=rows), "g": np.arange(rows) % groups}
    data |= {
        "h": rng.integers(4, size=rows),
        "c": rng.integers(2, size=rows),
        "se": rng.uniform(0.5, 2, rows),
    }
    data |= {"trials": rng.integers(1, 20, rows), "exposure": rng.uniform(0.5, 2, rows)}
    eta = intercept + slope * data["x"] + sd * rng.normal(size=groups)[data["g"]]
    data["y"] = {
        "gaussian": lambda: rng.normal(eta),
        "student": lambda: eta + rng.standard_t(3, rows),
        "bernoulli": lambda: rng.binomial(1, expit(eta)),
        "binomial": lambda: rng.binomial(data["trials"], expit(eta)),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negbinomial": lambda: rng.negative_binomial(20, 20 / (20 + np.exp(eta))),
    }[family]()
    return Model(formula, data, family=family, priors=priors)


def growth(formula, family="gaussian", priors=None, *, groups=12, slope_sd=0.2, noise=0.3):
    """Eight years of each group, with a slope of its own in the year and in a dose of about 500."""
    rng = np.random.default_rng(3)
    g, year = np.divmod(np.arange(8 * groups), 8)
    dose = rng.normal(size=len(g))
    level, per_year, per_dose = rng.normal(size=(3, groups))[:, g]
    eta = level + slope_sd * (per_year * (year - 3.5) + ("dose" in formula) * per_dose * dose)
    y = {
        "gaussian": lambda: rng.normal(eta, noise),
        "student": lambda: eta + noise * rng.standard_t(4, len(g)),
        "poisson": lambda: rng.poisson(np.exp(eta + 2)),
        "bernoulli": lambda: rng.binomial(1, expit(eta)),
    }[family]()
    data = {"y": y, "g": g, "year": 2010 + year, "dose": 500 + 5 * dose, "tiny": 1e-4 * (year - 3.5)}
    return Model(formula, data, family=family, priors=priors)


_YEARS = "y ~ year + (1 + year | g)"
SLOPES = {
    "years": lambda: growth(_YEARS),
    "years with equal slopes": lambda: growth(_YEARS, slope_sd=0),
    "years with two modes": lambda: growth(_YEARS, slope_sd=0.085),
    "years in many groups": lambda: growth(_YEARS, groups=300, slope_sd=0),
    "uncorrelated years": lambda: growth("y ~ year + (1 + year || g)", slope_sd=0.3),
    "years in a term of their own": lambda: growth(
        "y ~ year + (1 | g) + (0 + year | g)", groups=300, slope_sd=0
    ),
    "years and doses": lambda: growth("y ~ year + dose + (1 + year + dose | g)"),
    "years and doses that hardly vary": lambda: growth(
        "y ~ year + dose + (1 + year + dose | g)", slope_sd=0.06
    ),
    "years and their squares": lambda: growth("y ~ year + I(year^2) + (1 + year + I(year^2) | g)"),
    "uncorrelated years and doses": lambda: growth("y ~ year + dose + (1 + year + dose || g)"),
    "tiny units": lambda: growth("y ~ tiny + (1 + tiny | g)", slope_sd=0.12),
    "counts over years": lambda: growth(_YEARS, "poisson"),
    "counts over uncorrelated years": lambda: growth("y ~ year + (1 + year || g)", "poisson"),
    "outcomes over years": lambda: growth(_YEARS, "bernoulli", groups=40, slope_sd=0.8),
    "outliers over years": lambda: growth(_YEARS, "student"),
}


def effective_share(draws):
    """The smallest bulk or tail ESS in [chain, draw, parameter], as a share of the draws."""
    values = np.moveaxis(draws, -1, 0)
    sizes = array_stats.ess(values, method="bulk"), array_stats.ess(values, method="tail", prob=(0.05, 0.95))
    return np.min(sizes) / values[0].size


_NORMAL = {"b": "normal(0, 2)"}
HARD = {
    "three groups": lambda: generated("y ~ x + (1 | g)", groups=3),
    "SDs near zero": lambda: generated("y ~ x + (1 + x | g)", groups=12, sd=0),
    "groups far apart": lambda: generated("y ~ x + (1 | g)", sd=1000),
    "three correlated terms": lambda: generated("y ~ x + (1 + x + w | g)", rows=120, groups=12),
    "eight correlated terms": lambda: generated("y ~ x + (x * w * c | g)", rows=240, groups=12),
    "one group a row": lambda: generated("y ~ x + (1 | g)", rows=30, groups=30),
    "known errors and sigma": lambda: generated("y | se(se, sigma = TRUE) ~ x + (1 | g)"),
    "a spike of a prior": lambda: generated("y ~ x + w + factor(h)", priors={"b": "cauchy(0, 0.05)"}, sd=0),
    "many narrow priors": lambda: generated(
        "y ~ x * w * factor(h)", priors={"b": "cauchy(0, 0.02)"}, sd=0, slope=0.4
    ),
    "more columns than rows": lambda: generated(
        "y ~ x * w * factor(g)", priors={"b": "student_t(3, 0, 0.3)"}, rows=18
    ),
    "narrow priors on log odds": lambda: generated(
        "y ~ x * w * factor(h)", "bernoulli", {"b": "cauchy(0, 0.03)"}, rows=200, sd=0, slope=1
    ),
    "narrow priors beside a learnt one": lambda: generated(
        "y ~ x * w + (1 | g)",
        "poisson",
        {"b": "student_t(3, 0.1, 0.02)", "b_x": "normal(0, tau)", "tau": "gamma(4, 4)"},
    ),
    "many columns": lambda: generated("y ~ x * w * factor(g)", "bernoulli", _NORMAL, rows=200, groups=15),
    "many columns and outliers": lambda: generated(
        "y ~ x * w * factor(g)", "student", _NORMAL, rows=240, groups=10
    ),
    "many columns and groups": lambda: generated(
        "y ~ x * w * factor(g) + (1 | h)", "bernoulli", _NORMAL, rows=200, groups=10
    ),
    "rare events": lambda: generated("y ~ x + w", "bernoulli", _NORMAL, rows=400, intercept=-5, sd=0),
    "rare events in groups": lambda: generated(
        "y ~ x + (1 | g)", "bernoulli", _NORMAL, rows=200, intercept=-4
    ),
    "separation": lambda: generated("y ~ x", "bernoulli", {"b": "normal(0, 10)"}, slope=500),
    "unscaled predictors": lambda: generated("y ~ I(1000 * x + 1e5) + I((1000 * x + 1e5)^2)", "poisson"),
    "a shape with no mean": lambda: generated("y ~ x", "negbinomial", intercept=1, sd=0),
    "nested counts": lambda: generated("y ~ x + offset(log(exposure)) + (1 | g / c)", "poisson", intercept=3),
    "crossed binomial": lambda: generated("y | trials(trials) ~ x + (1 + x || g) + (1 | h)", "binomial"),
    "a learnt prior scale": lambda: generated(
        "y ~ x + w + (1 | g)", "student", {"b": "normal(0, tau)", "tau": "cauchy(0, 1)"}, slope=0
    ),
}
