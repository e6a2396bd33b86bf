"""Draws that were saved with few digits."""

import numpy as np
import pytest

import trivet
from trivet.study.foreign import to_digits
from trivet.study.models import uncentred_quadratic
from trivet.study.posteriors import RIGHT, draw

WAYS = {
    "1 decimal": lambda values: values.round(1),
    "3 digits": lambda values: to_digits(values, 3),
    "rounded, then transformed": lambda values: np.arcsinh(np.sinh(values).round(1)),
}


@pytest.mark.parametrize("way", WAYS)
def test_rounding_is_allowed_for_and_a_shift_still_shows(way, rng, compare):
    mine, theirs = ({"a": rng.normal(size=(4, 50_000)), "b": rng.normal(size=(4, 50_000))} for _ in range(2))
    assert compare({name: WAYS[way](draws) for name, draws in mine.items()}, theirs).verdict == "agree"
    assert (
        compare({name: WAYS[way](draws + 0.05) for name, draws in mine.items()}, theirs).verdict == "disagree"
    )


@pytest.mark.parametrize("name", ["funnel", "slab", "group SD"])
def test_values_rounded_to_zero_are_no_point_mass(name, rng, compare):
    mine, theirs = (draw(RIGHT[name], 4, 20_000, 0, rng) for _ in range(2))
    assert compare({key: draws.round(1) for key, draws in mine.items()}, theirs).verdict == "agree"


@pytest.mark.parametrize("digits", [6, 10])
def test_draws_too_coarse_to_judge_ask_for_digits(digits, rng, compare):
    mine, theirs = (draw(RIGHT["date"], 4, 2000, 0, rng) for _ in range(2))
    result = compare({name: to_digits(draws, digits) for name, draws in mine.items()}, theirs)
    assert result.verdict == "inconclusive"
    assert "more digits" in result.sentence


def test_an_indicator_is_not_a_rounded_probability(rng, compare):
    mine, theirs = ({"a": rng.normal(size=(4, 1000)), "z": rng.random((4, 1000))} for _ in range(2))
    assert compare(mine | {"z": mine["z"].round()}, theirs).verdict == "disagree"


@pytest.mark.parametrize("digits", [4, 6, 7, 8, 10])
def test_the_log_likelihood_allows_for_the_digits_saved(digits):
    model = uncentred_quadratic(1)
    posterior = trivet.fit(model, "exact", samples=10_000, seed=1).posterior
    saved = {name: to_digits(posterior[name].values, digits) for name in model.parameters}
    result = trivet.check(model, engines=["exact"], draws=saved, seed=1)
    assert result.verdict == "agree", str(result)


def test_draws_that_rounding_piles_on_a_bound_are_not_accused(rng, compare):
    mine, theirs = rng.beta(5, 0.1, (2, 4, 2000))
    for saved in (mine.astype(np.float32), to_digits(mine, 6)):
        result = compare({"p": saved}, {"p": theirs})
        assert result.verdict != "disagree"
        assert "duplicate" not in str(result)


def test_a_rounded_variance_is_not_accused_as_an_sd(rng, compare):
    mine, theirs = rng.gamma(5, 0.04, (2, 4, 2000))
    assert "more digits" in compare({"v": (mine**2).round(2)}, {"s": theirs}, map={"v": "s^2"}).sentence
