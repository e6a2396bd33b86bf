"""Linear regression: σ from its marginal posterior, then every coefficient in one block.

After one pass over the rows, a draw's cost doesn't depend on their number.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from trivet.engine import Array, Run
from trivet.model import Model

from .chains import generator, run_chains
from .design import column_centres, triangular_factor, uncentring
from .jit import inline, kernel
from .priors import KIND, LOCATION, SCALE, STUDENT, log_prior, tabulate
from .updates.accept import accepts
from .updates.histogram import Histogram, fit_histogram, propose
from .updates.rotated_block import Rotated, draw_rotated, log_marginal_likelihood, rotate
from .vectors import combine

_WARMUP = 20
_PILOT_DRAWS = 100
_LEAST_ACCEPTANCE = 0.7
_MOST_ROTATIONS = 4


class _Coefficients(NamedTuple):
    """Linear functions of γ: first the reported coefficients, then those under Student-t priors."""

    origin: Array
    basis: Array  # [γ, function]
    student_priors: Array


@inline
def _log_marginal(model: Rotated, prior: Array, log_sigma: float, sigma: float) -> float:
    """The log density of log σ, with the coefficients integrated out. The 1 is the Jacobian."""
    return log_marginal_likelihood(model, sigma) + (1 - model.rows) * log_sigma + log_prior(prior, 0, sigma)


@kernel
def _log_marginals(model: Rotated, prior: Array, points: Array, levels: Array) -> Array:
    for i in range(len(points)):
        levels[i] = _log_marginal(model, prior, points[i], math.exp(points[i]))
    return levels


@kernel
def _sweeps(
    model: Rotated,
    sigma_prior: Array,
    histogram: Histogram,
    coefficients: _Coefficients,
    state: Array,
    scratch: Array,
    rng: Generator,
    draws: Array,
) -> None:
    """`state` holds the coefficients, σ, the log of their posterior over their proposal density, and a
    count of acceptances."""
    k = len(model.data)
    gamma, values = scratch[:k], scratch[k:]
    learns_sigma = draws.shape[1] > k
    for draw in range(len(draws)):
        sigma, log_weight = model.unit, 0.0
        if learns_sigma:
            log_sigma, log_proposal = propose(histogram, rng)
            sigma = math.exp(log_sigma)
            log_weight = _log_marginal(model, sigma_prior, log_sigma, sigma) - log_proposal
        draw_rotated(model, sigma, gamma, rng)
        combine(coefficients.origin, coefficients.basis, gamma, values)
        for j in range(len(coefficients.student_priors)):
            log_weight += log_prior(coefficients.student_priors, j, values[k + j])
        if accepts(log_weight - state[k + 1], rng):
            for j in range(k):
                state[j] = values[j]
            state[k], state[k + 1] = sigma, log_weight
            state[k + 2] += 1
        for j in range(draws.shape[1]):
            draws[draw, j] = state[j]


def _sigma_histogram(model: Rotated, prior: Array) -> Histogram:
    return fit_histogram(
        lambda points: _log_marginals(model, prior, points, np.empty(len(points))), math.log(model.unit)
    )


class LinearSampler:
    """Student-t priors are left out of the proposal, and enter through the acceptance ratio."""

    @classmethod
    def suited_to(cls, model: Model) -> Self | None:
        """The sampler, if the model is a linear regression whose data outweigh any Student-t priors."""
        if model.family != "gaussian" or model.groups or model.hyperscales:
            return None
        if model.se is not None and "sigma" in model.parameters:
            return None
        priors = tabulate(model.coefficient_priors)
        centres = column_centres(model)
        weights = None
        if model.se is not None:
            weights = 1 / (
                model.se**2 + (model.priors["sigma"].args[0] ** 2 if "sigma" in model.priors else 0)
            )
        response = model.y if model.offset is None else model.y - model.offset
        factor = triangular_factor(model.X, centres, response, weights)
        if not (priors[:, KIND] == STUDENT).any():
            return cls(model, factor, centres, priors)
        identified = abs(factor.diagonal()) > 1e-12 * np.linalg.norm(factor, axis=0)
        if not identified.all() or len(model.y) < len(priors) + 3:
            return None
        sampler = cls(model, factor, centres, priors)
        (acceptance,) = sampler.sample([0], _PILOT_DRAWS).acceptance.values()
        return sampler if acceptance >= _LEAST_ACCEPTANCE else None

    def __init__(self, model: Model, factor: Array, centres: Array, priors: Array) -> None:
        k, rows = len(priors), len(model.y)
        self._width = len(model.parameters)
        learns_sigma = self._width > k
        student = priors[:, KIND] == STUDENT
        sds = np.where(student, np.inf, priors[:, SCALE])
        rotate_in = partial(rotate, factor, rows, means=priors[:, LOCATION], sds=sds)
        prior = tabulate([model.priors["sigma"]] if learns_sigma else [])
        if learns_sigma:
            size = np.linalg.norm(factor[:, k])
            unit = float(max(abs(factor[k, k]), 1e-8 * size) if rows > k else size) / math.sqrt(rows) or 1.0
            for _ in range(_MOST_ROTATIONS):
                rotated, origin, basis = rotate_in(unit)
                histogram = _sigma_histogram(rotated, prior)
                # The rotation loses digits where σ is far above its unit, as a prior can make it.
                high = math.exp(histogram.edges[histogram.cumulative.searchsorted(0.99)])
                if high < 1000 * unit:
                    break
                unit = high
        else:
            rotated, origin, basis = rotate_in(1.0 if model.se is not None else model.priors["sigma"].args[0])
            histogram = fit_histogram(np.zeros_like, 0.0)  # never drawn from
        functions = np.vstack([uncentring(centres), np.eye(k)[student]])
        coefficients = _Coefficients(functions @ origin, (functions @ basis).T.copy(), priors[student])
        self._sweeps = partial(_sweeps, rotated, prior, histogram, coefficients)
        self._sizes = k, len(functions)
        self._update = "sigma and coefficients" if learns_sigma else "coefficients"
        self.sample([0], 1, 0)  # compiles or loads the kernel

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        k, functions = self._sizes
        # With a weight of nothing, a chain takes its first proposal.
        states = [np.array([*np.zeros(k + 1), -np.inf, 0]) for _ in seeds]
        chains = [
            partial(self._sweeps, state, np.empty(k + functions), generator(seed))
            for state, seed in zip(states, seeds, strict=True)
        ]
        cost = 60 + 10 * k + k * functions / 4
        early = run_chains(chains, _WARMUP if warmup is None else warmup, self._width, cost)
        for state in states:
            state[-1] = 0
        draws = run_chains(chains, samples, self._width, cost)
        return Run(draws, early, {self._update: float(np.mean([state[-1] for state in states]) / samples)})
