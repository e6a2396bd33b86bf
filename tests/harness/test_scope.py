"""What a check says of draws that are impossible, wild, or only part of the model."""

import numpy as np
import pytest

import trivet

SD = "sd_g__Intercept"


@pytest.fixture(scope="module")
def grouped():
    rng, g = np.random.default_rng(1), np.repeat(np.arange(3), 10)
    x = rng.normal(size=30)
    return trivet.Model("y ~ x + (1 | g)", {"y": x + g + rng.normal(size=30), "x": x, "g": g})


@pytest.fixture(scope="module")
def draws(grouped):
    posterior = trivet.fit(grouped, samples=10_000, seed=1).posterior
    return {name: posterior[name].values for name in grouped.parameters}


def check(model, draws, **options):
    return trivet.check(model, engines=["handrolled"], draws=draws, seed=1, diagnose=False, **options)


def test_a_group_sds_far_tail_is_tested(grouped, draws):
    assert check(grouped, draws).verdict == "agree"
    wild = np.where(draws[SD] > np.quantile(draws[SD], 0.98), 1000, 1) * draws[SD]
    assert check(grouped, draws | {SD: wild}).verdict == "disagree"


def test_one_impossible_draw_is_a_disagreement(grouped, draws):
    negative = draws[SD].copy()
    negative[2, 77] = -0.01
    result = check(grouped, draws | {SD: negative})
    assert (result.verdict, result.suspects) == ("disagree", ["user"])
    assert f"{SD} can't be below 0, but 1 of the 40,000" in result.sentence


def test_a_draw_rounded_to_its_bound_is_possible(grouped, draws):
    rounded = {name: values.round(1 if name == SD else 3) for name, values in draws.items()}
    assert rounded[SD].min() == 0
    assert check(grouped, rounded).verdict == "agree"


def test_a_sampler_with_negative_sigma_in_some_chains_is_stopped_at_once(ern):
    exact = trivet.engine.load("exact")(ern[0])

    def sampler(model, samples, rng):
        chain = exact.sample([int(rng.integers(2**31))], samples).draws[0]
        calls.append(samples)
        return chain * [1, 1, (-1) ** len(calls)]

    calls = []
    result = trivet.check(ern[0], engines=["exact"], sampler=sampler, seed=1)
    assert (result.verdict, len(calls)) == ("disagree", 4)


def test_only_is_in_the_first_sentence_and_the_rest_is_marked(grouped, draws):
    result = check(grouped, draws, only="b_*")
    assert result.sentence.startswith("Agree, comparing only 2 of 7 parameters (b_Intercept, b_x):")
    assert result.to_dict()["models"][0]["not_compared"] == list(grouped.parameters[2:])
    assert all("not compared" in line for line in str(result).splitlines() if line.startswith("  s"))


def test_a_vector_that_was_left_out_shows_no_gap():
    rng, g = np.random.default_rng(1), np.repeat(np.arange(12), 5)
    model = trivet.Model("y ~ 1 + (1 | g)", {"y": g % 3 + rng.normal(size=60), "g": g})
    result = check(model, trivet.fit(model, seed=1), only="b_*")
    (row,) = (line for line in str(result).splitlines() if line.startswith("  r_g[*"))
    assert row.endswith("not compared")


def test_several_models_keep_their_scope(ern):
    exact = trivet.engine.load("exact")

    def sampler(model, samples, rng):
        return exact(model).sample([int(rng.integers(2**31))], samples).draws[0]

    result = trivet.check(
        ern[:2], engines=["exact"], sampler=sampler, only="sigma", resolution=0.3, workers=1, seed=1
    )
    assert result.sentence.startswith("Agree (ern1 comparing only 1 of 3 parameters (sigma); ern2")
