"""Linear regression: σ from its marginal posterior, then every coefficient in one block.

After one pass over the rows, a draw's cost doesn't depend on their number. The proposal has normal
stand-ins for any Student-t priors, and the acceptance ratio puts that right.
Derivation: docs/derivations.md, "Linear regression".
"""

import math
from collections.abc import Sequence
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from trivet.engine import Array, Run
from trivet.model import Prior

from ..chains import generator, run_chains
from ..design import Regression, uncentring
from ..jit import inline, kernel, summing, uncompiled
from ..priors import KIND, LOCATION, NORMAL, SCALE, STUDENT, log_prior, sum_log_priors, tabulate
from ..updates.accept import accepts
from ..updates.histogram import Histogram, fit_histogram, propose
from ..updates.rotated_block import Rotated, draw_rotated, log_marginal_likelihood, rotate
from ..vectors import combine, exp

_WARMUP = 20
_MOST_ROTATIONS = 4


class _Proposals(NamedTuple):
    """The regression under each of several sets of stand-ins."""

    measurements: Array  # [set, one of the four arrays of a `Rotated`, γ]
    squares: float
    rows: int
    unit: float
    log_constants: Array
    sigma_prior: Array
    # Linear functions of γ: the reported coefficients, then distances from the Student-t priors' locations.
    origins: Array
    bases: Array  # [set, γ, function]
    student_priors: Array  # with locations of 0
    stand_ins: Array  # [prior, set]: minus half the precision
    log_heights: Array  # of each set's priors, scaled so that their posteriors have about the same mass


class _Choice(NamedTuple):
    """The proposal for log σ, and for a set given σ's bar."""

    histogram: Histogram
    cumulative: Array  # [bar, set]
    log_densities: Array  # [bar, set]: of the two together, up to a constant


@inline
def _rotated(proposals: _Proposals, at: int) -> Rotated:
    own, constant = proposals.measurements[at], proposals.log_constants[at]
    return Rotated(
        own[0], own[1], own[2], own[3], proposals.squares, proposals.rows, proposals.unit, constant
    )


@inline
def _log_marginal(proposals: _Proposals, at: int, log_sigma: float, sigma: float) -> float:
    """The log density of log σ, with the coefficients integrated out. The 1 is the Jacobian."""
    log_likelihood = log_marginal_likelihood(_rotated(proposals, at), sigma) - proposals.rows * log_sigma
    return log_likelihood + log_prior(proposals.sigma_prior, 0, sigma) + log_sigma + proposals.log_heights[at]


@kernel
def _log_marginals(proposals: _Proposals, points: Array, levels: Array) -> Array:
    for i in range(len(points)):
        sigma = math.exp(points[i])
        for at in range(len(levels)):
            levels[at, i] = _log_marginal(proposals, at, points[i], sigma)
    return levels


@summing
def _log_sum_exp(values: Array) -> float:
    highest, total = values[0], 0.0
    for i in range(len(values)):
        highest = max(highest, values[i])
    for i in range(len(values)):
        total += exp(values[i] - highest)
    return highest + math.log(total)


@inline
def _log_prior_ratio(proposals: _Proposals, distances: Array, levels: Array) -> float:
    """The Student-t priors' density over the sum of their stand-ins'. It overwrites `distances`."""
    result = 0.0
    for j in range(len(distances)):
        result += log_prior(proposals.student_priors, j, distances[j])
        distances[j] *= distances[j]
    if len(levels) > 1:  # a lone set is flat
        combine(proposals.log_heights, proposals.stand_ins, distances, levels)
        result -= _log_sum_exp(levels)
    return result


@inline
def _propose(
    proposals: _Proposals, choice: _Choice, values: Array, scratch: Array, rng: Generator
) -> tuple[float, float]:
    """Fill `values` with the functions of a fresh γ. Returns σ, and the log of posterior over proposal."""
    sets, k, _ = proposals.bases.shape
    at, sigma, log_weight = 0, proposals.unit, 0.0
    if len(proposals.sigma_prior):
        log_sigma, bar = propose(choice.histogram, rng)
        if sets > 1:
            uniform = rng.random()
            for other in range(sets - 1):
                at += choice.cumulative[bar, other] <= uniform
        sigma = math.exp(log_sigma)
        log_weight = _log_marginal(proposals, at, log_sigma, sigma) - choice.log_densities[bar, at]
    elif sets > 1:
        at = int(sets * rng.random())
    draw_rotated(_rotated(proposals, at), sigma, scratch[:k], rng)
    combine(proposals.origins[at], proposals.bases[at], scratch, values)
    return sigma, log_weight + _log_prior_ratio(proposals, values[k:], scratch[k:])


@kernel
def _sweeps(
    proposals: _Proposals,
    choice: _Choice,
    state: Array,
    values: Array,
    scratch: Array,
    rng: Generator,
    draws: Array,
) -> None:
    """`state` holds the coefficients, σ, their log weight, and a count of acceptances."""
    k = len(state) - 3
    for draw in range(len(draws)):
        sigma, log_weight = _propose(proposals, choice, values, scratch, rng)
        if accepts(log_weight - state[k + 1], rng):
            for j in range(k):
                state[j] = values[j]
            state[k], state[k + 1] = sigma, log_weight
            state[k + 2] += 1
        for j in range(draws.shape[1]):
            draws[draw, j] = state[j]


def is_proper_when_flat(regression: Regression) -> bool:
    """Whether the data alone would pin down σ and each coefficient that has no normal prior."""
    columns = regression.factor[:, [*(regression.priors[:, KIND] != NORMAL), True]]
    left = abs(np.linalg.qr(columns, mode="r").diagonal())
    return bool((left > 1e-12 * np.linalg.norm(columns, axis=0)).all()) and regression.rows > len(left) + 1


def _proposals(regression: Regression, stand_ins: Array, sigmas: Array) -> tuple[_Proposals, Array]:
    """From the precisions stand_ins[set, Student-t prior]. Each set's σ should peak near one of `sigmas`.

    The first set's matrix from [β, -1] to γ comes with them.
    """
    factor, rows, centres, priors, sigma_prior, unit = regression
    student = priors[:, KIND] == STUDENT
    sds = np.tile(priors[:, SCALE], (len(stand_ins), 1))
    with np.errstate(divide="ignore"):
        sds[:, student] = stand_ins**-0.5
    rotations = [rotate(factor, rows, unit, priors[:, LOCATION], own) for own in sds]
    rotated, origins, bases, to_gammas = zip(*rotations, strict=True)
    functions = np.vstack([uncentring(centres), np.eye(len(priors))[student]])
    student_priors = priors[student]
    shifts = np.concatenate([np.zeros(len(priors)), student_priors[:, LOCATION]])
    student_priors[:, LOCATION] = 0
    proposals = _Proposals(
        np.array([own[:4] for own in rotated]),
        rotated[0].squares,
        rows,
        unit,
        np.array([own.log_constant for own in rotated]),
        sigma_prior,
        np.array(origins) @ functions.T - shifts,
        np.ascontiguousarray((functions @ np.array(bases)).mT),
        student_priors,
        np.ascontiguousarray(-stand_ins.T / 2),
        np.zeros(len(sds)),
    )
    if len(sds) > 1:
        any_sigma = proposals._replace(
            sigma_prior=sigma_prior if len(sigma_prior) else tabulate([Prior("flat")])
        )
        proposals.log_heights[:] = -_levels(any_sigma, np.log(sigmas)).max(axis=1)
    return proposals, to_gammas[0]


def _levels(proposals: _Proposals, points: Array) -> Array:
    return _log_marginals(proposals, points, np.empty((len(proposals.bases), len(points))))


def _choice(proposals: _Proposals) -> _Choice:
    if not len(proposals.sigma_prior):
        return _Choice(fit_histogram(np.zeros_like, 0.0), *np.zeros((2, 1, 1)))  # never drawn from
    histogram = fit_histogram(
        lambda points: np.logaddexp.reduce(_levels(proposals, points)), math.log(proposals.unit)
    )
    levels = np.fmax(_levels(proposals, (histogram.edges[1:] + histogram.edges[:-1]) / 2), -1e300)
    shares = np.ascontiguousarray(np.exp(levels - levels.max(axis=0)).T) + 0.01
    shares /= shares.sum(axis=1, keepdims=True)
    return _Choice(histogram, shares.cumsum(axis=1), histogram.log_heights[:, None] + np.log(shares))


class LinearSampler:
    """Flat stand-ins are always one set, which keeps the chain from sticking in a Student-t's tails."""

    def __init__(self, regression: Regression, pilot: tuple[Array, Array] | None = None) -> None:
        """`pilot` gives further sets: the priors' precisions [set, coefficient], and a σ for each."""
        k, student = len(regression.priors), regression.priors[:, KIND] == STUDENT
        stand_ins, sigmas = np.zeros((1, student.sum())), np.array([regression.unit])
        if pilot:
            stand_ins, sigmas = np.vstack([stand_ins, pilot[0][:, student]]), np.append(sigmas, pilot[1])
            regression = regression._replace(unit=float(np.median(pilot[1])))
        for _ in range(_MOST_ROTATIONS):
            proposals, self._to_gamma = _proposals(regression, stand_ins, sigmas)
            histogram = (choice := _choice(proposals)).histogram
            # The rotation loses digits where σ is far above its unit, as a prior can make it.
            high = math.exp(histogram.edges[histogram.cumulative.searchsorted(0.99)])
            if not len(regression.sigma_prior) or high < 1000 * regression.unit:
                break
            regression = regression._replace(unit=high)
        self._proposals, self._regression = proposals, regression
        self._sweeps = partial(_sweeps, proposals, choice)
        self._shape, self._width = proposals.bases.shape, k + len(regression.sigma_prior)
        self._update = "sigma and coefficients" if self._width > k else "coefficients"
        self.sample([0], 1, 0)  # compiles or loads the kernel

    def log_posterior(self, point: Array) -> float:
        """σ's marginal density, times the normal that γ is drawn from, times the Student-t priors."""
        proposals, k = self._proposals, self._shape[1]
        priors, centred = self._regression.priors, uncentring(-self._regression.centres) @ point[:k]
        gamma, student = self._to_gamma @ [*centred, -1], priors[:, KIND] == STUDENT
        sigma, result = proposals.unit, 0.0
        if len(proposals.sigma_prior):
            sigma = float(point[k])
            result = _levels(proposals, np.log([sigma]))[0, 0] - math.log(sigma)
        rotated, mean, above = uncompiled(_rotated)(proposals, 0), np.empty(k), np.empty(k)
        for noise, out in ((0.0, mean), (1.0, above)):
            uncompiled(draw_rotated)(
                rotated, sigma, out, SimpleNamespace(standard_normal=partial(float, noise))
            )
        result -= np.sum(((gamma - mean) / (above - mean)) ** 2 / 2 + np.log(above - mean))
        return float(result + sum_log_priors(priors[student], centred[student]))

    def typical_stay(self, draws: int) -> float:
        """How many times a draw is recorded, on average over those of a pilot run."""
        stays = np.unique(self.sample([0], draws).draws[0, :, 0], return_counts=True)[1]
        return float(stays @ stays / draws)

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        sets, k, functions = self._shape
        # With a weight of nothing, a chain takes its first proposal.
        states = [np.array([*np.zeros(k + 1), -np.inf, 0]) for _ in seeds]
        chains = [
            partial(self._sweeps, state, np.empty(functions), np.empty(k + sets), generator(seed))
            for state, seed in zip(states, seeds, strict=True)
        ]
        cost = 60 + 10 * k + (k + sets) * functions / 4
        early = run_chains(chains, _WARMUP if warmup is None else warmup, self._width, cost)
        for state in states:
            state[-1] = 0
        draws = run_chains(chains, samples, self._width, cost)
        return Run(draws, early, {self._update: float(np.mean([state[-1] for state in states]) / samples)})
