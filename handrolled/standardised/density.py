"""The posterior over a model's own parameters, worked out from the density of (noise, scales)."""

import math

import numpy as np

from trivet.engine import Array

from .. import priors
from ..chains import generator
from ..effects import unreport
from ..scales import position_of_point
from ..slots import LOG_DETERMINANT
from .posterior import ROUNDING
from .problem import Problem
from .walk import Chain, Plan


def _theta(problem: Problem, point: Array, distances: Array) -> Array:
    coefficients = problem.coefficients
    gamma = np.linalg.solve(coefficients.prior_basis.T, distances - coefficients.prior_origin)
    return np.concatenate([unreport(problem.effects, point), gamma, [-1]])


def log_posterior(problem: Problem, data: Array, plan: Plan, point: Array) -> float:
    """Find the chain's state at a point, ask the chain for its log density, and take the Jacobians out."""
    try:
        position, log_jacobian = position_of_point(
            problem.scales, problem.effects, problem.scale_values(point[None])[0]
        )
    except np.linalg.LinAlgError:  # no correlation matrix has these correlations
        return -math.inf
    k, distances = problem.k, problem.prior_distances(point[None])[0]
    stand_ins = priors.mixing_precisions(problem.priors, distances**2)
    x, effects_noise = np.concatenate([np.zeros(k), position]), np.zeros(problem.effect_count)
    posterior = problem.posterior(data, stand_ins, effects_noise)
    chain, nothing = Chain(posterior, plan, x, generator(0)), np.empty((0, len(point)))
    chain.advance(nothing)  # which factorises at these scales, in the slot that isn't kept
    factors, diagonal = posterior.latent.factors, problem.pattern.starts[:-1]
    factor = factors.entries[1].copy()
    factor[diagonal[:-1]] = 1 / factor[diagonal[:-1]]
    noise = np.add.reduceat(factor * _theta(problem, point, distances)[problem.pattern.rows], diagonal)
    effects_noise[:], x[:k] = noise[: len(effects_noise)], noise[len(effects_noise) : -1]
    result = chain.advance(nothing) + factors.summaries[1, LOG_DETERMINANT] - log_jacobian
    if problem.collapses:  # the effects' noise was integrated out
        result += (ROUNDING * x[:k] @ x[:k] - effects_noise @ effects_noise) / 2
    if problem.mixes:  # the chain's density is given the Student-t priors' precisions
        student = problem.is_student
        result += priors.sum_log_priors(problem.priors[student], distances[student])
        result += stand_ins[student] @ distances[student] ** 2 / 2
    return float(result)
