"""The wrong update is named, with its cause, from a density or from a reference's draws."""

from copy import copy
from functools import cache

import numpy as np
import pytest
from scipy import stats

import trivet
from tests.diagnosis import hierarchy
from trivet.draws import Draws
from trivet.harness.pipeline import Pipeline
from trivet.harness.user import given
from trivet.runner import Scores
from trivet.targets import as_target
from trivet.verdict.look import Goal

NAMES = hierarchy.DENSITY.parameters


@cache
def right():
    return hierarchy.gibbs(chains=32, seed=1)


def judged(draws, target=None, names=NAMES):
    """Against the right sampler's draws, which spares building a reference."""
    target, kept = target or as_target(hierarchy.DENSITY), [NAMES.index(name) for name in names]
    user, anchor = (
        given(name, Draws(tuple(names), tuple(chains[..., kept])), bounds=bounds)
        for name, chains, bounds in (("user", draws, target.bounds), ("reference", right(), {}))
    )
    anchor.trusted = True
    return Pipeline(target, Goal(), 1, lambda _: None, sample=list(right())).judge([user, anchor])


def told(result):
    return result.culprits[:1], [cause.id for cause in result.causes][:1]


def without_a_density():
    target = copy(as_target(hierarchy.DENSITY))
    target.log_density = None
    return target


@pytest.mark.parametrize(
    ("slip", "culprit", "cause"),
    [
        pytest.param("transposed", "beta", "cholesky-transposed", marks=pytest.mark.slow),
        pytest.param("offset", "beta", "offset-missing", marks=pytest.mark.slow),
        pytest.param("sd as variance", "theta", "prior-scale", marks=pytest.mark.slow),
        pytest.param("group mean", "theta", "prior-mean", marks=pytest.mark.slow),
        pytest.param("variance", "theta", "conditional-scale", marks=pytest.mark.slow),
        ("prior scale", "mu", "prior-scale"),
        pytest.param("no prior", "mu", "prior-missing", marks=pytest.mark.slow),
        ("prior mean", "mu", "prior-mean"),
        ("jacobian", "tau", "jacobian"),
        ("rate", "tau", "rate-as-scale"),
        ("reported", "sigma", "scale-reported"),
    ],
)
def test_each_slip_gets_its_update_and_its_cause(slip, culprit, cause):
    result = judged(hierarchy.gibbs(slip))
    assert (result.culprits, [cause.id for cause in result.causes][:1]) == ((culprit,), [cause])


@pytest.mark.slow
def test_a_slip_that_fits_no_cause_still_has_its_update_named():
    assert told(judged(hierarchy.gibbs("index")))[0] == ("theta",)


def test_stale_values_are_no_one_update():
    assert told(judged(hierarchy.gibbs("stale"))) == ((), ["dependence"])


def test_an_array_saved_one_place_along():
    draws = hierarchy.gibbs()
    draws[..., 2:6] = np.roll(draws[..., 2:6], 1, axis=-1)
    assert told(judged(draws)) == (("theta",), ["off-by-one"])


def test_rounding_accuses_no_other_update():
    assert judged(hierarchy.gibbs("prior mean").round(1)).culprits == ("mu",)


def test_thinned_draws_will_do():
    assert told(judged(hierarchy.gibbs("prior mean", length=2000)[:, ::4])) == (("mu",), ["prior-mean"])


def test_a_diagnosis_keeps_to_its_budget():
    target, calls = copy(as_target(hierarchy.DENSITY)), []
    density = target.log_density
    target.log_density = lambda points: calls.append(len(points)) or density(points)
    assert judged(hierarchy.gibbs("jacobian"), target).culprits == ("tau",)
    assert sum(calls) < 3 * target.evaluations


@pytest.mark.parametrize(
    ("slip", "expected"),
    [
        ("jacobian", (("tau",), ["jacobian"])),
        ("prior mean", (("mu",), [])),
        ("sd as variance", (("theta",), [])),
    ],
)
def test_without_a_density_the_reference_is_reweighted(slip, expected):
    assert told(judged(hierarchy.gibbs(slip, chains=16), without_a_density())) == expected


def test_with_some_parameters_missing_only_a_fault_that_fits_is_named():
    assert told(judged(hierarchy.gibbs("jacobian", chains=16), names=NAMES[6:])) == (("tau",), ["jacobian"])
    hidden = judged(hierarchy.gibbs("group mean"), names=NAMES[6:])
    assert told(hidden) == ((), [])
    assert "every parameter" in hidden.notes[0]


def test_scores_say_where_to_step():
    target = copy(as_target(hierarchy.DENSITY))
    density = target.log_density

    def scores(points):
        scales = np.where(np.arange(9) < 7, 1, points)
        gradient = np.array([density(points + 1e-6 * scales * way) for way in np.eye(9)]).T
        gradient = (gradient - density(points)[:, None]) / 1e-6 + (np.arange(9) >= 7)
        return Scores(np.c_[points[:, :7], np.log(points[:, 7:])], gradient, NAMES)

    target.scores, target.evaluations = scores, 4000
    assert judged(hierarchy.gibbs("prior mean"), target).culprits == ("mu",)


def test_modes_with_the_wrong_weights_name_nobody():
    mixture = stats.Mixture([stats.Normal(mu=-20), stats.Normal(mu=20)], weights=[0.5, 0.5])
    rng = np.random.default_rng(1)
    x = rng.standard_normal((4, 2000)) + np.where(rng.random((4, 2000)) < 0.6, 20, -20)
    result = trivet.check(mixture, draws={"x": x}, seed=1)
    assert (result.verdict, result.culprits, result.causes) == ("disagree", [], [])


def test_draws_outside_a_support_where_the_density_is_finite_question_the_support():
    narrow = trivet.Density(hierarchy.log_density, hierarchy.SUPPORTS | {"theta": "positive[4]"})
    result = judged(hierarchy.gibbs(), as_target(narrow))
    assert result.culprits == ()
    assert "support of theta" in result.notes[0]


def test_the_report_names_the_culprit():
    draws = {"x": np.random.default_rng(1).gamma(2, size=(4, 2000))}
    result = trivet.check(stats.gamma(3), draws=draws, seed=1)
    assert result.to_dict()["models"][0]["culprits"] == ["x"]
    assert "Culprit: x." in str(result)
    assert "samples its conditional times 1/x: a missing Jacobian" in result.causes[0].text


def test_without_a_density_a_gross_fault_is_put_down_to_no_other_update():
    def rate_as_scale(target, samples, rng):
        draws, b = np.empty((samples + 50, 5)), 1.0
        for row in draws:
            theta = rng.gamma(counts + 2, 1 / (times + b))
            b = rng.gamma(12, 2 + theta.sum())
            row[:] = *theta, b
        return draws[50:]

    counts, times = np.array([3, 9, 1, 14]), np.array([2, 4, 1.5, 3])
    density = trivet.Density(
        lambda theta, b: (counts + 1) @ np.log(theta) - (times + b) @ theta + 11 * np.log(b) - 2 * b,
        {"theta": "positive[4]", "b": "positive"},
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("trivet.targets.program.HasDensity", type(None))
        result = trivet.check(density, sampler=rate_as_scale, resolution=0.25, seed=1)
    assert result.verdict == "disagree" and result.culprits in ([], ["b"])
