"""NUTS stops early only where the gradient vouches for the other engines, and the result says so."""

import numpy as np
import pytest

import trivet
from trivet.engine import load
from trivet.study.planted import check_planted, model_of
from trivet.verdict.look import Look
from trivet.verdict.parties import Chains

MODEL = model_of(1, False)


def reached(result):
    found = result.to_dict()["models"][0]["comparisons"]
    return {(*one["parties"], one["by"]): one["resolution"] for one in found}


@pytest.mark.parametrize("engines", [None, "pymc,handrolled"])
def test_each_comparison_states_what_it_reached(engines):
    result = trivet.check(MODEL, engines=engines, seed=1)
    found = reached(result)
    assert result.verdict == "agree" and 0.05 < result.resolution <= 0.2
    assert found["handrolled", "density"] <= 0.05
    assert result.resolution in found.values()
    assert "and the draws of handrolled follow the log density of pymc" in result.sentence


def test_an_explicit_resolution_binds_every_engine():
    result = trivet.check(MODEL, resolution=0.1, seed=1)
    assert result.verdict == "agree" and result.resolution <= 0.1 and "density" not in result.sentence


def test_the_users_party_is_still_judged_in_full():
    engine = load("handrolled")(MODEL)

    def sampler(model, samples, rng):
        return engine.sample([int(rng.integers(2**31))], samples).draws[0]

    result = trivet.assert_agrees(sampler, MODEL, seed=1)
    found = reached(result)
    assert result.resolution <= 0.05 and found["user", "handrolled", "draws"] <= 0.05
    assert found["handrolled", "stan", "draws"] > 0.05
    assert "; handrolled, pymc and stan match at " in result.sentence


@pytest.mark.parametrize(
    "name",
    [
        "handrolled: a mean",
        "stan: its density",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("handrolled: an SD", "handrolled: an interval's end", "pymc: its density")
        ),
    ],
)
def test_a_fault_of_a_quarter_over_the_resolution_is_caught(name):
    result = check_planted(name, 0.0625, MODEL, 1)
    assert (result.verdict, result.suspects) == ("disagree", [name.partition(":")[0]])


def test_a_density_that_is_wrong_only_where_the_posterior_lies_is_caught():
    draws = load("handrolled")(MODEL).sample([1], 1000).draws[0]

    class Bumped(load("pymc")):
        def log_density(self, points):
            near = (abs(points - draws.mean(axis=0)) < draws.std(axis=0)).all(axis=1)
            return super().log_density(points) + 0.1 * near

    engines = {"handrolled": load("handrolled"), "pymc": Bumped, "stan": load("stan")}
    result = trivet.check(MODEL, engines=engines, seed=1)
    assert (result.verdict, result.suspects) == ("disagree", ["pymc"])


def test_a_long_tail_that_only_the_longer_reference_reaches_is_not_wild():
    """Its index is 0.4, as brms's prior gives a negative binomial's shape."""
    long, short = Chains("long"), Chains("short", reference=True)
    for party, count in ((long, 100_000), (short, 400)):
        quantiles = ((np.arange(count) + 1) / (count + 1)) ** -2.5
        party.hold(["shape"], list(np.random.default_rng(1).permutation(quantiles).reshape(4, -1, 1)))
    assert list(Look([long, short], 0.001).wild())
    long.reference = True
    assert not list(Look([long, short], 0.001).wild())
