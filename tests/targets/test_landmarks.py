"""A stored posterior must not outlive a change to its density, even one where none of its draws lie."""

import numpy as np
import pytest

import trivet
from trivet.harness.landmarks import Landmarks
from trivet.targets import as_targets

SIZE = 20


def normal(x):
    return -((x - 50) ** 2).sum() / 2


def target_of(log_density):
    return as_targets([trivet.Density(log_density, {"x": f"real[{SIZE}]"})], None)[0]


def restricted(allows):
    """A normal density within a region, and draws from it."""
    draws = np.random.default_rng(0).normal(50, 1, (8000, SIZE))
    return (lambda x: normal(x) if allows(x) else -np.inf), draws[list(map(allows, draws))]


REGIONS = {
    "a bound on the last parameter": lambda x: x[-1] < 51.5,
    "a bound far in a tail": lambda x: x[7] > 47.7,
    "an order": lambda x: x[3] < x[11],
    "a hole": lambda x: abs(x[5] - 50) > 0.2,
    "a bound on a sum": lambda x: x.sum() < 50 * SIZE + 5,
}


@pytest.mark.parametrize("count", [6, 64])
@pytest.mark.parametrize("region", REGIONS)
def test_lifting_a_restriction_shows(region, count):
    density, draws = restricted(REGIONS[region])
    landmarks = Landmarks.of(target_of(density), draws, count)
    assert landmarks.shift(target_of(density)) == 0
    assert landmarks.shift(target_of(lambda x: density(x) + 3)) == pytest.approx(3)
    assert landmarks.shift(target_of(normal)) is None


def test_a_new_mode_shows_and_an_underflow_far_out_does_not():
    draws = restricted(lambda x: True)[1]
    landmarks = Landmarks.of(target_of(normal), draws, 64)
    second = np.eye(SIZE)[2] * 14
    assert landmarks.shift(target_of(lambda x: np.logaddexp(normal(x), normal(x - second)))) is None
    underflowing = target_of(lambda x: np.log(np.exp(normal(x))) if x.min() > 10 else normal(x))
    assert np.isinf(underflowing.log_density(landmarks.points)).any()
    assert landmarks.shift(underflowing) == 0


def test_a_baseline_is_refused_once_an_integer_s_limit_is_lifted(tmp_path):
    def density(limit):
        return trivet.Density(lambda k: -((k - 50) ** 2) / 8 if k <= limit else -np.inf, {"k": "integer"})

    def check(limit):
        return trivet.check(density(limit), draws=draws, baseline=path, seed=1)

    path, values = tmp_path / "baseline.json", np.arange(30, 53)
    weights = np.exp(-((values - 50) ** 2) / 8)
    draws = {"k": np.random.default_rng(0).choice(values, (4, 3000), p=weights / weights.sum())}
    trivet.baseline(density(52), path, seed=1)
    assert check(52).verdict == "agree"
    with pytest.raises(trivet.TrivetError, match="the log density has changed"):
        check(np.inf)
