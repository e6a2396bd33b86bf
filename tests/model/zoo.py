"""Small models of every family, link and feature, against which each engine holds its density.

All of their priors are proper, so they serve for calibration too.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import special

from trivet import Model, distributions
from trivet.model import FAMILIES

ROWS = 48
LEVELS = list("abcdef")
# It has a negative entry, and a level that the data lack.
KINSHIP = pd.DataFrame(
    np.eye(7) + 0.5 ** abs(np.subtract.outer(range(7), range(7))) * np.outer(*[[1, 1, -1, 1, 1, 1, 1]] * 2),
    index=list("gfedcba"),
    columns=list("gfedcba"),
)
RESPONSES = {
    "gaussian": "y",
    "student": "y",
    "exgaussian": "y",
    "bernoulli": "event",
    "cumulative": "grade",
    "categorical": "kind",
    "beta": "share",
    "zero_inflated_beta": "share0",
    "zero_one_inflated_beta": "share01",
    "hurdle_gamma": "size0",
    "hurdle_lognormal": "size0",
}


@cache
def table(rows=ROWS):
    """The series of `g` are interleaved and out of time order."""
    rng = np.random.default_rng(5)
    x, z, g = rng.normal(0.3, 1, rows), rng.uniform(0, 2, rows), rng.permutation(rows) % len(LEVELS)
    eta = 0.3 * x + rng.normal(0, 0.3, len(LEVELS))[g]
    y, size = 1.5 + eta + rng.normal(0, 0.8, rows), rng.gamma(4, np.exp(0.6 + eta) / 4)
    share, zero = special.expit(eta + rng.normal(0, 0.7, rows)), rng.random(rows) < 0.25
    count = rng.poisson(np.exp(1 + eta + rng.normal(0, 0.3, rows))) * (rng.random(rows) > 0.15)
    latent = (eta + rng.logistic(size=rows)).argsort().argsort()
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "g": np.array(LEVELS)[g],
            "f": np.array(["p", "q", "r"])[np.arange(rows) % 3],
            "time": rng.permutation(rows),
            "y": y,
            "size": size,
            "size0": size * ~zero,
            "share": share,
            "share0": share * ~zero,
            "share01": np.where(zero, share > 0.5, share),
            "count": count,
            "count1": count + 1,
            "n": count + rng.integers(3, 7, rows),
            "event": (latent >= rows // 2) * 1,
            "grade": 1 + latent * 4 // rows,
            "kind": np.array(["large", "medium", "small"])[latent * 3 // rows],
            "error": rng.uniform(0.3, 0.8, rows),
            "w": rng.uniform(0.3, 2, rows) * (np.arange(rows) != 5),
            "right": (rng.random(rows) < 0.3) * 1,
            "side": rng.choice(["none", "left", "right", "interval"], rows, p=[0.55, 0.15, 0.15, 0.15]),
        }
    )


def response(family):
    """The name of a column that suits the family."""
    return RESPONSES.get(family, "count" if FAMILIES[family].response.whole else "size")


def build(formula, family="gaussian", priors=None, rows=ROWS, **options):
    """The model, with a normal prior on whatever would be flat."""
    make = partial(Model, formula, table(rows), family=family, data2={"A": KINSHIP})
    flat = make(priors=priors, **options | {"sample_prior": "no"}).improper
    return make(priors=dict.fromkeys(flat, "normal(0.1, 0.8)") | (priors or {}), **options)


def _left(family, *additions):
    additions = ["trials(n)"] * FAMILIES[family].trials + list(additions)
    return response(family) + (f" | {' + '.join(additions)}" if additions else "")


def _families():
    for name, family in FAMILIES.items():
        yield name, (f"{_left(name)} ~ x + z", name)
        if others := [one.name for one in family.parameters[1:]]:
            sides = ", ".join(f"{other} ~ z" for other in others)
            yield f"{name}, distributional", (f"bf({_left(name)} ~ x, {sides})", name)
        if family.censorable:
            column, whole, share = response(name), family.response.whole, family.response.upper == 1
            end = f"({column} + 1) / 2" if share else f"{column} + 2"
            yield f"{name}, censored", (f"{_left(name, f'cens(side, {end})')} ~ x", name)
            ub = "0.95" if share else f"{column} + 2" if whole else "11"
            lb = (
                ""
                if family.base
                else f"lb = {f'pmin({column}, 2)' if whole else 0.05 if family.response.lower == 0 else -2}, "
            )
            yield f"{name}, truncated", (f"{_left(name, f'trunc({lb}ub = {ub})')} ~ x", name)


def _links():
    for name in ("bernoulli", "cumulative", "gamma", "poisson"):
        for link in FAMILIES[name].parameters[0].links[1:]:
            yield f"{name}({link})", (f"{_left(name)} ~ x", f"{name}({link})")
    for name, link in (
        ("gaussian", "log"),
        ("gaussian", "inverse"),
        ("lognormal", "inverse"),
        ("inverse.gaussian", "log"),
        ("binomial", "probit"),
        ("beta", "cloglog"),
    ):
        yield f"{name}({link})", (f"{_left(name)} ~ x", f"{name}({link})")
    yield "sigma(identity)", ("bf(y ~ x, sigma ~ z)", "gaussian(link_sigma = identity)")
    yield "sigma(softplus)", ("bf(y ~ x, sigma ~ z)", "gaussian(link_sigma = softplus)")
    yield "zi(identity)", ("bf(count ~ x, zi ~ z)", "zero_inflated_poisson(link_zi = identity)")


_PLAIN = "y ~ 0 + Intercept + x + z"
_OTHERS = {
    "thresholds alone": ("grade ~ 1", "cumulative"),
    "thresholds with their own priors": ("grade ~ x", "cumulative", {"Intercept[1]": "normal(-1, 1)"}),
    "cumulative with groups": ("grade ~ x + (1 + x | g)", "cumulative(probit)"),
    "categorical with groups": ("kind ~ x + (1 | g)", "categorical"),
    "categorical with a shared term": ("kind ~ x + (1 | i | g)", "categorical"),
    "groups in sigma": ("bf(y ~ x + (1 | g), sigma ~ z + (1 | g))",),
    "sigma without coefficients": ("bf(y ~ x, sigma ~ 0 + (1 | g))",),
    "shared term": ("bf(y ~ x + (1 + x | i | g), sigma ~ (1 | i | g))",),
    "se and a formula for sigma": ("bf(y | se(error, sigma = TRUE) ~ x, sigma ~ z)",),
    "known covariance": ("y ~ x + (1 | gr(g, cov = A))",),
    "known covariance with slopes": ("count ~ x + (1 + x | gr(g, cov = A))", "poisson"),
    "smooth": ("y ~ x + s(z, k = 6)",),
    "smooth by a factor": ("count ~ f + s(x, by = f, k = 4)", "poisson"),
    "smooth in sigma": ("bf(y ~ x, sigma ~ s(z, k = 5))",),
    "right-censored": ("size | cens(right) ~ x + (1 | g)", "weibull"),
    "truncated below": ("count1 | trunc(lb = 1) ~ x", "poisson"),
    "hurdle, truncated below": ("count1 | trunc(lb = 1) ~ x", "hurdle_poisson"),
    "weights": ("y | weights(w) ~ x + (1 | g)",),
    "weighted categories": ("kind | weights(w) ~ x", "categorical"),
    "every addition": (
        'size | cens(ifelse(side == "left", "none", side), size + 1) + trunc(lb = 0.05) + weights(w + 1) ~ x',
        "lognormal",
    ),
    "ar": ("y ~ x + ar(time, g)",),
    "ar(p = 2) with groups": ("y ~ x + (1 | g) + ar(time, g, p = 2)", "student"),
    "latent ar": ("count ~ x + offset(z / 5) + ar(time, g, p = 2)", "poisson"),
    "stationary ar": ("bf(y ~ x + ar(time, g, cov = TRUE), sigma ~ z)",),
    "stationary latent ar": ("count ~ x + ar(time, g, cov = TRUE)", "poisson"),
    "sum contrasts": ('y ~ C(f, "contr.sum")',),
    "new priors": (
        "y ~ x + z + (1 + x || g)",
        "gaussian",
        {
            "b_x": "double_exponential(0.2, 0.7)",
            "b_z": "logistic(-0.1, 0.6)",
            "sigma": "lognormal(-0.2, 0.6)",
            "sd_g__x": "lognormal(-1, 0.5)",
        },
    ),
    "priors with ranges": (
        "y ~ x + z + (1 | g)",
        "gaussian",
        {
            "b_x": "lognormal(-1, 0.7)",
            "b_z": "uniform(-1, 2)",
            "sigma": "uniform(0.2, 4)",
            "sd": "beta(2, 3)",
        },
    ),
    "bounds": (
        "y ~ x + z + (1 | g)",
        "gaussian",
        {
            "Intercept": "normal(1, 2, lb = 0)",
            "b_x": "normal(0, 1, lb = 0)",
            "b_z": "cauchy(0, 1, ub = 0.5)",
            "sd": "normal(0, 1, lb = 0.1, ub = 2)",
            "sigma": "flat(ub = 5)",
        },
    ),
    "variances": (
        "y ~ 0 + Intercept + (1 | g)",
        "gaussian",
        {"b": "normal(1, 2)", "sigma^2": "inv_gamma(3, 2)", "1/sd^2": "gamma(2, 0.5)"},
    ),
    "log scale": (_PLAIN, "gaussian", {"log(sigma)": "normal(-0.2, 0.6)"}),
    "conjugate": (_PLAIN, "gaussian", {"b": "normal(0.5, 2 * sigma)", "1/sigma^2": "gamma(3, 2)"}),
    "scales with sigma": (
        "y ~ x + z",
        "gaussian",
        {
            "Intercept": "student_t(4, 1, 3 * sigma)",
            "b_x": "normal(0, tau * sigma)",
            "b_z": "double_exponential(0, sigma / 2)",
            "tau^2": "inv_gamma(3, 2)",
        },
    ),
    "horseshoe": ("y ~ x + z + f", "gaussian", {"b": "horseshoe(3, par_ratio = 0.5)"}),
    "horseshoe without sigma": ("event ~ x + z", "bernoulli", {"b": "horseshoe()"}),
    "hurdle with a shared term": ("bf(size0 ~ x + (1 | i | g), hu ~ z + (1 | i | g))", "hurdle_lognormal"),
    "ordinal smooth": ("grade ~ x + s(z, by = f, k = 4) + (1 | g)", "cumulative(probit)"),
    "smooth, ar and sigma": ("bf(y ~ s(x, k = 5) + ar(time, g), sigma ~ z)",),
}

ZOO = {name: cache(partial(build, *case)) for name, case in (*_families(), *_links(), *_OTHERS.items())}
ZOO["prior alone"] = cache(partial(build, "y ~ x + (1 + x | g)", sample_prior="only"))


def harness_density(model, points):
    return distributions.log_likelihood(model, points) + distributions.log_prior(model, points)


def assert_same_density(log_density, model, tolerance=1e-6):
    """Up to a constant."""
    points = distributions.spread_of_points(model, np.random.default_rng(1), 8)
    expected = harness_density(model, points)
    assert np.isfinite(expected).all()
    gaps = log_density(points) - expected
    assert np.ptp(gaps) < tolerance + 1e-10 * abs(expected).max(), gaps
