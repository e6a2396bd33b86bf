"""An independence proposal from a mixture of multivariate t's, which can follow a bend or cover two modes.

Giordani and Kohn (2010), Adaptive independent Metropolis-Hastings by fast estimation of mixtures of
normals. The fit is that of Peel and McLachlan (2000), Robust mixture modelling using the t distribution.
Derivation: docs/derivations.md, "A block from a mixture".
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from trivet.engine import Array

from ..jit import inner
from ..target import Target, log_density
from ..vectors import copy, dot
from .accept import accepts

_ROUNDS = 15  # of EM


class Mixture(NamedTuple):
    """Each array has a row for each component."""

    weights: Array
    dfs: Array
    means: Array
    roots: Array  # lower triangles: a draw is mean + root·v, for a spherical t vector v
    log_heights: Array  # of the weighted density at the mean


def mixture_of(weights: Array, dfs: Array, means: Array, roots: Array) -> Mixture:
    size, weights = means.shape[1], weights / weights.sum()
    constants = [math.lgamma((df + size) / 2) - math.lgamma(df / 2) - size / 2 * math.log(df) for df in dfs]
    log_heights = np.log(weights) + constants - np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
    return Mixture(*map(np.ascontiguousarray, (weights, dfs, means, roots, log_heights)))


NO_MIXTURE = mixture_of(np.ones(1), np.ones(1), np.ones((1, 0)), np.ones((1, 0, 0)))


def covariance_of(points: Array) -> Array:
    """Of points[point, coordinate], widened just enough that it is never singular."""
    sds = np.maximum(points.std(axis=0), 1e-9 * abs(points).max(axis=0) + 1e-100)
    return np.atleast_2d(np.cov(points.T)) + 1e-12 * np.diag(sds**2)


def blend(mixtures: Sequence[Mixture], shares: Sequence[float]) -> Mixture:
    weights = np.concatenate([share * own.weights for own, share in zip(mixtures, shares, strict=True)])
    _, dfs, means, roots, _ = map(np.concatenate, zip(*mixtures, strict=True))
    return mixture_of(weights, dfs, means, roots)


def component_levels(mixture: Mixture, points: Array) -> tuple[Array, Array]:
    """[component, point]: its weighted log density there, and the squared length of v."""
    squares = np.sum(((points - mixture.means[:, None]) @ np.linalg.inv(mixture.roots).mT) ** 2, axis=2)
    dfs = mixture.dfs[:, None]
    return mixture.log_heights[:, None] - (dfs + points.shape[1]) / 2 * np.log1p(squares / dfs), squares


def fit_mixture(points: Array, count: int, df: float) -> Mixture:
    """EM for points[point, coordinate], starting from `count` of them as the means."""
    size, spread = points.shape[1], covariance_of(points)
    means, dfs = points[len(points) // (2 * count) :: len(points) // count][:count], np.full(count, df)
    mixture = mixture_of(np.ones(count), dfs, means, np.tile(np.linalg.cholesky(spread), (count, 1, 1)))
    for _ in range(_ROUNDS):
        levels, squares = component_levels(mixture, points)
        shares = np.exp(levels - levels.max(axis=0)) + 1e-12
        shares /= shares.sum(axis=0)
        pulls = shares * (df + size) / (df + squares)  # a far point counts for less
        means = pulls @ points / pulls.sum(axis=1, keepdims=True)
        distances = points - means[:, None]
        scatters = (distances.mT * pulls[:, None]) @ distances
        # Each component gets a few points' worth of the typical spread, so that none can collapse.
        typical = scatters.sum(axis=0) / len(points) + 1e-12 * np.diag(spread.diagonal())
        counts = shares.sum(axis=1) + size + 2
        roots = np.linalg.cholesky((scatters + (size + 2) * typical) / counts[:, None, None])
        mixture = mixture_of(counts, dfs, means, roots)
    return mixture


@inner
def log_proposal(mixture: Mixture, block: Array, v: Array) -> float:
    """The mixture's log density at `block`. `v` is scratch space."""
    highest, total, size = -math.inf, 0.0, len(block)
    for at in range(len(mixture.weights)):
        squares, df = 0.0, mixture.dfs[at]
        for i in range(size):
            row = mixture.roots[at, i]
            v[i] = (block[i] - mixture.means[at, i] - dot(row[:i], v)) / row[i]
            squares += v[i] * v[i]
        level = mixture.log_heights[at] - (df + size) / 2 * math.log(1 + squares / df)
        if level > highest:
            total, highest = total * math.exp(highest - level), level
        total += math.exp(level - highest)
    return highest + math.log(total)


@inner
def step_mixture(
    target: Target, x: Array, current: float, mixture: Mixture, tries: int, scratch: Array, rng: Generator
) -> tuple[float, int]:
    """Move the end of x, as far back as the mixture reaches. `current` is the log density at x.

    Returns the new one, and how many of the `tries` were accepted. `scratch` has two rows as long as x.
    """
    size, accepted = mixture.means.shape[1], 0
    candidate, v, first = scratch[0, : len(x)], scratch[1], len(x) - size
    copy(x, candidate)
    log_weight = current - log_proposal(mixture, x[first:], v)
    for _ in range(tries):
        at, uniform = 0, rng.random()
        while at < len(mixture.weights) - 1 and uniform > mixture.weights[at]:
            at, uniform = at + 1, uniform - mixture.weights[at]
        spread = math.sqrt(mixture.dfs[at] / (2 * rng.standard_gamma(mixture.dfs[at] / 2)))
        for i in range(size):
            v[i] = spread * rng.standard_normal()
            candidate[first + i] = mixture.means[at, i] + dot(mixture.roots[at, i][: i + 1], v)
        proposed = log_density(target, candidate)
        proposed_weight = proposed - log_proposal(mixture, candidate[first:], v)
        if accepts(proposed_weight - log_weight, rng):
            copy(candidate, x)
            current, log_weight, accepted = proposed, proposed_weight, accepted + 1
    return current, accepted
