"""Rows that aren't one chain in order, many short chains, and copies."""

import numpy as np
import pandas as pd
import pytest

import trivet
from trivet.study import foreign
from trivet.study.posteriors import RIGHT, draw, normals
from trivet.verdict.rows import in_order

NORMAL = RIGHT["normal"]


@pytest.fixture
def right(rng):
    return draw(NORMAL, 4, 10_000, 0, rng)


def table(rows):
    return pd.DataFrame(NORMAL.of(rows.T))


def ess(result):
    return result.models[0].engines["mine"].parameters["a"]["ess_bulk"]


def test_flattened_walkers_count_for_what_their_chains_do(rng, compare, right):
    steps = foreign.walkers(3, 100, 500, rng)
    flat, apart = compare(table(steps.reshape(-1, 3)), right), compare(NORMAL.of(steps.T), right)
    assert (flat.verdict, flat.models[0].engines["mine"].chains) == ("agree", 100)
    assert ess(flat) == pytest.approx(ess(apart), rel=1e-3)
    assert ess(flat) < 2000
    assert compare(table(steps.reshape(-1, 3) + 0.3), right).verdict == "disagree"


def test_burn_is_advised_in_the_rows_of_a_flattened_ensemble(rng, compare, right):
    steps = normals(3, 20, 1000, 0.5, rng).T + 80 * 0.8 ** np.arange(1000)[:, None, None]
    result = compare(table(steps.reshape(-1, 3)), right)
    assert [cause.id for cause in result.causes] == ["warmup-kept"]
    burn = int(result.causes[0].text.split()[-1].rstrip("."))
    assert compare(table(steps.reshape(-1, 3)[burn:]), right).verdict == "agree"


def test_a_sampler_may_return_a_flattened_ensemble():
    model = trivet.Model(
        "y ~ 1", {"y": [0.3, -1.2, 0.8, 2.1]}, priors={"Intercept": "flat", "sigma": "constant(1)"}
    )

    def ensemble(model, samples, rng):
        return {"b_Intercept": 0.5 + normals(1, 24, samples, 0.95, rng)[0].T.ravel() / 2}

    result = trivet.assert_agrees(ensemble, model, engines=["exact"], seed=1)
    assert 15_000 * 39 * 0.8 < result.models[0].engines["user"].draws < 15_000 * 39 * 4


def test_rare_values_are_not_taken_for_chains_in_turn(compare, right):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        mine = {"a": normals(1, 1, 4000, 0.9, rng)[0], "rare": 1.0 * (rng.random((1, 4000)) < 0.002)}
        theirs = {"a": right["a"], "rare": 1.0 * (rng.random((4, 10_000)) < 0.002)}
        assert compare(mine, theirs).models[0].engines["mine"].chains == 1


@pytest.mark.parametrize("chains", [1, 4])
def test_scattered_duplicates_count_once(chains, rng, compare, right):
    rows = rng.normal(size=(200, 3))[rng.integers(200, size=20_000)]
    result = compare(NORMAL.of(rows.T.reshape(3, chains, -1)), right)
    assert result.verdict == "inconclusive"
    assert 140 < ess(result) < 260
    assert "distinct draws" in result.sentence


def test_duplicates_in_some_columns_or_of_rounded_values_count_once_too(rng, compare, right):
    rows = rng.normal(size=(200, 3))[rng.integers(200, size=20_000)]
    assert ess(compare(table(rows).round(3), right)) < 260
    rows[:, 1:] = rng.normal(size=(20_000, 2))
    assert ess(compare(table(rows), right)) < 260


@pytest.mark.parametrize("change", [lambda x: x + np.pi / 1000, np.log])
def test_rounded_values_that_were_then_changed_are_not_duplicates(change, rng):
    chains = change(np.round(rng.normal(1.2, 0.04, (10, 1000, 2)), 5))
    assert in_order(list(chains), saved=True)[1].duplicated == 1


def test_discrete_rows_and_point_masses_are_not_duplicates(rng, compare):
    def side():
        k = rng.integers(200, size=(4, 2000))
        return {"k": k, "a": np.log(k + np.pi), "clipped": np.minimum(rng.normal(size=k.shape), np.e / 2)}

    result = compare(side(), side())
    assert result.verdict == "agree"
    assert ess(result) > 6000


def test_a_lone_chain_without_autocorrelation_is_accused_only_of_a_gross_fault(rng, compare, right):
    rows = rng.normal(size=(8000, 3))
    assert compare(table(rows), right).verdict == "agree"
    slight = compare(table(rows + 0.1), right)
    assert slight.verdict == "inconclusive"
    assert "shuffled" in slight.sentence
    assert compare(table(rows + 0.4), right).verdict == "disagree"
    # Each of the two ways that it gives settles it.
    assert compare(NORMAL.of(rows.T.reshape(3, 4, -1) + 0.1), right).verdict == "disagree"
    assert compare(table(rng.normal(size=(160_000, 3)) + 0.1), right).verdict == "disagree"


def test_a_lone_chain_in_order_is_judged_as_usual(rng, compare, right):
    assert compare(NORMAL.of(normals(3, 1, 20_000, 0.3, rng) + 0.1), right).verdict == "disagree"


@pytest.mark.parametrize("form", [foreign.shuffled, foreign.shuffled_chains, foreign.shuffled_metropolis])
def test_shuffles_are_not_accused(form, rng, compare, right):
    assert "disagree" not in [compare(form(NORMAL, rng), right).verdict for _ in range(10)]


def test_rows_from_rstans_extract_are_known_to_be_unordered(shared, compare):
    path = shared / "faults/draws/rstan_extract.rds"
    assert any("no autocorrelation" in note for note in compare(path, path).models[0].notes)


@pytest.mark.parametrize("shape", [(1000, 20), (2000, 1), (40, 200)])
def test_many_short_chains_are_judged_on_their_spread(shape, rng, compare, right):
    z = normals(3, *shape, 0.7, rng)
    assert compare(NORMAL.of(z), right).verdict == "agree"
    assert compare(NORMAL.of(z + 0.25), right).verdict == "disagree"


def test_many_chains_that_still_drift_do_not_agree(rng, compare):
    mine, theirs = (NORMAL.of(normals(3, 1000, 20, 0.5, rng) + np.linspace(-1, 1, 20)) for _ in range(2))
    result = compare(mine, theirs)
    assert result.verdict != "agree"
    assert "warm-up" in result.sentence


COPIES = {
    "whole": lambda draws: draws,
    "rounded": lambda draws: draws.round(2),
    "single precision, thinned": lambda draws: draws[:, ::3].astype(np.float32),
    "shuffled": lambda draws: np.random.default_rng(1).permutation(draws.ravel())[None],
    "one chain of it": lambda draws: draws[2:3],
}


@pytest.mark.parametrize("way", COPIES)
def test_draws_against_a_copy_of_themselves_are_inconclusive(way, compare, right):
    result = compare({name: COPIES[way](draws) for name, draws in right.items()}, right)
    assert result.verdict == "inconclusive"
    assert "same draws" in result.sentence


def test_a_third_party_makes_copies_worth_comparing(rng, right):
    other = draw(NORMAL, 4, 1000, 0, rng)
    assert trivet.compare({"x": right, "y": right, "z": other}, seed=1).verdict == "agree"


def test_a_lone_parameters_shuffled_and_rounded_copy_is_a_copy(rng, compare):
    draws = rng.normal(size=8000)
    assert "same draws" in compare({"a": rng.permutation(draws).round(3)}, {"a": draws}).sentence


@pytest.mark.parametrize("thin", [1, 15])
def test_an_ensembles_steps_given_as_chains_are_turned_round(thin, rng, compare, right):
    steps = foreign.walkers(3, 32, 1000, rng)[::thin]
    turned, plain = (compare(NORMAL.of(z), right) for z in (steps.transpose(2, 0, 1), steps.T))
    assert turned.verdict != "disagree"
    assert turned.resolution == pytest.approx(plain.resolution)
