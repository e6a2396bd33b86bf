"""Draws are checked against their density, whatever its support, tails or kinks."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats

import trivet
from trivet.diagnosis.audit import audit
from trivet.runner import Scores, Variable
from trivet.targets.distribution import DistributionRunner
from trivet.targets.supports import read_support

COUNT = 8000


def funnel(rng):
    v = 3 * rng.standard_normal(COUNT)
    return np.c_[v, np.exp(v / 2) * rng.standard_normal(COUNT)]


def ridge(rng):
    return rng.standard_normal((COUNT, 2)) @ np.array([[1, 1], [0, 0.01]])


# A support, a log density of x[point, column], and right draws.
CASES = {
    "undeclared edge": ("real", lambda x: np.where(x > 0, -x, -np.inf), lambda r: r.exponential(size=COUNT)),
    "flat": ("real", lambda x: np.where(abs(x) < 1, 0, -np.inf), lambda r: r.uniform(-1, 1, COUNT)),
    "kink": ("real", lambda x: -abs(x), lambda r: r.laplace(size=COUNT)),
    "no mean": ("real", lambda x: -0.75 * np.log1p(2 * x**2), lambda r: r.standard_t(0.5, COUNT)),
    "pole": ("positive", lambda x: -0.99 * np.log(x) - x, lambda r: r.gamma(0.01, size=COUNT)),
    "below": ("interval(-inf, 2)", lambda x: x, lambda r: 2 - r.exponential(size=COUNT)),
    "two poles": ("interval(0, 1)", lambda x: -0.7 * np.log(x * (1 - x)), lambda r: r.beta(0.3, 0.3, COUNT)),
    "simplex": ("simplex[3]", lambda x: np.log(x) * [-0.5, 1, 4], lambda r: r.dirichlet([0.5, 2, 5], COUNT)),
    "count": ("integer(0, inf)", lambda x: x - special.gammaln(x + 1), lambda r: r.poisson(np.e, COUNT)),
    "funnel": (
        "real[2]",
        lambda x: -((x * np.exp(-x[:, :1] * [0, 0.5]) / [3, 1]) ** 2 + x * [1, 0]) / 2,
        funnel,
    ),
    "ridge": ("real[2]", lambda x: -((x @ np.array([[1, -100], [0, 100]])) ** 2) / 2, ridge),
}


def posterior(support, terms, scores=None):
    variable = read_support("x", support) if isinstance(support, str) else support
    return SimpleNamespace(
        variables=[variable], log_density=lambda x: terms(x).sum(axis=1), scores=scores, evaluations=100_000
    )


def audited(target, draws, alpha=1e-5):
    return audit(target, np.split(draws.reshape(len(draws), -1).astype(float), 4), len(draws), alpha)


@pytest.mark.parametrize("case", CASES)
def test_right_draws_pass_and_a_shift_beyond_the_resolution_fails(case):
    support, terms, draw = CASES[case]
    target, rng = posterior(support, terms), np.random.default_rng(1)
    found = audited(target, draw(rng))
    assert found.passed
    assert found.resolution < 0.3
    draws = np.concatenate([draw(rng) for _ in range(6)]).reshape(6 * COUNT, -1)
    scores = special.ndtri((draws[:, 0].argsort(kind="stable").argsort() + 0.5) / len(draws))
    weights = np.exp(1.5 * found.resolution * scores)
    assert not audited(target, rng.choice(draws, COUNT, p=weights / weights.sum(), replace=False)).passed


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_false_alarms_are_rarer_than_alpha(case):
    support, terms, draw = CASES[case]
    target, rng = posterior(support, terms), np.random.default_rng(2)
    assert sum(not audited(target, draw(rng), 0.05).passed for _ in range(100)) <= 10


def test_a_value_too_rare_to_be_seen_is_no_alarm():
    found = audited(posterior("integer(0, 1)", lambda x: -9 * x), np.zeros(COUNT))
    assert found.passed
    assert "couldn't be checked" in found.note("it")


def test_scores_serve_where_there_is_no_step_and_never_accuse_at_an_edge():
    def normal_scores(x):
        return Scores(x, -x, ("x", "x"))

    draws = np.random.default_rng(3).standard_normal((COUNT, 2))
    tied = posterior(Variable("x", (2,), "tied"), lambda x: np.nan * x, normal_scores)
    assert audited(tied, draws).passed
    assert not audited(tied, 1.15 * draws).passed
    halved = posterior("real[2]", lambda x: np.where(x > 0, -(x**2) / 2, -np.inf), normal_scores)
    assert audited(halved, abs(draws)).passed


def test_a_lone_reference_says_what_was_compared():
    result = trivet.check(stats.gamma(2), seed=1)
    assert result.sentence.startswith("Agree: the draws of scipy fit the density itself")
    assert any("checked against the density" in note for note in result.models[0].notes)


def test_a_reference_that_fails_accuses_nobody(monkeypatch):
    monkeypatch.setattr(DistributionRunner, "_draw", lambda self, rng, count: rng.gamma(3.5, size=count))
    draws = {"x": np.random.default_rng(4).gamma(3, size=(4, 2000))}
    result = trivet.check(stats.gamma(3), draws=draws, seed=1)
    assert (result.verdict, result.suspects) == ("inconclusive", [])
    assert "don't fit the density" in result.sentence
