"""A Python log density as a target."""

import json
import math
import textwrap
from functools import partial

import numba
import numpy as np
import pytest
from scipy import stats

import trivet
from tests.targets import pumps
from trivet.cli import main
from trivet.engine import Run

COARSE = {"resolution": 0.2, "seed": 1}


def normal_and_gamma(data):
    def log_density(mu, rate):
        return -((mu - data["centre"]) ** 2) / 2 + 2 * math.log(rate) - rate

    return trivet.Density(log_density, {"mu": "real", "rate": "positive"})


def independent(target, samples, rng, centre=1.0):
    return {"mu": rng.normal(centre, 1, samples), "rate": rng.gamma(3, 1, samples)}


def test_a_right_gibbs_sampler_agrees_and_a_wrong_one_does_not():
    result = trivet.assert_agrees(pumps.gibbs, pumps.DENSITY, **COARSE)
    assert result.to_dict()["models"][0]["model"]["supports"] == pumps.SUPPORTS
    wrong = trivet.check(pumps.DENSITY, sampler=partial(pumps.gibbs, jacobian=False), **COARSE)
    assert (wrong.verdict, wrong.suspects) == ("disagree", ["user"])
    assert wrong.models[0].engines["handrolled"].stored


def test_every_support_arrives_in_its_type_and_a_compiled_density_is_the_same():
    def log_density(m, rho, w, k, z):
        return -(m**2).sum() / 2 + math.log(1 + rho) + np.log(w).sum() + LOGS[k - 1] + LOGS[z].sum()

    LOGS = np.log(np.array([1.0, 2, 5]))
    supports = {"m": "real[2, 2]", "rho": "interval(-1, 1)", "w": "simplex[3]", "k": "integer(1, 3)"}
    supports["z"] = "integer(0,1)[2]"

    def sampler(target, samples, rng):
        assert target.parameters[:2] == ("m[1,1]", "m[1,2]")
        return {
            "m": rng.standard_normal((samples, 2, 2)),
            "rho": 2 * rng.beta(2, 1, samples) - 1,
            "w": rng.dirichlet([2] * 3, samples),
            "k": rng.choice([1, 2, 3], samples, p=[1 / 8, 2 / 8, 5 / 8]),
            "z": rng.binomial(1, 2 / 3, (samples, 2)),
        }

    for function in (log_density, numba.njit(log_density)):
        trivet.assert_agrees(sampler, trivet.Density(function, supports), **COARSE)


def test_a_cached_reference_is_dropped_when_hidden_data_change():
    data = {"centre": 1.0}
    density = normal_and_gamma(data)
    trivet.assert_agrees(independent, density, **COARSE)
    data["centre"] = 2.0
    assert trivet.check(density, sampler=independent, **COARSE).verdict == "disagree"


@pytest.mark.parametrize("limits", [(np.inf, 51.5), (51.5, np.inf)], ids=["narrowed", "widened"])
def test_a_cached_reference_is_dropped_when_only_the_posterior_s_own_region_changes(limits):
    def sampler_below(limit):
        return lambda target, samples, rng: (draws := rng.normal(50, 1, 2 * samples))[draws < limit][:samples]

    limit = [limits[0]]
    density = trivet.Density(lambda x: -((x - 50) ** 2) / 2 if x < limit[0] else -np.inf, {"x": "real"})
    old, new = map(sampler_below, limits)
    trivet.assert_agrees(old, density, **COARSE)
    limit[0] = limits[1]
    assert trivet.check(density, sampler=old, **COARSE).verdict == "disagree"
    trivet.assert_agrees(new, density, **COARSE)


def test_a_baseline_keeps_a_discrete_posterior_and_knows_its_density(tmp_path):
    def density(mean, constant=0):
        return trivet.Density(
            lambda k: k * math.log(mean) - math.lgamma(k + 1) + constant, {"k": "integer(0, inf)"}
        )

    def check(target, mean):
        return trivet.check(target, draws={"k": rng.poisson(mean, (4, 3000))}, baseline=path, seed=1).verdict

    path, rng = tmp_path / "baseline.json", np.random.default_rng(0)
    assert trivet.baseline(density(3), path, seed=1).verdict == "agree"
    assert [check(density(3, constant=7), mean) for mean in (3, 3.3)] == ["agree", "disagree"]
    with pytest.raises(trivet.TrivetError, match="the log density has changed"):
        check(density(3.01), 3)


def test_a_reference_s_divergences_excuse_no_draws_that_miss_the_density():
    class Diverging:
        def __init__(self, density):
            self.parameters, self.versions = density.parameters, {}

        def sample(self, seeds, samples, warmup=None):
            chains = [independent(None, samples, np.random.default_rng(seed)) for seed in seeds]
            draws = np.array([np.column_stack([chain["mu"], chain["rate"]]) for chain in chains])
            return Run(draws, divergences=len(seeds) * samples // 1000)

    wrong = partial(independent, centre=1.3)
    options = {"sampler": wrong, "engines": {"nuts": Diverging}, **COARSE}
    assert trivet.check(normal_and_gamma({"centre": 1}), **options).verdict == "disagree"
    assert trivet.check(normal_and_gamma({"centre": 1}), only="mu", **options).verdict == "inconclusive"


def test_fit_keeps_arrays_whole():
    posterior = trivet.fit(pumps.DENSITY, samples=200, seed=1).posterior
    assert posterior["theta"].shape == (4, 200, 10)
    assert float(posterior["theta"].sel(theta_dim_0=10).mean()) == pytest.approx(2, abs=0.15)


def test_a_mode_that_only_the_user_finds_is_explored_before_anyone_is_accused():
    def two_modes(weight):
        return trivet.Density(
            lambda x: np.logaddexp(-(x**2) / 2, math.log(weight) - (x - 900) ** 2 / 2), {"x": "real"}
        )

    def sampler(target, samples, rng):
        return rng.normal(size=samples) + 900 * (rng.random(samples) < 0.5)

    trivet.assert_agrees(sampler, two_modes(1), **COARSE)
    assert trivet.check(two_modes(0.3), sampler=sampler, **COARSE).verdict == "disagree"


def test_a_mixture_s_labels_may_stay_put_but_a_lone_array_must_be_declared():
    def components(mu, sd):
        return sum(bell(mu[at], centre) + bell(sd[at], width) for at, centre, width in ROLES)

    def bell(x, centre):
        return -((x - centre) ** 2) / 2

    def sampler(target, samples, rng, shift=0):
        return {
            "mu": rng.normal([5, -5 + shift], 1, (samples, 2)),
            "sd": rng.normal([9, 20], 1, (samples, 2)),
        }

    ROLES = (0, 5, 9), (1, -5, 20)
    mixture = trivet.Density(
        lambda mu, sd: np.logaddexp(components(mu, sd), components(mu[::-1], sd[::-1])),
        {"mu": "real[2]", "sd": "real[2]"},
    )
    assert "up to the labels" in trivet.assert_agrees(sampler, mixture, **COARSE).sentence
    assert trivet.check(mixture, sampler=partial(sampler, shift=0.4), **COARSE).verdict == "disagree"

    pair = trivet.Density(
        lambda mu: np.logaddexp(components(mu, (9, 20)), components(mu[::-1], (9, 20))), {"mu": "real[2]"}
    )
    stuck = trivet.check(pair, sampler=sampler, **COARSE)
    assert stuck.verdict == "disagree" and "--exchangeable 'mu'" in str(stuck)
    trivet.assert_agrees(sampler, pair, exchangeable="mu", **COARSE)


@pytest.mark.parametrize(
    "log_density, supports, message",
    [
        (lambda s: np.log(s) - s, {"s": "real"}, r'NaN at s = -.*support of s "positive"'),
        (lambda p: math.log(p) + math.log(1 - p), {"p": "positive"}, r'ValueError.*"interval\(0, 1\)"'),
        (lambda x: math.nan, {"x": "real"}, "NaN at x = .* every point"),
        (lambda x: math.inf, {"x": "real"}, "is inf at x"),
        (lambda x: math.nan if x > 31 else -((x - 30) ** 2), {"x": "real"}, "NaN at x = 31.* mass"),
        (lambda k: [0.0, 1.0][k], {"k": "integer(1, 2)"}, "raised IndexError.* at k = 2"),
        (lambda x: -(x**2), {"x": "real[3]"}, r"one number.*shape \(3,\)"),
        (lambda x: None, {"x": "real"}, "one number.*None"),
        (lambda x, y: -(x**2), {"x": "real", "y": "real"}, "improper: y can"),
        (lambda x, data: -(x**2), {"x": "real"}, "missing a required argument: 'data'"),
        (lambda x: 0, {"x": "postive"}, "Did you mean 'positive'"),
        (lambda x: 0, {"x": "interval(1, 0)"}, "lower bound"),
        (lambda x: 0, {"x[3]": "real"}, "under its name alone"),
        (lambda x: 0, {"x": "real[100000]"}, "Too many parameters"),
    ],
)
def test_bad_input_names_its_cause(log_density, supports, message):
    with pytest.raises(trivet.TrivetError, match=message):
        trivet.fit(trivet.Density(log_density, supports), seed=1)


def test_things_in_the_wrong_role():
    density = normal_and_gamma({"centre": 1})
    with pytest.raises(trivet.TrivetError, match="sampler comes first"):
        trivet.assert_agrees(density, independent)
    with pytest.raises(trivet.TrivetError, match=r"trivet\.Density\(log_density"):
        trivet.assert_agrees(independent, density.log_density)
    with pytest.raises(trivet.TrivetError, match="is a program, not a file of draws"):
        trivet.check(density, draws="model.stan")
    with pytest.raises(trivet.TrivetError, match="--data goes with a Stan or JAGS file"):
        trivet.check(density, data={}, sampler=independent)
    with pytest.raises(trivet.TrivetError, match="'stan' can't sample"):
        trivet.check(density, sampler=independent, engines="stan")


def test_the_command_takes_a_function_that_returns_a_density(tmp_path, capsys):
    source = """
        import trivet

        def model():
            return trivet.Density(lambda x: -(x**2) / 2, {"x": "real"})

        def sample(target, samples, rng):
            return rng.normal(size=samples)
    """
    (path := tmp_path / "mine.py").write_text(textwrap.dedent(source))
    options = ["--sampler", f"{path}:sample", "--seed", "1", "--resolution", "0.2", "--json"]
    assert main(["check", f"{path}:model", *options, "--out", str(tmp_path / "out")]) == 0
    assert json.loads(capsys.readouterr().out)["models"][0]["culprits"] == []
    assert "mine (log density)" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    "right, wrong",
    [
        (stats.gamma(2), stats.gamma(2.4)),
        (stats.cauchy(), stats.t(2)),
        (stats.poisson(3), stats.poisson(3, loc=1)),
        (stats.norm([0, 5], 1), stats.norm([0, 5], [1, 1.3])),
        (stats.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]]), stats.multivariate_normal([0, 0])),
        (stats.dirichlet([1, 2, 3]), stats.dirichlet([2, 4, 6])),
        (stats.wishart(4, np.eye(2)), stats.wishart(5, np.eye(2))),
    ],
)
def test_a_frozen_scipy_distribution(right, wrong):
    def drawing(distribution):
        shape = np.shape(distribution.support()[0]) if hasattr(distribution, "support") else ()
        return lambda target, samples, rng: {"x": distribution.rvs((samples, *shape), random_state=rng)}

    verdicts = [trivet.check(right, sampler=drawing(one), **COARSE).verdict for one in (right, wrong)]
    assert verdicts == ["agree", "disagree"]


def test_scipy_s_newer_distributions_and_an_unfrozen_one():
    trivet.assert_agrees(
        lambda _, samples, rng: rng.normal(1, 2, samples), stats.Normal(mu=1, sigma=2), **COARSE
    )
    with pytest.raises(trivet.TrivetError, match=r"Freeze .* gamma\(\.\.\.\)"):
        trivet.fit(stats.gamma)


def test_a_bare_matrix_is_named_by_position_before_it_is_mapped():
    def variances(target, samples, rng):
        return np.column_stack([rng.normal(1, 1, samples), rng.gamma(3, 1, samples) ** 2])

    trivet.assert_agrees(variances, normal_and_gamma({"centre": 1}), map={"rate": "rate^2"}, **COARSE)
