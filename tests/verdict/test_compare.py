"""The verdict's rules, through `compare` on draws whose distribution is known."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trivet
from trivet.errors import InputError


def normals(seed, draws=2000, names="ab", chains=4):
    rng = np.random.default_rng(seed)
    return {name: rng.standard_normal((chains, draws)) for name in names}


def test_like_draws_agree_and_the_sentence_gives_the_resolution(compare):
    result = compare(normals(1), normals(2))
    assert result.verdict == "agree"
    assert re.search(r"resolution of 0\.\d+", result.sentence)


def test_a_shift_of_the_stated_resolution_is_caught_95_times_in_100(compare):
    resolution = compare(normals(1, names="a"), normals(2, names="a")).resolution
    verdicts = [
        compare({"a": normals(seed)["a"] + resolution}, normals(seed + 500, names="a")).verdict
        for seed in range(100)
    ]
    assert verdicts.count("disagree") >= 88  # 95 in 100 falls below this once in 700 times


def test_a_wrong_sd_and_a_wrong_dependence_are_caught(compare, flagged):
    mine = normals(1, 20_000)
    assert ("a", "sd") in flagged(compare(mine | {"a": 0.95 * mine["a"]}, normals(2, 20_000)))
    mixed = mine | {"b": 0.1 * mine["a"] + np.sqrt(0.99) * mine["b"]}
    assert flagged(compare(mixed, normals(2, 20_000))) == {("a ~ b", "correlation")}


def test_a_cut_off_tail_is_caught(compare, flagged):
    mine = normals(1, 20_000)
    assert ("a", "q97.5") in flagged(compare(mine | {"a": np.minimum(mine["a"], 1.9)}, normals(2, 20_000)))


def test_a_few_wild_draws_never_agree(compare):
    mine = normals(1, 10_000)
    mine["a"][:, 5000] = 300
    assert compare(mine, normals(2, 10_000)).verdict != "agree"


def test_heavy_tails_are_judged_on_ranks(compare, flagged):
    mine, theirs = ({"a": np.random.default_rng(seed).standard_cauchy((4, 10_000))} for seed in (1, 2))
    result = compare(mine, theirs)
    assert result.verdict == "agree"
    assert any("ranks" in note for note in result.models[0].notes)
    assert ("a", "median") in flagged(compare({"a": mine["a"] + 0.2}, theirs))
    assert ("a", "spread") in flagged(compare({"a": mine["a"] * 1.3}, theirs))


def test_discrete_draws_agree_across_rounding_but_not_across_rates(compare):
    mine, theirs = (np.random.default_rng(seed).poisson(3, (4, 5000)) / 10 for seed in (1, 2))
    assert compare({"k": mine.astype(np.float32)}, {"k": theirs}).verdict == "agree"
    more = np.random.default_rng(3).poisson(3.2, (4, 5000)) / 10
    assert compare({"k": more}, {"k": theirs}).verdict == "disagree"


@pytest.mark.parametrize(
    ("value", "verdict"), [(1 + 1e-16, "agree"), (1.000001, "agree"), (1.01, "disagree")]
)
def test_constants_are_compared_by_equality(value, verdict, compare):
    ones = np.ones((4, 2000))
    assert compare(normals(1) | {"c": ones}, normals(2) | {"c": value * ones}).verdict == verdict


def test_a_constant_in_one_party_alone_is_a_fault(compare):
    assert compare(normals(1) | {"b": np.zeros((4, 2000))}, normals(2)).verdict == "disagree"


def test_stuck_and_short_chains_never_agree(compare):
    stuck = {"a": np.ones((4, 5000))}
    assert compare(stuck, stuck).verdict == "inconclusive"
    assert compare(normals(1, 10), normals(2), resolution=1).verdict == "inconclusive"
    assert compare(normals(1, 1, chains=1), normals(2)).verdict == "inconclusive"


def test_the_draws_that_an_inconclusive_verdict_asks_for_settle_it(compare):
    result = compare(normals(1, 60), normals(2, 20_000))
    assert result.verdict == "inconclusive"
    needed = int(re.search(r"About ([\d,]+) draws", result.sentence)[1].replace(",", ""))
    assert needed < 5000
    assert compare(normals(3, needed // 4), normals(2, 20_000)).verdict == "agree"


def test_an_explicit_resolution_binds_fixed_draws(compare):
    assert compare(normals(1), normals(2), resolution=0.05).verdict == "inconclusive"


def test_kept_warm_up_is_caught_and_burn_mends_it(compare):
    mine = normals(1)
    mine["a"] += 100 * 0.8 ** np.arange(2000)
    result = compare(mine, normals(2))
    assert (result.verdict, result.suspects) == ("disagree", ["mine"])
    burn = int(re.search(r"--burn (\d+)", str(result))[1])
    assert compare(mine, normals(2), burn=burn).verdict == "agree"


@pytest.mark.parametrize("shape", [(40, 1), (1, 40)])
def test_copies_of_a_chain_are_no_new_evidence(shape, compare):
    copies = {name: np.tile(chain, shape) for name, chain in normals(1, 200, chains=1).items()}
    result = compare(copies, normals(2))
    assert result.verdict == "inconclusive"
    assert result.models[0].engines["mine"].draws == 200
    assert any("repeats" in note for note in result.models[0].notes)


def test_the_odd_one_out_is_named_only_when_there_is_a_majority(compare):
    off = {name: draws + 0.5 for name, draws in normals(3).items()}
    assert trivet.compare({"x": normals(1), "y": off, "z": normals(2)}, seed=1).suspects == ["y"]
    result = compare(normals(1), off)
    assert (result.verdict, result.suspects) == ("disagree", [])


def test_a_partial_match_agrees_only_when_asked_for(compare):
    mine, theirs = normals(1, names="ab"), normals(2, names="abc")
    result = compare(mine, theirs)
    assert result.verdict == "inconclusive"
    assert result.sentence.endswith("--only a,b")
    assert compare(mine, theirs, only="a,b").verdict == "agree"
    with pytest.raises(InputError, match="no parameter in common"):
        compare(mine, normals(2, names="xy"))


def test_map_applies_to_the_party_that_has_the_column(compare):
    mine, theirs = ({"s": np.exp(0.2 * normals(seed)["a"])} for seed in (1, 2))
    assert compare({"v": mine["s"] ** 2}, theirs, map={"v": "s^2"}).verdict == "agree"


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.1, 0.5]), st.floats(-1e4, 1e4), st.floats(-6, 6))
def test_the_verdict_ignores_order_shift_and_scale(compare, seed, error, shift, log_scale):
    mine, theirs = normals(seed, 700), normals(seed + 1, 1000)
    mine["a"] += error
    result = compare(mine, theirs)
    moved = [party | {"a": (party["a"] + shift) * 10**log_scale} for party in (mine, theirs)]
    for other in (trivet.compare({"theirs": theirs, "mine": mine}, seed=2), compare(*moved)):
        assert other.verdict == result.verdict
        assert other.resolution == pytest.approx(result.resolution, rel=0.02)
