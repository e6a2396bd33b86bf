import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from trivet.verdict.dependence import MAX_PAIRS, chosen_pairs
from trivet.verdict.mixing import effective_size
from trivet.verdict.summary import summarise


def autoregressive(rng, chains, draws, memory):
    noise = rng.standard_normal((chains, draws + 1000)) * np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], noise)[:, 1000:]


@pytest.mark.parametrize("memory", [-0.3, 0, 0.6, 0.95])
def test_ess_is_that_of_theory_for_chains_of_any_lengths(memory):
    rng = np.random.default_rng(1)
    chains = [autoregressive(rng, 30, length, memory).T for length in (500, 20_000, 60_000)]
    expected = 80_500 * (1 - memory) / (1 + memory)
    assert effective_size(chains).mean() == pytest.approx(expected, rel=0.08)


def test_chains_that_sit_apart_are_worth_few_draws():
    chains = np.random.default_rng(2).standard_normal((4, 5000, 1)) + np.arange(4)[:, None, None]
    assert effective_size(list(chains))[0] < 10
    assert summarise(["x"], list(chains)).margins.rhat[0] > 1.4


def test_the_table_matches_arviz():
    draws = autoregressive(np.random.default_rng(3), 4, 20_000, 0.7)
    row = summarise(["x"], list(draws[..., None])).table()["x"]
    assert [row[key] for key in ("mean", "sd", "q2.5", "q97.5")] == pytest.approx(
        [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.025, 0.975])], abs=1e-3
    )
    assert row["ess_bulk"] == pytest.approx(array_stats.ess(draws, method="bulk"), rel=0.15)
    assert row["mcse_mean"] == pytest.approx(array_stats.mcse(draws, method="mean"), rel=0.1)
    assert row["mcse_sd"] == pytest.approx(array_stats.mcse(draws, method="sd"), rel=0.1)
    assert row["rhat"] == pytest.approx(array_stats.rhat(draws), abs=1e-3)


def test_reported_errors_match_the_spread_of_repeated_runs():
    draws = autoregressive(np.random.default_rng(4), 4 * 300, 2000, 0.5).reshape(4, 300, 2000)
    rows = summarise([f"x{n}" for n in range(300)], list(draws.transpose(0, 2, 1))).table().values()
    for key in ("mean", "sd", "q2.5", "q97.5"):
        claimed = np.mean([row[f"mcse_{key}"] for row in rows])
        assert claimed == pytest.approx(np.std([row[key] for row in rows]), rel=0.13)  # 3 errors of an SD


def test_shares_are_exact_at_a_discrete_parameters_jumps():
    draws = np.random.default_rng(5).poisson(3, (1, 10_000, 1)).astype(float)
    summary = summarise(["k"], list(draws))
    for cut in (-0.5, 0.5, 3.5, 7.5):
        assert summary.margins.shares_upto(np.array([[cut]]))[:, 0, 0] == pytest.approx((draws <= cut).mean())


@pytest.mark.parametrize("count", [36, 300, 20_000])
def test_pairs_are_bounded_and_reach_the_last_parameter(count):
    pairs = chosen_pairs(count)
    assert len(set(pairs)) == len(pairs) <= MAX_PAIRS
    assert (count - 2, count - 1) in pairs


def test_draws_that_differ_only_in_their_last_bits_keep_their_order():
    steps = np.random.default_rng(0).permutation(4000)
    close = np.column_stack([1e9 + 1e-6 * steps, -1e9 + 1e-6 * steps, steps - 2000.0])
    held = summarise(["above", "below", "plain"], [close], screening=100).ranks
    np.testing.assert_array_equal(held.ranks, [steps] * 3)
