"""Linear regression in which Student-t priors matter: each is a normal whose precision is drawn too.

Derivation: docs/derivations.md, "Linear regression under Student-t priors".
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from trivet.engine import Array, Run

from .. import target
from ..chains import OVERDISPERSION, generator, run_chains, slowest_ranks
from ..design import Regression, prior_widths, uncentring
from ..jit import implements, inline, kernel
from ..priors import DF, LOCATION, SCALE, log_prior, mixing_precisions, sum_log_priors
from ..sparse import Pattern, analyse, back_substitute, factorise
from ..updates.jump import jump, student_height
from ..updates.mixing_precisions import draw_precisions, sum_priors
from ..updates.slice import slice_along
from ..vectors import add_multiple, combine, dot

_WARMUP = 50
_PILOT_STOPS, _PILOT_STRIDES = 31, (1, 2, 8)  # a stride is the sweeps between stops
_MOST_SWEEPS = 10  # between draws


class _Layout(NamedTuple):
    """The regression in coordinates γ that a pilot run has whitened, with θ = (γ, -1)."""

    regression: Regression
    pattern: Pattern
    data: Array  # the packed matrix M for which θᵀMθ is the residual sum of squares
    to_distances: Array  # [coefficient, θ]: upper triangular
    residuals: Array  # those of the triangular factor's rows, at the priors' locations
    columns: Array  # [coefficient, row]: how they change with its distance from there
    heights: Array  # of each Student-t prior that is narrower than its likelihood, or else 0
    spread: float  # of log σ
    collapses: bool  # whether σ is drawn with the coefficients integrated out
    sweeps: int


class _Chain(NamedTuple):
    layout: _Layout
    distances: Array  # of the coefficients from their priors' locations
    precisions: Array  # of their priors
    position: Array  # one number: log(σ / unit) / spread
    jumps: Array  # one number: how many were accepted
    # The rest is worked out afresh in each sweep.
    residuals: Array
    prior: Array  # the packed matrix M for which θᵀMθ = Σ precision · distance²
    entries: Array
    theta: Array
    scratch: Array


@inline
def _sigma(layout: _Layout, position: Array) -> float:
    return layout.regression.unit * math.exp(layout.spread * position[0])


@inline
def _factorise(chain: _Chain, sigma: float) -> tuple[float, float]:
    weight = 1 / sigma**2
    for at in range(len(chain.entries)):
        chain.entries[at] = weight * chain.layout.data[at] + chain.prior[at]
    return factorise(chain.layout.pattern, chain.entries, chain.scratch)


@implements(target.log_density, _Chain)
def _log_sigma_density(chain: _Chain, x: Array) -> float:
    regression, sigma = chain.layout.regression, _sigma(chain.layout, x)
    log_ratio = chain.layout.spread * x[0]
    if not abs(log_ratio) < 100:
        return -math.inf
    if chain.layout.collapses:
        log_determinant, squares = _factorise(chain, sigma)
    else:
        log_determinant, squares = 0.0, dot(chain.residuals, chain.residuals) / sigma**2
    log_likelihood = -regression.rows * log_ratio - log_determinant - squares / 2
    return log_likelihood + log_prior(regression.sigma_prior, 0, sigma) + log_ratio


@inline
def _jump_each(chain: _Chain, sigma: float, rng: Generator) -> None:
    layout, priors = chain.layout, chain.layout.regression.priors
    for j in range(len(priors)):
        if layout.heights[j]:
            column, old = layout.columns[j, : j + 1], chain.distances[j]
            squares = dot(column, column)
            mean, sd = old - dot(column, chain.residuals) / squares, sigma / math.sqrt(squares)
            chain.distances[j] = jump(old, mean, sd, priors[j, DF], priors[j, SCALE], layout.heights[j], rng)
            chain.jumps[0] += chain.distances[j] != old
            add_multiple(chain.distances[j] - old, column, chain.residuals)


@inline
def _draw_coefficients(chain: _Chain, sigma: float, rng: Generator) -> None:
    k, noise = len(chain.distances), chain.scratch
    _factorise(chain, sigma)
    for j in range(k):
        noise[j] = rng.standard_normal()
    back_substitute(chain.layout.pattern, chain.entries, noise, chain.theta, 0, k)
    for j in range(k):
        chain.distances[j] = dot(chain.layout.to_distances[j, j:], chain.theta[j:])


@kernel
def _sweeps(chain: _Chain, candidate: Array, rng: Generator, draws: Array) -> None:
    layout, regression, k = chain.layout, chain.layout.regression, len(chain.distances)
    sigma = _sigma(layout, chain.position)
    for draw in draws:
        for _ in range(layout.sweeps):
            combine(layout.residuals, layout.columns, chain.distances, chain.residuals)
            _jump_each(chain, sigma, rng)
            draw_precisions(regression.priors, chain.distances, chain.precisions, rng)
            sum_priors(layout.to_distances, chain.precisions, chain.prior)
            if len(regression.sigma_prior):
                current = target.log_density(chain, chain.position)
                slice_along(chain, chain.position, 0, 1, False, current, candidate, rng)
                sigma = _sigma(layout, chain.position)
            _draw_coefficients(chain, sigma, rng)
        draw[-1] = sigma  # overwritten if σ is known
        for j in range(k):
            draw[j] = regression.priors[j, LOCATION] + chain.distances[j]
        draw[0] -= dot(regression.centres, draw)


def _lay_out(regression: Regression, pattern: Pattern, precisions: Array, spread: float) -> _Layout:
    factor, priors, k = regression.factor.copy(), regression.priors, len(precisions)
    factor[:, k] -= factor[:, :k] @ priors[:, LOCATION]
    stacked = np.vstack([factor / regression.unit, np.eye(k, k + 1) * np.sqrt(precisions)[:, None]])
    triangle = np.linalg.qr(stacked, mode="r")
    triangle[k, k] = 1
    # [distances, -1] = inverse · θ, and the last row of `inverse` only passes the -1 on.
    inverse = np.triu(np.linalg.inv(triangle))
    whitened = factor @ inverse
    narrow = prior_widths(priors, factor / regression.unit) < 1
    heights = [student_height(*priors[j, [DF, SCALE]]) if narrow[j] else 0.0 for j in range(k)]
    return _Layout(
        regression,
        pattern,
        (whitened.T @ whitened)[np.triu_indices(k + 1)],
        inverse[:k],
        factor[:, k].copy(),
        -factor[:, :k].T.copy(),
        np.array(heights),
        spread,
        collapses=regression.rows < 1.5 * k,
        sweeps=1,
    )


def _new_chain(layout: _Layout, precisions: Array, rng: Generator) -> _Chain:
    """One that starts further out than the posterior's own draws."""
    k = len(precisions)
    theta = np.append(OVERDISPERSION * rng.standard_normal(k), -1)
    position = rng.standard_normal(1) * len(layout.regression.sigma_prior)
    residuals, (prior, entries), scratch = np.empty(k + 1), np.empty((2, len(layout.data))), np.empty(k + 2)
    distances = layout.to_distances @ theta
    return _Chain(
        layout, distances, precisions.copy(), position, np.zeros(1), residuals, prior, entries, theta, scratch
    )


class ShrinkageSampler:
    def __init__(self, regression: Regression) -> None:
        priors, k = regression.priors, len(regression.priors)
        self._width = k + len(regression.sigma_prior)
        self._cost = 400 + 100 * k + k**3 / 4
        nothing, rng = np.empty(0, np.int64), generator(0)
        pattern = analyse(nothing, nothing, 0, k + 1)
        # The priors start out vague, so that the pilot begins where the data point.
        self._precisions = mixing_precisions(priors, (1e6 * priors[:, SCALE]) ** 2)
        spread = 1.0
        for stride in _PILOT_STRIDES:
            chain = _new_chain(_lay_out(regression, pattern, self._precisions, spread), self._precisions, rng)
            draws, precisions = np.empty((_PILOT_STOPS, stride, self._width)), np.empty((_PILOT_STOPS, k))
            for piece, reached in zip(draws, precisions, strict=True):
                _sweeps(chain, np.empty(1), rng, piece)
                reached[:] = chain.precisions
            self._precisions = np.median(precisions, axis=0)
            sigmas = draws[:, -1, k] if self._width > k else np.array([regression.unit])
            regression = regression._replace(unit=float(np.median(sigmas)))
            spread = 1.5 * float(np.log(sigmas[len(sigmas) // 2 :]).std()) + 0.5 / math.sqrt(regression.rows)
        self.pilot = precisions, sigmas  # draws of the priors' precisions and of σ
        sweeps = min(math.ceil(slowest_ranks(np.concatenate(draws)) / 4), _MOST_SWEEPS)
        self._layout = _lay_out(regression, pattern, self._precisions, spread)._replace(sweeps=sweeps)

    def log_posterior(self, point: Array) -> float:
        """From the residuals that the jumps use, with the priors' precisions integrated out."""
        layout, regression, k = self._layout, self._layout.regression, len(self._precisions)
        centred = uncentring(-regression.centres) @ point[:k]
        sigma = point[k] if self._width > k else regression.unit
        residuals = layout.residuals + (centred - regression.priors[:, LOCATION]) @ layout.columns
        result = -regression.rows * math.log(sigma) - residuals @ residuals / (2 * sigma**2)
        result += sum_log_priors(regression.priors, centred) + sum_log_priors(
            regression.sigma_prior, point[k:]
        )
        return float(result)

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        layout, rngs = self._layout, list(map(generator, seeds))
        chains = [_new_chain(layout, self._precisions, rng) for rng in rngs]
        advances = [
            partial(_sweeps, chain, np.empty(1), rng) for chain, rng in zip(chains, rngs, strict=True)
        ]
        cost = self._cost * layout.sweeps
        early = run_chains(advances, _WARMUP if warmup is None else warmup, self._width, cost)
        before = sum(chain.jumps[0] for chain in chains)
        draws = run_chains(advances, samples, self._width, cost)
        tried = len(chains) * samples * layout.sweeps * np.count_nonzero(layout.heights)
        accepted = sum(chain.jumps[0] for chain in chains) - before
        return Run(draws, early, {"jumps": float(accepted / tried)} if tried else {})
