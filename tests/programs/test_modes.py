"""Starting points and modes. They are the same for every language, so most are tried in one."""

import numpy as np
import pytest
from scipy import integrate, signal

import trivet
from tests.programs.helpers import HERE, assert_mean, drawn, kinds
from trivet.runner import columns_of


def mixture(weights, means, sds):
    return kinds(M=len(weights), weights=weights, means=means, sds=sds)


def test_a_minor_mode_gets_its_weight():
    draws, run = drawn(mixture([0.95, 0.05], [[-3, -3], [3, 3]], [0.5, 0.1]).runner, 2500)
    minor = draws["x[1]"] > 0
    assert_mean(minor, 0.05, within=0.025)
    assert draws["x[2]"][minor].std() == pytest.approx(0.1, rel=0.2)
    assert "found 2 modes" in run.notes[0]


def test_a_mode_without_mass_is_set_aside_with_a_note():
    draws, run = drawn(mixture([1, 1e-9], [[-3, -3], [2, 2]], [0.3, 0.3]).runner, 250)
    assert (draws["x[1]"] < 0).all()
    assert "set aside 1 of its searches" in run.notes[0]


def test_a_mode_that_only_given_starts_show_is_weighed():
    runner = mixture([0.7, 0.3], [[0, 0], [90, -40]], [1, 0.2]).runner
    start = runner.constrain(runner.centre[None])
    start[0, [columns_of(runner.variables).index(name) for name in ("x[1]", "x[2]")]] = 90, -40
    assert_mean(drawn(runner, 1000, start)[0]["x[1]"] > 45, 0.3, within=0.08)


@pytest.mark.slow
@pytest.mark.parametrize("gap", [3, 4.5, 6, 7.5])
def test_modes_that_nuts_crosses_now_and_then_keep_their_weights(gap):
    draws = drawn(mixture([0.8, 0.2], [[0, 0], [gap, 0]], [1, 0.5]).runner, 20_000)[0]
    assert_mean(draws["x[1]"], 0.2 * gap, within=0.04 * gap)
    assert_mean(draws["x[2]"] ** 2, 0.85, within=0.06)


@pytest.mark.slow
def test_a_sampler_that_misses_a_minor_mode_is_caught():
    def sampler(minor):
        def draw(program, samples, rng):
            second = rng.random((samples, 1)) < minor
            x = np.where(second, 3, -3) + np.where(second, 0.1, 0.5) * rng.normal(size=(samples, 2))
            return {"x": x}

        return draw

    program = mixture([0.95, 0.05], [[-3, -3], [3, 3]], [0.5, 0.1])
    found = [trivet.check(program, sampler=sampler(minor), only="x", seed=1).verdict for minor in (0.05, 0)]
    assert found == ["agree", "disagree"]


@pytest.mark.slow
def test_an_arma_series_is_sampled_though_most_starts_are_stuck():
    y = signal.lfilter([1, -0.03], [1, -0.95], 0.17 * np.random.default_rng(1).normal(size=200))
    program = trivet.Program(HERE / "arma.stan", {"T": len(y), "y": y})
    assert trivet.check(program, resolution=0.1, seed=1).verdict == "agree"

    # The same posterior on a grid of phi and theta, with mu and sigma summed out.
    phi, theta, mu = np.linspace(0.5, 1.1, 31), np.linspace(-0.4, 0.6, 26), np.linspace(-0.15, 0.15, 31)
    ahead = y - mu[:, None, None] * np.ones(200) - phi[:, None] * np.r_[0, y[:-1]]
    ahead[..., 0] -= mu[:, None] * phi
    squares = np.array([(signal.lfilter([1], [1, one], ahead) ** 2).sum(axis=-1) for one in theta])
    weights = (squares / squares.min()) ** (-199 / 2) * np.exp(-(phi**2 + theta[:, None, None] ** 2) / 8)
    assert_mean(drawn(program.runner)[0]["phi"], weights.sum(axis=(0, 1)) @ phi / weights.sum(), within=0.01)


@pytest.mark.slow
def test_predators_and_prey_are_sampled_despite_poor_modes_and_a_failing_solver():
    rate, times = np.array([0.55, 0.028, 0.8, 0.024]), np.arange(21.0)

    def change(z, _time):
        return (rate[0] - rate[1] * z[1]) * z[0], (rate[3] * z[0] - rate[2]) * z[1]

    counts = integrate.odeint(change, [34, 6], times) * np.random.default_rng(1).lognormal(0, 0.25, (21, 2))
    data = {"N": 20, "times": times[1:], "first": counts[0], "counts": counts[1:]}
    program = trivet.Program(HERE / "predators.stan", data)
    assert trivet.check(program, resolution=0.1, seed=1).verdict == "agree"
    draws, run = drawn(program.runner)
    assert abs(draws["rate[3]"].mean() - 0.8) < 3 * draws["rate[3]"].std() < 0.4
    assert "set aside" in run.notes[0]
