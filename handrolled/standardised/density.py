"""The posterior over a model's own parameters, worked out from the density of (noise, scales)."""

import math

import numpy as np

from trivet.engine import Array

from .. import priors
from ..chains import generator
from .approximation import LOG_DETERMINANT
from .posterior import ROUNDING
from .problem import Problem
from .scales import CORRELATION, partial_correlations, unconstrain
from .walk import Chain, Plan


def _scales_position(problem: Problem, point: Array) -> tuple[Array, float]:
    """The scales' coordinates at a point, and the log Jacobian from them to the model's scales."""
    scales, values, log_jacobian = problem.scales, problem.scale_values(point[None])[0], 0.0
    for term in problem.effects.terms:
        width = term["width"]
        if term["cors"] not in scales.learnt:
            continue
        below = np.tril_indices(width, -1)
        sds, cors = values[term["sds"] :][:width], values[term["cors"] :][: len(below[0])]
        correlations = np.eye(width)
        correlations[below] = cors
        root = np.linalg.solve(_shear(problem, term), sds[:, None] * np.linalg.cholesky(correlations))
        triangle = np.linalg.qr(root.T, mode="r")
        root = triangle.T * np.sign(triangle.diagonal())
        own_sds = np.linalg.norm(root, axis=1)
        log_jacobian += width * np.log(own_sds / sds).sum()
        sds[:], cors[:] = own_sds, partial_correlations(root)
        log_jacobian += (width - below[1]) / 2 @ np.log1p(-(cors**2))
    own = values[scales.learnt]
    room = np.where(np.isfinite(scales.uppers), scales.uppers - own, 1)
    log_jacobian += np.log(((own - scales.bounds) * room)[scales.bounds != CORRELATION]).sum()
    return unconstrain(scales, values), log_jacobian


def _shear(problem: Problem, term: np.void) -> Array:
    return problem.effects.shears[term["matrix"] :][: term["width"] ** 2].reshape(term["width"], -1)


def _theta(problem: Problem, point: Array, distances: Array) -> Array:
    parts = []
    for term in problem.effects.terms:
        effects = point[term["reported"] :][: term["levels"] * term["width"]].reshape(term["levels"], -1)
        parts.append(np.linalg.solve(_shear(problem, term), effects.T).T.ravel())
    coefficients = problem.coefficients
    gamma = np.linalg.solve(coefficients.prior_basis.T, distances - coefficients.prior_origin)
    return np.concatenate([*parts, gamma, [-1]])


def log_posterior(problem: Problem, data: Array, plan: Plan, point: Array) -> float:
    """Find the chain's state at a point, ask the chain for its log density, and take the Jacobians out."""
    try:
        position, log_jacobian = _scales_position(problem, point)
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
