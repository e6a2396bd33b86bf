"""The acceptance margin. `pytest -m slow -s` prints its error rates at the edge."""

from collections import Counter

import numpy as np
import pytest
from scipy import signal, stats

import trivet
from trivet.errors import InputError
from trivet.report.record import criterion


def side(rng, count, change="mean", size=0.0, stickiness=0.5):
    """Three normal parameters as autoregressions, with one difference of `size`."""
    noise = rng.normal(size=(3, 4, count // 4 + 50)) * np.sqrt(1 - stickiness**2)
    a, b, c = signal.lfilter([1], [1, -stickiness], noise)[..., 50:]
    changed = {"mean": a + size, "sd": a * np.exp(size), "correlation": size * b + np.sqrt(1 - size**2) * a}
    return {"a": changed[change], "b": b, "c": c}


def judged(seed, count, change="mean", size=0.0, **options):
    rng = np.random.default_rng(seed)
    parties = {"mine": side(rng, count, change, size), "theirs": side(rng, count)}
    return trivet.compare(parties, seed=seed, **{"margin": 0.2} | options)


@pytest.mark.parametrize("change", ["mean", "sd", pytest.param("correlation", marks=pytest.mark.slow)])
def test_a_real_difference_is_judged_by_its_size(change):
    assert judged(1, 60_000, change, 0.1, margin=None).verdict == "disagree"
    verdicts = [judged(1, 60_000, change, size).verdict for size in (0.1, 0.2, 0.3)]
    assert verdicts == ["agree", "inconclusive", "disagree"]


def test_each_sentence_gives_the_margin():
    for size, words in ((0, "match within"), (0.2, "neither inside"), (0.5, "what")):
        result = judged(2, 20_000, size=size)
        assert f"{words} the margin of 0.2" in result.sentence
        assert result.to_dict()["models"][0]["margin"] == 0.2


def test_the_criterion_gives_the_share_at_which_an_interval_end_is_on_the_margin():
    def with_share(share):
        rng = np.random.default_rng(6)
        mine, theirs = side(rng, 40_000), side(rng, 40_000)
        mine["a"] = stats.norm.ppf(
            np.interp(stats.norm.cdf(mine["a"]), [0, 0.025, 0.2, 1], [0, share, 0.2, 1])
        )
        return trivet.compare({"mine": mine, "theirs": theirs}, margin=0.2, seed=6)

    inside, edge, outside = map(with_share, (0.04, 0.065, 0.11))
    assert (inside.verdict, edge.verdict, outside.verdict) == ("agree", "inconclusive", "disagree")
    assert "about 7% of one party's draws beyond" in criterion(edge)
    assert "posterior SDs" not in edge.sentence


def test_too_few_draws_show_nothing_and_the_advice_settles_it():
    short = judged(3, 1600)
    assert short.verdict == "inconclusive"
    growth = float(short.sentence.partition("About ")[2].split()[0])
    assert judged(4, int(1600 * growth)).verdict == "agree"


def test_a_margin_excuses_no_gross_fault_of_shape():
    rng = np.random.default_rng(5)
    mine, theirs = side(rng, 20_000), side(rng, 20_000)
    mine["a"] = mine["a"] * np.exp(mine["b"] / 2)
    theirs["a"] = theirs["a"] * np.exp(theirs["c"] / 2)
    assert trivet.compare({"mine": mine, "theirs": theirs}, margin=0.2, seed=1).verdict == "disagree"


@pytest.mark.parametrize(("shift", "verdict"), [(0.15, "agree"), (0.27, "disagree")])
def test_a_different_model_is_judged_by_how_far_it_moves_the_posterior(shift, verdict):
    result = trivet.compare({"mine": stats.norm(shift), "theirs": stats.norm()}, margin=0.2, seed=1)
    assert result.verdict == verdict
    assert "different models" in str(result)
    assert [cause.id for cause in result.causes] == ["different-model"] * (verdict == "disagree")


@pytest.mark.parametrize("margin", [0, -0.1, 1.5, float("nan")])
def test_a_margin_is_a_share_of_an_sd(margin):
    with pytest.raises(InputError, match="--margin is in posterior SDs"):
        judged(1, 400, margin=margin)


def assert_rates(label, verdicts, alpha):
    counts, runs = Counter(verdicts), len(verdicts)
    print(f"\n{label}: {dict(counts)}")
    assert stats.binom.sf(counts["agree"] - 1, runs, 0.01) > 0.001
    assert stats.binom.sf(counts["disagree"] - 1, runs, alpha) > 0.001


@pytest.mark.slow
@pytest.mark.parametrize("change", ["mean", "sd", "correlation"])
def test_error_rates_of_saved_draws_at_the_edge(change):
    assert_rates(change, [judged(seed, 8000, change, 0.2).verdict for seed in range(400)], 0.001)


@pytest.mark.slow
def test_error_rates_of_samplers_at_the_edge():
    parties = {"mine": stats.norm(0.4), "theirs": stats.norm()}
    verdicts = [trivet.compare(parties, margin=0.4, seed=seed).verdict for seed in range(200)]
    assert_rates("samplers", verdicts, 0.001)


@pytest.mark.slow
def test_power_on_both_sides_of_the_edge():
    for size, verdict in ((0, "agree"), (0.1, "agree"), (0.4, "disagree")):
        counts = Counter(judged(seed, 16_000, size=size).verdict for seed in range(100))
        print(f"\na shift of {size}: {dict(counts)}")
        assert counts[verdict] >= 90
