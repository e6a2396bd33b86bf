"""The exact engine's draws and refusals."""

import numpy as np
import pytest
from scipy import stats
from trivet.reference.exact import Exact

from trivet import Model, engine
from trivet.errors import UnsupportedModelError

RNG = np.random.default_rng(3)
GROUP = np.arange(24) % 4
DATA = {"x": RNG.normal(3, 1, 24), "z": RNG.normal(size=24), "g": GROUP, "h": np.arange(24) // 8}
DATA |= {"y": DATA["x"] + RNG.normal(size=4)[GROUP] + RNG.normal(size=24), "s": RNG.uniform(1, 2, 24)}
MODELS = {
    "sigma alone": ("y ~ 0 + Intercept + x", {"b": "normal(0, 1)"}),
    "default priors": ("y ~ x + z", {}),
    "ridge": ("y ~ x + z", {"Intercept": "normal(0, 3)", "b": "normal(0, tau)", "tau": "cauchy(0, 1)"}),
    "three scales": ("y ~ x + (1 | g)", {}),
    "known errors": ("y | se(s) ~ x + (1 | g)", {"Intercept": "flat"}),
    "no scale": ("y | se(s) ~ x", {"Intercept": "flat"}),
    "no coefficient": ("y ~ 0 + (1 | g)", {}),
}


def build(name):
    formula, priors = MODELS[name]
    return Exact(Model(formula, DATA, priors=priors))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("samples", [60_000, pytest.param(3_000_000, marks=pytest.mark.slow)])
def test_draws_follow_the_marginals_and_are_independent(name, samples):
    exact, levels = build(name), np.r_[1e-3, np.linspace(0.005, 0.995, 199), 1 - 1e-3]
    [draws] = exact.sample([7], samples).draws
    for column, cuts in zip(draws.T, exact.marginals(levels).quantiles, strict=True):
        counts = np.bincount(np.searchsorted(cuts, column), minlength=len(levels) + 1)
        assert stats.chisquare(counts, samples * np.diff(np.r_[0, levels, 1])).pvalue > 1e-5
        above = column > cuts[len(cuts) // 2]
        assert abs(np.corrcoef(above[1:], above[:-1])[0, 1]) < 4.5 / np.sqrt(samples)
        assert len(np.unique(column)) > 0.9999 * samples


def test_draws_have_the_right_dependence():
    """Under flat priors, (b - fit)' X'X (b - fit) / sigma² is chi-squared, whatever sigma is."""
    model = Model("y ~ x + z", DATA, priors={"Intercept": "flat"})
    [draws] = Exact(model).sample([1], 50_000).draws
    shift = (draws[:, :3] - np.linalg.lstsq(model.X, model.y)[0]) @ model.X.T
    assert stats.kstest((shift**2).sum(axis=1) / draws[:, 3] ** 2, stats.chi2(3).cdf).pvalue > 1e-4


def test_a_chain_depends_on_its_own_seed_alone():
    exact = build("ridge")
    pair = exact.sample([1, 2], 50).draws
    assert np.array_equal(pair[1], build("ridge").sample([2], 50).draws[0])
    assert not np.isin(pair[0], pair[1]).any()


def test_it_is_registered_and_knows_its_marginals():
    assert engine.load("exact") is Exact
    assert isinstance(build("no scale"), engine.HasMarginals)


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("y ~ x", {"family": "student"}, "not gaussian"),
        ("y ~ x + (1 | g) + (1 | h)", {}, "more than one further scale"),
        ("y ~ x + (1 + x | g)", {"priors": {"sd": "constant(1)"}}, "correlation"),
        ("y ~ x + z", {"priors": {"b": "cauchy(0, 1)"}}, "more than three"),
        ("y ~ x + (1 | g)", {"priors": {"sd": "gamma(0.01, 0.01)", "Intercept": "flat"}}, "tail|improper"),
    ],
)
def test_refusals_say_why(formula, options, reason):
    with pytest.raises(UnsupportedModelError, match=reason):
        Exact(Model(formula, DATA, **options))


def test_a_model_too_large_to_be_quick_is_refused():
    data = {"y": np.random.default_rng(0).normal(size=4000), "g": np.arange(4000) // 2}
    with pytest.raises(UnsupportedModelError, match="too many to be quick"):
        Exact(Model("y ~ 1 + (1 | g)", data))
