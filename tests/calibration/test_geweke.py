"""Geweke's joint test of single update steps."""

import numpy as np
import pytest

import trivet
from tests.calibration.small import MODEL, draw_mean, walk_sigma
from trivet.errors import EngineError, InputError


def mean_step(width=1.0):
    return lambda model, state, rng: {"b_Intercept": draw_mean(model.y, state["sigma"], rng.normal(), width)}


def sigma_step(**options):
    def step(model, state, rng):
        mean = state["b_Intercept"]
        return [mean, walk_sigma(model.y, mean, state["sigma"], rng.normal(), rng.random(), **options)]

    return step


def geweke(step, **options):
    return trivet.geweke(MODEL, step, **{"steps": 10, "replications": 400, "seed": 1} | options)


@pytest.mark.parametrize(("step", "untouched"), [(mean_step(), "sigma"), (sigma_step(), "b_Intercept")])
def test_a_correct_step_agrees_and_what_it_leaves_alone_is_named(step, untouched):
    result = geweke(step)
    assert result.verdict == "agree", result.sentence
    assert result.notes == (f"Not tested, since the step never changed them: {untouched}.",)


def test_a_missing_jacobian_makes_sigma_drift():
    assert geweke(sigma_step(jacobian=False)).findings["sigma"] == "it drifts downwards from its prior"


def test_a_conditional_that_is_too_narrow_fits_too_closely():
    assert "too closely" in geweke(mean_step(width=0.6)).findings["log-likelihood"]


def test_a_draw_from_the_prior_keeps_the_prior_but_is_caught():
    result = geweke(lambda model, state, rng: {"b_Intercept": rng.normal()}, replications=100)
    assert list(result.findings) == ["log-likelihood"]


def test_a_step_that_never_moves_does_not_agree():
    assert geweke(lambda model, state, rng: state, replications=None).verdict == "inconclusive"


def test_failures_that_depend_on_the_path_do_not_get_a_correct_step_accused():
    def fragile(model, state, rng):
        if state["b_Intercept"] > 1:
            raise OverflowError
        return mean_step()(model, state, rng)

    result = geweke(fragile)
    assert result.verdict == "inconclusive"
    assert result.failed > 40


@pytest.mark.parametrize(
    ("returned", "message"),
    [({"sigm": 1.0}, "Did you mean 'sigma'"), (None, "must return"), ({"sigma": np.nan}, "NaN")],
)
def test_an_unusable_step_is_explained(returned, message):
    with pytest.raises(EngineError, match=message):
        geweke(lambda *_: returned)


def test_an_improper_prior_is_refused():
    with pytest.raises(InputError, match="improper"):
        trivet.geweke(MODEL.with_priors({"b": "flat"}), mean_step())
