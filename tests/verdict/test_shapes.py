"""Differences that means, intervals and rank correlations don't show."""

import tracemalloc

import numpy as np
import pytest

import trivet
from trivet.study.posteriors import RIGHT, WRONG, draw, normals
from trivet.verdict import dependence
from trivet.verdict.summary import summarise


def sides(name, rng):
    right, wrong = RIGHT[WRONG[name][0]], WRONG[name][1]
    length = 5000 if right.normals < 10 else 500
    return [draw(one, 4, length, 0.3, rng) for one in (right._replace(of=wrong), right, right)]


@pytest.mark.parametrize("name", WRONG)
def test_a_fault_of_shape_is_caught_where_right_draws_are_not(name, rng, compare):
    wrong, right, again = sides(name, rng)
    assert compare(wrong, right).verdict == "disagree"
    assert compare(again, right).verdict != "disagree"


def test_lost_dependence_is_named_as_that(rng, compare, flagged):
    result = compare(*sides("mean beside another draw of sigma", rng)[:2])
    assert ("mu ~ sigma", "curved dependence") in flagged(result)
    assert [cause.id for cause in result.causes] == ["dependence"]


def test_a_shared_scale_is_told_from_independent_ones(rng, compare, flagged):
    z, scales = rng.normal(size=(2, 2, 4, 5000)), np.sqrt(5 / rng.chisquare(5, (3, 4, 5000)))
    result = compare(
        dict(zip("ab", z[0] * scales[0], strict=True)), dict(zip("ab", z[1] * scales[1:], strict=True))
    )
    assert ("a ~ b", "scale dependence") in flagged(result)


@pytest.mark.parametrize("name", ["funnel", "banana", "wave", "product", "slab"])
@pytest.mark.parametrize("orders", [(1, 2), (2, 2), (3, 4)])
def test_the_errors_of_the_screens_statistics_match_their_spread(name, orders, rng):
    values, errors = [], []
    for _ in range(100):
        first, second = list(draw(RIGHT[name], 1, 1500, 0, rng).values())[:2]
        held = summarise("ab", [np.column_stack([first[0], second[0]])], screening=100).ranks
        value, influence = held.product((0, 1), orders)
        values.append(value)
        errors.append(np.sqrt(influence.variance / 1500))
    assert np.mean(errors) == pytest.approx(np.std(values), rel=0.25)  # 3.5 errors of an SD from 100


def test_parameters_past_the_screen_are_owned_up_to(rng, compare, monkeypatch):
    monkeypatch.setattr(dependence, "MAX_SCREENED", 10)
    mine, theirs = ({"t": rng.normal(size=(4, 1000, 12)), "s": rng.normal(size=(4, 1000))} for _ in range(2))
    assert compare(mine, theirs).sentence.startswith(
        "Agree, with dependence screened among only 10 of the 13"
    )


@pytest.mark.slow
def test_thousands_of_parameters_are_screened_in_little_memory(rng, compare, flagged):
    mine, theirs = rng.normal(size=(2, 4, 1000, 5000))
    mine[..., 1999] = mine[..., 777]
    tracemalloc.start()
    result = compare({"t": mine}, {"t": theirs})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ("t[778] ~ t[2000]", "correlation") in flagged(result)
    assert peak < 2 * (mine.nbytes + theirs.nbytes)


def test_running_out_of_memory_is_a_message(rng, compare, monkeypatch):
    monkeypatch.setattr("trivet.verdict.summary.screen", lambda *_: np.empty(2**55))
    with pytest.raises(trivet.TrivetError, match=r"Out of memory.*--only"):
        compare(*({"a": rng.normal(size=100)} for _ in range(2)))


def test_a_gap_between_the_tested_quantiles_is_caught(rng, compare):
    mine, theirs = rng.normal(size=(2, 4, 10_000))
    hollow = np.where(
        abs(abs(mine) - 0.5) < 0.25, np.sign(mine) * np.where(abs(mine) < 0.6, 0.25, 0.75), mine
    )
    assert compare({"a": hollow + 0.01 * rng.normal(size=mine.shape)}, {"a": theirs}).verdict == "disagree"


def test_a_sticky_chain_is_not_accused_of_a_tail_that_it_seldom_visits(rng, compare):
    verdicts = [
        compare(
            {"a": np.exp(normals(1, 4, 20_000, 0.995, rng)[0])}, {"a": rng.lognormal(size=(4, 20_000))}
        ).verdict
        for _ in range(10)
    ]
    assert "disagree" not in verdicts


@pytest.mark.parametrize("value", [2459010.0, 2459000.1234])
def test_a_constant_is_judged_by_the_other_partys_sd(value, rng, compare):
    right = draw(RIGHT["date"], 4, 1000, 0, rng)
    stuck = draw(RIGHT["date"], 4, 1000, 0, rng) | {"day": np.full((4, 1000), value)}
    assert compare(stuck, right).verdict == compare(right, stuck).verdict == "disagree"


def test_large_constants_that_differ_do_not_agree(rng, compare):
    mine, theirs = (
        {"a": rng.normal(size=(4, 500)), "n": np.full((4, 500), n)} for n in (2459000.0, 2459001.0)
    )
    assert compare(mine, theirs).verdict == "disagree"


def test_a_rare_category_that_one_party_misses_is_no_fault(rng, compare):
    mine, theirs = ({"a": rng.normal(size=(4, 1000)), "rare": np.zeros((4, 1000))} for _ in range(2))
    theirs["rare"][[0, 2], [10, 700]] = 1
    assert compare(mine, theirs).verdict == "agree"


def test_a_fixed_length_or_sum_is_caught_under_any_names(rng, compare):
    z = rng.normal(size=(2, 30, 4, 1000))
    for tied in (z / np.linalg.norm(z, axis=1, keepdims=True), z - z.mean(axis=1, keepdims=True)):
        apart = rng.permuted(tied[1], axis=2)
        sides = ({f"x{n}y": draws for n, draws in enumerate(side)} for side in (tied[0], apart))
        assert compare(*sides).verdict == "disagree"


def test_a_few_draws_far_beyond_a_heavy_tail_do_not_agree(rng, compare):
    mine, theirs = rng.lognormal(size=(2, 4, 2000))
    mine[rng.integers(4, size=6), rng.integers(2000, size=6)] *= 1e6
    assert "further out" in compare({"a": mine}, {"a": theirs}).sentence


def test_nearly_constant_allocations_do_not_hold_up_the_verdict(rng, compare):
    def side():
        shaky = rng.random((4, 1500, 1)) < 0.002
        return {"mu": rng.normal(size=(4, 1500)), "z": 1.0 + shaky * (rng.random((4, 1500, 8)) < 0.3)}

    assert compare(side(), side()).verdict == "agree"
