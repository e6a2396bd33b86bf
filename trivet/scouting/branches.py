"""Cheap draws for a small posterior on which NUTS is costly, such as one with a differential equation.

From each draw of NUTS, a short branch of independence Metropolis steps sets out. It starts from the
posterior and so stays there, however poorly its proposal fits. A poor fit only makes it repeat itself.
"""

from dataclasses import dataclass
from math import ceil
from threading import Event

import numpy as np

from trivet.engine import Array
from trivet.scouting.modes import Mode
from trivet.scouting.space import Space

_MOST_COORDINATES = 16
_DF = 6.0
_TRIALS, _ROUNDS, _PASSES = 1200, 3, 15
_GUARD = 0.05  # the weight of one wide component
_LEAST_ACCEPTANCE, _WORTH = 0.35, 4.0  # the second is how many times cheaper an effective draw must become


@dataclass(frozen=True)
class Proposal:
    """A mixture of t densities."""

    weights: Array
    means: Array
    factors: Array

    def parts(self, points: Array) -> Array:
        """Each component's log density, as [component, point]."""
        standard = (points - self.means[:, None]) @ np.linalg.inv(self.factors).swapaxes(1, 2)
        heights = np.log(self.weights) - np.log(self.factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return heights[:, None] - (_DF + points.shape[1]) / 2 * np.log1p((standard**2).sum(axis=2) / _DF)

    def excess(self, points: Array, levels: Array) -> Array:
        """The log of each point's importance weight."""
        return levels - np.logaddexp.reduce(self.parts(points))

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        which = rng.choice(len(self.weights), count, p=self.weights)
        standard = rng.standard_normal((count, self.means.shape[1]))
        standard /= np.sqrt(rng.chisquare(_DF, (count, 1)) / _DF)
        return self.means[which] + np.einsum("nij,nj->ni", self.factors[which], standard)


@dataclass(frozen=True)
class Branches:
    proposal: Proposal
    length: int

    def grown(
        self, space: Space, roots: Array, levels: Array, rng: np.random.Generator, stopped: Event
    ) -> Array:
        """Each root, followed by its branch."""
        draws, held = [roots], self.proposal.excess(roots, levels)
        for _ in range(self.length):
            if stopped.is_set():
                break
            proposed = self.proposal.draw(rng, len(roots))
            excess = self.proposal.excess(proposed, space.evaluate(proposed)[0])
            accepted = excess - held > -rng.standard_exponential(len(roots))
            draws.append(np.where(accepted[:, None], proposed, draws[-1]))
            held = np.where(accepted, excess, held)
        return np.stack(draws, axis=1).reshape(-1, roots.shape[1])


def branches_for(space: Space, mode: Mode, rng: np.random.Generator) -> Branches | None:
    """The proposal is fitted to the mode's draws, and then to its own, weighted. None if it wouldn't pay."""
    gradients = mode.gradients * 1.5**mode.tuning.caution
    cost = gradients * _slowness(mode.coordinates)
    if space.whole.any() or len(space.centre) > _MOST_COORDINATES or cost < 2 * _WORTH:
        return None
    points, weights = mode.coordinates, np.full(len(mode.levels), 1 / len(mode.levels))
    for _ in range(_ROUNDS):
        proposal = _fitted(points, weights, rng)
        trials = proposal.draw(rng, _TRIALS)
        excess = proposal.excess(trials, space.evaluate(trials)[0])
        # The mode's own draws are held to it too, as its own would never show a region that it lacks.
        gains = excess[:400, None] - proposal.excess(mode.coordinates, mode.levels)
        acceptance = np.exp(gains.clip(max=0)).mean()
        if not acceptance > _LEAST_ACCEPTANCE / 2:
            return None
        new = np.exp(excess - excess.max())
        new = np.minimum(new, new.mean() * np.sqrt(_TRIALS))
        points, weights = np.vstack([points, trials]), np.r_[weights, new / new.sum()]
    if acceptance < _LEAST_ACCEPTANCE or cost < _WORTH * (2 - acceptance) / acceptance:
        return None
    return Branches(_fitted(points, weights, rng), int(np.clip(ceil(8 * gradients), 16, 64)))


def _slowness(draws: Array) -> float:
    """Draws for each effective one, by the slowest of the coordinates and their squares."""
    centred = draws - draws.mean(axis=0)
    series = np.hstack([centred, centred**2 - centred.var(axis=0)])
    lagged = (series[1:] * series[:-1]).mean(axis=0) / series.var(axis=0)
    slowest = np.clip(np.nan_to_num(lagged, nan=1).max(), 0, 0.99)
    return (1 + slowest) / (1 - slowest)


def _fitted(points: Array, weights: Array, rng: np.random.Generator) -> Proposal:
    """Expectation and maximisation. Each component leans a little on the covariance of them all."""
    weights, size = weights / weights.sum(), points.shape[1]
    effective, mean = 1 / (weights**2).sum(), weights @ points
    overall = (weights * (points - mean).T) @ (points - mean)
    overall = overall + 1e-10 * np.diag(overall.diagonal()) + 1e-200 * np.eye(size)
    count = int(np.clip(effective / (30 * size), 1, 8))
    factors = np.tile(np.linalg.cholesky(overall), (count, 1, 1))
    found = Proposal(np.full(count, 1 / count), rng.choice(points, count, p=weights), factors)
    for _ in range(_PASSES):
        parts = found.parts(points)
        shares = weights * np.exp(parts - np.logaddexp.reduce(parts)) + 1e-300
        totals = shares.sum(axis=1)
        means = shares @ points / totals[:, None]
        gaps, lean = points - means[:, None], 1 / effective
        spread = (shares[..., None] * gaps).swapaxes(1, 2) @ gaps + lean * overall
        found = Proposal(totals, means, np.linalg.cholesky(0.8 * spread / (totals + lean)[:, None, None]))
    return Proposal(
        np.r_[(1 - _GUARD) * found.weights / found.weights.sum(), _GUARD],
        np.vstack([found.means, mean]),
        np.vstack([found.factors, 1.3 * factors[:1]]),
    )
