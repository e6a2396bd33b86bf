"""Fits the normal approximation: first at a mode, then to draws. It decides speed, and never the posterior.

Derivation: docs/derivations.md, "Fitting the approximation".
"""

from typing import NamedTuple

import numpy as np

from trivet.engine import Array
from trivet.model import FAMILIES, LINKS

from .. import families
from ..design import column_centres, triangular_factor
from ..priors import SCALE, mixing_precisions
from ..rivals import own_sizes_of, typical_sizes
from ..scales import AUXILIARY, CORRELATION, position_of_guess, scale_names
from .problem import Problem
from .response import BOUNDING, SLOPES

_VALUES_AT_ONCE = 1 << 18


class Fit(NamedTuple):
    data: Array  # the rows' part of the matrix
    stand_ins: Array  # a precision for each coefficient's prior


def _robust_scale(residuals: Array) -> float:
    return float(1.48 * np.median(abs(residuals)) or np.mean(abs(residuals)) or 1.0)


def _residual_scale(problem: Problem, located: Array, eta: Array) -> float:
    """A first guess at σ."""
    model, k, response = problem.model, problem.k, located - problem.offset
    if model.family == "gaussian" and len(response) > 2 * k:
        factor = triangular_factor(model.X, column_centres(model), response)
        if abs(factor[k, k]) > 1e-12 * np.linalg.norm(factor[:, k]):
            return float(abs(factor[k, k]) / np.sqrt(len(response) - k))
    return _robust_scale(located - eta)


def _linked_response(problem: Problem) -> Array:
    """Each row's own estimate of η, from its response drawn in from the edge of what the link allows."""
    model, support = problem.model, LINKS[problem.model.link].support
    mu = model.y
    if np.isfinite(support.upper):
        mu = (np.clip(mu, 0, None) + 0.5) / (problem.likelihood.response.known + 1)
    elif np.isfinite(support.lower):
        mu = np.clip(mu, 0, None) + (0.5 if FAMILIES[model.family].response.whole else abs(mu).mean() / 10)
    distinct, places = np.unique(mu, return_inverse=True)
    return np.array(list(map(families.LINKS[model.link].roughly, distinct)))[places]


def _derivatives(problem: Problem, eta: Array, values: Array, task: int = BOUNDING) -> tuple[Array, Array]:
    return problem.likelihood.derivatives(eta, values[:, AUXILIARY:], task)


def first_guess(problem: Problem) -> tuple[Array, Array]:
    """η[row] and values[1, scale] to start from. It also chooses the problem's basis."""
    model, scales, located = problem.model, problem.scales, problem.model.located_response
    if located is None:
        eta, unit = _linked_response(problem), 1.0
    else:
        eta = problem.offset + np.median(located - problem.offset)
        unit = _residual_scale(problem, located, eta)
    names = scale_names(model)
    guesses = np.full(len(names), unit)
    for name in model.scalars.keys() & model.auxiliary:
        lower, upper = model.supports[name].lower, model.supports[name].upper
        guesses[names.index(name)] = min(lower + {"sigma": unit, "nu": 7}.get(name, 2), (lower + upper) / 2)
    for name, size in own_sizes_of(model).items():
        guesses[names.index(name)] /= 2 * size
    for name in model.hyperscales:
        sizes = typical_sizes(model.X)[problem.prior_scales == names.index(name)]
        guesses[names.index(name)] /= np.median(sizes)
    values = scales.constants.copy()[None]
    values[0, scales.learnt] = np.where(scales.bounds == CORRELATION, 0, guesses[scales.learnt])
    slopes, weights = _derivatives(problem, eta[None], values)
    weights = np.maximum(weights[0], 1e-300)
    # A Student-t prior starts out vague, so that the search begins where the data point.
    sds = problem.priors[:, SCALE] * values[0, problem.prior_scales] * np.where(problem.is_student, 1e3, 1)
    problem.choose_basis(eta + slopes[0] / weights, weights, sds)
    return eta, values


def position_of(problem: Problem, values: Array) -> Array:
    """The x of a first guess."""
    return np.concatenate([np.zeros(problem.k), position_of_guess(problem.scales, values[0])])


def update_sigma(problem: Problem, eta: Array, values: Array) -> None:
    """A first guess at σ that didn't come from least squares shrinks as the fit improves."""
    model, located = problem.model, problem.model.located_response
    robust = problem.learns_sigma and model.family != "gaussian"
    if robust and located is not None and not model.groups and len(eta) > 4 * problem.k:
        values[0, scale_names(model).index("sigma")] = _robust_scale(located - eta)


def tangent_rows(problem: Problem, eta: Array, values: Array) -> Array:
    """The rows' part of the matrix for a step of Newton's method from η."""
    slopes, weights = _derivatives(problem, eta[None], values)
    dispersion = problem.dispersions(values)[0]
    pulls = slopes[0] + weights[0] * (eta - problem.origin)
    return problem.sum_rows(weights[0] * dispersion, pulls * dispersion)


def refit(problem: Problem, fit: Fit, draws: Array) -> Fit:
    """Give each row the parabola with its mean slope and mean curvature over draws[draw, parameter]."""
    precisions = mixing_precisions(problem.priors, np.mean(problem.prior_distances(draws) ** 2, axis=0))
    if problem.collapses:
        return Fit(fit.data, precisions)
    rows, values = len(problem.origin), problem.scale_values(draws)
    means, step = np.zeros((3, rows)), max(1, _VALUES_AT_ONCE // rows)
    for first in range(0, len(draws), step):
        eta = problem.predictors(draws[first : first + step])
        parts = eta, *_derivatives(problem, eta, values[first : first + step], SLOPES)
        means += [part.sum(axis=0) / len(draws) for part in parts]
    eta, slopes, curvatures = means
    # Outliers keep a little weight, since a group may hold nothing else.
    typical = np.median(values, axis=0, keepdims=True)
    weights = np.maximum(curvatures, _derivatives(problem, eta[None], typical)[1][0] / 10)
    dispersion = 1 / np.mean(1 / problem.dispersions(values))
    pulls = slopes + weights * (eta - problem.origin)
    return Fit(problem.sum_rows(weights * dispersion, pulls * dispersion), precisions)
