"""A smooth's wiggles may have either sign in draws that come from a basis of their own."""

import numpy as np
import pandas as pd
import pytest

import trivet
from trivet.engine import load

NAMES = ["bs_sx_1", "sds_sx_1", "s_sx_1[1]", "s_sx_1[2]", "s_sx_1[3]"]


def draws(seed, signs=(1, 1, 1), shift=0.0):
    """The first wiggle's mean shows its sign, the second's correlation with it does, and so on."""
    z = np.random.default_rng(seed).normal(size=(5, 4, 2000))
    wiggles = [1 + shift + z[2], z[2] + z[3], z[3] + z[4]]
    return dict(zip(NAMES, [z[0], np.exp(z[1] / 4), *np.array(signs)[:, None, None] * wiggles], strict=True))


def compared(theirs):
    return trivet.compare({"mine": draws(1), "theirs": theirs}, seed=1)


@pytest.mark.parametrize("signs", [(-1, 1, 1), (1, -1, 1), (-1, -1, -1)])
def test_other_signs_agree_and_are_reported(signs):
    result = compared(draws(2, signs))
    assert result.sentence.startswith("Agree, up to the signs of the basis behind s_sx_1:")
    turned = ", ".join(name for name, sign in zip(NAMES[2:], signs, strict=True) if sign < 0)
    assert f"theirs: Shown with the opposite sign: {turned}." in " ".join(result.models[0].notes)


def test_the_same_signs_need_no_mention():
    assert compared(draws(2)).sentence.startswith("Agree:")


def test_no_choice_of_signs_hides_a_fault():
    assert compared(draws(2, (-1, 1, 1), shift=0.3)).verdict == "disagree"
    mine, theirs = draws(1), draws(2)
    for each in (mine, theirs):
        each["bs_sx_1"] += each["s_sx_1[1]"]
    theirs["s_sx_1[1]"] -= 2  # the other sign's mean, with this sign's correlations
    assert trivet.compare({"mine": mine, "theirs": theirs}, seed=1).verdict == "disagree"


def test_only_a_smooths_wiggles_may_turn():
    mine, theirs = (
        {name: one for name, one in each.items() if name != "sds_sx_1"}
        for each in (draws(1), draws(2, (-1, 1, 1)))
    )
    assert trivet.compare({"mine": mine, "theirs": theirs}, seed=1).verdict == "disagree"


@pytest.fixture
def smooth():
    """A model, its exact engine, and the signs of another basis."""
    x = np.random.default_rng(0).uniform(0, 6, 40)
    model = trivet.Model("y ~ s(x, k = 4)", pd.DataFrame({"x": x, "y": np.sin(x) + np.cos(40 * x) / 4}))
    return model, load("exact")(model), np.where(np.array(model.parameters) == "s_sx_1[2]", -1, 1)


@pytest.mark.parametrize("name", ["exact", "handrolled"])
def test_an_engine_turns_to_a_stored_fit(name, smooth, tmp_path):
    model, engine, signs = smooth
    fit = engine.sample([1, 2, 3, 4], 2000).draws * signs
    for shift, opening in [(0, "Agree, up to the signs"), (0.3, "Disagree")]:
        path = tmp_path / f"{shift}.json"
        trivet.baseline(model, path, draws=model.columns(fit + shift * fit.std(axis=(0, 1)) * (signs < 0)))
        result = trivet.check(model, engines=name, baseline=path, seed=1, diagnose=False)
        assert result.sentence.startswith(opening)


def test_saved_draws_may_turn_but_a_sampler_that_is_given_the_basis_may_not(smooth):
    model, engine, signs = smooth

    def sampler(model, samples, rng):
        return engine.sample([int(rng.integers(2**31))], samples).draws[0] * signs

    options = {"engines": ["exact"], "resolution": 0.3, "seed": 1, "diagnose": False}
    saved = model.columns(engine.sample([1, 2, 3, 4], 1000).draws * signs)
    assert trivet.check(model, draws=saved, **options).sentence.startswith("Agree, up to the signs")
    assert trivet.check(model, sampler=sampler, **options).verdict == "disagree"
