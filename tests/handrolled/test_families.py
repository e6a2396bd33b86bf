"""A family that gives only its log density, and a model that no fast path takes."""

from dataclasses import replace

import numpy as np
import pytest
from arviz_stats.base import array_stats
from trivet.handrolled import families
from trivet.handrolled.distributional.sampler import DistributionalSampler
from trivet.handrolled.engine import Handrolled
from trivet.handrolled.jit import inline

from tests.handrolled.examples import effective_share, generated
from trivet.model import FAMILIES

SEEDS = [1, 2, 3, 4]


@inline
def of_logs(row, mu, sigma):
    return -sigma.log - ((row.log_y - mu.value) / sigma.value) ** 2 / 2


@inline
def of_counts(row, mu):
    return row.y * mu.log - mu.value


def assert_same_means(ours, theirs):
    errors = np.hypot(*(array_stats.mcse(np.moveaxis(draws, -1, 0)) for draws in (ours, theirs)))
    assert (abs(ours.mean(axis=(0, 1)) - theirs.mean(axis=(0, 1))) < 4.5 * errors).all()


@pytest.mark.parametrize("formula", ["y ~ x + w", "y ~ x + (1 + x | g)"])
@pytest.mark.parametrize(("like", "log_density"), [("gaussian", of_logs), ("poisson", of_counts)])
def test_a_log_density_is_all_that_a_family_needs(monkeypatch, formula, like, log_density):
    name, logs = log_density.__name__, like == "gaussian"
    monkeypatch.setitem(FAMILIES, name, replace(FAMILIES[like], name=name, se=False, log_scale=logs))
    monkeypatch.setitem(families.FAMILIES, name, families.Family(log_density))
    known = generated(formula, like, rows=120, groups=12)
    draws = (
        Handrolled(known.replace(family=name, y=np.exp(known.y) if logs else known.y))
        .sample(SEEDS, 2000)
        .draws
    )
    assert effective_share(draws) > 0.1
    assert_same_means(draws, Handrolled(known).sample([5, 6, 7, 8], 2000).draws)


def test_the_sampler_for_any_model_agrees_with_a_fast_path():
    model = generated("y ~ x + (1 | h)", "poisson", {"sd": "gamma(4, 8)"})
    assert_same_means(
        DistributionalSampler(model).sample(SEEDS, 2000).draws, Handrolled(model).sample(SEEDS, 2000).draws
    )
