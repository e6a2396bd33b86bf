"""The compiled engine on models that each combine several features, and between them use every Op."""

import numpy as np
import pytest

import trivet
from tests.model.zoo import assert_same_density, build
from trivet.engine import load

COMBINED = {
    "censored hurdle": (
        "bf(size0 | cens(side, size0 + 2) ~ x + s(z, k = 5) + (1 | i | g), hu ~ z + (1 | i | g))",
        "hurdle_gamma",
        {"b_x": "normal(0, 1, lb = -0.2)", "sd": "normal(0, 1)"},
    ),
    "ordinal horseshoe": (
        "bf(grade ~ x + f + (1 | gr(g, cov = A)), disc ~ 0 + z)",
        "cumulative(cloglog)",
        {"b": "horseshoe(3)", "b_disc_z": "normal(0, 0.3)"},
    ),
    "truncated series": (
        "count1 | trunc(lb = 1) + weights(w) ~ x + ar(time, g)",
        "negbinomial(squareplus)",
        {"log(shape)": "normal(2, 0.5)", "sderr": "normal(0, 0.5)"},
    ),
    "prior alone": ("y ~ x + s(z, k = 4) + (1 | g)", "gaussian", {"sd": "exponential(1)"}),
    "categories": ("kind ~ x + (1 | g)", "categorical", {"1/sd^2": "gamma(3, 1)"}),
    "inverse link": ("I(1000 * size) ~ x + z", "Gamma", {"shape": "uniform(0.5, 30)"}),
    "censored trials": (
        "count | trials(n) + cens(right) ~ x",
        "beta_binomial(cauchit)",
        {"phi": "gamma(4, 0.2)"},
    ),
    "both ends": ("bf(share01 ~ x, phi ~ z, zoi ~ x)", "zero_one_inflated_beta"),
    "skewed": (
        "bf(y | trunc(lb = -2, ub = 11) ~ x, beta ~ z)",
        "exgaussian",
        {"Intercept_beta": "normal(-1, 0.5)"},
    ),
}


def combined(name):
    return build(*COMBINED[name], sample_prior="only" if name == "prior alone" else "no")


@pytest.mark.slow
@pytest.mark.parametrize("name", COMBINED)
def test_the_compiled_density(name):
    model = combined(name)
    engine = load("pymc")(model)
    assert_same_density(engine.log_density, model)
    if model.scalars:
        assert engine.log_density(np.full((1, len(model.parameters)), -3.0)) == -np.inf


@pytest.mark.slow
@pytest.mark.parametrize("name", COMBINED)
def test_the_draws_agree_with_the_hand_written_samplers(name):
    result = trivet.check(combined(name), engines=["pymc", "handrolled"], resolution=0.2, seed=1)
    assert result.verdict == "agree", result.models[0].sentence
