"""Culprits and causes where the target is a formula."""

import numpy as np
import pytest

import trivet
from trivet.engine import load
from trivet.study.faulty import FAULTS

RNG = np.random.default_rng(0)
X = RNG.standard_normal(20) + 1
DATA = {"x": X, "o": 0.5 * RNG.random(20), "y": 1 + X + RNG.standard_normal(20)}
MODEL = trivet.Model(
    "y ~ 0 + Intercept + x + offset(o)", DATA, priors={"b": "normal(2, 1)", "sigma": "exponential(3)"}
)


def judged(model, draws, engine="exact"):
    named = dict(zip(model.parameters, np.moveaxis(draws, -1, 0), strict=True))
    return trivet.check(model, engines=[engine], draws=named, seed=1)


def draws_of(model):
    return load("exact")(model).sample([1, 2, 3, 4], 2000).draws


@pytest.mark.parametrize(
    ("misread", "cause", "culprit"),
    [
        (MODEL.with_priors({"b_x": "normal(0, 1)"}), "prior-mean", "b_x"),
        (MODEL.with_priors({"sigma": f"exponential({1 / 3})"}), "rate-as-scale", "sigma"),
        (MODEL.replace(offset=None), "offset-missing", None),
        (MODEL.replace(y=np.roll(MODEL.y, 1)), "off-by-one", None),
    ],
)
def test_a_misread_model_gets_its_cause(misread, cause, culprit):
    result = judged(MODEL, draws_of(misread))
    assert cause in [cause.id for cause in result.causes]
    assert not culprit or result.culprits == [culprit]


def test_a_transposed_cholesky_factor():
    model = MODEL.with_priors({"sigma": "constant(1)"})
    covariance = np.linalg.inv(model.X.T @ model.X + np.eye(2))
    mean = covariance @ (model.X.T @ (model.y - model.offset) + 2)
    noise = np.random.default_rng(1).standard_normal((4, 2000, 2)) @ np.linalg.cholesky(covariance)
    assert judged(model, mean + noise).causes[0].id == "cholesky-transposed"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_correlation_that_never_reaches_the_effects_is_not_called_stale(seed):
    model, sampler = FAULTS["group effects independent"].at(0.0625, 1)
    result = trivet.check(model, engines=["handrolled"], sampler=sampler, seed=seed)
    assert (result.verdict, result.causes) == ("disagree", [])
    assert set(result.culprits) <= {"r_g", "cor_g__Intercept__x"}
