"""What an inconclusive verdict advises must be true."""

import re

import numpy as np
import pytest

import trivet
from trivet.engine import Run
from trivet.harness.pipeline import Pipeline
from trivet.study.posteriors import normals
from trivet.verdict.look import Goal
from trivet.verdict.parties import Chains, Sampler

MEAN = trivet.Model(
    "y ~ 1", {"y": [0.3, -1.2, 0.8, 2.1]}, priors={"Intercept": "flat", "sigma": "constant(1)"}
)


def numbers(pattern, text):
    return [int(found.replace(",", "")) for found in re.search(pattern, text).groups()]


@pytest.mark.parametrize("memory", [0.5, 0.9])
def test_the_budget_that_is_advised_is_larger_and_enough(memory):
    def sampler(model, samples, rng):
        return {"b_Intercept": 0.5 + normals(1, 1, samples, memory, rng)[0, 0] / 2}

    short = trivet.check(MEAN, engines=["exact"], sampler=sampler, budget=20_000, seed=1)
    (budget,) = numbers(r"raise --budget to (\d+)", short.sentence)
    assert budget > 20_000
    assert trivet.check(MEAN, engines=["exact"], sampler=sampler, budget=budget, seed=1).verdict == "agree"


def test_a_budget_that_is_enough_against_saved_draws_is_used(rng):
    class Sticky:
        parameters, versions = ("a",), {}

        def sample(self, seeds, samples, warmup=None):
            return Run(normals(1, len(seeds), samples, 0.9, np.random.default_rng(seeds))[0, ..., None])

    saved = Chains("saved", fixed=True)
    saved.hold("a", list(rng.normal(size=(4, 2000, 1))))
    pipeline = Pipeline(None, Goal(budget=20_000), 1, lambda text: None)
    assert pipeline.judge([Sampler("sticky", engine=Sticky(), seed=1), saved]).verdict == "agree"


def test_the_iterations_that_are_advised_for_brms_are_enough(rng, compare):
    def run(draws):
        return dict(zip(("b_x", "sigma"), normals(2, 4, draws, 0.8, rng), strict=True))

    short = compare(run(1000), run(100_000))
    each, iterations = numbers(
        r"4 chains of ([\d,]+) after warm-up, which brms gives with iter = (\d+)", short.sentence
    )
    assert iterations == 2 * each
    assert compare(run(each), run(100_000)).verdict == "agree"


def test_two_short_parties_are_both_told_to_draw(rng, compare):
    short = compare(*({"a": rng.normal(size=(4, 100))} for _ in range(2)))
    needed = numbers(r"About ([\d,]+) draws of \w+ and ([\d,]+) of", short.sentence)
    assert compare(*({"a": rng.normal(size=(4, count // 4))} for count in needed)).verdict == "agree"


STUCK = {
    "in other modes": lambda z: z + np.array([[-5], [5], [-5], [5]]),
    "a little apart": lambda z: z + np.array([[0], [0], [0], [1]]),
    "where they began": lambda z: 0 * z + z[:, :1],
    "creeping": lambda z: z[:, :1] + z.cumsum(axis=1) / 1000,
}


@pytest.mark.parametrize("way", STUCK)
def test_stuck_chains_are_not_told_to_draw_more(way, rng, compare):
    result = compare({"a": STUCK[way](rng.normal(size=(4, 5000)))}, {"a": rng.normal(size=(4, 5000))})
    assert result.verdict != "agree"
    assert "should reach" not in result.sentence
